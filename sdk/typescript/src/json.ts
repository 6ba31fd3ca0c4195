/** JSON with no number rounded. `JSON.parse` rounds, and `JSON.stringify` refuses a `bigint`. */

const NUMBER = /^(-?)(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;
const LONE_SURROGATE = /\p{Surrogate}/gu;

/** A number that a `number` would round, kept as its text. It does no arithmetic. */
export class Decimal {
  readonly #text: string;

  constructor(text: string) {
    if (typeof text !== "string" || !NUMBER.test(text)) {
      throw new TypeError("a Decimal takes the text of a JSON number");
    }
    this.#text = text;
  }

  toString(): string {
    return this.#text;
  }

  /** `JSON.stringify` has no way to write it as a number. */
  toJSON(): string {
    return this.#text;
  }
}

export type Json = null | boolean | string | number | bigint | Decimal | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

/** The same text for all ways to write one number. */
function normal(number: string): string {
  const [, sign = "", whole = "", fraction = "", exponent = "0"] = NUMBER.exec(number) ?? [];
  const digits = (whole + fraction).replace(/^0+/, "");
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  return end ? `${sign}${digits.slice(0, end)}e${Number(exponent) - fraction.length + digits.length - end}` : "0";
}

function readNumber(text: string): number | bigint | Decimal {
  const near = Number(text);
  if (/^-?\d+$/.test(text)) return Number.isSafeInteger(near) ? near : BigInt(text);
  return Number.isFinite(near) && normal(String(near)) === normal(text) ? near : new Decimal(text);
}

/** Gives each token of sound JSON text, less its commas and colons. */
function tokens(text: string): () => string {
  const start = /["[\]{}]|[\w.+-]+/g;
  const inString = /\\.|"/g;
  return () => {
    const found = start.exec(text);
    if (found?.[0] !== '"') return found?.[0] ?? "";
    // One pattern for a whole string would overflow the stack on a long one.
    inString.lastIndex = start.lastIndex;
    while (inString.exec(text)?.[0].length === 2);
    start.lastIndex = inString.lastIndex;
    return text.slice(found.index, start.lastIndex);
  };
}

/**
 * Like `JSON.parse`, but an integer beyond 2^53 is a `bigint`, and any other number that would be rounded a `Decimal`.
 * Text that is no JSON is a `SyntaxError`, and a repeated key a `TypeError`.
 */
export function parse(text: string): Json {
  text = text.replace(/^\ufeff/, "");
  JSON.parse(text);
  const next = tokens(text);
  const read = (token: string): Json => {
    if (token === "[") {
      const items = [];
      for (let item = next(); item !== "]"; item = next()) items.push(read(item));
      return items;
    }
    if (token !== "{") return /^[-\d]/.test(token) ? readNumber(token) : JSON.parse(token);
    const entries: [string, Json][] = [];
    for (let key = next(); key !== "}"; key = next()) entries.push([JSON.parse(key), read(next())]);
    return objectOf(entries);
  };
  return read(next());
}

/** Unlike an assignment, this makes `__proto__` a key like any other. */
export function objectOf<T>(entries: [string, T][]): Record<string, T> {
  const object = Object.fromEntries(entries);
  if (Object.keys(object).length < entries.length) throw new TypeError("a key is repeated");
  return object;
}

export function isObject(value: Json | undefined): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Decimal);
}

/** Like `JSON.stringify`, but a `bigint` or a `Decimal` is written as a number. */
export function stringify(value: Json): string {
  if (Array.isArray(value)) return `[${value.map(stringify).join(",")}]`;
  if (isObject(value)) {
    const entries = Object.entries(value).filter(([, item]) => item !== undefined);
    return `{${entries.map(([key, item]) => `${JSON.stringify(key)}:${stringify(item)}`).join(",")}}`;
  }
  return typeof value === "bigint" || value instanceof Decimal ? String(value) : (JSON.stringify(value) ?? "null");
}

/** Whether they are equal as JSON, whatever the order of keys and the types of numbers. */
export function same(one: Json | undefined, other: Json | undefined): boolean {
  if (Array.isArray(one) && Array.isArray(other)) {
    return one.length === other.length && one.every((item, at) => same(item, other[at]));
  }
  if (isObject(one) && isObject(other)) {
    const keys = Object.keys(one);
    return keys.length === Object.keys(other).length &&
      keys.every((key) => Object.hasOwn(other, key) && same(one[key], other[key]));
  }
  const isNumber = (value: unknown) =>
    typeof value === "number" || typeof value === "bigint" || value instanceof Decimal;
  return isNumber(one) && isNumber(other) ? normal(String(one)) === normal(String(other)) : one === other;
}

/** A lone surrogate, which UTF-8 cannot hold, becomes U+FFFD. */
export function wellFormed(text: string): string {
  return text.replace(LONE_SURROGATE, "\ufffd");
}
