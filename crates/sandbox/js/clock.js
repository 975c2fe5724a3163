// Date and performance, on the recorded clock.

/** @param {Natives.Clock} natives */
export default function ({ now }) {
  const NativeDate = globalThis.Date;

  /** @param {unknown[]} args */
  function Date(...args) {
    if (!new.target) return new NativeDate(now()).toString();
    return Reflect.construct(NativeDate, args.length ? args : [now()], new.target);
  }
  Date.now = () => now();
  Date.parse = NativeDate.parse;
  Date.UTC = NativeDate.UTC;
  Date.prototype = NativeDate.prototype;
  // A script must have no path to the constructor that reads the real clock.
  Date.prototype.constructor = Date;

  // Counting from the start of an attempt would give other readings on a retry.
  const performance = { timeOrigin: 0, now: Date.now };
  return Object.assign(globalThis, { Date, performance });
}
