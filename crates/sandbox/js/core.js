// The one library that every runtime has. It is loaded before any run, and serves every run.

/**
 * @param {Natives.Core} natives
 * @returns {Core}
 */
export default function (natives) {
  const define = Object.defineProperty;
  /** @type {Record<string, any>} */
  const loaded = { __proto__: null };
  /** @type {Core["waiting"]} */
  const waiting = Object.create(null);
  const global = globalThis;

  // Without steps there is no scope to keep. steps.js replaces both when it is loaded.
  global.__rehookAwait = global.__rehookIterate = (value) => value;
  // The libraries' own frames must not crowd out the author's.
  Error.stackTraceLimit = 32;

  /** @type {Core["load"]} */
  const load = (name) => (loaded[name] ??= natives.instantiate(name, core));

  /**
   * Defines a property whose value is made when it is first read.
   * @param {any} object
   * @param {string} key
   * @param {(key: any) => unknown} make
   */
  function lazy(object, key, make) {
    /** @type {[unknown] | undefined} */
    let made;
    define(object, key, {
      get: () => (made ??= [make(key)])[0],
      set: (value) => (made = [value]),
      enumerable: true,
      configurable: true,
    });
  }

  /** @type {Core["expect"]} */
  function expect(id, site, { resolve, reject }) {
    waiting[id] = (value, failure) =>
      failure ? reject(load("errors").ofAction(site, id, failure)) : resolve(value);
  }

  /** @type {Core["defer"]} */
  const defer = /** @type {any} */ (Promise).withResolvers.bind(Promise);

  /** @type {Core["act"]} */
  function act(request, a, b, c, d) {
    const outcome = defer();
    try {
      expect(request(a, b, c, d), new Error(), outcome);
    } catch (error) {
      outcome.reject(error);
    }
    return outcome.promise;
  }

  /** @param {string} method */
  const withBody = (method) =>
    /** @type {Send} */ ((url, body, options) => act(natives.http, method, url, body, options));
  /** @param {string} method */
  const bodiless = (method) =>
    /** @type {Send} */ ((url, options) => act(natives.http, method, url, undefined, options));

  const { read } = natives;
  /** @type {Record<string, unknown>} */
  const event = { id: "", type: "", account: "", resourceId: "", occurredAt: "" };
  lazy(event, "data", read);
  lazy(event, "headers", read);
  event.text = () => read("text");
  event.bytes = () => read("bytes");

  const ctx = {
    http: {
      get: bodiless("GET"),
      delete: bodiless("DELETE"),
      post: withBody("POST"),
      put: withBody("PUT"),
      patch: withBody("PATCH"),
    },
  };
  /** @param {keyof Libraries["services"]} key */
  const service = (key) => load("services")[key];
  lazy(ctx, "env", read);
  lazy(ctx, "run", read);
  lazy(ctx, "step", () => load("steps"));
  for (const key of ["shopify", "email", "call", "idempotencyKey"]) lazy(ctx, key, service);

  /** @type {Core} */
  const core = {
    load,
    defer,
    expect,
    act,
    waiting,

    settle(id, value, failure) {
      const waiter = waiting[id];
      delete waiting[id];
      waiter?.(value, failure);
    },

    install(libraries, globals) {
      for (const library of libraries) load(library);
      for (const [name, library] of globals) {
        lazy(global, name, () => /** @type {any} */ (load(library))[name]);
      }
    },

    asBytes(value) {
      if (value instanceof ArrayBuffer) return new Uint8Array(value);
      if (!ArrayBuffer.isView(value)) return undefined;
      return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
    },

    async run(evaluated, entry, id, type, account, resourceId, occurredAt) {
      event.id = id;
      event.type = type;
      event.account = account;
      event.resourceId = resourceId;
      event.occurredAt = occurredAt;
      try {
        await evaluated;
        const hook = entry.default;
        if (typeof hook !== "function") {
          throw new TypeError("The script's default export must be a function");
        }
        natives.succeed(await hook(event, ctx));
      } catch (error) {
        natives.fail(error);
      }
    },
  };
  return core;
}
