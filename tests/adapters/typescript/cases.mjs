// Runs the steps of sdk/cases.json that test_sdks.py sends, one on each line, and answers with what happened.
import { stdin } from "node:process";
import { createInterface } from "node:readline";

import { Gate, MitrError, parse, stringify } from "mitr";

let gate;
for await (const line of createInterface({ input: stdin })) {
  const step = parse(line);
  const seen = { ran: null };
  if (step.gate) {
    const { timeout, confirm, ...options } = step.gate;
    gate?.close();
    const asks = "confirm" in step.gate ? () => confirm : undefined;
    gate = new Gate({ ...options, timeoutMs: timeout && timeout * 1000, confirm: asks, warn: () => {} });
  } else {
    const run = (args) => {
      seen.ran = args;
      if (step.throws) throw new Error(step.throws);
      return step.returns ?? null;
    };
    const onNotice = (result, notice) => ((seen.notice = notice), result);
    const call = () => gate.guard(step.tool, run, { onNotice })(step.args);
    try {
      seen.result = await (step.session ? gate.session(step.session, { context: step.context }, call) : call());
    } catch (error) {
      const kind = error instanceof MitrError ? error.name : "own";
      Object.assign(seen, { error: kind, says: error.message, code: error.code, hold: error.decision?.hold });
    }
  }
  console.log(stringify(seen));
}
