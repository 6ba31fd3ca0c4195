// The nodes, the journal's evidence, and the stops.

import { absent, follow, get, post } from "./api.js";
import { badge, card, confirm, empty, field, h, pairs, table, textInput } from "./dom.js";
import { counted, number, time } from "./values.js";

const EVERY_MS = 3000;
const SEALS_SHOWN = 14;
const SEAL_TONES = { unstamped: "plain", pending: "hold", attested: "allow" };

function members(status) {
  const role = ({ name, voter }) => (name === status.leader ? "leader" : voter ? "voter" : "non-voter");
  const distance = ({ name, round_trip_ms: ms }) => (name === status.node ? "this node" : `${Number(ms).toFixed(1)} ms`);
  const voters = status.members.filter(({ voter }) => voter);
  const hasQuorum = status.leader && voters.filter(({ reachable }) => reachable).length > voters.length / 2;
  const row = (member) => [
    [h("strong", member.name), " ", h("small", role(member)), h("small.below", member.region && [member.region, " · "], member.address)],
    member.reachable ? [badge("up", "allow"), h("small.below", distance(member))] : badge("no answer", "deny"),
    member.size !== undefined && number(member.size),
  ];
  return [
    !hasQuorum && h("p.notice.deny", "No quorum: until a majority has a leader, this node lets no call run."),
    table(["Node", "State", "Records"], status.members.map(row)),
    status.exposed?.length > 0 && h("p.faint", "Whoever made their token has seen it, and they have neither rotated it nor enrolled a key: ", h("bdi", status.exposed.join(", "))),
    h("p.faint", `Term ${status.term} · policy `, h("code", status.policy.slice(0, 12)), ` · mitr ${status.version}`),
  ];
}

function checkpoint(last) {
  if (!last) return empty("No checkpoint is signed yet.");
  const signers = [...last.note.matchAll(/^— \S*\/(\S+) /gmu)].map(([, name]) => name);
  return pairs([
    ["Covers", counted(last.size, "record")],
    ["Up to", time(last.ts)],
    ["Signed by", signers.join(", ")],
    ["Root", h("code", last.root)],
  ]);
}

function seals(all, shown) {
  if (all.length === 0) return empty("No day is sealed yet. The first seal comes after midnight, UTC.");
  const row = ({ name, status, size, anchors }) => {
    const block = anchors.find(({ height }) => height !== undefined);
    return [name, [badge(status, SEAL_TONES[status]), block && h("small.below", `Bitcoin block ${block.height}`)], number(size)];
  };
  return [
    table(["Seal", "Anchor", "Records"], all.slice(-shown).reverse().map(row)),
    all.length > shown && h("p", h("a", { href: "#/cluster?seals=all" }, `All ${all.length} seals`)),
  ];
}

function scope({ agent, tool }) {
  if (agent === undefined && tool === undefined) return "all calls";
  return [agent === undefined ? "the tool " : "the agent ", h("bdi", agent ?? tool)];
}

/** `change` posts to a route and draws the stops again. It is absent for a reader who may change nothing. */
function stops({ freezes, halts }, change) {
  const button = (verb, title, route, body) => change && h("button", { onclick: () => confirm({ title, verb, act: () => change(route, body) }) }, verb);
  const freeze = (one) => h(
    "li",
    h("span", badge("frozen", "deny"), " ", scope(one)),
    button("Unfreeze", ["Unfreeze ", scope(one), "?"], "unfreeze", one),
  );
  const halt = ({ until, ...one }) => h(
    "li",
    h(
      "span",
      [badge("halted", "halt"), " ", h("bdi", one.tool)],
      h("small.below", h("bdi", one.agent), ", session ", h("bdi", one.session), ", until ", time(until)),
    ),
    button("Release", ["Release ", h("bdi", one.tool), "?"], "release", one),
  );
  const all = [...freezes.map(freeze), ...halts.map(halt)];
  return all.length ? h("ul.checks", all) : empty("Nothing is frozen or halted.");
}

function freezing(change) {
  const ask = (title, act, ...content) => () => confirm(
    { title, verb: "Freeze", tone: "danger", act },
    content,
    h("p.faint", "Every node refuses these calls until they are unfrozen."),
  );
  const freeze = (body) => change("freeze", body);
  const named = (label, name) => field(label, textInput({ name, required: true }));
  return h(
    "div.actions",
    h("button", { onclick: ask("Freeze an agent", freeze, named("Agent", "agent")) }, "Freeze an agent"),
    h("button", { onclick: ask("Freeze a tool", freeze, named("The tool's exact name", "tool")) }, "Freeze a tool"),
    h("button.danger", { onclick: ask("Freeze all calls?", () => freeze({ all: true })) }, "Freeze all"),
  );
}

export function cluster({ me, query, signal }) {
  // Each part loads by itself: the status still answers when there is no quorum.
  const part = (load, render) => {
    const region = h("div");
    return [region, follow(region, { signal, everyMs: EVERY_MS }, load, render)];
  };
  const change = me.kind === "admin" && ((route, body) => post(route, body).then(refreshStops));
  const [stopped, refreshStops] = part(() => get("stops"), (data) => stops(data, change));
  const [nodes] = part(() => get("status"), members);
  const [signed] = part(() => get("journal/checkpoint").catch(absent), checkpoint);
  const [sealed] = part(() => get("anchors"), (data) => seals(data.seals, query.seals ? Infinity : SEALS_SHOWN));
  return [
    h("h1", "Cluster"),
    h("div.columns", card("Nodes", nodes), card("Freezes and halts", stopped, change && freezing(change)), card("Last checkpoint", signed), card("Daily anchors", sealed)),
  ];
}
