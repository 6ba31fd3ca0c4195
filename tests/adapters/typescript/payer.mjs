// Pays from four tasks until its input ends, then five times more from each. It prints each payment's number.
import { stdin } from "node:process";

import { Gate } from "mitr";

const gate = new Gate({ timeoutMs: 120_000 });
const pay = gate.guard("pay", ({ number }) => console.log(number));
let isOver = false;
let next = 0;
stdin.on("end", () => (isOver = true)).resume();
await Promise.all(
  Array.from({ length: 4 }, async () => {
    for (let left = 5; left > 0; left -= Number(isOver)) await pay({ number: next++ });
  }),
);
