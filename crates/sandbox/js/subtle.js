// crypto.subtle: digests and HMAC.

const HASHES = ["SHA-1", "SHA-256", "SHA-384", "SHA-512"];

/** @param {any} algorithm */
const nameOf = (algorithm) => `${algorithm?.name ?? algorithm}`.toUpperCase();

/** @param {string} message */
const unsupported = (message) => new DOMException(message, "NotSupportedError");

/** @param {unknown} algorithm */
function checkedHash(algorithm) {
  const name = nameOf(algorithm);
  if (HASHES.includes(name)) return name;
  throw unsupported(`The hash must be one of ${HASHES.join(", ")}, not ${name}`);
}

/** @param {unknown} algorithm */
function requireHmac(algorithm) {
  const name = nameOf(algorithm);
  if (name !== "HMAC") throw unsupported(`The only algorithm for keys is HMAC, not ${name}`);
}

/** @param {Natives.Subtle} natives */
export default function (natives) {
  /** @type {(algorithm: unknown, key: unknown, usage: string) => [string, Uint8Array]} */
  let unlock;

  class CryptoKey {
    type = "secret";
    #bytes;

    /**
     * @param {Uint8Array} bytes
     * @param {string} hash
     * @param {boolean} extractable
     * @param {string[]} usages
     */
    constructor(bytes, hash, extractable, usages) {
      this.#bytes = bytes;
      this.algorithm = { name: "HMAC", hash: { name: hash }, length: bytes.length * 8 };
      this.extractable = extractable;
      this.usages = usages;
    }

    static {
      unlock = (algorithm, key, usage) => {
        requireHmac(algorithm);
        if (!(key instanceof CryptoKey)) {
          throw new TypeError("The key must come from `await crypto.subtle.importKey(…)`");
        }
        if (!key.usages.includes(usage)) {
          throw new DOMException(`The key was not imported for "${usage}"`, "InvalidAccessError");
        }
        return [checkedHash(key.algorithm.hash), key.#bytes];
      };
    }
  }

  return {
    /** @type {Send} */
    digest: async (algorithm, data) => natives.digest(checkedHash(algorithm), data).buffer,

    /** @type {Send} */
    async importKey(format, data, algorithm, extractable, usages) {
      if (format !== "raw") throw unsupported(`The only format for keys is "raw", not "${format}"`);
      requireHmac(algorithm);
      if (!Array.isArray(usages)) {
        throw new TypeError('The key\'s usages must be a list, such as ["sign", "verify"]');
      }
      const bytes = natives.copy(data);
      if (!bytes.length) throw new DOMException("The key is empty", "DataError");
      return new CryptoKey(bytes, checkedHash(algorithm.hash), Boolean(extractable), [...usages]);
    },

    /** @type {Send} */
    sign: async (algorithm, key, data) =>
      natives.sign(...unlock(algorithm, key, "sign"), data).buffer,

    /** @type {Send} */
    verify: async (algorithm, key, signature, data) =>
      natives.verify(...unlock(algorithm, key, "verify"), signature, data),
  };
}
