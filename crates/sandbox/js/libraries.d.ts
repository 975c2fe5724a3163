// What the libraries offer each other, and what QuickJS has beyond the standard.

interface Core {
  /** Loads a library, once. */
  load<Name extends keyof Libraries>(name: Name): Libraries[Name];
  /** Makes a request and waits for its answer. Bad arguments reject. It passes on up to four. */
  act(request: Natives.Request, ...args: unknown[]): Promise<any>;
  defer(): Deferred;
  /** Settles `outcome` with an answer. A failure is `site`, which has the stack of the call. */
  expect(id: number, site: Error, outcome: Deferred): void;
  waiting: Record<number, (value: unknown, failure?: Failure) => void>;
  /** A view on the bytes of an ArrayBuffer or of any view. */
  asBytes(value: unknown): Uint8Array | undefined;

  // Called from Rust.
  install(libraries: (keyof Libraries)[], globals: [string, keyof Libraries][]): void;
  run(evaluated: Promise<void>, entry: { default?: unknown }, ...event: unknown[]): Promise<void>;
  settle(id: number, value: unknown, failure?: Failure): void;
}

interface Libraries {
  abort: ReturnType<typeof import("./abort.js").default>;
  errors: ReturnType<typeof import("./errors.js").default>;
  headers: ReturnType<typeof import("./headers.js").default>;
  inspect: ReturnType<typeof import("./inspect.js").default>;
  "search-params": ReturnType<typeof import("./search-params.js").default>;
  services: ReturnType<typeof import("./services.js").default>;
  steps: ReturnType<typeof import("./steps.js").default>;
  subtle: ReturnType<typeof import("./subtle.js").default>;
  timers: ReturnType<typeof import("./timers.js").default>;
}

interface Deferred {
  promise: Promise<any>;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

/** The properties of an action's error. */
interface Failure {
  message: string;
  [detail: string]: unknown;
}

type Pair = [name: string, value: string];
/** A function that scripts call, with arguments that are still to be checked. */
type Send = (...args: any[]) => Promise<unknown>;
type StartTimer = (callback: unknown, delay?: unknown, ...args: unknown[]) => number;

/** The compiler wraps the operand of each `await` in this. */
declare var __rehookAwait: (value: any) => unknown;
/** The compiler wraps the operand of each `for await` and asynchronous `yield*` in this. */
declare var __rehookIterate: (iterable: any) => unknown;

interface ErrorConstructor {
  stackTraceLimit: number;
}

declare class DOMException extends Error {
  constructor(message: string, name: string);
}
