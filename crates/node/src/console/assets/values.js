// Arguments, amounts and times, as a person should see them.

import { h } from "./dom.js";
import { isContainer, stringify } from "./json.js";

// A list or an object with more values than this, or nested deeper, is shown whole as JSON text.
const VALUES_MAX = 2000;
const DEPTH_MAX = 3;
const PIECES_MAX = 2000;
const BRIEF_CHARACTERS = 60;
const BRIEF_ARGUMENTS = 5;
const EXPONENT_MAX = 60;
// A line end, a word with letters that pass for Latin ones, or a space at either end.
const NOTABLE = /(\n|(?<!\p{L})\p{L}*[\p{sc=Cyrillic}\p{sc=Greek}]\p{L}*|^ | $)/u;
// An account number, an address, a hash: one long word that is compared sign by sign.
const IDENTIFIER = /^(?=.*[\d@/])[!-~]{16,256}$/;

function isIdentifier(shown) {
  return typeof shown === "string" && IDENTIFIER.test(shown);
}

/** A run of letters and digits is spaced in fours. Any other breaks after its punctuation. */
function identifier(shown) {
  if (/^[a-z\d]+$/i.test(shown)) return h("bdi.identifier.fours", shown.match(/.{1,4}/g).map((group) => h("span", group)));
  return h("bdi.identifier", shown.split(/(?<=[^a-z\d])(?=[a-z\d])/i).map((part) => h("span", part)));
}

function count(value) {
  return isContainer(value) ? Object.values(value).reduce((sum, item) => sum + count(item), 1) : 1;
}

/** Any JSON value, complete. */
export function value(shown, depth = 0) {
  if (isIdentifier(shown)) return identifier(shown);
  if (typeof shown === "string") return shown === "" ? h("span.literal", "empty text") : text(shown);
  if (shown === null || typeof shown === "boolean") return h("span.literal", String(shown));
  if (!isContainer(shown)) return number(shown);
  const entries = Object.entries(shown);
  if (entries.length === 0) return h("span.literal", Array.isArray(shown) ? "empty list" : "none");
  if (depth > DEPTH_MAX || count(shown) > VALUES_MAX) return h("code", stringify(shown));
  if (Array.isArray(shown)) return h("ul.values", shown.map((item) => h("li", value(item, depth + 1))));
  const cell = (item) => (isContainer(item) ? "dd.nested" : isIdentifier(item) ? "dd.wide" : "dd");
  const row = ([key, item]) => [h(isIdentifier(item) ? "dt.wide" : "dt", text(key)), h(cell(item), value(item, depth + 1))];
  return h("dl.values", entries.map(row));
}

function text(shown) {
  const pieces = shown.split(NOTABLE);
  if (pieces.length > PIECES_MAX) return h("bdi.text", lines(shown));
  return h("bdi.text", pieces.map((piece, index) => (index % 2 ? notable(piece) : piece)));
}

function notable(piece) {
  if (piece === "\n") return [h("span.faint", "↵"), h("br")];
  if (piece === " ") return h("mark.hidden", { title: "A space" }, "␣");
  return /\p{sc=Latin}/u.test(piece) ? h("mark.mixed", piece) : piece;
}

/** Text whose line ends are meant. */
export function lines(shown) {
  const all = shown.split("\n");
  return all.length > PIECES_MAX ? shown : all.map((line, index) => [index > 0 && h("br"), line]);
}

/** The digits as sent, spaced in threes. With an exponent, the plain number follows. */
export function number(shown) {
  const [, sign, whole, fraction = "", exponent] = /^(-?)(\d+)(?:\.(\d+))?(?:e(.+))?$/i.exec(shown);
  if (exponent !== undefined) {
    if (Math.abs(exponent) > EXPONENT_MAX) return h("span.number", String(shown));
    const padded = "0".repeat(EXPONENT_MAX) + whole + fraction + "0".repeat(EXPONENT_MAX);
    const point = EXPONENT_MAX + whole.length + Number(exponent);
    const plain = `${padded.slice(0, point)}.${padded.slice(point)}`.replace(/^0+(?=\d)|\.?0*$/g, "");
    return [h("span.number", String(shown)), " = ", number(sign + plain)];
  }
  const groups = whole.length > 4 && whole.length <= EXPONENT_MAX ? whole.split(/(?=(?:\d{3})+$)/) : [whole];
  return h("span.number", sign, groups.map((group) => h("span", group)), fraction && `.${fraction}`);
}

/** The start of a call's arguments, for a list. A record holds long ones as a text. */
export function brief(args = {}) {
  const cut = (whole) => h("bdi", whole.slice(0, BRIEF_CHARACTERS), whole.length > BRIEF_CHARACTERS && "…");
  if (!isContainer(args)) return h("span.brief", cut(args));
  const one = (item) => {
    const whole = typeof item === "string" ? item : stringify(item);
    return typeof item !== "string" && /^-?[\d.]{1,30}$/.test(whole) ? number(item) : cut(whole);
  };
  const entries = Object.entries(args);
  const shown = entries.slice(0, BRIEF_ARGUMENTS).map(([key, item]) => [h("span", h("small", cut(key)), " ", one(item)), " "]);
  return h("span.brief", shown, entries.length > BRIEF_ARGUMENTS && "…");
}

/** `2026-01-15 09:30:00`, in the reader's zone. */
export function localTime(when) {
  const date = new Date(when);
  return new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace("T", " ");
}

export function time(when) {
  // A hold may be set to outlast the calendar.
  if (!(new Date(when).getUTCFullYear() < 9999)) return "never";
  const [day, clock] = localTime(when).split(" ");
  return h("time", { dateTime: when, title: when }, h("span", day), " ", h("span", clock));
}

/** A budget's window, as it follows an amount. */
export function period(window) {
  const seconds = /^(\d+)s$/.exec(window)?.[1];
  if (!seconds) return { forever: "in all", day: "today" }[window] ?? `this ${window}`;
  const [length, unit] = [[86_400, "day"], [3600, "hour"], [60, "minute"], [1, "second"]].find(([one]) => seconds % one === 0);
  return `in the last ${counted(seconds / length, unit)}`;
}

export function counted(amount, noun) {
  return `${amount.toLocaleString("en-US")} ${noun}${amount === 1 ? "" : "s"}`;
}
