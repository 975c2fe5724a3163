// ctx.step, and what keeps asynchronous code in the step that it began in.
//
// Each microtask starts outside any step, so only code inside one has to find its way back.

/**
 * @param {Natives.Steps} natives
 * @param {Core} core
 */
export default function (natives, core) {
  const { scope, enter, enterNext } = natives;
  const NativePromise = Promise;
  const nativeThen = Promise.prototype.then;

  /**
   * Gives a promise whose awaiter resumes in `step`. Await it at once: reactions run in the order
   * of their registration, so ours is the microtask right before the awaiter's.
   * @param {any} value
   * @param {Natives.ScopeId} step
   * @returns {Promise<any>}
   */
  function resumingIn(value, step) {
    // The engine would call a foreign `then` in a microtask of its own, outside the step.
    const isThenable = !(value instanceof NativePromise) && typeof value?.then === "function";
    const promise = isThenable
      ? new NativePromise((resolve, reject) => value.then(resolve, reject))
      : NativePromise.resolve(value);
    const resume = () => enterNext(step);
    nativeThen.call(promise, resume, resume);
    return promise;
  }

  globalThis.__rehookAwait = (value) => {
    const step = scope();
    return step ? resumingIn(value, step) : value;
  };

  globalThis.__rehookIterate = (iterable) => {
    const step = scope();
    if (!step) return iterable;
    const iterator = iterable?.[Symbol.asyncIterator]?.() ?? awaitingEach(iterable, step);
    /** @param {"next" | "return" | "throw"} method */
    const relay = (method) =>
      iterator[method] &&
      ((/** @type {unknown[]} */ ...args) => resumingIn(iterator[method](...args), step));
    const relayed = { next: relay("next"), return: relay("return"), throw: relay("throw") };
    return { [Symbol.asyncIterator]: () => relayed };
  };

  /**
   * @param {Iterable<unknown>} iterable
   * @param {Natives.ScopeId} step
   */
  async function* awaitingEach(iterable, step) {
    for (const item of iterable) yield await resumingIn(item, step);
  }

  /**
   * @param {any} callback
   * @param {Natives.ScopeId} step
   */
  const runningIn = (callback, step) =>
    step && typeof callback === "function"
      ? (/** @type {unknown} */ value) => (enter(step), callback(value))
      : callback;

  // `catch`, `finally` and the combinators all go through `then`.
  Promise.prototype.then = /** @type {any} */ (
    /** @this {Promise<unknown>} */
    function then(/** @type {unknown} */ onFulfilled, /** @type {unknown} */ onRejected) {
      const step = scope();
      return nativeThen.call(this, runningIn(onFulfilled, step), runningIn(onRejected, step));
    }
  );

  /**
   * Calls a step's function, and gives the request that reports its value.
   * @param {Natives.ScopeId} step
   * @param {() => unknown} body
   * @param {Error} site
   */
  async function perform(step, body, site) {
    let hasReturned = false;
    try {
      let result;
      const outer = enter(step);
      try {
        result = resumingIn(body(), step);
      } finally {
        enter(outer);
      }
      const value = await result;
      hasReturned = true;
      return natives.end(step, value);
    } catch (error) {
      // The value was refused, by which time the author's frames are gone.
      if (hasReturned && error instanceof Error) error.stack += site.stack ?? "";
      natives.abandon(step, error);
      throw error;
    }
  }

  return {
    /**
     * @param {unknown} name
     * @param {() => unknown} body
     */
    async run(name, body) {
      if (typeof body !== "function") {
        throw new TypeError("ctx.step.run takes a name and a function, as in run(name, () => …)");
      }
      const site = new Error();
      const step = natives.open(name);
      const request = natives.begin(step) ?? (await perform(step, body, site));
      return await core.wait(request, site);
    },

    /**
     * @param {unknown} name
     * @param {unknown} duration
     */
    sleep: (name, duration) => core.act(natives.sleep, name, duration),
  };
}
