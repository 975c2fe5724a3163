// The console global, which writes to the run's log.

/**
 * @param {Natives.Console} natives
 * @param {Core} core
 */
export default function (natives, core) {
  let hasRoom = true;

  /** @param {unknown} value */
  function show(value) {
    if (typeof value === "string" || typeof value === "number") return `${value}`;
    return core.load("inspect").inspect(value, natives.frames);
  }

  /**
   * @param {string} placeholder
   * @param {any} value
   */
  function fill(placeholder, value) {
    if (placeholder === "%c") return "";
    if (!"%d %i %f".includes(placeholder) || typeof value === "bigint") return show(value);
    const number = typeof value === "symbol" ? NaN : Number(value);
    return show(placeholder === "%i" ? Math.trunc(number) : number);
  }

  /** @param {unknown[]} values */
  function format([first, ...rest]) {
    if (typeof first === "string" && rest.length && first.includes("%")) {
      first = first.replace(/%[sdifoOjc%]/g, (placeholder) => {
        if (placeholder === "%%") return "%";
        return rest.length ? fill(placeholder, rest.shift()) : placeholder;
      });
    }
    return [first, ...rest].map(show).join(" ");
  }

  /** @param {string} level */
  const writer =
    (level) =>
    (/** @type {unknown[]} */ ...values) => {
      hasRoom &&= natives.write(level, values.length ? format(values) : "");
    };

  const [debug, info, warn, error] = ["debug", "info", "warn", "error"].map(writer);
  const console = {
    debug,
    info,
    warn,
    error,
    log: info,
    trace: debug,
    group: info,
    groupEnd() {},
    /** @param {unknown} value */
    dir: (value) => info(value),
    /** @param {unknown} value */
    table: (value) => info(value),
    /**
     * @param {unknown} condition
     * @param {unknown[]} values
     */
    assert(condition, ...values) {
      if (!condition)
        error(values.length ? `Assertion failed: ${format(values)}` : "Assertion failed");
    },
  };
  return { console };
}
