// fetch, Request and Response. Bodies are whole, never streams.

/** @typedef {string | Uint8Array | null} Content */

/**
 * @param {Natives.Fetch} natives
 * @param {Core} core
 */
export default function (natives, core) {
  const { Headers } = core.load("headers");

  /**
   * Gives a body's content, and sets the content type that its kind implies.
   * @param {any} body
   * @param {InstanceType<typeof Headers>} headers
   * @returns {Content}
   */
  function extract(body, headers) {
    if (body === undefined || body === null) return null;
    const bytes = core.asBytes(body);
    if (bytes) return bytes.slice();

    const isForm = body[Symbol.toStringTag] === "URLSearchParams";
    // The standard would send "[object Object]", which nobody means.
    if (typeof body === "object" && !isForm) {
      throw new TypeError(
        "A body must be a string, bytes or URLSearchParams. For JSON, use JSON.stringify or ctx.http.",
      );
    }
    const type = isForm ? "application/x-www-form-urlencoded" : "text/plain";
    if (!headers.has("content-type")) headers.set("content-type", `${type};charset=UTF-8`);
    return `${body}`;
  }

  /** @type {(body: Body) => Content} */
  let peek;

  class Body {
    #content;
    #isUsed = false;

    static {
      peek = (body) => {
        if (body.#isUsed) throw new TypeError("The body has already been read");
        return body.#content;
      };
    }

    /**
     * @param {unknown} body
     * @param {unknown} headers
     */
    constructor(body, headers) {
      this.headers = new Headers(headers);
      this.#content = extract(body, this.headers);
    }

    get bodyUsed() {
      return this.#isUsed;
    }

    #consume() {
      const content = peek(this);
      this.#isUsed = content !== null;
      return content ?? "";
    }

    #text() {
      const content = this.#consume();
      return typeof content === "string" ? content : natives.decode(content);
    }

    #bytes() {
      const content = this.#consume();
      return typeof content === "string" ? natives.encode(content) : content;
    }

    async text() {
      return this.#text();
    }

    async json() {
      return natives.parse(this.#text());
    }

    async bytes() {
      return this.#bytes();
    }

    async arrayBuffer() {
      return this.#bytes().buffer;
    }
  }

  class Request extends Body {
    /**
     * @param {unknown} input
     * @param {any} [init]
     */
    constructor(input, init) {
      const base = input instanceof Request ? input : undefined;
      super(init?.body ?? (base && peek(base)), init?.headers ?? base?.headers);
      /** @type {string} */
      this.url = base?.url ?? `${input}`;
      /** @type {string} */
      this.method = `${init?.method ?? base?.method ?? "GET"}`.toUpperCase();
      /** @type {string} */
      this.redirect = init?.redirect ?? base?.redirect ?? "follow";
      /** @type {InstanceType<Libraries["abort"]["AbortSignal"]> | null} */
      this.signal = init?.signal ?? base?.signal ?? null;

      if (peek(this) !== null && (this.method === "GET" || this.method === "HEAD")) {
        throw new TypeError(`A ${this.method} request cannot have a body`);
      }
      if (!["follow", "manual", "error"].includes(this.redirect)) {
        throw new TypeError('`redirect` must be "follow", "manual" or "error"');
      }
    }

    clone() {
      return new Request(this);
    }
  }

  class Response extends Body {
    url = "";

    /**
     * @param {unknown} [body]
     * @param {any} [init]
     */
    constructor(body, init) {
      super(body, init?.headers);
      this.status = Number(init?.status ?? 200);
      this.statusText = `${init?.statusText ?? ""}`;
    }

    /**
     * @param {unknown} data
     * @param {any} [init]
     */
    static json(data, init) {
      const headers = new Headers(init?.headers);
      if (!headers.has("content-type")) headers.set("content-type", "application/json");
      return new Response(natives.stringify(data), { ...init, headers });
    }

    get ok() {
      return this.status >= 200 && this.status < 300;
    }

    clone() {
      return Object.assign(new Response(peek(this), this), { url: this.url });
    }
  }

  /**
   * An abort only ends the wait. The request is in the journal, and still completes.
   * @param {Promise<any>} answer
   * @param {NonNullable<Request["signal"]>} signal
   */
  const untilAborted = (answer, signal) =>
    new Promise((resolve, reject) => {
      signal.addEventListener("abort", () => reject(signal.reason));
      answer.then(resolve, reject);
    });

  /**
   * @param {unknown} input
   * @param {unknown} [init]
   */
  async function fetch(input, init) {
    const site = new TypeError();
    const request = new Request(input, init);
    const { method, url, redirect, signal } = request;
    signal?.throwIfAborted();

    const id = natives.fetch(method, url, request.headers, peek(request), redirect === "follow");
    const outcome = core.defer();
    core.expect(id, site, outcome);
    const answer = outcome.promise;
    const [status, headers, body, statusText] = await (signal
      ? untilAborted(answer, signal)
      : answer);

    if (redirect === "error" && [301, 302, 303, 307, 308].includes(status)) {
      throw Object.assign(site, { message: `The server redirected with ${status}` });
    }
    const response = Object.assign(new Response(body, { status, statusText, headers }), { url });
    if (!response.ok) core.load("errors").blame(response, id);
    return response;
  }

  return { fetch, Request, Response };
}
