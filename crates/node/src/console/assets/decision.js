// One decision: its rules and facts, named by the policy that was in force, and the calls before and after it.

import { follow, get, readable, search } from "./api.js";
import { decisionRow, decisionsLink, verdict } from "./decisions.js";
import { badge, card, empty, h, pairs, table } from "./dom.js";
import { stringify } from "./json.js";
import { stance } from "./policy.js";
import { number, time, value } from "./values.js";

// In each direction.
const CHAIN_MAX = 12;
const HOLD_RECORDS_MAX = 200;
const PROOFS = { unsat: "Z3 found no counterexample", sat: "Z3 found a counterexample", unknown: "Z3 gave no answer" };
const ACTS = { sign: "Signed", reject: "Rejected", revoke: "Revoked" };

async function recordAt(seq) {
  return readable(await get(`journal/records/${seq}`));
}

async function matrixOf(record) {
  const { records } = await search({ kind: "policy", from: record.seq, limit: 1 });
  const { name, matrix } = records[0];
  return { policy: name, texts: matrix.texts, tool: matrix.tools[record.matrix] };
}

/** The refusal that it follows, or the decision that opened its hold. */
function earlier(record) {
  const opened = Number(record.hold?.slice(2));
  const seq = opened < record.seq ? opened : record.follows;
  return seq === undefined ? null : recordAt(seq);
}

async function later(record) {
  const { agent, session, tool, fingerprint, hold, seq } = record;
  const next = async (filters) => (await search({ ...filters, kind: "decision", agent, from: seq + 1, oldest_first: true, limit: 1 })).records[0];
  if (hold && record.verdict !== "allow") {
    const resumed = await next({ fingerprint, verdict: "allow" });
    return resumed?.hold === hold ? resumed : null;
  }
  const retry = record.round && (await next({ session, tool }));
  return retry?.follows === seq ? retry : null;
}

async function walk(step, from) {
  const found = [];
  for (let record = await step(from); record && found.push(record) < CHAIN_MAX; ) record = await step(record);
  return found;
}

async function actsOn(hold) {
  const { records } = await search({ kind: "hold", from: hold.slice(2), oldest_first: true, limit: HOLD_RECORDS_MAX });
  return records.filter((record) => record.hold === hold);
}

async function load(seq) {
  const record = await recordAt(seq);
  if (record.kind !== "decision") return { record };
  const acts = record.hold ? actsOn(record.hold) : [];
  const loaded = await Promise.all([matrixOf(record), walk(earlier, record), walk(later, record), acts]);
  return { record, ...loaded[0], chain: [...loaded[1].reverse(), record, ...loaded[2]], acts: loaded[3] };
}

function rules({ failed = [] }, tool) {
  const passed = (tool?.rules ?? []).map(({ name }) => name).filter((name) => !failed.includes(name));
  const rule = (label, tone) => (name) => h("li", badge(label, tone), h("bdi", name));
  const all = [...failed.map(rule("failed", "deny")), ...passed.map(rule("passed", "allow"))];
  return card("Rules", all.length ? h("ul.checks", all) : empty("No rule applies to this tool."));
}

function facts(record, tool, texts) {
  const shown = (fact, sort) => {
    if (fact === null) return h("span.literal", "unknown");
    if (typeof fact === "object") return h("span.literal", "withheld");
    if (sort === "number") return number(fact);
    return typeof fact === "string" ? h("span.literal", `hashed, ${fact.slice(0, 9)}`) : value(sort === "text" ? texts[fact] : fact);
  };
  const rows = (record.facts ?? []).map((fact, index) => [h("code", tool.facts[index].name), shown(fact, tool.facts[index].sort)]);
  return card("Facts", rows.length ? h("div.facts", pairs(rows)) : empty("It was decided on no facts."));
}

function budgets({ budgets: drawn }) {
  const row = ({ name, window, used, spend, limit }) => [[name, " ", h("small", window)], ...[used, spend, limit].map(number)];
  return drawn && card("Budgets", table(["Budget", "Used before", "This call", "Limit"], drawn.map(row)));
}

function proof({ by, result, from }) {
  if (by === "cache") return ["proved earlier, in ", h("a", { href: `#/decisions/${from}` }, `record ${from}`)];
  return by === "z3" ? PROOFS[result] : "by the matrix";
}

function render({ record, policy, texts, tool, chain, acts }) {
  const line = h("details.card", h("summary", "The journal's record"), h("code", stringify(record)));
  if (!chain) return [h("h1", `Record ${record.seq} is no decision`), line];
  const link = (name, filters = {}) => h("a", { href: decisionsLink({ ...filters, [name]: record[name] }) }, h("bdi", record[name]));
  const act = ({ event, by, ts, reason, proof: keyed }) => [
    ACTS[event],
    [h("bdi", by), ", ", time(ts), event === "sign" && (keyed ? ", with their own key" : ", with a token"), reason && [": ", value(reason)]],
  ];
  const summary = pairs([
    ["Time", time(record.ts)],
    ["Agent", link("agent")],
    ["Session", link("session", { agent: record.agent })],
    ["Tier", record.tool_tier ?? record.tier],
    ["May run", record.proceed ? "yes" : "no"],
    ["Proof", proof(record.proof)],
    ["Round", record.round],
    ["Confirmation, on the adapter's word", record.confirmation],
    ["Masked", record.masked?.join(", ")],
    ["Flagged", record.flags?.join(", ")],
    ["Hold", record.hold && h("a", { href: `#/queue/${record.hold}` }, record.hold)],
    ...acts.map(act),
    ["Policy", [h("bdi", policy), " ", h("code", record.policy.slice(0, 12))]],
    ["Candidate", record.candidate && [stance(record.candidate.verdict), " ", h("bdi", record.candidate.failed?.join(", "))]],
    ...Object.entries(record.lists ?? {}).map(([name, version]) => [`List ${name}`, version === null ? "unknown" : `version ${version}`]),
    ["Record", `${record.seq}, decided by ${record.node}`],
    ["Call id", h("code", record.id)],
  ]);
  return [
    h("div.title", h("h1", h("bdi", record.tool)), verdict(record)),
    h(
      "div.columns",
      h("div", card("Decision", summary), rules(record, tool)),
      h("div", card("Arguments, masked", value(record.args)), facts(record, tool, texts)),
    ),
    budgets(record),
    chain.length > 1 && card("Chain of retries", h("div.rows.chain", chain.map((one) => decisionRow(one, one === record)))),
    line,
  ];
}

export function decision({ id, signal }) {
  const region = h("div");
  follow(region, { signal }, () => load(id), render);
  return [h("a.back", { href: decisionsLink() }, "← Decisions"), region];
}
