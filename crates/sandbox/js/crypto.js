// The crypto global.

/**
 * @param {Natives.Crypto} natives
 * @param {Core} core
 */
export default function (natives, core) {
  const crypto = {
    randomUUID: () => natives.randomUuid(),

    /** @param {any} array */
    getRandomValues(array) {
      if (!/^(Big)?(Int|Uint)\d+(Clamped)?Array$/.test(array?.[Symbol.toStringTag])) {
        throw new TypeError("getRandomValues takes an array of integers, such as a Uint8Array");
      }
      const random = natives.randomBytes(array.byteLength);
      core.asBytes(array)?.set(random);
      return array;
    },

    /** @returns {object} */
    get subtle() {
      return core.load("subtle");
    },
  };
  return { crypto };
}
