// What the package uses of the modules that Node and Deno share, so that it builds with `tsc` alone.

declare module "node:async_hooks" {
  export class AsyncLocalStorage<T> {
    getStore(): T | undefined;
    run<R>(store: T, work: () => R): R;
  }
}

declare module "node:fs" {
  export function readFileSync(path: string, encoding: "utf8"): string;
}

declare module "node:http" {
  export class Agent {
    constructor(options: { keepAlive: boolean; ca?: string });
    destroy(): void;
  }
  export interface Incoming extends AsyncIterable<Uint8Array> {
    statusCode: number;
  }
  export interface Outgoing {
    on(event: "error", listener: (error: Error) => void): Outgoing;
    end(body: Uint8Array): void;
    destroy(): void;
  }
  export function request(
    url: string,
    options: { method: string; headers: Record<string, string>; agent: Agent },
    answered: (answer: Incoming) => void,
  ): Outgoing;
}

declare module "node:https" {
  export { Agent, request } from "node:http";
}

declare module "node:process" {
  export const env: Record<string, string | undefined>;
}
