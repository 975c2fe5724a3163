// What src/runtime/natives gives each library. A number that one returns is the id of a request.

declare namespace Natives {
  /** Zero outside any step. */
  type ScopeId = number;
  type Request = (...args: any[]) => number;

  interface Core {
    instantiate(library: string, core: globalThis.Core): unknown;
    read(part: "data" | "headers" | "text" | "bytes" | "env" | "run"): unknown;
    http(method: string, url: unknown, body: unknown, options: unknown): number;
    succeed(output: unknown): void;
    fail(thrown: unknown): void;
  }

  interface Scopes {
    scope(): ScopeId;
    /** Gives the scope that was left. */
    enter(scope: ScopeId): ScopeId;
  }

  interface Steps extends Scopes {
    /** Sets the scope that the next microtask starts in. */
    enterNext(scope: ScopeId): void;
    open(name: unknown): ScopeId;
    /** Gives a request only if the step has completed before. */
    begin(step: ScopeId): number | undefined;
    end(step: ScopeId, value: unknown): number;
    abandon(step: ScopeId, thrown: unknown): void;
    sleep(name: unknown, duration: unknown): number;
  }

  interface Timers extends Scopes {
    arm(ms: unknown): number;
    disarm(request: number): void;
    fail(thrown: unknown): void;
    duration(value: unknown): number;
  }

  interface Services {
    graphql(query: unknown, variables: unknown): number;
    rest(method: unknown, path: unknown, body: unknown): number;
    email(message: unknown): number;
    call(hook: unknown, data: unknown): number;
    idempotencyKey(name: unknown): string;
  }

  interface Fetch {
    fetch(method: string, url: string, headers: object, body: unknown, follow: boolean): number;
    encode(text: string): Uint8Array;
    decode(bytes: Uint8Array): string;
    parse(json: string): unknown;
    stringify(value: unknown): string;
  }

  interface Json {
    mayHoldBigInteger(text: string): boolean;
    /** Returns undefined if the text has no big integer. */
    parseBigIntegers(text: string): unknown;
    stringify(value: unknown): string;
  }

  interface Clock {
    now(): number;
  }

  interface Console {
    /** Tells whether the log has room for more. */
    write(level: string, message: string): boolean;
    frames(stack: unknown): string | undefined;
  }

  interface Crypto {
    randomUuid(): string;
    randomBytes(length: number): Uint8Array;
  }

  interface Subtle {
    copy(key: unknown): Uint8Array;
    digest(hash: string, data: unknown): Uint8Array;
    sign(hash: string, key: Uint8Array, data: unknown): Uint8Array;
    verify(hash: string, key: Uint8Array, signature: unknown, data: unknown): boolean;
  }

  interface Encoding {
    encode(text: unknown): Uint8Array;
    decodeChunk(
      held: Uint8Array,
      chunk: unknown,
      isFatal: boolean,
      moreFollows: boolean,
    ): [text: string, unfinished: Uint8Array];
  }

  interface UrlParts {
    href: string;
    origin: string;
    protocol: string;
    username: string;
    password: string;
    host: string;
    hostname: string;
    port: string;
    pathname: string;
    search: string;
    hash: string;
  }

  interface Url {
    parse(input: unknown, base: unknown): UrlParts | undefined;
    set(href: string, part: string, value: unknown): UrlParts | undefined;
  }

  interface Form {
    parse(query: string): Pair[];
    encode(text: string): string;
  }
}
