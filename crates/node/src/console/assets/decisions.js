// The journal's decisions, newest first.

import { follow, search, withQuery } from "./api.js";
import { badge, empty, field, form, h, select, textInput } from "./dom.js";
import { brief, localTime, time } from "./values.js";

const EVERY_MS = 2000;
const PAGE_RECORDS = 50;
// A page of a rare search can come back empty. This many are tried before the reader is asked.
const PAGES_MAX = 4;
const FILTERS = ["agent", "tool", "session", "id", "verdict", "tier", "since", "until"];

export function verdict(record) {
  return record.verdict === "deny" && record.proceed ? badge("shadow deny", "shadow") : badge(record.verdict);
}

export function decisionRow(record, current = false) {
  return h(
    "a.row.decided",
    { href: `#/decisions/${record.seq}`, ariaCurrent: current ? "true" : null },
    verdict(record),
    h("strong", h("bdi", record.tool), " ", h("small", record.tool_tier ?? record.tier)),
    h("span.what", record.failed && h("bdi.failed", record.failed.join(", ")), brief(record.args)),
    h("small.who", h("bdi", record.agent)),
    h("small.when", time(record.ts)),
  );
}

export function decisionsLink(filters) {
  return withQuery("#/decisions", filters);
}

async function load(filters, from) {
  const found = { records: [], next: from };
  for (let pages = 0; pages < PAGES_MAX && found.records.length < PAGE_RECORDS; pages++) {
    const page = await search({ ...filters, kind: "decision", from: found.next, limit: PAGE_RECORDS - found.records.length });
    found.records.push(...page.records);
    found.next = page.next;
    if (page.next === undefined) break;
  }
  return found;
}

function searchForm(filters) {
  const text = (label, name) => field(label, textInput({ name, value: filters[name] ?? "" }));
  const choice = (label, name, options) => field(label, select(name, [["", "any"], ...options.map((one) => [one, one])], filters[name]));
  const moment = (label, name) => {
    const value = Date.parse(filters[name]) ? localTime(filters[name]).slice(0, 16) : "";
    return field(label, h("input", { name, type: "datetime-local", max: "9998-12-31T23:59", value }));
  };
  const submit = ({ since, until, ...rest }) => {
    const utc = (local) => local && new Date(local).toISOString();
    location.hash = decisionsLink({ ...rest, since: utc(since), until: utc(until) });
  };
  return form(
    "filters",
    submit,
    text("Agent", "agent"),
    text("Tool", "tool"),
    text("Session", "session"),
    text("Call id", "id"),
    choice("Verdict", "verdict", ["allow", "deny", "hold", "halt"]),
    choice("Tier", "tier", ["R0", "R1", "R2", "R3", "R4", "R5"]),
    moment("From", "since"),
    moment("Before", "until"),
    h("div.actions", h("a.button", { href: decisionsLink() }, "Clear"), h("button.primary", "Search")),
  );
}

export function decisions({ query, signal }) {
  const filters = Object.fromEntries(FILTERS.filter((name) => query[name]).map((name) => [name, query[name]]));
  const filtered = Object.keys(filters).length > 0;
  const nothing = (next) => {
    if (next !== undefined) return "None in this part of the journal. Older records are still to be searched.";
    return filtered ? "No decision matches. Names must match exactly." : "No call has been decided yet.";
  };
  const render = ({ records, next }) => [
    h("div.card.rows", records.length ? records.map((record) => decisionRow(record)) : empty(nothing(next))),
    h(
      "div.actions",
      query.from && h("a.button", { href: decisionsLink(filters) }, "Newest"),
      next !== undefined && h("a.button", { href: decisionsLink({ ...filters, from: next }) }, "Older"),
    ),
  ];
  const [region, live] = [h("div"), h("input", { type: "checkbox", checked: !query.from })];
  follow(region, { signal, everyMs: EVERY_MS, paused: () => !live.checked }, () => load(filters, query.from), render);
  const open = filtered || matchMedia("(min-width: 48rem)").matches;
  return [
    h("div.title", h("h1", "Decisions"), !query.from && h("label.check", live, "Live")),
    h("details.card", { open }, h("summary", "Search"), searchForm(filters)),
    region,
  ];
}
