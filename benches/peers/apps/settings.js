// What the benchmark tells an app, and how the app answers.

/**
 * @typedef {object} Settings
 * @property {"receiver" | "worker"} role
 * @property {"acknowledge" | "deliver" | "steps" | "replay"} task
 * @property {number} port Where the receiver listens.
 * @property {string} store The URL of Redis, of PostgreSQL, or of Restate's admin API.
 * @property {string} sink
 */

/** @type {Settings} */
export const settings = JSON.parse(process.env.SETTINGS ?? "");

export function announce() {
  console.log("The app has started.");
}
