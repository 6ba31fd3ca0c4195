/** Puts functions and agents' tools behind a MITR gate. */

export type { Decision, Hold, Question, Repair, RetryOf, Violation } from "./answers.js";
export { Client, type ClientOptions, type DecideOptions, type ResumeOptions } from "./client.js";
export { Declined, GateError, MitrError, Refused, Unavailable } from "./errors.js";
export { Gate, type GateOptions, type Guarded, type GuardedTool, type GuardOptions, type Tool } from "./gate.js";
export { Decimal, type Json, type JsonObject, parse, stringify } from "./json.js";
export type { SessionOptions } from "./sessions.js";
