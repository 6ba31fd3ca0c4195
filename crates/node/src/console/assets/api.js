// The node's HTTP API. The token travels in a header and never in a cookie, so no other site can borrow it.

import { fill, h } from "./dom.js";
import { parse } from "./json.js";

const TOKEN_KEY = "mitr-token";
const ANSWER_TIMEOUT_MS = 20_000;

export const token = {
  read: () => sessionStorage.getItem(TOKEN_KEY) ?? localStorage.getItem(TOKEN_KEY),
  keep: (text, lasting) => (lasting ? localStorage : sessionStorage).setItem(TOKEN_KEY, text),
  forget: () => [sessionStorage, localStorage].forEach((storage) => storage.removeItem(TOKEN_KEY)),
};

/** Parameters that are absent are left out. */
export function withQuery(path, parameters = {}) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null)));
  return query ? `${path}?${query}` : path;
}

async function request(path, options, bearer = token.read()) {
  const headers = { Authorization: `Bearer ${bearer}`, "Content-Type": "application/json" };
  let response, body;
  try {
    response = await fetch(`v1/${path}`, { ...options, headers, signal: AbortSignal.timeout(ANSWER_TIMEOUT_MS) });
    body = parse(await response.text());
  } catch {
    throw new Error("This node does not answer.");
  }
  if (response.ok) return body;
  if (response.status === 401 && bearer === token.read()) dispatchEvent(new Event("tokenrefused"));
  const { message } = body.error;
  throw Object.assign(new Error(`${message[0].toUpperCase()}${message.slice(1)}.`), { status: response.status });
}

export function get(path, parameters) {
  return request(withQuery(path, parameters));
}

export function post(path, body = {}) {
  return request(path, { method: "POST", body: JSON.stringify(body) });
}

/** Without a quorum the node cannot say who a caller is, but it still shows any caller its status. */
export async function whoIs(bearer) {
  try {
    return await request("whoami", {}, bearer);
  } catch (error) {
    if (error.status !== 503) throw error;
    await request("status", {}, bearer);
    return { name: "No quorum", kind: "unknown" };
  }
}

/** For `catch`: what is not found is null. */
export function absent(error) {
  if (error.status !== 404) throw error;
  return null;
}

/** A record with its detached texts put back, if they are still kept. */
export function readable({ record, texts }) {
  const { salt, ...members } = texts ? parse(texts) : {};
  return { ...record, ...members };
}

export async function search(parameters) {
  const page = await get("journal", parameters);
  return { records: page.records.map(readable), next: page.next };
}

/**
 * Keeps `region` filled with `render(await load())` until `signal` ends the page. It is drawn again only when the
 * data changes, so a selection or a finger on a button is not disturbed. Returns a function that refreshes it now.
 */
export function follow(region, { signal, everyMs, paused = () => false }, load, render) {
  let drawn, timer, latest = 0;
  const [trouble, content] = [h("p.notice.deny", { role: "alert", hidden: true }), h("div", h("p.empty", "Loading…"))];
  fill(region, trouble, content);
  const wait = () => {
    if (everyMs) timer = setTimeout(() => (document.hidden || paused() ? wait() : refresh()), everyMs);
  };
  async function refresh() {
    clearTimeout(timer);
    const turn = ++latest;
    const outcome = await load().then((data) => ({ data }), (error) => ({ error }));
    if (signal.aborted || turn !== latest) return;
    wait();
    trouble.hidden = !outcome.error;
    if (outcome.error) {
      fill(trouble, outcome.error.message, drawn !== undefined && " What you see may be out of date.");
      if (drawn === undefined) fill(content);
    } else if (JSON.stringify(outcome.data) !== drawn) {
      drawn = JSON.stringify(outcome.data);
      fill(content, render(outcome.data));
    }
  }
  signal.addEventListener("abort", () => clearTimeout(timer));
  refresh();
  return refresh;
}
