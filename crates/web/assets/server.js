// Calls to the server: the JSON API for every change, and rendered HTML for all that is shown.

/** The server's refusal, or the failure to reach it. */
export class Problem extends Error {
  /** @param {{ detail: string, code: string, [key: string]: unknown }} problem */
  constructor(problem) {
    super(problem.detail.charAt(0).toUpperCase() + problem.detail.slice(1));
    this.problem = problem;
  }
}

/**
 * Acts in the workspace that the page shows, whichever another tab has switched to.
 *
 * @param {string} method
 * @param {string} url
 * @param {unknown} [body] Sent as JSON; a string is taken to be JSON already.
 * @returns {Promise<Response>}
 */
export async function request(method, url, body) {
  const { pass, workspace = "" } = document.body.dataset;
  const response = await fetch(url, {
    method,
    headers: { authorization: `Bearer ${pass}`, "rehook-workspace": workspace },
    body: body === undefined || typeof body === "string" ? body : JSON.stringify(body),
  }).catch(() => {
    const detail = "the server cannot be reached; check that it is running, and try again";
    throw new Problem({ code: "unreachable", detail });
  });
  if (response.status === 401) location.reload();
  if (response.ok) return response;
  const detail = `the server answered ${response.status}; try again`;
  throw new Problem(await response.json().catch(() => ({ code: "unavailable", detail })));
}

/**
 * @param {string} method
 * @param {string} url
 * @param {unknown} [body]
 * @returns {Promise<any>}
 */
export async function api(method, url, body) {
  return (await request(method, url, body)).json();
}

/**
 * A page, or a part of one, that is not yet in the document.
 *
 * @param {string} url
 * @param {unknown} [body] With one, it is a POST.
 * @returns {Promise<HTMLElement>}
 */
export async function rendered(url, body) {
  const response = await request(body === undefined ? "GET" : "POST", url, body);
  return new DOMParser().parseFromString(await response.text(), "text/html").body;
}
