// TextEncoder and TextDecoder, for UTF-8.

/** @param {Natives.Encoding} natives */
export default function (natives) {
  class TextEncoder {
    encoding = "utf-8";

    /** @param {unknown} [text] */
    encode(text = "") {
      return natives.encode(text);
    }

    /**
     * @param {unknown} text
     * @param {Uint8Array} target
     */
    encodeInto(text, target) {
      const bytes = natives.encode(text);
      let written = Math.min(bytes.length, target.length);
      while (bytes[written] >> 6 === 0b10) written--;
      const whole = bytes.subarray(0, written);
      target.set(whole);
      return { read: new TextDecoder("utf-8", { ignoreBOM: true }).decode(whole).length, written };
    }
  }

  class TextDecoder {
    encoding = "utf-8";
    /** @type {Uint8Array} */
    #unfinished = new Uint8Array();
    #isAtStart = true;

    /**
     * @param {unknown} [label]
     * @param {{ fatal?: unknown, ignoreBOM?: unknown }} [options]
     */
    constructor(label = "utf-8", options) {
      if (!/^\s*(unicode-1-1-)?utf-?8\s*$/i.test(`${label}`)) {
        throw new RangeError(`TextDecoder knows only UTF-8, not "${label}"`);
      }
      this.fatal = Boolean(options?.fatal);
      this.ignoreBOM = Boolean(options?.ignoreBOM);
    }

    /**
     * @param {unknown} [input]
     * @param {{ stream?: unknown }} [options]
     */
    decode(input = new Uint8Array(), options) {
      const more = Boolean(options?.stream);
      const held = this.#unfinished;
      this.#unfinished = new Uint8Array();
      const [text, unfinished] = natives.decodeChunk(held, input, this.fatal, more);
      const hasMark = this.#isAtStart && !this.ignoreBOM && text.startsWith("\ufeff");
      this.#unfinished = unfinished;
      this.#isAtStart = !more || (this.#isAtStart && !text);
      return hasMark ? text.slice(1) : text;
    }
  }

  return { TextDecoder, TextEncoder };
}
