/** Why a call may not run. */

import type { Decision } from "./answers.js";

// The same as those of the hooks and of Python.
const WHEN_HELD = "Tell the user that it waits. Once it is signed, make the same call again, and it will run.";
const WITHOUT_QUEUE = "You cannot ask for signatures from here. If the call is needed as it is, tell the user.";

/** The call must not run. The message is written for a model to read. */
export class MitrError extends Error {
  override name = "MitrError";
}

/** The gate's verdict was `deny`, `hold` or `halt`. */
export class Refused extends MitrError {
  override name = "Refused";

  constructor(readonly decision: Decision) {
    const text = decision.retry_of?.text || `The gate did not let this call run (decision ${decision.seq}).`;
    const canWait = decision.retry_of?.repairs.some((repair) => repair.kind === "queue");
    super(decision.verdict === "hold" ? `${text}\n${WHEN_HELD}` : canWait ? `${text}\n${WITHOUT_QUEUE}` : text);
  }
}

/** The user was asked to confirm the call, and said no. */
export class Declined extends Refused {
  override name = "Declined";
  override message = "Not run: the user declined this call. Do not send it again unless they ask.";
}

/** There is no verdict. `status` is the HTTP status, and `code` a stable name for the cause. */
export class GateError extends MitrError {
  override name = "GateError";

  constructor(
    readonly status: number,
    readonly code: string,
    readonly reason: string,
  ) {
    super(`The gate gave no verdict (${code}): ${reason}`);
  }
}

/** No node answered in time. The request may still have taken effect. */
export class Unavailable extends GateError {
  override name = "Unavailable";
}

export function messageOf(error: unknown): string {
  try {
    const { message, code, name } = Object(error);
    return String(message || code || name || error);
  } catch {
    return "an error that has no text";
  }
}

/** What `read` cannot read is refused like any other malformed call. */
export function asMalformed<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw new GateError(400, "malformed", messageOf(error));
  }
}
