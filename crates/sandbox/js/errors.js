// Makes the errors of failed actions, and describes whatever a script throws.

/** How many causes are looked through. Chains can be endless. */
const MAX_CAUSES = 1000;

/**
 * @param {{}} _natives
 * @param {Core} core
 */
export default function (_natives, core) {
  /** Not a public property, so that a script can neither copy nor forge it by accident. */
  const action = Symbol("action");

  /**
   * The error itself, then its causes and the members of an AggregateError, nearest first.
   * @param {unknown} thrown
   */
  function withCauses(thrown) {
    /** @type {any[]} */
    const found = [thrown];
    for (const error of found) {
      const members = Array.isArray(error?.errors) ? error.errors.slice(0, MAX_CAUSES) : [];
      for (const cause of [error?.cause, ...members]) {
        const isNew = cause instanceof Object && !found.includes(cause);
        if (isNew && found.length < MAX_CAUSES) found.push(cause);
      }
    }
    return found;
  }

  /** @param {any} thrown */
  function message(thrown) {
    if (typeof thrown === "string") return thrown || "The script threw an empty string";
    if (!(thrown instanceof Error)) {
      return `The script threw ${core.load("inspect").inspect(thrown)}`;
    }
    const { name, message } = thrown;
    if (!message) {
      const first = thrown instanceof AggregateError ? thrown.errors[0] : undefined;
      return first instanceof Error ? `${name}: ${first.message}` : String(name);
    }
    return name === "Error" || action in thrown ? String(message) : `${name}: ${message}`;
  }

  /**
   * Makes a throw of `value`, or of an error that it is the cause of, the failure of action `id`.
   * @param {object} value
   * @param {number} id
   */
  const blame = (value, id) => Object.defineProperty(value, action, { value: id });

  return {
    blame,

    /**
     * @param {Error} site An error made where the action was, for its stack.
     * @param {number} id
     * @param {Failure} failure
     */
    ofAction(site, id, { message, ...details }) {
      Object.defineProperty(site, "message", {
        value: message,
        writable: true,
        configurable: true,
      });
      blame(site, id);
      return Object.assign(site, details);
    },

    /**
     * @param {unknown} thrown
     * @returns {[message: string, stack: string, action: number | undefined]}
     */
    describe(thrown) {
      const errors = withCauses(thrown);
      // Errors that QuickJS makes in a microtask, such as Promise.any's, have no frames.
      const placed = errors.find((error) => /:\d+:\d+/.test(error?.stack));
      const failed = errors.find((error) => error?.[action]);
      return [message(thrown), placed?.stack ?? "", failed?.[action]];
    },
  };
}
