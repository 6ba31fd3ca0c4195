// Signing in through the company's provider. The ticket stays in this tab, so only this tab can finish the sign-in.

import { get, post } from "./api.js";
import { h } from "./dom.js";

const BEGUN_KEY = "mitr-sign-in";

async function start(issuer) {
  const { url, ticket } = await post("sign-in/start", { issuer, redirect_uri: location.origin + location.pathname });
  sessionStorage.setItem(BEGUN_KEY, JSON.stringify({ ticket, page: location.hash }));
  location.assign(url);
}

/** One for each issuer of people. A node that cannot list them has none. */
export async function issuerButtons(onError) {
  const { issuers } = await get("sign-in").catch(() => ({ issuers: [] }));
  return issuers.map((issuer) =>
    h("button.primary", { type: "button", onclick: () => start(issuer).catch(onError) }, `Sign in with ${issuer}`));
}

/** The session's token, if the provider has just sent the browser here. */
export async function finishSignIn() {
  if (!new URLSearchParams(location.search).has("state")) return null;
  const [answer, begun] = [location.search.slice(1), JSON.parse(sessionStorage.getItem(BEGUN_KEY))];
  sessionStorage.removeItem(BEGUN_KEY);
  history.replaceState(null, "", location.pathname + (begun?.page ?? ""));
  if (!begun) throw new Error("This sign-in was not begun in this tab. Try again.");
  return (await post("sign-in/finish", { ticket: begun.ticket, answer })).token;
}

/** The browser forgets the token even if no node answers. */
export async function endSession(token) {
  if (token?.startsWith("mitr_") && token.includes(".")) await post("sign-out", { token }).catch(() => {});
}
