// AbortController and AbortSignal.

/**
 * @param {{}} _natives
 * @param {Core} core
 */
export default function (_natives, core) {
  /** @type {(signal: AbortSignal, reason: unknown) => void} */
  let abort;

  class AbortSignal {
    #aborted = false;
    /** @type {unknown} */
    #reason;
    /** @type {any[]} */
    #listeners = [];
    /** @type {unknown} */
    onabort = null;

    static {
      abort = (signal, reason = new DOMException("The operation was aborted", "AbortError")) => {
        if (signal.#aborted) return;
        signal.#aborted = true;
        signal.#reason = reason;
        const event = { type: "abort", target: signal };
        for (const listener of [signal.onabort, ...signal.#listeners.splice(0)]) {
          try {
            if (typeof listener === "function") listener.call(signal, event);
            else listener?.handleEvent?.(event);
          } catch (error) {
            core.load("timers").fail(error);
          }
        }
      };
    }

    /** @param {unknown} [reason] */
    static abort(reason) {
      const signal = new AbortSignal();
      abort(signal, reason);
      return signal;
    }

    /** @param {unknown} ms */
    static timeout(ms) {
      const { setTimeout, duration } = core.load("timers");
      const signal = new AbortSignal();
      // The error is made here, so that it points at the author's line.
      const reason = new DOMException("The operation timed out", "TimeoutError");
      setTimeout(() => abort(signal, reason), duration(ms));
      return signal;
    }

    /** @param {Iterable<AbortSignal>} signals */
    static any(signals) {
      const signal = new AbortSignal();
      for (const source of signals) {
        if (source.aborted) abort(signal, source.reason);
        source.addEventListener("abort", () => abort(signal, source.reason));
      }
      return signal;
    }

    get aborted() {
      return this.#aborted;
    }

    get reason() {
      return this.#reason;
    }

    throwIfAborted() {
      if (this.#aborted) throw this.#reason;
    }

    /**
     * @param {string} type
     * @param {unknown} listener
     */
    addEventListener(type, listener) {
      if (type === "abort" && !this.#listeners.includes(listener)) this.#listeners.push(listener);
    }

    /**
     * @param {string} type
     * @param {unknown} listener
     */
    removeEventListener(type, listener) {
      if (type === "abort") this.#listeners = this.#listeners.filter((it) => it !== listener);
    }
  }

  class AbortController {
    signal = new AbortSignal();

    /** @param {unknown} [reason] */
    abort(reason) {
      abort(this.signal, reason);
    }
  }

  return { AbortController, AbortSignal };
}
