// The URL class.

/** @type {(keyof Natives.UrlParts)[]} */
const SETTABLE = [
  "href",
  "protocol",
  "username",
  "password",
  "host",
  "hostname",
  "port",
  "pathname",
  "search",
  "hash",
];

/**
 * @param {Natives.Url} natives
 * @param {Core} core
 */
export default function (natives, core) {
  /** @param {unknown} input */
  const invalid = (input) => new TypeError(`Invalid URL: "${`${input}`.split("?")[0]}"`);

  class URL {
    #parts;
    /** @type {ReturnType<Libraries["search-params"]["linked"]> | undefined} */
    #query;

    /**
     * @param {unknown} input
     * @param {unknown} [base]
     */
    constructor(input, base) {
      const parts = natives.parse(input, base);
      if (!parts) throw invalid(input);
      this.#parts = parts;
    }

    static {
      for (const part of SETTABLE) {
        Object.defineProperty(this.prototype, part, {
          /** @this {URL} */
          get() {
            return this.#parts[part];
          },
          /** @this {URL} */
          set(value) {
            this.#set(part, value);
            if (part === "href" || part === "search") this.#query?.reset(this.#parts.search);
          },
          configurable: true,
        });
      }
    }

    /**
     * @param {unknown} input
     * @param {unknown} [base]
     */
    static canParse(input, base) {
      return natives.parse(input, base) !== undefined;
    }

    /**
     * @param {unknown} input
     * @param {unknown} [base]
     */
    static parse(input, base) {
      return URL.canParse(input, base) ? new URL(input, base) : null;
    }

    /**
     * @param {string} part
     * @param {unknown} value
     */
    #set(part, value) {
      const parts = natives.set(this.#parts.href, part, value);
      if (!parts) throw invalid(value);
      this.#parts = parts;
    }

    get origin() {
      return this.#parts.origin;
    }

    get searchParams() {
      const { linked } = core.load("search-params");
      this.#query ??= linked(this.#parts.search, (query) => this.#set("search", query));
      return this.#query.params;
    }

    toString() {
      return this.#parts.href;
    }

    toJSON() {
      return this.#parts.href;
    }

    get [Symbol.toStringTag]() {
      return "URL";
    }
  }

  return { URL };
}
