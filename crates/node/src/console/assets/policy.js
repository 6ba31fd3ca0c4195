// Where the candidate differed from the active policy, the lists, and the policies that have been active.

import { absent, follow, get } from "./api.js";
import { badge, card, empty, h, pairs, table } from "./dom.js";
import { counted, number, time } from "./values.js";

const EVERY_MS = 3000;
const HISTORY_EVERY_MS = 30_000;
const HISTORY_SHOWN = 10;
const RECORDS_SHOWN = 5;
const STANCES = { shadow: ["shadow deny", "shadow"], confirm: ["ask the user", "hold"], unknown: ["cannot tell", "plain"] };
const LIST_TONES = { ready: "allow", undeclared: "plain" };

export function stance(name) {
  return badge(...(STANCES[name] ?? [name]));
}

function named(name, hash) {
  return [h("bdi", name), " ", h("code", hash.slice(0, 12))];
}

function candidate(running) {
  if (!running) return h("p.empty", "No candidate is running. ", h("code", "mitr policy candidate FILE"), " starts one.");
  const row = ({ calls, tool, active, candidate: other, rules, latest }) => [
    number(calls),
    [h("strong", h("bdi", tool)), h("small.below", h("bdi", rules.join(", ")))],
    stance(active),
    stance(other),
    latest.slice(0, RECORDS_SHOWN).map((seq) => [h("a", { href: `#/decisions/${seq}` }, String(seq)), " "]),
  ];
  const { differences } = running;
  return [
    pairs([
      ["Policy", named(running.name, running.hash)],
      ["Since", time(running.started)],
      ["Compared", counted(running.compared, "call")],
      ["Differed", number(running.differed)],
      ["Skipped", running.skipped > 0 && number(running.skipped)],
    ]),
    differences.length ? table(["Calls", "Tool and rules", "Active", "Candidate", "Last records"], differences.map(row)) : empty("The two have agreed on every call."),
  ];
}

function lists({ lists: all }) {
  const row = ({ name, state, rows, version, loaded, expires }) => [
    h("strong", name),
    [badge(state.replace("_", " "), LIST_TONES[state] ?? "deny"), expires && h("small.below", "until ", time(expires))],
    number(rows),
    loaded && [String(version), h("small.below", time(loaded))],
  ];
  return all.length ? table(["List", "State", "Rows", "Version"], all.map(row)) : empty("The policy declares no list.");
}

function history({ policies }) {
  const how = ({ promoted, rollback_to: to }) => (to !== undefined ? `rolled back to ${to}` : promoted ? "promoted" : "applied");
  const row = (one, index) => [
    [named(one.name, one.hash), index === 0 && [" ", badge("active", "allow")]],
    one.ts ? [time(one.ts), h("small.below", how(one), " by ", h("bdi", one.by))] : "Its record cannot be read.",
    String(one.seq),
  ];
  return table(["Policy", "Activated", "Record"], policies.map(row));
}

export function policy({ signal }) {
  const part = (everyMs, load, render) => {
    const region = h("div");
    follow(region, { signal, everyMs }, load, render);
    return region;
  };
  return [
    h("h1", "Policy"),
    card("Candidate", part(EVERY_MS, () => get("policy/candidate").catch(absent), candidate)),
    h(
      "div.columns",
      card("History", part(HISTORY_EVERY_MS, () => get("policy/history", { limit: HISTORY_SHOWN }), history)),
      card("Lists", part(EVERY_MS, () => get("lists"), lists)),
    ),
  ];
}
