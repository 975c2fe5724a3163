// structuredClone.

/** @param {unknown} value */
const kindOf = (value) => Object.prototype.toString.call(value).slice(8, -1);

/**
 * A copy of an object without what it contains.
 * @param {any} value
 * @param {(value: any) => any} clone
 */
function shellOf(value, clone) {
  const kind = kindOf(value);
  if (kind === "Object") return {};
  if (kind === "Array") return new Array(value.length);
  if (kind === "Map") return new Map();
  if (kind === "Set") return new Set();
  if (kind === "Date") return new Date(value.getTime());
  if (kind === "RegExp") return new RegExp(value.source, value.flags);
  if (kind === "ArrayBuffer") return value.slice(0);
  if (["Boolean", "Number", "String", "BigInt"].includes(kind)) return Object(value.valueOf());
  if (kind === "DataView" || value.BYTES_PER_ELEMENT) {
    const length = value.length ?? value.byteLength;
    return new value.constructor(clone(value.buffer), value.byteOffset, length);
  }
  if (kind === "Error") {
    const standard = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];
    const Type = standard.find((type) => type.name === value.name) ?? Error;
    return Object.defineProperty(new Type(value.message), "stack", { value: value.stack });
  }
  throw new DOMException(`A ${kind} cannot be cloned`, "DataCloneError");
}

/** @param {unknown} root */
function structuredClone(root) {
  const copies = new Map();

  /** @type {(value: any) => any} */
  function clone(value) {
    if (Object(value) !== value && typeof value !== "symbol") return value;
    if (copies.has(value)) return copies.get(value);
    const copy = shellOf(value, clone);
    copies.set(value, copy);

    const kind = kindOf(value);
    if (kind === "Map") for (const [key, item] of value) copy.set(clone(key), clone(item));
    if (kind === "Set") for (const item of value) copy.add(clone(item));
    if (kind === "Object" || kind === "Array") {
      for (const key of Object.keys(value)) {
        // Assigning would treat a key named __proto__ as the prototype.
        const property = { value: clone(value[key]), writable: true, enumerable: true };
        Object.defineProperty(copy, key, { ...property, configurable: true });
      }
    }
    return copy;
  }

  return clone(root);
}

export default function () {
  return { structuredClone };
}
