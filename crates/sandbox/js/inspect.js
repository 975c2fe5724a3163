// Shows any value as text for people to read.

const MAX_DEPTH = 6;
const MAX_ITEMS = 100;
/** Values shown in all. A log line is cut long before this many. */
const MAX_VALUES = 5000;
const LINE_WIDTH = 100;

/** @param {unknown} value */
const kindOf = (value) => Object.prototype.toString.call(value).slice(8, -1);

/**
 * Escapes as little as possible, so that the server still recognises a secret and masks it.
 * @param {string} text
 */
const quote = (text) => (text.includes('"') && !text.includes("'") ? `'${text}'` : `"${text}"`);

/** @param {any} value */
function showPrimitive(value) {
  if (typeof value === "string") return quote(value);
  if (typeof value === "bigint") return `${value}n`;
  return Object.is(value, -0) ? "-0" : String(value);
}

/**
 * @param {string} open
 * @param {string[]} items
 * @param {string} close
 */
function enclose(open, items, close) {
  if (!items.length) return open + close;
  const line = `${open} ${items.join(", ")} ${close}`;
  if (line.length <= LINE_WIDTH && !line.includes("\n")) return line;
  return `${open}\n  ${items.join(",\n").replaceAll("\n", "\n  ")}\n${close}`;
}

/**
 * @template T
 * @param {Iterable<T>} items
 * @param {number | undefined} count
 * @param {(item: T) => string} show
 */
function showSome(items, count, show) {
  const shown = [];
  for (const item of items) {
    if (shown.length === MAX_ITEMS) return [...shown, count ? `… ${count - MAX_ITEMS} more` : "…"];
    shown.push(show(item));
  }
  return shown;
}

/**
 * @param {unknown} root
 * @param {(stack: unknown) => string | undefined} [frames] Gives the frames to show of a stack.
 */
function inspect(root, frames) {
  /** @type {unknown[]} */
  const ancestors = [];
  let left = MAX_VALUES;

  /** @type {(value: any) => string} */
  function show(value) {
    left--;
    if (typeof value === "function") return `[Function ${value.name || "(anonymous)"}]`;
    if (typeof value !== "object" || value === null) return showPrimitive(value);
    if (ancestors.includes(value)) return "[Circular]";
    if (ancestors.length > MAX_DEPTH || left < 0) return `[${kindOf(value)}]`;
    ancestors.push(value);
    try {
      return showObject(value);
    } catch {
      // A getter or a proxy threw, which is no reason for a log line to fail the run.
      return "[Unreadable]";
    } finally {
      ancestors.pop();
    }
  }

  /**
   * @param {any} object
   * @param {string[]} keys
   */
  const showProperties = (object, keys) =>
    showSome(keys, keys.length, (key) => {
      const label = /^[A-Za-z_$][\w$]*$/.test(key) ? key : quote(key);
      return `${label}: ${show(object[key])}`;
    });

  /** @param {Error} error */
  function showError(error) {
    const title = error.message ? `${error.name}: ${error.message}` : `${error.name}`;
    const stack = frames?.(error.stack)?.replace(/^/gm, "    ");
    const hidden = ["cause", "errors"].filter((key) => Object.hasOwn(error, key));
    const keys = Object.keys(error).filter((key) => !["name", "message", ...hidden].includes(key));
    const details = showProperties(error, [...keys, ...hidden]);
    const head = stack ? `${title}\n${stack}` : title;
    return details.length ? `${head} ${enclose("{", details, "}")}` : head;
  }

  /** @param {any} value */
  function showObject(value) {
    const kind = kindOf(value);
    if (value instanceof Error) return showError(value);
    if (kind === "Date") return value.toJSON() ?? "Invalid Date";
    if (kind === "RegExp" || kind === "URL") return String(value);
    if (kind === "ArrayBuffer") return `ArrayBuffer(${value.byteLength})`;
    if (["Boolean", "Number", "String"].includes(kind)) return `[${kind} ${show(value.valueOf())}]`;
    if (Array.isArray(value)) return enclose("[", showSome(value, value.length, show), "]");
    if (kind === "Set" || value.BYTES_PER_ELEMENT) {
      const count = value.size ?? value.length;
      return enclose(`${kind}(${count}) [`, showSome(value, count, show), "]");
    }
    if (["Map", "Headers", "URLSearchParams"].includes(kind)) {
      const entries = showSome(value, value.size, ([key, item]) => `${show(key)} => ${show(item)}`);
      return enclose(`${kind} {`, entries, "}");
    }
    const name = Object.getPrototypeOf(value)?.constructor?.name;
    const open = name && name !== "Object" ? `${name} {` : "{";
    return enclose(open, showProperties(value, Object.keys(value)), "}");
  }

  return show(root);
}

export default function () {
  return { inspect };
}
