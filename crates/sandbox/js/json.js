// JSON.parse and JSON.stringify that keep every digit of a large integer.

/** @param {Natives.Json} natives */
export default function (natives) {
  /** @type {any} */
  const { parse: nativeParse, stringify: nativeStringify, rawJSON } = JSON;

  /**
   * @param {unknown} input
   * @param {Function} [reviver]
   */
  function parse(input, reviver) {
    const text = `${input}`;
    if (typeof reviver !== "function") return natives.parseBigIntegers(text) ?? nativeParse(text);
    if (!natives.mayHoldBigInteger(text)) return nativeParse(text, reviver);
    return nativeParse(
      text,
      /** @this {unknown} */
      function (/** @type {string} */ key, /** @type {any} */ value, /** @type {any} */ context) {
        const isRounded = typeof value === "number" && !Number.isSafeInteger(value);
        if (isRounded && /^-?\d+$/.test(context.source)) value = BigInt(context.source);
        return reviver.call(this, key, value, context);
      },
    );
  }

  /**
   * Writes through QuickJS, which is slower than the writer in Rust but handles every case.
   * @param {unknown} root
   * @param {unknown} [replacer]
   * @param {unknown} [space]
   * @returns {string}
   */
  function stringify(root, replacer, space) {
    const keys = Array.isArray(replacer) && replacer.map(String);
    /** @type {[original: object, picked: object][]} */
    const picks = [];
    /** @param {any} object */
    function pick(object) {
      // Each object gets the same copy every time, so that QuickJS still finds a cycle.
      const earlier = picks.find(([original]) => original === object);
      if (earlier) return earlier[1];
      const picked = Object.fromEntries((keys || []).map((key) => [key, object[key]]));
      picks.push([object, picked]);
      return picked;
    }

    return nativeStringify(
      root,
      /** @this {unknown} */
      function (/** @type {string} */ key, /** @type {any} */ value) {
        if (typeof replacer === "function") value = replacer.call(this, key, value);
        if (typeof value === "bigint") return rawJSON(`${value}`);
        const isRecord = keys && Object.prototype.toString.call(value) === "[object Object]";
        return isRecord ? pick(value) : value;
      },
      space,
    );
  }

  JSON.parse = parse;
  JSON.stringify = (value, /** @type {unknown} */ replacer, space) =>
    replacer || space ? stringify(value, replacer, space) : natives.stringify(value);

  /**
   * Writes a value whose `toJSON` has been applied already, without applying it again.
   * @param {unknown} value
   */
  const finish = (value) => stringify({ toJSON: () => value });
  return { finish };
}
