// The held calls, and the page on which one is signed.

import { absent, follow, get, post } from "./api.js";
import { badge, card, confirm, empty, field, fill, h, pairs, textInput } from "./dom.js";
import { brief, counted, lines, number, period, time, value } from "./values.js";

const EVERY_MS = 2000;
const ORIGINS = { user: ["Named by the user", "allow"], vouched: ["From a trusted tool", "accent"], unknown: ["Unknown origin", "deny"] };

function signedBy(held, me) {
  return me.kind === "signer" && held.signatures.some(({ signer }) => signer === me.name);
}

function state(held, me) {
  if (held.ready) return badge("Signed", "allow");
  return signedBy(held, me) ? badge("Waiting for others", "plain") : badge("Needs a signature", "hold");
}

export function queue({ me, query, signal }) {
  const row = (held) => h(
    "a.row.held",
    { href: `#/queue/${held.id}` },
    h("strong", h("bdi", held.tool), " ", h("small", held.tier)),
    state(held, me),
    brief(held.args),
    h("small", held.id, " · ", h("bdi", held.agent), " · ", time(held.created)),
  );
  const render = ({ holds, next }) => [
    h("div.card.rows", holds.length ? holds.map(row) : empty("No call is waiting for a signature.")),
    next && h("a.button", { href: `#/queue?after=${next}` }, "Later holds"),
  ];
  const region = h("div");
  follow(region, { signal, everyMs: EVERY_MS }, () => get("holds", { after: query.after }), render);
  return h("div.narrow", h("h1", "Queue"), region);
}

/** Where each target of the call came from. */
function targets({ targets: all = [] }) {
  const target = (one) => h(
    "div.line",
    h("small", h("bdi", one.arg), one.kind !== one.arg && [" · ", h("bdi", one.kind)]),
    value(one.value),
    badge(...(ORIGINS[one.origin] ?? ORIGINS.unknown)),
  );
  const isUnknown = ({ origin }) => origin === "unknown";
  const warning = "Neither the user nor a trusted tool named it. It may come from a text that the agent read: check it yourself.";
  return all.length > 0 && card("Where it goes", all.map(target), all.some(isUnknown) && h("p.faint", warning));
}

function doubt({ targets: all = [] }) {
  const names = new Set(all.filter(({ origin }) => origin === "unknown").map(({ arg }) => arg));
  return names.size > 0 && h("p.notice.deny", "Of unknown origin: ", h("bdi", [...names].join(", ")));
}

function stated({ reason }) {
  return reason && card("The agent says", h("blockquote.stated", value(reason)), h("p.faint", "These are the agent's own words. Nobody has checked them."));
}

function reasons(held) {
  const reason = ({ rule, message, condition, actual }) => h(
    "div.reason",
    h("p", h("strong", lines(message ?? rule))),
    condition && h("p", h("code", rule, ": ", condition)),
    actual && Object.keys(actual).length > 0 && value(actual),
  );
  return card("Why it is held", held.violated.map(reason));
}

function budgets(all) {
  const budget = ({ name, window, limit, spend, left, fits }) => h(
    "div.line",
    h("strong", h("bdi", name)),
    h("span", number(left), " of ", number(limit), ` left ${period(window)}`),
    h("small", "This call takes ", number(spend), "."),
    !fits && badge("Too little is left for it", "deny"),
  );
  return all.length > 0 && card("Budgets", all.map(budget));
}

function signatures(held) {
  const need = ([role, wanted]) => {
    const given = held.signatures.filter((signature) => role === "*" || signature.role === role).length;
    return [role === "*" ? "any role" : role, `${given} of ${counted(wanted, "signature")}`];
  };
  const given = (one) => h("li", h("bdi", one.signer), one.role && [" (", h("bdi", one.role), ")"], ", ", time(one.time));
  const list = held.signatures.length ? h("ul.signed", held.signatures.map(given)) : h("p.faint", "Nobody has signed yet.");
  return card("Signatures", pairs(Object.entries(held.needs).map(need)), list);
}

export function hold({ me, id, signal }) {
  const [notice, region] = [h("div", { role: "status" }), h("div")];
  const acting = (verb, done) => async (fields) => {
    await post(`holds/${id}/${verb}`, fields);
    fill(notice, h(verb === "sign" ? "p.notice.allow" : "p.notice.plain", done));
    await refresh();
    scrollTo(0, 0);
  };
  const sign = (held) => confirm(
    { title: ["Sign ", h("bdi", held.tool), "?"], verb: "Sign", act: acting("sign", `You signed ${id}.`) },
    value(held.args),
    doubt(held),
    h("p.faint", "Once it has its signatures, the agent can run this call, once. Your name goes into the journal."),
  );
  const reject = (held) => confirm(
    { title: ["Reject ", h("bdi", held.tool), "?"], verb: "Reject", tone: "danger", act: acting("reject", `You rejected ${id}.`) },
    field("Reason, for the journal (optional)", textInput({ name: "reason", maxLength: 300 })),
  );
  const revoke = () => confirm({ title: `Revoke ${id}?`, verb: "Revoke", tone: "danger", act: acting("revoke", `You revoked ${id}.`) });
  // The buttons come last, so that a signer has passed every argument on the way to them.
  const actions = (held) => h(
    "div.actions",
    ["signer", "admin"].includes(me.kind) && h("button", { onclick: () => reject(held) }, "Reject"),
    me.kind === "agent" && h("button", { onclick: revoke }, "Revoke"),
    me.kind === "signer" && !signedBy(held, me) && h("button.primary", { onclick: () => sign(held) }, "Sign"),
  );
  const record = ["admin", "auditor"].includes(me.kind) && h("a", { href: `#/decisions/${id.slice(2)}` }, `record ${id.slice(2)}`);
  const render = ([held, drawn]) => {
    if (!held) return h("div.card", empty(`${id} is not open: it has run, was rejected or revoked, or has expired.`));
    return [
      h("div.title", h("h1", h("bdi", held.tool)), state(held, me)),
      card("Arguments", held.args ? h("div.arguments", value(held.args)) : h("p.faint", "An auditor sees them masked, in ", record, ".")),
      held.context && Object.keys(held.context).length > 0 && card("Context", value(held.context)),
      targets(held),
      reasons(held),
      stated(held),
      budgets(drawn?.budgets ?? []),
      signatures(held),
      card("The call", pairs([
        ["Agent", h("bdi", held.agent)],
        ["Session", h("bdi", held.session)],
        ["Tier", held.tier === "R5" ? "R5: it cannot be undone" : held.tier],
        ["Held since", time(held.created)],
        ["Expires", time(held.expires)],
        ["Hold", [id, record && [", ", record.cloneNode(true)]]],
      ])),
      actions(held),
    ];
  };
  const load = () => Promise.all([get(`holds/${id}`).catch(absent), me.kind !== "agent" && get(`holds/${id}/budgets`).catch(absent)]);
  const refresh = follow(region, { signal, everyMs: EVERY_MS }, load, render);
  return h("div.narrow", h("a.back", { href: "#/queue" }, "← Queue"), notice, region);
}
