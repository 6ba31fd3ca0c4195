/** Which `gate.session` block a call belongs to. */

import { AsyncLocalStorage } from "node:async_hooks";

export interface SessionOptions {
  /** Added to the context of the gate, and of the blocks around this one. */
  context?: object;
  /** All that the user has written in this session, and never a text of a model or a tool. */
  request?: string;
}

/** What a block gives its calls, or outside all blocks what the gate gives. */
export interface Scope extends SessionOptions {
  name: string;
  /** The call may have been made for a block whose scope did not reach it. */
  isInDoubt?: boolean;
}

export class Sessions {
  readonly #outermost: Scope;
  readonly #storage = new AsyncLocalStorage<Scope>();
  #hasBlocks = false;

  constructor(outermost: Scope) {
    this.#outermost = outermost;
  }

  async block<T>(name: string, options: SessionOptions, work: () => T): Promise<Awaited<T>> {
    const outer = this.#storage.getStore() ?? this.#outermost;
    // Another session may be another user's.
    const request = options.request ?? (name === outer.name ? outer.request : undefined);
    this.#hasBlocks = true;
    return await this.within({ name, context: { ...outer.context, ...options.context }, request }, work);
  }

  within<T>(scope: Scope, work: () => T): T {
    return this.#storage.run(scope, work);
  }

  current(): Scope {
    return this.#storage.getStore() ?? { ...this.#outermost, isInDoubt: this.#hasBlocks };
  }
}
