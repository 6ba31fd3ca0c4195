// What the gate did in a period.

import { follow, get } from "./api.js";
import { decisionsLink } from "./decisions.js";
import { card, empty, h } from "./dom.js";
import { brief, counted, localTime, number } from "./values.js";

const EVERY_MS = 10_000;
const PERIODS = [["15 min", 15], ["Hour", 60], ["Day", 1440], ["Week", 10_080], ["30 days", 43_200]];
const VERDICTS = { allow: "allowed", hold: "held", deny: "denied", halt: "halted", shadow: "shadow denials" };
const TIERS = ["reads", "undoable", "estimates", "drafts", "outside, writes", "irreversible"];

const sum = (numbers) => numbers.reduce((total, one) => total + one, 0);
const percent = (part, whole) => `${Math.min(100, (100 * part) / whole) || 0}%`;
const height = (bucket) => sum(Object.keys(VERDICTS).map((name) => bucket[name]));

function totals({ buckets }) {
  const tile = ([name, label]) => h(
    `a.card.tile.${name}`,
    { href: decisionsLink({ verdict: name === "shadow" ? "deny" : name, since: buckets[0].start }) },
    h("strong", number(sum(buckets.map((bucket) => bucket[name])))),
    h("small", label),
  );
  return h("div.tiles", Object.entries(VERDICTS).map(tile));
}

function verdicts({ buckets }, minutes) {
  const tallest = Math.max(...buckets.map(height));
  if (tallest === 0) return empty("No call was decided in this period.");
  const step = 10 ** Math.floor(Math.log10(tallest));
  const top = Math.ceil(tallest / step) * step;
  const column = (bucket, index) => {
    const present = Object.keys(VERDICTS).filter((name) => bucket[name]);
    const title = `${localTime(bucket.start)}: ${present.map((name) => `${bucket[name]} ${VERDICTS[name]}`).join(", ")}`;
    const href = decisionsLink({ since: bucket.start, until: buckets[index + 1]?.start });
    const parts = present.map((name) => h(`i.${name}`, { style: { height: percent(bucket[name], top) } }));
    return present.length ? h("a", { href, title, ariaLabel: title }, parts) : h("span");
  };
  const label = (part) => {
    const when = localTime(buckets[Math.round(part * (buckets.length - 1))].start);
    return h("small", minutes > 1440 ? when.slice(5, 10) : when.slice(11, 16));
  };
  return h("div.plot", h("small.top", number(top)), h("div.stacks", buckets.map(column)), h("div.axis", [0, 0.25, 0.5, 0.75, 1].map(label)));
}

function bar({ href, label, figure, width, tone, note }) {
  const track = h("span.track", h(`i.${tone}`, { style: { width } }));
  return h("a.bar", { href }, h("span", label), h("span.figure", figure), track, note && h("small.note", note));
}

function tiers({ tiers: counts, buckets }) {
  const all = sum(counts);
  const tier = (count, index) => bar({
    href: decisionsLink({ tier: `R${index}`, since: buckets[0].start }),
    label: [h("strong", `R${index}`), " ", h("small", TIERS[index])],
    figure: [number(count), h("small", ` · ${Math.round((100 * count) / all)}%`)],
    width: percent(count, all),
    tone: "accent",
  });
  return all ? counts.map(tier) : empty("No call was decided in this period.");
}

function refusals(rules, tone, nothing) {
  const rule = (one) => bar({
    href: `#/decisions/${one.last}`,
    label: [h("strong", h("bdi", one.rule)), " ", h("small", h("bdi", one.tool))],
    figure: number(one.count),
    width: percent(one.count, rules[0].count),
    tone,
  });
  return rules.length ? rules.map(rule) : empty(nothing);
}

function budgets(used) {
  const key = (one) => (Object.keys(one.per).length ? brief(one.per) : `key ${one.key.slice(0, 6)}`);
  const budget = (one) => bar({
    href: `#/decisions/${one.last}`,
    label: h("strong", h("bdi", one.name)),
    note: [one.window, " · ", key(one), " · last drawn on by ", h("bdi", one.agent)],
    figure: [number(one.used), h("small", " of ", number(one.limit))],
    width: percent(Number(one.used), Number(one.limit)),
    tone: one.used >= 0.9 * one.limit ? "deny" : "accent",
  });
  return used.length ? used.map(budget) : empty("No call drew on a budget in this period.");
}

function caveats({ one_in: oneIn, refusals_read: read }) {
  return [
    oneIn > 1 && h("p.faint", `Verdicts, tiers and the choice of budgets are estimated from one record in ${oneIn}.`),
    read !== undefined && h("p.faint", `Rules are counted over the latest ${counted(read, "refusal")}.`),
  ];
}

export function overview({ query, signal }) {
  const minutes = PERIODS.map(([, length]) => length).find((length) => String(length) === query.minutes) ?? 60;
  const period = ([label, length]) => h("a", { href: `#/overview?minutes=${length}`, ariaCurrent: length === minutes ? "true" : null }, label);
  const render = (data) => [
    totals(data),
    card("Verdicts over time", verdicts(data, minutes)),
    h(
      "div.columns",
      card("Tiers", tiers(data)),
      card("Rules that refuse most", refusals(data.rules, "deny", "No call was refused in this period.")),
      card("Budget use now", budgets(data.budgets)),
      card("Shadow mode would have refused", refusals(data.shadow_rules, "shadow", "Nothing in this period.")),
    ),
    caveats(data),
  ];
  const region = h("div");
  follow(region, { signal, everyMs: EVERY_MS }, () => get("overview", { minutes }), render);
  return [h("div.title", h("h1", "Overview"), h("div.periods", PERIODS.map(period))), region];
}
