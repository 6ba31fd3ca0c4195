/** The gate's API for an agent. */

import type { Decision, Hold } from "./answers.js";
import { type ClientOptions, Connection } from "./connection.js";
import { asMalformed, GateError, Unavailable } from "./errors.js";
import { type Json, type JsonObject, same, stringify, wellFormed } from "./json.js";
import { plainObject, resultOf } from "./values.js";

export type { ClientOptions };

const WORDS_BYTES_MAX = 64 << 10;
/** A longer result may itself be why its report does not get through. */
const SMALL_RESULT_LENGTH_MAX = 64 << 10;

export interface ResumeOptions {
  session: string;
  /** The policy's `context`. */
  context?: object;
  /** All that the user has written in this session, and never a text of a model or a tool. */
  request?: string;
}

export interface DecideOptions extends ResumeOptions {
  /** Holds a call that lacks only signatures. */
  queue?: boolean;
  /** One is made if none is given. */
  id?: string;
  confirmation?: "possible" | "asked" | "approved";
}

export interface Report {
  id: string;
  args: JsonObject;
  ok: boolean;
  /** Without one, the gate drops the facts that it would have replaced. */
  result: Json | undefined;
}

export function fresh(prefix: string): string {
  return `${prefix}-${crypto.randomUUID().replaceAll("-", "")}`;
}

export function isSmall({ result }: Report): boolean {
  return result === undefined || stringify(result).length <= SMALL_RESULT_LENGTH_MAX;
}

/** The end of `words` that the gate takes. Half a word could pass for another address, so none is cut. */
function newest(words: string): string {
  if (typeof words !== "string") throw new TypeError("`request` must be a text");
  let bytes = new TextEncoder().encode(wellFormed(words.slice(-WORDS_BYTES_MAX - 1)));
  if (bytes.length > WORDS_BYTES_MAX) {
    bytes = bytes.subarray(-WORDS_BYTES_MAX - 1);
    const space = bytes.findIndex((byte) => byte === 0x20 || (byte >= 0x09 && byte <= 0x0d));
    bytes = bytes.subarray(space < 0 ? bytes.length : space + 1);
  }
  return new TextDecoder().decode(bytes);
}

export async function decide(connection: Connection, call: JsonObject, options: DecideOptions): Promise<Decision> {
  const id = options.id || fresh("c");
  const [context, request] = asMalformed(() => [plainObject(options.context), newest(options.request ?? "")] as const);
  const body: JsonObject = { id, session: options.session, ...call, context };
  // Release 0.1 refuses a field that it does not know.
  if (options.confirmation) body.confirmation = options.confirmation;
  const ask = async (body: JsonObject) => {
    const answer = await connection.ask("/v1/decide", body, (answer) => {
      if (answer.id !== id) throw new Unavailable(503, "other_id", "the answer is for another call");
    });
    return { ...answer, proceed: answer.proceed === true } as Decision;
  };
  try {
    return await ask(request ? { ...body, request } : body);
  } catch (error) {
    // Release 0.1 has no use for the words.
    if (request && error instanceof GateError && error.reason.includes("unknown field `request`")) return ask(body);
    throw error;
  }
}

/** Gives the gate's notice, if the report taught nothing. */
export async function report(connection: Connection, report: Report): Promise<string | undefined> {
  const { result, ...outcome } = report;
  const ask = async (rest: JsonObject) => {
    const { notice } = await connection.ask("/v1/report", { ...outcome, ...rest });
    return notice ? String(notice) : undefined;
  };
  try {
    if (result !== undefined) return await ask({ result });
  } catch (error) {
    if (!(error instanceof GateError) || (![400, 413].includes(error.status) && isSmall(report))) throw error;
  }
  return ask({ result_too_large: true });
}

/** A connection to a cluster. Each method rejects with a `GateError` if it gets no answer. */
export class Client {
  readonly #connection: Connection;

  constructor(options: ClientOptions = {}) {
    this.#connection = new Connection(options);
  }

  /** Decides a call. A refusal is an answer too, so look at `proceed`. Every try has the same id: nothing is spent twice. */
  async decide(tool: string, args: object | undefined, options: DecideOptions): Promise<Decision> {
    if (typeof options?.session !== "string") throw new TypeError("`decide` needs options with a `session`");
    const call = { tool, args: asMalformed(() => plainObject(args)), queue: options.queue ?? false };
    return decide(this.#connection, call, options);
  }

  /**
   * Tells what a call that proceeded gave. `args` are those first sent, not the masked ones.
   * If the result taught nothing, gives a sentence that says why.
   */
  async report(
    id: string,
    args: object | undefined,
    outcome: { ok: boolean; result?: unknown },
  ): Promise<string | undefined> {
    const sent = asMalformed(() => plainObject(args));
    return report(this.#connection, { id, args: sent, ok: outcome.ok, result: resultOf(outcome.result) });
  }

  /** An open hold, after waiting up to `waitMs` (at most 60,000) for its signatures. */
  async hold(hold: string, { waitMs = 0 }: { waitMs?: number } = {}): Promise<Hold> {
    const path = `/v1/holds/${encodeURIComponent(hold)}?wait_ms=${Math.round(waitMs)}`;
    return (await this.#connection.ask(path, undefined, undefined, waitMs)) as unknown as Hold;
  }

  /**
   * Decides a held call again. Report it with the hold's `args`.
   * `context` is that in which the call is to run. If it is not the hold's, the error is `other_context`.
   */
  async resume(hold: string, { session, context, request }: ResumeOptions): Promise<Decision> {
    // The API takes an empty context for none at all, so it cannot make this check alone.
    if (context && !same(asMalformed(() => plainObject(context)), (await this.hold(hold)).context ?? {})) {
      throw new GateError(409, "other_context", `hold ${hold} was queued under another context`);
    }
    return decide(this.#connection, { hold }, { session, context, request });
  }

  async revoke(hold: string): Promise<void> {
    await this.#connection.ask(`/v1/holds/${encodeURIComponent(hold)}/revoke`, {});
  }

  /** Closes its connections. A program ends without this too. */
  close(): void {
    this.#connection.close();
  }
}
