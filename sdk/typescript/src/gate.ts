/** Guards functions and tools: asks before each call, and reports after it. */

import { type Call, type CallOptions, Calls } from "./calls.js";
import { fresh } from "./client.js";
import { type ClientOptions, Connection } from "./connection.js";
import { MitrError } from "./errors.js";
import { type Scope, type SessionOptions, Sessions } from "./sessions.js";

const SHADOW_TIMEOUT_MS = 1000;

export interface GateOptions extends ClientOptions, CallOptions, SessionOptions {
  /** Names the session of the calls outside `session` blocks. By default each `Gate` has its own. */
  session?: string;
}

export interface GuardOptions<Result, Instead> {
  /** Gives what the caller gets for a call that may not run. Without it, the error is thrown. */
  onRefusal?: (error: MitrError) => Instead;
  /** Gives what the caller gets if the gate has something to tell the model, such as what was masked. */
  onNotice?: (result: Result, notice: string) => Instead;
}

/** Its first parameter, if it has one, is an object with the tool's arguments. */
// A function with parameters of any narrower type would not be one.
type Guardable = (args: any, ...rest: any[]) => unknown;

type ResultOf<F extends Guardable> = ReturnType<F> extends AsyncGenerator ? undefined : Awaited<ReturnType<F>>;

/** An async generator function stays one, and any other function becomes async. */
export type Guarded<F extends Guardable, Instead = never> = (
  this: ThisParameterType<F>,
  ...given: Parameters<F>
) => [ReturnType<F>] extends [never] ? Promise<Instead>
  : ReturnType<F> extends AsyncGenerator<infer Item> ? AsyncGenerator<Item | Instead, void>
  : Promise<Awaited<ReturnType<F>> | Instead>;

/** Its other fields, such as `description` and `inputSchema`, are kept as they are. */
export interface Tool {
  execute?: Guardable;
}

export type GuardedTool<T extends Tool> = Omit<T, "execute"> & {
  execute: Guarded<NonNullable<T["execute"]>, string | { result: ResultOf<NonNullable<T["execute"]>>; notice: string }>;
};

type Options = GuardOptions<unknown, unknown>;

const FOR_A_MODEL: Options = {
  onRefusal: (error) => error.message,
  onNotice: (
    result,
    notice,
  ) => (result === undefined ? notice : typeof result === "string" ? `${result}\n${notice}` : { result, notice }),
};

export class Gate {
  readonly #calls: Calls;
  readonly #sessions: Sessions;

  constructor(options: GateOptions = {}) {
    // The text "false" would turn enforcement off.
    if (typeof (options.shadow ?? false) !== "boolean") throw new TypeError("`shadow` must be true or false");
    const timeoutMs = options.timeoutMs ?? (options.shadow ? SHADOW_TIMEOUT_MS : undefined);
    this.#calls = new Calls(() => new Connection({ ...options, timeoutMs }), options);
    const { session, context, request } = options;
    this.#sessions = new Sessions({ name: session || fresh("ts"), context: { ...context }, request });
  }

  /**
   * Names the session of the calls that `work` makes, also in what it starts and does not wait for.
   * From then on, a call outside all blocks is refused: it may be a block's work in a queue or a listener.
   */
  session<T>(name: string, work: () => T): Promise<Awaited<T>>;
  session<T>(name: string, options: SessionOptions, work: () => T): Promise<Awaited<T>>;
  session<T>(name: string, ...rest: [() => T] | [SessionOptions, () => T]): Promise<Awaited<T>> {
    const [options, work] = rest.length === 1 ? [{}, ...rest] : rest;
    return this.#sessions.block(name, options, work);
  }

  /**
   * Wraps a function so that it runs only if the gate lets the tool `name` run.
   * The gate judges its first parameter. Further ones are passed on unseen, so the model must not choose them.
   */
  guard<F extends Guardable, Instead = never>(
    name: string,
    run: F,
    options?: GuardOptions<ResultOf<F>, Instead>,
  ): Guarded<F, Instead>;
  guard(name: string, run: Guardable, options: GuardOptions<never, unknown> = {}): unknown {
    if (typeof name !== "string" || typeof run !== "function") {
      throw new TypeError(`${typeof name === "string" ? name : "guard"} needs a tool's name and a function to run`);
    }
    const gate = this;
    // A bound generator function keeps this tag.
    const isGenerator = Object.prototype.toString.call(run) === "[object AsyncGeneratorFunction]";
    return function (this: unknown, input: unknown, ...rest: unknown[]) {
      const start = (call: Call) => run.call(this, call.input, ...rest);
      return (isGenerator ? gate.#stream : gate.#run).call(
        gate,
        name,
        input,
        gate.#sessions.current(),
        start,
        options as Options,
      );
    };
  }

  /** A copy of a tool, whose `execute` is guarded. A refusal is its result, as text for the model. */
  tool<T extends Tool>(name: string, tool: T): GuardedTool<T> {
    const execute = this.guard(name, tool.execute?.bind(tool) as Guardable, FOR_A_MODEL);
    const fields = {
      ...Object.getOwnPropertyDescriptors(tool),
      execute: { value: execute, enumerable: true, writable: true },
    };
    return Object.create(Object.getPrototypeOf(tool), fields);
  }

  /** `tool` for each entry of an object whose keys are the tools' names. */
  tools<T extends Record<string, Tool>>(tools: T): { [Name in keyof T]: GuardedTool<T[Name]> } {
    if (Array.isArray(tools)) {
      throw new TypeError("give an object whose keys are the tools' names, or call `tool` for each");
    }
    return Object.fromEntries(Object.entries(tools).map(([name, tool]) => [name, this.tool(name, tool)])) as never;
  }

  /** Closes its connections. A program ends without this too. */
  close(): void {
    this.#calls.close();
  }

  async #run(
    name: string,
    input: unknown,
    scope: Scope,
    start: (call: Call) => unknown,
    options: Options,
  ): Promise<unknown> {
    let call, result;
    try {
      call = await this.#calls.begin(name, input, scope);
    } catch (error) {
      return instead(error, options);
    }
    try {
      result = await start(call);
    } catch (error) {
      await this.#calls.failed(call, error);
      throw error;
    }
    await this.#calls.succeeded(call, result);
    return call.notice && options.onNotice ? options.onNotice(result, call.notice) : result;
  }

  /** A generator runs where it is read, so each step is put back into the block in which it was made. */
  async *#stream(
    name: string,
    input: unknown,
    scope: Scope,
    start: (call: Call) => unknown,
    options: Options,
  ): unknown {
    let call: Call;
    try {
      call = await this.#calls.begin(name, input, scope);
    } catch (error) {
      return yield instead(error, options);
    }
    const items: unknown[] = [];
    let source: AsyncGenerator | undefined;
    let finish = () => this.#calls.brokeOff(call);
    try {
      const started = (source = start(call) as AsyncGenerator);
      for (let step; !(step = await this.#sessions.within(scope, () => started.next())).done;) {
        items.push(step.value);
        yield step.value;
      }
      finish = () => this.#calls.succeeded(call, items);
    } catch (error) {
      // A generator that has given items has taken effect.
      if (!items.length) finish = () => this.#calls.failed(call, error);
      throw error;
    } finally {
      await this.#sessions.within(scope, async () => source?.return(undefined)).finally(finish);
    }
    if (call.notice && options.onNotice) yield options.onNotice(undefined, call.notice);
  }
}

function instead(error: unknown, { onRefusal }: Options): unknown {
  if (onRefusal && error instanceof MitrError) return onRefusal(error);
  throw error;
}
