// JSON whose numbers keep the digits that were sent. A signer must never see a rounded amount.

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** A number that a float would change. */
export class Exact {
  constructor(digits) {
    this.digits = digits;
  }

  toString() {
    return this.digits;
  }
}

export function parse(text) {
  const quoted = text.replace(STRING_OR_NUMBER, (token) => (token.startsWith('"') ? token : `"${token}"`));
  return merge(JSON.parse(text), JSON.parse(quoted));
}

function merge(value, quoted) {
  if (typeof value === "number") return String(value) === quoted ? value : new Exact(quoted);
  if (Array.isArray(value)) return value.map((item, index) => merge(item, quoted[index]));
  if (!isContainer(value)) return value;
  // With no prototype, `__proto__` and `constructor` are keys like any other.
  const object = Object.create(null);
  for (const key of Object.keys(value)) object[key] = merge(value[key], quoted[key]);
  return object;
}

export function isContainer(value) {
  return typeof value === "object" && value !== null && !(value instanceof Exact);
}

export function stringify(value) {
  if (Array.isArray(value)) return `[${value.map(stringify).join(", ")}]`;
  if (!isContainer(value)) return typeof value === "string" ? JSON.stringify(value) : String(value);
  return `{${Object.entries(value).map(([key, item]) => `${JSON.stringify(key)}: ${stringify(item)}`).join(", ")}}`;
}
