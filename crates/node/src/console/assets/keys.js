// The keys with which a person signs.

import { follow, post } from "./api.js";
import { card, confirm, empty, fill, h } from "./dom.js";
import { enrol, keysOf, obstacle } from "./passkeys.js";
import { time } from "./values.js";

const EVERY_MS = 5000;

export function keys({ me, query, signal }) {
  const [notice, region] = [h("div", { role: "status" }), h("div")];
  const revoke = ({ id }) => confirm(
    { title: "Revoke this key?", verb: "Revoke", tone: "danger", act: () => post("keys/revoke", { id }).then(refresh) },
    h("p.faint", "Its signatures on calls that have not run yet stop counting."),
  );
  const row = (key) => h(
    "li",
    h(
      "span",
      key.origin ? ["Passkey for ", h("bdi", key.origin)] : "Key for the command line",
      h("small.below", h("code", key.id.slice(0, 10)), " · ", time(key.created)),
    ),
    h("button", { onclick: () => revoke(key) }, "Revoke"),
  );
  const add = async (own) => {
    try {
      const { hold } = await enrol(me, own);
      const waiting = hold && h("p.notice.hold", "Your passkey works once the administrators have signed ", h("a", { href: `#/queue/${hold}` }, hold), ".");
      fill(notice, waiting ?? h("p.notice.allow", "Your passkey is enrolled."));
    } catch (error) {
      fill(notice, h("p.notice.deny", error.message));
    }
    await refresh();
  };
  const render = (own) => [
    card("Enrolled", own.length ? h("ul.checks", own.map(row)) : empty("You have no key yet.")),
    h("p.faint", obstacle() ?? "Once you have a key, only your keys can sign in your name. Your token alone cannot."),
    h("div.actions", !obstacle() && h("button.primary", { onclick: () => add(own) }, "Add a passkey")),
  ];
  const refresh = follow(region, { signal, everyMs: EVERY_MS }, () => keysOf(me), render);
  const back = /^h-\d+$/.test(query.hold) && h("a.back", { href: `#/queue/${query.hold}` }, `← Back to ${query.hold}`);
  return h("div.narrow", back, h("h1", "Your keys"), notice, region);
}
