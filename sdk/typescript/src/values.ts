/** A program's arguments and results as JSON, and the gate's masks put back into them. */

import { Decimal, isObject, type Json, type JsonObject, objectOf, parse, same, wellFormed } from "./json.js";

/** An object that is only its fields. A class may hide what its methods will use. */
function isRecord(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  // Each realm, such as a test runner's, has an `Object.prototype` of its own.
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

function refuse(value: unknown): never {
  const kind = typeof value === "number"
    ? String(value)
    : `this ${(value as object)?.constructor?.name ?? typeof value}`;
  throw new TypeError(`${kind} has no JSON form`);
}

function convert(value: unknown, text: (text: string) => string, otherwise: (value: unknown) => Json): Json {
  const inner = (item: unknown) => convert(item, text, otherwise);
  if (value === null || value === undefined) return null;
  if (typeof value === "string") return text(value);
  if (typeof value === "boolean" || typeof value === "bigint" || value instanceof Decimal) return value;
  if (typeof value === "number" && Number.isFinite(value)) return value;
  if (value instanceof Date && !Number.isNaN(value.getTime())) return value.toISOString();
  if (value instanceof URL) return value.href;
  if (Array.isArray(value) || value instanceof Set) return Array.from(value, inner);
  if (!(value instanceof Map || isRecord(value))) return otherwise(value);
  const entries = (value instanceof Map ? [...value] : Object.entries(value)).filter(([, item]) => item !== undefined);
  return objectOf(
    entries.map(([key, item]) => [typeof key === "object" ? refuse(key) : text(String(key)), inner(item)]),
  );
}

/** Arguments as the gate judges them. What JSON cannot show as it is, is a `TypeError`. */
export function plain(value: unknown): Json {
  return convert(value, (text) => (wellFormed(text) === text ? text : refuse(text)), refuse);
}

export function plainObject(value: unknown): JsonObject {
  const object = plain(value ?? {});
  if (!isObject(object)) throw new TypeError("arguments and context must be objects, with a key for each value");
  return object;
}

/** A copy that no other code can change between the decision and the run. Each getter is read once. */
export function privateCopy(value: unknown): unknown {
  if (value instanceof Date) return new Date(value.getTime());
  if (value instanceof URL) return new URL(value.href);
  if (Array.isArray(value)) return Array.from(value, privateCopy);
  if (value instanceof Set) return new Set(Array.from(value, privateCopy));
  if (value instanceof Map) return new Map(Array.from(value, ([key, item]) => [key, privateCopy(item)]));
  return isRecord(value) ? objectOf(Object.entries(value).map(([key, item]) => [key, privateCopy(item)])) : value;
}

/** `original` with the gate's masks put in. Whatever was not masked keeps its type. */
export function remask(original: unknown, masked: Json): unknown {
  if (same(plain(original), masked)) return original;
  if (Array.isArray(masked) && (Array.isArray(original) || original instanceof Set)) {
    const old = [...original];
    const items = masked.map((item, at) => remask(old[at], item));
    return original instanceof Set ? new Set(items) : items;
  }
  if (!isObject(masked) || !(original instanceof Map || isRecord(original))) return masked;
  const old: [unknown, unknown][] = original instanceof Map ? [...original] : Object.entries(original);
  const byName = new Map(old.map((entry) => [String(entry[0]), entry]));
  const entries = Object.entries(masked).map(([name, item]): [unknown, unknown] => {
    const [key, value] = byName.get(name) ?? [name];
    return [key, remask(value, item)];
  });
  return original instanceof Map ? new Map(entries) : Object.fromEntries(entries);
}

/** A result is read as `JSON.stringify` would show it to the model, unless part of it is yet to come. */
function shown(value: unknown): Json {
  if (typeof value !== "object" || value === null) return String(value);
  if ("toJSON" in value && typeof value.toJSON === "function") return convert(value.toJSON(), wellFormed, shown);
  const isLazy = Symbol.iterator in value || Symbol.asyncIterator in value || "then" in value ||
    value instanceof Response;
  return isLazy ? refuse(value) : convert({ ...value }, wellFormed, shown);
}

/**
 * What a tool gave, for the gate to learn from, or `undefined` if it cannot be read.
 * Text that is a JSON object or array counts as one.
 */
export function resultOf(value: unknown): Json | undefined {
  try {
    try {
      if (typeof value === "string" && /^\s*[[{]/.test(value)) value = parse(value);
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
    }
    return convert(value, wellFormed, shown);
  } catch {
    return undefined;
  }
}
