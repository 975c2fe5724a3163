// The Headers class.

/** @param {unknown} name */
function checkedName(name) {
  const text = `${name}`;
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(text)) {
    throw new TypeError(`"${text}" is not a valid header name`);
  }
  return text.toLowerCase();
}

/**
 * @param {unknown} name
 * @param {unknown} value
 * @returns {Pair}
 */
function checkedPair(name, value) {
  const text = `${value}`.trim();
  if (/[\0\r\n]/.test(text)) {
    throw new TypeError(`The header ${name} holds a line break or another control character`);
  }
  return [checkedName(name), text];
}

/**
 * @param {any} init A plain object, or anything that iterates over pairs.
 * @returns {[unknown, unknown][]}
 */
function pairs(init) {
  if (!(init instanceof Object) && typeof init !== "object") {
    throw new TypeError("Headers must be an object or a list of pairs");
  }
  if (!init[Symbol.iterator]) return Object.entries(init);
  return Array.from(init, (pair) => {
    if (!Array.isArray(pair) || pair.length !== 2) {
      throw new TypeError("Each header must be a pair of a name and a value");
    }
    return [pair[0], pair[1]];
  });
}

class Headers {
  /** @type {Pair[]} */
  #list;

  /** @param {unknown} [init] */
  constructor(init) {
    this.#list = pairs(init ?? []).map(([name, value]) => checkedPair(name, value));
  }

  /**
   * @param {unknown} name
   * @param {unknown} value
   */
  append(name, value) {
    this.#list.push(checkedPair(name, value));
  }

  /**
   * @param {unknown} name
   * @param {unknown} value
   */
  set(name, value) {
    const pair = checkedPair(name, value);
    this.delete(name);
    this.#list.push(pair);
  }

  /** @param {unknown} name */
  delete(name) {
    const key = checkedName(name);
    this.#list = this.#list.filter(([name]) => name !== key);
  }

  /** @param {unknown} name */
  get(name) {
    const values = this.#valuesOf(checkedName(name));
    return values.length ? values.join(", ") : null;
  }

  /** @param {unknown} name */
  has(name) {
    return this.get(name) !== null;
  }

  getSetCookie() {
    return this.#valuesOf("set-cookie");
  }

  /** @param {string} key */
  #valuesOf(key) {
    return this.#list.filter(([name]) => name === key).map(([, value]) => value);
  }

  /** @returns {Generator<Pair>} */
  *entries() {
    const names = this.#list.map(([name]) => name).sort();
    for (const name of names.filter((name, at) => name !== names[at - 1])) {
      const values = this.#valuesOf(name);
      // Cookies hold commas of their own, so they cannot be joined.
      for (const value of name === "set-cookie" ? values : [values.join(", ")]) yield [name, value];
    }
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

  [Symbol.iterator]() {
    return this.entries();
  }

  get [Symbol.toStringTag]() {
    return "Headers";
  }
}

export default function () {
  return { Headers, pairs };
}
