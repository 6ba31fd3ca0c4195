// Signing in, and the choice of page. The node enforces who may see what; this only hides what it would refuse.

import { token, whoIs } from "./api.js";
import { cluster } from "./cluster.js";
import { decision } from "./decision.js";
import { decisions } from "./decisions.js";
import { field, fill, form, h } from "./dom.js";
import { keys } from "./keys.js";
import { overview } from "./overview.js";
import { policy } from "./policy.js";
import { hold, queue } from "./queue.js";
import { signed } from "./signer.js";
import { endSession, finishSignIn, issuerButtons } from "./signin.js";

const READERS = ["admin", "auditor"];
const PAGES = [
  { name: "overview", title: "Overview", kinds: READERS, all: overview },
  { name: "queue", title: "Queue", kinds: [...READERS, "signer", "agent"], all: queue, one: hold },
  { name: "decisions", title: "Decisions", kinds: READERS, all: decisions, one: decision },
  { name: "policy", title: "Policy", kinds: READERS, all: policy },
  { name: "cluster", title: "Cluster", kinds: [...READERS, "unknown"], all: cluster },
  { name: "signed", title: "Signed", kinds: ["signer"], all: signed },
  { name: "keys", title: "Keys", kinds: ["signer", "admin"], all: keys },
];

const [header, main] = ["header", "main"].map((tag) => document.querySelector(tag));
let me = null;
let shown = new AbortController();

function brand() {
  return h("a.brand", { href: "#/" }, h("img", { src: "console/icon.svg", alt: "" }), "MITR");
}

/** Ends the page that is shown, and gives the signal that will end the next. */
function turn(title) {
  shown.abort();
  shown = new AbortController();
  document.title = `${title} · MITR`;
  document.querySelector("dialog")?.close();
  scrollTo(0, 0);
  return shown.signal;
}

function route() {
  if (!me) return;
  const [, name, id, query] = /^#?\/?([^/?]*)\/?([\w-]*)\??(.*)/.exec(location.hash);
  const pages = PAGES.filter(({ kinds }) => kinds.includes(me.kind));
  const page = pages.find((one) => one.name === name) ?? pages[0];
  const link = (one) => h("a", { href: `#/${one.name}`, ariaCurrent: one === page ? "page" : null }, one.title);
  const role = me.kind === "signer" && me.attrs?.role;
  fill(
    header,
    brand(),
    pages.length > 1 && h("nav", pages.map(link)),
    h("span.me", h("bdi", me.name), h("small", role || (me.kind === "unknown" ? "reload to try again" : me.kind))),
    h("button.quiet", { onclick: () => endSession(token.read()).then(() => signOut()) }, "Sign out"),
  );
  const view = (id && page.name === name && page.one) || page.all;
  fill(main, view({ me, id, query: Object.fromEntries(new URLSearchParams(query)), signal: turn(page.title) }));
}

function signOut(reason) {
  token.forget();
  signIn(reason);
}

function signIn(reason) {
  me = null;
  turn("Sign in");
  const problem = h("p.problem", { role: "alert" }, reason);
  const submit = async (fields) => {
    const text = fields.token.trim();
    try {
      if (!/^[!-~]+$/.test(text)) throw new Error("That is no token: one starts with mitr_ and has no spaces.");
      me = await whoIs(text);
      token.keep(text, "lasting" in fields);
      route();
    } catch (error) {
      fill(problem, error.message);
    }
  };
  const input = h("input", { name: "token", type: "password", autocomplete: "current-password", required: true });
  const issuers = h("div.issuers");
  issuerButtons((error) => fill(problem, error.message)).then((buttons) => fill(issuers, buttons));
  fill(header, brand());
  fill(main, form(
    "card.entry",
    submit,
    h("h1", "Sign in"),
    issuers,
    h("p.faint", "Paste the token that your administrator gave you."),
    field("Token", input),
    h("label.check", h("input", { name: "lasting", type: "checkbox" }), "Stay signed in on this device"),
    problem,
    h("button.primary", "Sign in"),
  ));
  input.focus();
}

addEventListener("hashchange", route);
addEventListener("tokenrefused", () => signOut("The token is unknown or revoked, or has expired."));
try {
  const session = await finishSignIn();
  if (session) token.keep(session, false);
  me = token.read() && (await whoIs(token.read()));
  me ? route() : signIn();
} catch (error) {
  signIn(error.message);
}
