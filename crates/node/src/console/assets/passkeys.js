// Making a passkey, and signing with it. The node checks each signature; docs/journal-format.md defines the bytes.

import { get, post } from "./api.js";

// By their COSE numbers, each with the length of the key that ends its SubjectPublicKeyInfo.
const ALGORITHMS = new Map([[-7, ["es256", 65]], [-8, ["ed25519", 32]]]);

function encode(bytes) {
  return btoa(String.fromCharCode(...new Uint8Array(bytes))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

function descriptor({ credential }) {
  const bytes = atob(credential.replaceAll("-", "+").replaceAll("_", "/"));
  return { type: "public-key", id: Uint8Array.from(bytes, (byte) => byte.charCodeAt(0)) };
}

function random() {
  return crypto.getRandomValues(new Uint8Array(32));
}

/** Why this page can have no passkey, if it cannot. */
export function obstacle() {
  if (/^[\d.]+$|:/.test(location.hostname)) return "A passkey needs a host name, and this page was opened by an IP address.";
  return isSecureContext && window.PublicKeyCredential ? null : "A passkey needs HTTPS, and a browser that supports it.";
}

export async function keysOf(me) {
  return (await get("keys")).keys.filter(({ name }) => name === me.name);
}

/** Those that can sign on this page. */
export function usable(keys) {
  return keys.filter(({ origin }) => origin === location.origin);
}

function explain(error) {
  if (error.name === "InvalidStateError") throw new Error("This device has a passkey of yours already.");
  if (error.name === "NotAllowedError") throw new Error("The passkey was not used: it was cancelled, or this device has none of yours.");
  throw error;
}

export async function enrol(me, keys) {
  const publicKey = {
    rp: { name: "MITR" },
    // A new id each time, since a device replaces a passkey that has the same one.
    user: { id: random(), name: me.name, displayName: me.name },
    challenge: random(),
    pubKeyCredParams: [...ALGORITHMS.keys()].map((alg) => ({ type: "public-key", alg })),
    excludeCredentials: usable(keys).map(descriptor),
    authenticatorSelection: { residentKey: "preferred", userVerification: "required" },
  };
  const { rawId, response } = await navigator.credentials.create({ publicKey }).catch(explain);
  const [algorithm, length] = ALGORITHMS.get(response.getPublicKeyAlgorithm());
  const key = response.getPublicKey().slice(-length);
  return post("keys", { algorithm, public_key: encode(key), origin: location.origin, credential: encode(rawId) });
}

/** The proof that one of `keys` signed a hold's statement. */
export async function prove(statement, keys) {
  const challenge = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(statement));
  const publicKey = { challenge, allowCredentials: keys.map(descriptor), userVerification: "required" };
  const { rawId, response } = await navigator.credentials.get({ publicKey }).catch(explain);
  return {
    key: keys.find(({ credential }) => credential === encode(rawId)).id,
    signature: encode(response.signature),
    authenticator_data: encode(response.authenticatorData),
    client_data: encode(response.clientDataJSON),
  };
}
