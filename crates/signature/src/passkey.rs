//! A passkey's assertion, as Web Authentication checks it in "Verifying an Authentication Assertion".
//!
//! The counter is not read: a synced passkey leaves it at zero, and a challenge fits only one hold.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::Error;

const HOST_BYTES_MAX: usize = 253;
const PRESENT_AND_VERIFIED: u8 = 0b101;

/// The origin's host. Browsers make passkeys only in a secure context.
pub(crate) fn relying_party(origin: &str) -> Result<&str, Error> {
    let (scheme, rest) = origin.split_once("://").unwrap_or_default();
    let (host, port) = rest.split_once(':').unwrap_or((rest, "0"));
    let is_host = (1..=HOST_BYTES_MAX).contains(&host.len())
        && host.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-' | b'_'));
    let is_port = (1..=5).contains(&port.len()) && port.bytes().all(|byte| byte.is_ascii_digit());
    let is_secure = scheme == "https" || (scheme == "http" && host.rsplit('.').next() == Some("localhost"));
    let why = "a passkey's origin is https://HOST or http://localhost, with a port at most";
    (is_host && is_port && is_secure).then_some(host).ok_or(Error::Key(why))
}

/// What the passkey must have signed, if the assertion is for this origin and statement.
pub(crate) fn signed_bytes(
    origin: &str,
    statement: &[u8],
    authenticator: &[u8],
    client: &[u8],
) -> Result<Vec<u8>, Error> {
    let require = |holds: bool, why| holds.then_some(()).ok_or(Error::Assertion(why));
    let data: Value =
        serde_json::from_slice(client).map_err(|_| Error::Assertion("client_data is not JSON"))?;
    let says = |name: &str, text: &str| data.get(name).and_then(Value::as_str) == Some(text);
    require(says("type", "webauthn.get"), "client_data is not of the type webauthn.get")?;
    let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(statement));
    require(says("challenge", &challenge), "the assertion is for another signer, hold or call")?;
    let is_framed = data.get("crossOrigin").is_some_and(|value| *value != Value::Bool(false));
    require(says("origin", origin) && !is_framed, "the assertion was made at another origin")?;

    let Some(([party @ .., flags, _, _, _, _], _)) = authenticator.split_first_chunk::<37>() else {
        return Err(Error::Assertion("authenticator_data is shorter than 37 bytes"));
    };
    let expected: [u8; 32] = Sha256::digest(relying_party(origin)?).into();
    require(*party == expected, "the assertion is for another relying party")?;
    require(
        flags & PRESENT_AND_VERIFIED == PRESENT_AND_VERIFIED,
        "the authenticator did not verify its user",
    )?;
    Ok([authenticator, &Sha256::digest(client)].concat())
}
