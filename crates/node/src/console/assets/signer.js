// What a person has signed.

import { follow, get } from "./api.js";
import { badge, empty, h } from "./dom.js";
import { brief, time } from "./values.js";

// A page can come back empty where others sign more. This many are tried before the reader is asked.
const PAGES_MAX = 4;

async function load(from) {
  let page = await get("signatures", { from });
  for (let pages = 1; pages < PAGES_MAX && page.signatures.length === 0 && page.next !== undefined; pages++) {
    page = await get("signatures", { from: page.next });
  }
  return page;
}

export function signed({ query, signal }) {
  const row = (one) => h(
    "div.row.held",
    h("strong", h("bdi", one.tool)),
    one.key ? badge("With your key", "allow") : badge("With a token", "plain"),
    brief(one.args),
    h("small", one.hold, " · ", h("bdi", one.agent), " · ", time(one.time)),
  );
  const render = ({ signatures, next }) => [
    h("div.card.rows", signatures.length ? signatures.map(row) : empty(next === undefined ? "You have signed nothing." : "None in this part of the journal.")),
    next !== undefined && h("a.button", { href: `#/signed?from=${next}` }, "Older"),
  ];
  const region = h("div");
  follow(region, { signal }, () => load(query.from), render);
  return h("div.narrow", h("h1", "Your signatures"), region);
}
