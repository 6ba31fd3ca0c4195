/** What the gate answers. The fields have the API's names. */

import type { Json, JsonObject } from "./json.js";

export interface Violation {
  rule: string;
  condition?: string;
  actual?: Json;
  message?: string;
}

/** A way out. Only the fields of its `kind` are set. */
export interface Repair {
  kind: string;
  needs?: Record<string, number>;
  args?: Json;
  tools?: string[];
  until?: string;
  tool?: string;
  question?: string;
}

/** How to put a refused call right. */
export interface RetryOf {
  decision: number;
  round: number;
  rounds_max: number;
  violated: Violation[];
  core: string[];
  repairs: Repair[];
  /** The same, in words for a model. */
  text: string;
}

/** Run the call only if `proceed` is true, and with `args` if there are any. */
export interface Decision {
  id: string;
  seq: number;
  sha256: string;
  verdict: "allow" | "deny" | "hold" | "halt";
  proceed: boolean;
  tier: string;
  policy: string;
  proof?: { by: string; result?: string; from?: number };
  retry_of?: RetryOf;
  hold?: string;
  args?: JsonObject;
  repeated?: boolean;
  /** What to tell the model about a call that may run, such as what was masked. */
  notice?: string;
}

/** A call that waits for signatures. */
export interface Hold {
  id: string;
  tool: string;
  args?: JsonObject;
  context?: JsonObject;
  needs: Record<string, number>;
  signatures: JsonObject[];
  ready: boolean;
  expires: string;
}

/** A call that lacks only its user's confirmation. `text` says why, in words for that person. */
export interface Question {
  tool: string;
  args: JsonObject;
  session: string;
  text: string;
}
