// The held calls and administrative changes, and the page on which one is signed.

import { absent, follow, get, post } from "./api.js";
import { badge, card, confirm, empty, field, fill, h, pairs, textInput } from "./dom.js";
import { keysOf, prove, usable } from "./passkeys.js";
import { brief, counted, lines, number, period, time, value } from "./values.js";

const EVERY_MS = 2000;
const ORIGINS = { user: ["Named by the user", "allow"], vouched: ["From a trusted tool", "accent"], unknown: ["Unknown origin", "deny"] };

/** Signers sign calls, and administrators sign changes. */
function isFor(held, me) {
  return me.kind === (held.change ? "admin" : "signer");
}

function signedBy(held, me) {
  return isFor(held, me) && held.signatures.some(({ signer }) => signer === me.name);
}

function title(held) {
  return h("bdi", held.change ? `Change: ${held.change}` : held.tool);
}

function state(held, me) {
  if (held.ready) return badge("Signed", "allow");
  return signedBy(held, me) ? badge("Waiting for others", "plain") : badge(held.change ? "Needs an administrator" : "Needs a signature", "hold");
}

export function queue({ me, query, signal }) {
  const row = (held) => h(
    "a.row.held",
    { href: `#/queue/${held.id}` },
    h("strong", title(held), " ", !held.change && h("small", held.tier)),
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
  const warning = "A value of unknown origin may come from a text that the agent read. Check it yourself.";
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
  const given = (one) => h("li", h("bdi", one.signer), one.role && [" (", h("bdi", one.role), ")"], ", ", time(one.time), one.key && h("small", " · own key"));
  const list = held.signatures.length ? h("ul.signed", held.signatures.map(given)) : h("p.faint", "Nobody has signed yet.");
  return card("Signatures", pairs(Object.entries(held.needs).map(need)), list);
}

function call(held, record) {
  return [
    card("Arguments", held.args ? h("div.arguments", value(held.args)) : h("p.faint", "An auditor sees them masked, in ", record(), ".")),
    targets(held),
    held.context && Object.keys(held.context).length > 0 && card("Context", value(held.context)),
    reasons(held),
    stated(held),
  ];
}

function change(held, record) {
  return [
    h("p.notice.hold", h("bdi", held.agent), " asks for this change. It needs the administrators' signatures."),
    card("What will change", held.args ? value(held.args) : h("p.faint", "An auditor sees it in ", record(), ".")),
  ];
}

function details(held, record) {
  const ofCall = held.change ? [] : [
    ["Agent", h("bdi", held.agent)],
    ["Session", value(held.session)],
    ["Tier", held.tier === "R5" ? "R5: it cannot be undone" : held.tier],
  ];
  const ofHold = [["Held since", time(held.created)], ["Expires", time(held.expires)], ["Hold", [held.id, record() && [", ", record()]]]];
  return card(held.change ? "The request" : "The call", pairs([...ofCall, ...ofHold]));
}

function consequence(held) {
  if (!held.change) return "Once it has its signatures, the agent can run this call, once.";
  return held.ask_again ? "Once it has its signatures, its asker can make the change, once." : "The last signature makes the change.";
}

export function hold({ me, id, signal }) {
  const [notice, region] = [h("div", { role: "status" }), h("div")];
  const acting = (verb, done) => async (fields) => {
    await post(`holds/${id}/${verb}`, fields);
    fill(notice, h(verb === "sign" ? "p.notice.allow" : "p.notice.plain", done));
    await refresh();
    scrollTo(0, 0);
  };
  const sign = (held, passkeys) => {
    const send = acting("sign", `You signed ${id}.`);
    const act = async () => send(passkeys.length ? { proof: await prove(held.statement, passkeys) } : {});
    confirm(
      { title: ["Sign ", title(held), "?"], verb: passkeys.length ? "Sign with passkey" : "Sign", act },
      value(held.args),
      doubt(held),
      h("p.faint", consequence(held), " Your name goes into the journal."),
    );
  };
  const reject = (held) => confirm(
    { title: ["Reject ", title(held), "?"], verb: "Reject", tone: "danger", act: acting("reject", `You rejected ${id}.`) },
    field("Reason, for the journal (optional)", textInput({ name: "reason", maxLength: 300 })),
  );
  const revoke = () => confirm({ title: `Revoke ${id}?`, verb: "Revoke", tone: "danger", act: acting("revoke", `You revoked ${id}.`) });
  // The buttons come last, so that a signer has passed every argument on the way to them.
  const actions = (held, passkeys) => {
    const isDue = isFor(held, me) && !signedBy(held, me);
    const lacksKey = isDue && held.key_required && passkeys.length === 0;
    return [
      lacksKey && h("p.notice.hold", "This needs your own key, and you have no passkey for this address. Add one, or sign on the command line."),
      h(
        "div.actions",
        (me.kind === "admin" || isFor(held, me)) && h("button", { onclick: () => reject(held) }, "Reject"),
        me.kind === "agent" && h("button", { onclick: revoke }, "Revoke"),
        lacksKey && h("a.button.primary", { href: `#/keys?hold=${id}` }, "Add a passkey"),
        isDue && !lacksKey && h("button.primary", { onclick: () => sign(held, passkeys) }, "Sign"),
      ),
    ];
  };
  const record = () => ["admin", "auditor"].includes(me.kind) && h("a", { href: `#/decisions/${id.slice(2)}` }, `record ${id.slice(2)}`);
  const render = ({ held, drawn, keys }) => {
    if (!held) return h("div.card", empty(`${id} is not open: it has run, was rejected or revoked, or has expired.`));
    return [
      h("div.title", h("h1", title(held)), state(held, me)),
      (held.change ? change : call)(held, record),
      budgets(drawn),
      signatures(held),
      details(held, record),
      actions(held, usable(keys)),
    ];
  };
  const load = async () => {
    const held = await get(`holds/${id}`).catch(absent);
    const [drawn, keys] = await Promise.all([
      held && !held.change && me.kind !== "agent" && get(`holds/${id}/budgets`).catch(absent),
      held?.key_required ? keysOf(me) : [],
    ]);
    return { held, drawn: drawn?.budgets ?? [], keys };
  };
  const refresh = follow(region, { signal, everyMs: EVERY_MS }, load, render);
  return h("div.narrow", h("a.back", { href: "#/queue" }, "← Queue"), notice, region);
}
