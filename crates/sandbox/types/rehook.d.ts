// Types for Rehook scripts. They expect `"lib": ["ES2023"]`, with neither the DOM's nor Node's types.

declare module "rehook" {
  /** One delivery. `Data` is the shape of its payload. */
  export interface Event<Data = any> {
    readonly id: string;
    /** Such as "orders/create". */
    readonly type: string;
    /**
     * The parsed JSON, or a form's fields; `undefined` for any other body.
     * Integers beyond 2^53 are BigInt, and stringify to the same bare digits.
     */
    readonly data: Data;
    /** By name, in lower case. */
    readonly headers: Record<string, string>;
    readonly account: string | undefined;
    readonly resourceId: string | undefined;
    /** In RFC 3339. */
    readonly occurredAt: string | undefined;
    /** The body as UTF-8. */
    text(): string;
    /** The exact body. */
    bytes(): Uint8Array;
  }

  export interface Context {
    readonly http: Http;
    readonly shopify: Shopify;
    readonly email: { send(email: Email): Promise<void> };
    readonly step: Steps;
    /** The hook's settings and secrets. */
    readonly env: Readonly<Record<string, string>>;
    readonly run: Run;
    /** Runs another hook as a child run, and gives its output. */
    call<Output = any>(hook: string, data?: unknown): Promise<Output>;
    /** A key that is the same in every retry and replay, for writes that must never repeat. */
    idempotencyKey(name: string): string;
  }

  /** A script's default export. What it returns, up to 1 MB of JSON, is the run's output. */
  export type Hook<Data = any> = (event: Event<Data>, ctx: Context) => unknown;

  /** Milliseconds, or a string such as "30s" or "1h 30m". */
  export type Duration = number | string;

  export interface Run {
    readonly id: string;
    /** From 1. */
    readonly attempt: number;
    readonly origin: "webhook" | "api" | "poller" | "replayed" | "reconciled" | "called" | "test";
    readonly isTest: boolean;
  }

  /**
   * A string, bytes and URLSearchParams are sent as they are, and any other body as JSON.
   * A status outside 2xx throws an {@link ActionError}.
   */
  export interface Http {
    get<Data = any>(url: string | URL, options?: HttpOptions): Promise<Reply<Data>>;
    delete<Data = any>(url: string | URL, options?: HttpOptions): Promise<Reply<Data>>;
    post<Data = any>(
      url: string | URL,
      body?: unknown,
      options?: HttpOptions,
    ): Promise<Reply<Data>>;
    put<Data = any>(url: string | URL, body?: unknown, options?: HttpOptions): Promise<Reply<Data>>;
    patch<Data = any>(
      url: string | URL,
      body?: unknown,
      options?: HttpOptions,
    ): Promise<Reply<Data>>;
  }

  export interface HttpOptions {
    headers?: HeadersInit;
    timeout?: Duration;
    /** With `false`, it is done afresh each time and its reply is never stored: for fetching tokens. */
    record?: boolean;
  }

  export interface Reply<Data = any> {
    status: number;
    /** By name, in lower case. */
    headers: Record<string, string>;
    /** The parsed JSON, or else the text. */
    data: Data;
  }

  /** What a failed action throws. Rethrow it, or give it as a `cause`, to keep automatic retries. */
  export interface ActionError extends Error, Partial<Reply> {
    /** Set where there was no reply, or the failure is not an HTTP status. */
    code?: string;
    details?: any;
  }

  /** The Admin API of the event's shop. */
  export interface Shopify {
    /** Gives `data`. Throws on errors and on `userErrors`. */
    graphql<Data = any>(query: string, variables?: object): Promise<Data>;
    rest<Data = any>(method: string, path: string, body?: unknown): Promise<Reply<Data>>;
  }

  /** Needs `text`, `html` or both. */
  export interface Email {
    to: string | readonly string[];
    cc?: string | readonly string[];
    subject: string;
    text?: string;
    html?: string;
  }

  export interface Steps {
    /**
     * Once `body` has succeeded, a retry gets its value without calling it. The value passes
     * through JSON, the first time too, and may be up to 1 MB.
     */
    run<Value>(name: string, body: () => Value): Promise<Awaited<Value>>;
    /** Holds no slot, and survives restarts. */
    sleep(name: string, duration: Duration): Promise<void>;
  }
}

type BufferSource = ArrayBuffer | ArrayBufferView;
type BodyInit = string | BufferSource | URLSearchParams;
type HeadersInit = Record<string, string> | Iterable<readonly [string, string] | string[]>;

declare var self: typeof globalThis;

/** Writes to the run's log, which keeps 1,000 lines or 256 KB for each attempt. */
declare var console: Record<
  "log" | "info" | "debug" | "trace" | "warn" | "error" | "dir" | "table" | "group" | "groupEnd",
  (...values: unknown[]) => void
> & { assert(condition: unknown, ...values: unknown[]): void };

/** Counts from the Unix epoch, like `Date.now()`. */
declare var performance: { readonly timeOrigin: number; now(): number };

/** Counts against the run's timeout. For a long wait, use `ctx.step.sleep`. */
declare function setTimeout(
  callback: (...args: any[]) => void,
  ms?: number,
  ...args: any[]
): number;
declare function setInterval(
  callback: (...args: any[]) => void,
  ms?: number,
  ...args: any[]
): number;
declare function clearTimeout(id: number | undefined): void;
declare function clearInterval(id: number | undefined): void;
declare function queueMicrotask(callback: () => void): void;

declare function atob(base64: string): string;
declare function btoa(binary: string): string;
declare function structuredClone<Value>(value: Value): Value;

declare class DOMException extends Error {
  constructor(message?: string, name?: string);
}

/**
 * An action, like `ctx.http`, but it does not throw on a status outside 2xx.
 * To be retried on a 429 or a 5xx, `throw new Error("…", { cause: response })`.
 */
declare function fetch(input: string | URL | Request, init?: RequestInit): Promise<Response>;

interface RequestInit {
  method?: string;
  headers?: HeadersInit;
  body?: BodyInit | null;
  redirect?: "follow" | "manual" | "error";
  /** Ends the wait. A request that has been made still takes its course. */
  signal?: AbortSignal | null;
}

interface ResponseInit {
  status?: number;
  statusText?: string;
  headers?: HeadersInit;
}

interface Body {
  readonly headers: Headers;
  readonly url: string;
  readonly bodyUsed: boolean;
  text(): Promise<string>;
  json(): Promise<any>;
  bytes(): Promise<Uint8Array>;
  arrayBuffer(): Promise<ArrayBuffer>;
  clone(): this;
}

interface Request extends Body {}
declare class Request {
  constructor(input: string | URL | Request, init?: RequestInit);
  readonly method: string;
  readonly redirect: "follow" | "manual" | "error";
  readonly signal: AbortSignal | null;
}

interface Response extends Body {}
declare class Response {
  constructor(body?: BodyInit | null, init?: ResponseInit);
  static json(data: unknown, init?: ResponseInit): Response;
  readonly ok: boolean;
  readonly status: number;
  readonly statusText: string;
}

interface NamedValues extends Iterable<[string, string]> {
  append(name: string, value: string): void;
  set(name: string, value: string): void;
  get(name: string): string | null;
  entries(): IterableIterator<[string, string]>;
  keys(): IterableIterator<string>;
  values(): IterableIterator<string>;
  forEach(callback: (value: string, name: string, parent: this) => void): void;
}

interface Headers extends NamedValues {}
declare class Headers {
  constructor(init?: HeadersInit);
  has(name: string): boolean;
  delete(name: string): void;
  getSetCookie(): string[];
}

interface URLSearchParams extends NamedValues {}
declare class URLSearchParams {
  constructor(init?: string | HeadersInit);
  readonly size: number;
  has(name: string, value?: string): boolean;
  delete(name: string, value?: string): void;
  getAll(name: string): string[];
  sort(): void;
}

declare class URL {
  constructor(url: string | URL, base?: string | URL);
  static canParse(url: string | URL, base?: string | URL): boolean;
  static parse(url: string | URL, base?: string | URL): URL | null;
  readonly origin: string;
  readonly searchParams: URLSearchParams;
  href: string;
  protocol: string;
  username: string;
  password: string;
  host: string;
  hostname: string;
  port: string;
  pathname: string;
  search: string;
  hash: string;
  toJSON(): string;
}

declare class AbortController {
  readonly signal: AbortSignal;
  abort(reason?: unknown): void;
}

declare class AbortSignal {
  private constructor();
  static abort(reason?: unknown): AbortSignal;
  static any(signals: Iterable<AbortSignal>): AbortSignal;
  static timeout(ms: number): AbortSignal;
  readonly aborted: boolean;
  readonly reason: any;
  onabort: (() => void) | null;
  throwIfAborted(): void;
  addEventListener(type: "abort", listener: () => void, options?: { once?: boolean }): void;
  removeEventListener(type: "abort", listener: () => void): void;
}

declare class TextEncoder {
  readonly encoding: "utf-8";
  encode(text?: string): Uint8Array;
  encodeInto(text: string, target: Uint8Array): { read: number; written: number };
}

/** Knows only UTF-8. */
declare class TextDecoder {
  constructor(label?: string, options?: { fatal?: boolean; ignoreBOM?: boolean });
  readonly encoding: "utf-8";
  decode(input?: BufferSource, options?: { stream?: boolean }): string;
}

/** "SHA-1", "SHA-256", "SHA-384" or "SHA-512" for a hash; "HMAC" for a key. */
type AlgorithmIdentifier = string | { name: string };

interface CryptoKey {
  readonly type: "secret";
  readonly algorithm: { name: "HMAC"; hash: { name: string }; length: number };
  readonly extractable: boolean;
  readonly usages: string[];
}

/** A retry gets the same random values again, as far as it follows the journal. */
declare var crypto: {
  randomUUID(): string;
  getRandomValues<Integers extends ArrayBufferView>(array: Integers): Integers;
  readonly subtle: {
    digest(algorithm: AlgorithmIdentifier, data: BufferSource): Promise<ArrayBuffer>;
    importKey(
      format: "raw",
      key: BufferSource,
      algorithm: { name: string; hash: AlgorithmIdentifier },
      extractable: boolean,
      usages: readonly ("sign" | "verify")[],
    ): Promise<CryptoKey>;
    sign(algorithm: AlgorithmIdentifier, key: CryptoKey, data: BufferSource): Promise<ArrayBuffer>;
    verify(
      algorithm: AlgorithmIdentifier,
      key: CryptoKey,
      signature: BufferSource,
      data: BufferSource,
    ): Promise<boolean>;
  };
};
