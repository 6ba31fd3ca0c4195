// What only the TypeScript package has. It is compiled against the packed types, and run as an agent with tests/adapters/policy.yaml.
import { Client, Decimal, Gate, GateError, type Json, parse, Refused, stringify } from "mitr";

function equal(actual: unknown, expected: unknown): void {
  const [one, other] = [actual, expected].map((value) => stringify(value as Json));
  if (one !== other) throw new Error(`${one} is not ${other}`);
}

/** The code of a `GateError`, or else the error's name. */
async function failure(work: () => unknown): Promise<string> {
  try {
    await work();
  } catch (error) {
    return error instanceof GateError ? error.code : (error as Error).name;
  }
  return "none";
}

async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

const pending = { status: "pending" };
const canCancel = async (gate: Gate) =>
  gate.guard("cancel_order", (_: object) => true, { onRefusal: () => false })({ id: "7" });

const checks: Record<string, (gate: Gate) => Promise<void>> = {
  async "a tool keeps its shape, and its model reads refusals and notices"(gate) {
    const inputSchema = { type: "object" };
    const tools = gate.tools({
      pay: {
        description: "Pays",
        inputSchema,
        execute: async ({ amount }: { amount: number }, run: { id: string }) => [amount, run.id],
      },
      post: { description: "Posts", inputSchema, execute: ({ text }: { text: string }) => `sent ${text}` },
      notify: { description: "Tells", inputSchema, execute: ({ text }: { to: string; text: string }) => ({ text }) },
    });
    equal([tools.pay.description, tools.pay.inputSchema === inputSchema], ["Pays", true]);
    equal(await tools.pay.execute({ amount: 5 }, { id: "call-1" }), [5, "call-1"]);
    equal(String(await tools.pay.execute({ amount: 500 }, { id: "call-2" })).includes("a director must sign"), true);
    equal(/^sent \[email\]\n.*email/.test(String(await tools.post.execute({ text: "ann@example.com" }))), true);
    equal(Object(await tools.notify.execute({ to: "all", text: "ann@example.com" })).result, { text: "[email]" });
    equal(await failure(() => gate.tools({ hosted: {} })), "TypeError");
    // @ts-expect-error The arguments keep their types.
    equal(typeof (await tools.pay.execute({ amount: "5" }, { id: "call-3" })), "string");
  },

  async "a function runs on what was judged, in its own types"(gate) {
    const args = {
      when: new Date(0),
      tags: new Set(["ann@example.com"]),
      by: new Map([[1, 2n]]),
      more: { n: 1 },
      none: undefined,
    };
    const running = gate.guard("post", (given: typeof args) => given)(args);
    args.more.n = 2;
    const { when, tags, by, more } = await running;
    equal([when.getTime(), tags.has("[email]"), by.get(1), more.n], [0, true, 2, 1]);
    let amount = 5;
    const shifting = {
      get amount() {
        return (amount *= 10);
      },
    };
    equal(await gate.guard("pay", (given: { amount: number }) => given.amount)(shifting), 50);
  },

  async "what JSON cannot show is refused"(gate) {
    class Hidden {}
    const circle: Record<string, unknown> = {};
    circle.self = circle;
    const run = gate.guard("tier4", (_: unknown) => "ran");
    for (const value of [NaN, Infinity, () => 1, Symbol(), new Hidden(), new Date(NaN), circle, { toJSON: () => 1 }]) {
      equal(await failure(() => run({ note: "fine", value })), "malformed");
    }
    equal([await failure(() => run(5)), await run({ note: "fine" })], ["malformed", "ran"]);
  },

  async "numbers are read exactly"() {
    const [big, fine, near, huge] = parse("[9007199254740993, 0.10000000000000000001, 1.50, 1e999]") as Json[];
    equal([typeof big, fine instanceof Decimal, near === 1.5, String(huge)], ["bigint", true, true, "1e999"]);
    equal(await failure(() => new Decimal('1,"amount":900')), "TypeError");
    const long = '\\"'.repeat(200_000);
    equal(parse(JSON.stringify([long, 1])), [long, 1]);
  },

  async "sessions that run at once stay apart, and a call outside them is refused"(gate) {
    const read = gate.guard("get_order", (_: { id: string }) => pending);
    const outcomes = [
      gate.session("reads", () => read({ id: "7" }).then(() => canCancel(gate))),
      gate.session("does not", () => canCancel(gate)),
    ];
    equal(await failure(() => read({ id: "7" })), "no_session");
    equal(await Promise.all(outcomes), [true, false]);
    equal(await failure(() => read({ id: "7" })), "no_session");
    equal(await failure(() => new Gate({ shadow: "false" as never })), "TypeError");
  },

  async "a generator streams, and teaches nothing unless it is read to its end"(gate) {
    const orders = gate.guard("get_order", async function* (_: { id: string }) {
      yield* [1, 2];
    });
    equal(await all(orders({ id: "8" })), [1, 2]);
    await gate.guard("get_order", (_: object) => pending)({ id: "7" });
    equal(await canCancel(gate), true);
    for await (const _ of orders({ id: "7" })) break;
    equal(await canCancel(gate), false);
    const refused = gate.guard("pay", async function* (_: object) {}, {
      onRefusal: (error) => error instanceof Refused,
    });
    equal(await all(refused({ amount: 500 })), [true]);
  },

  async "a broken connection behind an error earns no refund"(gate) {
    const broken = new TypeError("fetch failed", {
      cause: Object.assign(new Error("other side closed"), { code: "UND_ERR_SOCKET" }),
    });
    const wait = gate.guard("wait", () => Promise.reject(broken));
    equal([await failure(wait), await failure(wait)], ["TypeError", "Refused"]);
  },

  async "the client holds, resumes and revokes"() {
    const [client, session, context] = [new Client(), "held", { cwd: "/a", env: "test" }];
    const { hold = "", proceed } = await client.decide("pay", { amount: new Decimal("400.0000000000000001") }, {
      session,
      context,
      queue: true,
    });
    const held = await client.hold(hold, { waitMs: 1 });
    equal([proceed, held.ready, String(held.args?.amount)], [false, false, "400.0000000000000001"]);
    equal(await failure(() => client.resume(hold, { session, context: {} })), "other_context");
    equal((await client.resume(hold, { session, context: { env: "test", cwd: "/a" } })).verdict, "hold");
    await client.revoke(hold);
    equal(await failure(() => client.hold(hold)), "no_such_hold");
    const { id } = await client.decide("get_order", { id: "7" }, { session, request: "é".repeat(200_000) + " pay" });
    equal(await client.report(id, { id: "7" }, { ok: true, result: pending }), undefined);
    equal((await client.decide("cancel_order", { id: "7" }, { session })).proceed, true);
  },

  async "wrong settings are named"() {
    const wrong = [{ url: "localhost:7400" }, { token: "a\nb" }, { token: "file:missing" }, { ca: "missing" }, {
      timeoutMs: NaN,
    }];
    equal(await Promise.all(wrong.map((options) => failure(() => new Gate(options)))), [
      "url",
      "token",
      "token",
      "ca",
      "malformed",
    ]);
  },
};

for (const [name, check] of Object.entries(checks)) {
  await check(new Gate({ warn: () => {} }));
  console.log(name);
}
