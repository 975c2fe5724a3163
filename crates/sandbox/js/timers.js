// Timers and queueMicrotask. An error in one of their callbacks fails the run.

/**
 * @param {Natives.Timers} natives
 * @param {Core} core
 */
export default function (natives, core) {
  /**
   * The request behind each timer, by the id that the script holds: that of its first request.
   * @type {Record<number, number>}
   */
  const armed = Object.create(null);

  /**
   * @param {string} caller
   * @param {unknown} callback
   * @param {unknown[]} args
   */
  function inThisScope(caller, callback, args) {
    if (typeof callback !== "function") throw new TypeError(`${caller} takes a function`);
    const scope = natives.scope();
    /** @param {() => void} [first] */
    return (first) => {
      natives.enter(scope);
      try {
        first?.();
        callback(...args);
      } catch (error) {
        natives.fail(error);
      }
    };
  }

  /**
   * @param {ReturnType<typeof inThisScope>} run
   * @param {unknown} delay
   * @param {boolean} repeats
   */
  function start(run, delay, repeats) {
    const id = natives.arm(delay);
    /** @param {number} request */
    function listen(request) {
      armed[id] = request;
      core.waiting[request] = () =>
        run(() => (repeats ? listen(natives.arm(delay)) : delete armed[id]));
    }
    listen(id);
    return id;
  }

  /** @param {any} id */
  function clear(id) {
    const request = armed[id];
    if (!request) return;
    delete armed[id];
    delete core.waiting[request];
    natives.disarm(request);
  }

  return {
    /** @type {StartTimer} */
    setTimeout: (callback, delay, ...args) =>
      start(inThisScope("setTimeout", callback, args), delay, false),
    /** @type {StartTimer} */
    setInterval: (callback, delay, ...args) =>
      start(inThisScope("setInterval", callback, args), delay, true),
    clearTimeout: clear,
    clearInterval: clear,

    /** @param {unknown} callback */
    queueMicrotask(callback) {
      const run = inThisScope("queueMicrotask", callback, []);
      Promise.resolve().then(() => run());
    },

    duration: natives.duration,
    fail: natives.fail,
  };
}
