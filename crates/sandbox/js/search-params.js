// The URLSearchParams class.

/**
 * @typedef {(query: string, onChange: (query: string) => void) =>
 *   { params: object, reset(query: string): void }} Link
 */

/** @param {Natives.Form} natives */
export default function (natives) {
  /** @param {string} query */
  const parse = (query) => natives.parse(query.startsWith("?") ? query.slice(1) : query);

  /**
   * @param {any} init
   * @returns {Pair[]}
   */
  function pairsOf(init) {
    if (typeof init !== "object") return parse(`${init}`);
    return Array.from(init[Symbol.iterator] ? init : Object.entries(init), (pair) => {
      if (!Array.isArray(pair) || pair.length !== 2) {
        throw new TypeError("Each parameter must be a pair of a name and a value");
      }
      return [`${pair[0]}`, `${pair[1]}`];
    });
  }

  /**
   * @param {unknown} name
   * @param {unknown} [value]
   * @returns {(pair: Pair) => boolean}
   */
  const matching = (name, value) => (pair) =>
    pair[0] === `${name}` && (value === undefined || pair[1] === `${value}`);

  /** @type {Link} */
  let link;

  class URLSearchParams {
    #list;
    /** @type {((query: string) => void) | undefined} */
    #onChange;

    /** @param {unknown} [init] */
    constructor(init) {
      this.#list = pairsOf(init ?? "");
    }

    static {
      link = (query, onChange) => {
        const params = new URLSearchParams(query);
        params.#onChange = onChange;
        return { params, reset: (query) => (params.#list = parse(query)) };
      };
    }

    /** @param {Pair[]} list */
    #update(list) {
      this.#list = list;
      this.#onChange?.(this.toString());
    }

    get size() {
      return this.#list.length;
    }

    /**
     * @param {unknown} name
     * @param {unknown} value
     */
    append(name, value) {
      this.#list.push([`${name}`, `${value}`]);
      this.#update(this.#list);
    }

    /**
     * @param {unknown} name
     * @param {unknown} value
     */
    set(name, value) {
      const matches = matching(name);
      const first = this.#list.findIndex(matches);
      if (first < 0) return this.append(name, value);
      this.#list[first] = [`${name}`, `${value}`];
      this.#update(this.#list.filter((pair, at) => at === first || !matches(pair)));
    }

    /**
     * @param {unknown} name
     * @param {unknown} [value]
     */
    delete(name, value) {
      const matches = matching(name, value);
      this.#update(this.#list.filter((pair) => !matches(pair)));
    }

    sort() {
      this.#update(this.#list.sort(([a], [b]) => Number(a > b) - Number(a < b)));
    }

    /** @param {unknown} name */
    get(name) {
      return this.#list.find(matching(name))?.[1] ?? null;
    }

    /** @param {unknown} name */
    getAll(name) {
      return this.#list.filter(matching(name)).map(([, value]) => value);
    }

    /**
     * @param {unknown} name
     * @param {unknown} [value]
     */
    has(name, value) {
      return this.#list.some(matching(name, value));
    }

    *entries() {
      for (let at = 0; at < this.#list.length; at++) yield [...this.#list[at]];
    }

    *keys() {
      for (const [name] of this) yield name;
    }

    *values() {
      for (const [, value] of this) yield value;
    }

    /**
     * @param {Function} callback
     * @param {unknown} [self]
     */
    forEach(callback, self) {
      for (const [name, value] of this) callback.call(self, value, name, this);
    }

    toString() {
      return this.#list.map((pair) => pair.map((it) => natives.encode(it)).join("=")).join("&");
    }

    [Symbol.iterator]() {
      return this.entries();
    }

    get [Symbol.toStringTag]() {
      return "URLSearchParams";
    }
  }

  return {
    URLSearchParams,
    /**
     * Parameters that keep a URL's query in step with them.
     * @type {Link}
     */
    linked: (query, onChange) => link(query, onChange),
  };
}
