/** One guarded call, from its decision to its report. */

import type { Question } from "./answers.js";
import { decide, type DecideOptions, isSmall, type Report, report } from "./client.js";
import type { Connection } from "./connection.js";
import { asMalformed, Declined, GateError, messageOf, Refused, Unavailable } from "./errors.js";
import { mayHaveTakenEffect } from "./failures.js";
import type { Json, JsonObject } from "./json.js";
import type { Scope } from "./sessions.js";
import { plainObject, privateCopy, remask, resultOf } from "./values.js";

/** After the gate failed to answer, shadow mode does not ask it for this long. */
const SHADOW_REST_MS = 5000;

export interface CallOptions {
  /** Holds a call that lacks only signatures. Once it is signed, the same call runs once. */
  queue?: boolean;
  /** Changes no call, whatever the gate says and whether or not it answers. */
  shadow?: boolean;
  /** Asks the user about a call that lacks only `confirmed()`. Only `true` approves; `null` says that nobody is there. */
  confirm?: (question: Question) => boolean | null | Promise<boolean | null>;
  /** Takes what the developer should know, in place of `console.warn`. */
  warn?: (message: string) => void;
}

/** A call that may run. */
export interface Call {
  tool: string;
  /** What its function is to be given. */
  input: unknown;
  /** What the gate has to tell the model beside the result. */
  notice?: string;
  /** The decision to report to, and the arguments that were sent for it. */
  decided?: { id: string; args: JsonObject };
}

function isPassing(error: unknown): boolean {
  return error instanceof Unavailable || (error instanceof GateError && error.status === 429);
}

export class Calls {
  /** A shadow may have none. */
  readonly #connection: Connection | undefined;
  readonly #options: CallOptions;
  /** Reports that the gate has not taken yet, by their ids. */
  readonly #owed = new Map<string, Report>();
  #restingUntil = 0;

  constructor(connect: () => Connection, options: CallOptions) {
    this.#options = { ...options };
    try {
      this.#connection = connect();
    } catch (error) {
      if (!options.shadow || !(error instanceof GateError)) throw error;
      this.#warn(`shadow: no call will be judged: ${error.reason}`);
    }
  }

  /** Rejects with a `MitrError` unless the call may run. `input` is copied before this first waits. */
  async begin(tool: string, input: unknown, scope: Scope): Promise<Call> {
    if (!this.#options.shadow) return this.#judge(tool, asMalformed(() => privateCopy(input)), scope);
    try {
      if (performance.now() >= this.#restingUntil) {
        return { tool, input, decided: (await this.#judge(tool, input, scope)).decided };
      }
    } catch (error) {
      this.#note(`shadow: ${tool} would not have run`, error);
    }
    return { tool, input };
  }

  /** None of these three rejects: the call has run, and its caller must get the outcome. */
  succeeded(call: Call, result: unknown): Promise<void> {
    return this.#finish(call, true, resultOf(result));
  }

  async failed(call: Call, error: unknown): Promise<void> {
    if (!mayHaveTakenEffect(error)) await this.#finish(call, false, resultOf(messageOf(error)));
  }

  /** The call took effect, but only part of its result is known. */
  brokeOff(call: Call): Promise<void> {
    return this.#finish(call, true, undefined);
  }

  close(): void {
    this.#connection?.close();
  }

  async #judge(tool: string, input: unknown, scope: Scope): Promise<Call> {
    const { queue = false, shadow, confirm } = this.#options;
    const connection = this.#connection;
    if (!connection) return { tool, input };
    const [args, context] = asMalformed(() => [plainObject(input), plainObject(scope.context)] as const);
    if (scope.isInDoubt) {
      const why =
        "this gate has session blocks, and this call cannot tell whether it belongs to one; open one around the call";
      throw new GateError(400, "no_session", why);
    }
    const ask = async (confirmation: DecideOptions["confirmation"]) => {
      // Or the gate would judge by facts that the agent knows to be out of date.
      for (const owed of [...this.#owed.values()]) await this.#deliver(connection, owed);
      const options = { session: scope.name, context, request: scope.request, confirmation };
      return decide(connection, { tool, args, queue: queue && !shadow }, options);
    };
    const askUser = shadow ? undefined : confirm;
    let decision = await ask(askUser && "possible");
    const text = decision.retry_of?.repairs[0]?.question;
    if (askUser && text && !decision.proceed) {
      const reply = await askUser({ tool, args: plainObject(args), session: scope.name, text });
      if (reply !== true && reply !== null) throw new Declined(decision);
      decision = await ask(reply ? "approved" : undefined);
    }
    if (!decision.proceed) throw new Refused(decision);
    const masked = decision.args && !shadow ? remask(input, decision.args) : input;
    return { tool, input: masked, notice: decision.notice, decided: { id: decision.id, args } };
  }

  async #finish({ tool, decided }: Call, ok: boolean, result: Json | undefined): Promise<void> {
    try {
      if (this.#connection && decided) await this.#deliver(this.#connection, { ...decided, ok, result });
    } catch (error) {
      this.#note(`the result of ${tool} is not reported yet`, error);
    }
  }

  /** Rejects if the report is still owed. */
  async #deliver(connection: Connection, outcome: Report): Promise<void> {
    try {
      const notice = await report(connection, outcome);
      if (notice) this.#warn(`the report of ${outcome.id}: ${notice}`);
    } catch (error) {
      if (isPassing(error)) {
        this.#owed.set(outcome.id, isSmall(outcome) ? outcome : { ...outcome, result: undefined });
        throw error;
      }
      if (!(error instanceof GateError && error.code === "already_reported")) {
        this.#note(`the result of ${outcome.id} was not reported`, error);
      }
    }
    this.#owed.delete(outcome.id);
  }

  #note(what: string, error: unknown): void {
    // A refusal's text quotes the arguments, which do not belong in a log.
    this.#warn(`${what}: ${error instanceof Refused ? `decision ${error.decision.seq}` : messageOf(error)}`);
    if (this.#options.shadow && error instanceof Unavailable) this.#restingUntil = performance.now() + SHADOW_REST_MS;
  }

  #warn(message: string): void {
    (this.#options.warn ?? console.warn)(`mitr: ${message}`);
  }
}
