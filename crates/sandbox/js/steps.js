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
   * @param {any} value
   * @returns {Promise<any>}
   */
  function asPromise(value) {
    // QuickJS would call a foreign `then` in a microtask of its own, outside the step.
    const isThenable = !(value instanceof NativePromise) && typeof value?.then === "function";
    return isThenable
      ? new NativePromise((resolve, reject) => value.then(resolve, reject))
      : NativePromise.resolve(value);
  }

  /**
   * Gives a promise whose awaiter resumes in `step`. Await it at once: reactions run in the order
   * of their registration, so ours is the microtask right before the awaiter's.
   * @param {any} value
   * @param {Natives.ScopeId} step
   * @returns {Promise<any>}
   */
  function resumingIn(value, step) {
    const promise = asPromise(value);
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
   * Calls a step's function, and reports how it ended.
   * @param {Natives.ScopeId} step
   * @param {() => unknown} body
   * @param {Error} site
   * @param {Deferred} outcome
   */
  async function perform(step, body, site, outcome) {
    let hasReturned = false;
    try {
      let result;
      const outer = enter(step);
      try {
        result = asPromise(body());
      } finally {
        enter(outer);
      }
      try {
        result = await result;
      } finally {
        // The result's `toJSON`, or the getters of the error, still belong to the step.
        enter(step);
      }
      hasReturned = true;
      core.expect(natives.end(step, result), site, outcome);
    } catch (error) {
      outcome.reject(error);
      // When a returned value is refused, the author's frames have already left the stack.
      if (hasReturned && error instanceof Error) error.stack += site.stack ?? "";
      natives.abandon(step, error);
    }
  }

  return {
    /**
     * @param {unknown} name
     * @param {() => unknown} body
     */
    run(name, body) {
      const outcome = core.defer();
      try {
        if (typeof body !== "function") {
          throw new TypeError("ctx.step.run takes a name and a function, as in run(name, () => …)");
        }
        const site = new Error();
        const step = natives.open(name);
        const earlier = natives.begin(step);
        if (earlier === undefined) perform(step, body, site, outcome);
        else core.expect(earlier, site, outcome);
      } catch (error) {
        outcome.reject(error);
      }
      return outcome.promise;
    },

    /**
     * @param {unknown} name
     * @param {unknown} duration
     */
    sleep: (name, duration) => core.act(natives.sleep, name, duration),
  };
}
