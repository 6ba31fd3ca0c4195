/** Requests to a cluster. It stays with one node while that answers, and otherwise sends the same bytes to the next. */

import { readFileSync } from "node:fs";
import * as http from "node:http";
import * as https from "node:https";
import { env } from "node:process";

import { asMalformed, GateError, messageOf, Unavailable } from "./errors.js";
import { isObject, type JsonObject, parse, stringify } from "./json.js";

const TIMEOUT_MS = 10_000;
/** A timer for longer would fire at once. */
const TIMER_MS_MAX = 2 ** 31 - 1;
/** With several nodes, each try gets this part of the whole time, so that a stalled node is left in time. */
const TRIES_IN_TIMEOUT = 3;
const PAUSE_BETWEEN_ROUNDS_MS = 50;
const SILENCE = "no answer in time";
const TOKEN_FILE = "file:";
const TRACE_HEADERS = ["traceparent", "tracestate"];

/** What is not given comes from `MITR_URL`, `MITR_TOKEN` and `MITR_CA`. */
export interface ClientOptions {
  /** The nodes' URLs, as a list or split by commas. */
  url?: string | readonly string[];
  /** An agent's token, or `file:PATH` for one that is renewed on disk. */
  token?: string;
  /** The path of the cluster's `ca.pem`, for `https` URLs. */
  ca?: string;
  /** For a request with all its tries. The default is 10 s. */
  timeoutMs?: number;
  /** Called for each request, to set `traceparent` and `tracestate`. OpenTelemetry's `propagation.inject` does so. */
  trace?: (headers: Record<string, string>) => void;
}

/** Deno throws unless it was allowed to read the variable. */
function variable(name: string): string {
  try {
    return env[name] ?? "";
  } catch {
    return "";
  }
}

function readText(path: string, failure: (why: string) => GateError): string {
  try {
    // To `trim`, a byte-order mark is a space.
    return readFileSync(path, "utf8").trim();
  } catch (error) {
    throw failure(messageOf(error));
  }
}

export class Connection {
  readonly #urls: string[];
  readonly #token: string;
  readonly #timeoutMs: number;
  readonly #trace: ClientOptions["trace"];
  // Its own agents, so that the token goes to no proxy that the environment names.
  readonly #plain = new http.Agent({ keepAlive: true });
  readonly #secure: https.Agent;
  #current = 0;

  constructor(options: ClientOptions) {
    const url = options.url || variable("MITR_URL");
    const urls = typeof url === "string" ? url.split(",") : url;
    this.#urls = urls.map((each) => each.trim().replace(/\/+$/, "")).filter(Boolean);
    if (!this.#urls.length || !this.#urls.every((each) => /^https?:\/\//.test(each) && URL.canParse(each))) {
      throw new GateError(400, "url", "set MITR_URL to the nodes' http:// or https:// URLs");
    }
    this.#token = (options.token || variable("MITR_TOKEN")).trim();
    this.#authorization();
    const path = options.ca || variable("MITR_CA");
    const ca = path ? readText(path, (why) => new GateError(400, "ca", `MITR_CA cannot be read: ${why}`)) : undefined;
    if (ca?.includes("-----BEGIN ") === false) throw new GateError(400, "ca", "MITR_CA is no PEM file");
    this.#secure = new https.Agent({ keepAlive: true, ca });
    this.#timeoutMs = options.timeoutMs ?? TIMEOUT_MS;
    if (typeof this.#timeoutMs !== "number" || !(this.#timeoutMs > 0)) {
      throw new GateError(400, "malformed", "timeoutMs must be a number above 0");
    }
    this.#trace = options.trace;
  }

  /** Without `body` it is a GET. If `check` throws `Unavailable`, the answer counts as none. */
  async ask(path: string, body?: JsonObject, check?: (answer: JsonObject) => void, waitMs = 0): Promise<JsonObject> {
    const content = new TextEncoder().encode(body ? asMalformed(() => stringify(body)) : "");
    const headers = {
      ...this.#traceHeaders(),
      authorization: this.#authorization(),
      "content-type": "application/json",
      "content-length": String(content.length),
    };
    const deadline = performance.now() + this.#timeoutMs + waitMs;
    const tryMs = waitMs + this.#timeoutMs / (this.#urls.length > 1 ? TRIES_IN_TIMEOUT : 1);
    const first = this.#current;
    let [heaviest, reason] = [0, new Unavailable(503, "unreachable", "no time to ask")];
    for (let place = first, leftMs; (leftMs = deadline - performance.now()) > 0;) {
      const url = this.#urls[place];
      try {
        const answer = read(await this.#send(url + path, headers, content, Math.min(tryMs, leftMs, TIMER_MS_MAX)));
        check?.(answer);
        return answer;
      } catch (error) {
        if (error instanceof GateError && !(error instanceof Unavailable)) throw error;
        const [code, why] = error instanceof Unavailable
          ? [error.code, error.reason]
          : ["unreachable", messageOf(error)];
        // A node's own reason says the most, and a long silence says more than another's closed port.
        const weight = code !== "unreachable" ? 2 : Number(why === SILENCE && tryMs <= leftMs);
        if (weight >= heaviest) [heaviest, reason] = [weight, new Unavailable(503, code, `${url}: ${why}`)];
      }
      this.#current = place = (place + 1) % this.#urls.length;
      if (place === first) await new Promise((resolve) => setTimeout(resolve, PAUSE_BETWEEN_ROUNDS_MS));
    }
    throw reason;
  }

  close(): void {
    this.#plain.destroy();
    this.#secure.destroy();
  }

  /** A token in a file is read each time, since its issuer replaces it there. */
  #authorization(): string {
    const unreadable = (why: string) => new Unavailable(503, "token", `the token's file cannot be read: ${why}`);
    const token = this.#token.startsWith(TOKEN_FILE)
      ? readText(this.#token.slice(TOKEN_FILE.length), unreadable)
      : this.#token;
    if (!/^[ -~]+$/.test(token)) throw new GateError(400, "token", "set MITR_TOKEN to an agent's token");
    return `Bearer ${token}`;
  }

  /** Baggage is left out. Neither a broken value nor a broken tracer may stop a call. */
  #traceHeaders(): Record<string, string> {
    const headers: Record<string, string> = {};
    try {
      this.#trace?.(headers);
    } catch {
      return {};
    }
    const fit = TRACE_HEADERS.filter((name) => /^[ -~]{1,512}$/.test(headers[name] ?? ""));
    return Object.fromEntries(fit.map((name) => [name, String(headers[name])]));
  }

  #send(url: string, headers: Record<string, string>, content: Uint8Array, withinMs: number): Promise<Answer> {
    const [request, agent] = url.startsWith("https:") ? [https.request, this.#secure] : [http.request, this.#plain];
    let timer: ReturnType<typeof setTimeout>;
    return new Promise<Answer>((resolve, reject) => {
      const options = { method: content.length ? "POST" : "GET", headers, agent };
      const outgoing = request(url, options, (incoming) => collect(incoming).then(resolve, reject));
      timer = setTimeout(() => {
        reject(new Error(SILENCE));
        outgoing.destroy();
      }, withinMs);
      outgoing.on("error", reject).end(content);
    }).finally(() => clearTimeout(timer));
  }
}

interface Answer {
  status: number;
  text: string;
}

async function collect(incoming: http.Incoming): Promise<Answer> {
  const decoder = new TextDecoder();
  let text = "";
  for await (const piece of incoming) text += decoder.decode(piece, { stream: true });
  return { status: incoming.statusCode, text: text + decoder.decode() };
}

function read({ status, text }: Answer): JsonObject {
  const foreign = () => new Unavailable(503, "unreachable", `HTTP ${status} is no answer of a gate`);
  let body;
  try {
    body = parse(text);
  } catch {
    throw foreign();
  }
  if (status === 200 && isObject(body)) return body;
  const error = isObject(body) ? body.error : null;
  if (!isObject(error) || typeof error.code !== "string" || typeof error.message !== "string") throw foreign();
  throw new (status >= 500 ? Unavailable : GateError)(status, error.code, error.message);
}
