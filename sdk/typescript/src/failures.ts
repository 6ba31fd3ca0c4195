/** Tells a call that failed from one that was cut short, which may have taken effect and so earns no refund. */

import { messageOf } from "./errors.js";

// The same as those of the other adapters. They are sought in lower case, without spaces, `-` and `_`.
const CUT_SHORT_SIGNS = [
  "timeout",
  "timedout",
  "deadline",
  "cancel",
  "abort",
  "interrupt",
  "disconnect",
  "connectionclosed",
  "connectionerror",
  "connectionlost",
  "connectionreset",
  "connreset",
  "transportclosed",
  "brokenpipe",
  "hangup",
  "readerror",
];
// How Node's sockets and its `fetch` tell of a connection that broke.
const CUT_SHORT_CODES: unknown[] = ["EPIPE", "ERR_STREAM_PREMATURE_CLOSE", "UND_ERR_SOCKET"];

function isCutShort(text: string): boolean {
  // An error often names its tool, and many are called `cancel_…`.
  const joined = text.toLowerCase().replaceAll("cancel_", "").replace(/[ _-]/g, "");
  return CUT_SHORT_SIGNS.some((sign) => joined.includes(sign));
}

/** Libraries have time-outs of their own, which share nothing but a word in their names, codes or messages. */
export function mayHaveTakenEffect(error: unknown): boolean {
  const errors = new Set([error]);
  for (const each of errors) {
    const { name, code, cause, errors: several } = Object(each);
    const said = [messageOf(each), name, code];
    for (let kind = Object(each); (kind = Object.getPrototypeOf(kind));) said.push(kind.constructor?.name);
    if (CUT_SHORT_CODES.includes(code) || said.some((text) => typeof text === "string" && isCutShort(text))) {
      return true;
    }
    for (const inner of [cause, ...(Array.isArray(several) ? several : [])]) if (inner) errors.add(inner);
  }
  return false;
}
