//! What a stranger may show: a JWT, an issuer's keys or settings, a sign-in's ticket, or a passkey's assertion.
//!
//! The input's parts are split by tabs. The fuzzer cannot sign, so no signature may pass.
#![no_main]

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use libfuzzer_sys::fuzz_target;
use mitr_identity::{Expected, Grant, Issuer, Jwt, KeySet, Ticket};
use mitr_signature::{Key, Proof, Statement};
use serde_json::{Value, json};

const EXPECTED: Expected = Expected { issuer: "https://id.example.com", audience: "mitr", now: 1000 };
const STATEMENT: Statement = Statement { origin: "cluster", hold: "h-1", fingerprint: "00", signer: "ann" };

fn no_jwt_passes(text: &str, own: &Key) {
    let keys =
        KeySet::read(&json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "x": own.public_key}]})).unwrap();
    assert!(Jwt::parse(text).and_then(|jwt| jwt.verify(&keys, &EXPECTED).map(drop)).is_err());
}

fn no_assertion_passes([client, authenticator, origin]: [&str; 3], own: Key) {
    let key = Key { origin: Some(origin.into()), credential: Some("AA".into()), ..own };
    let [client_data, authenticator_data] =
        [client, authenticator].map(|it| Some(BASE64_URL_SAFE_NO_PAD.encode(it)));
    let proof = Proof {
        key: key.id(),
        signature: BASE64_URL_SAFE_NO_PAD.encode([1; 64]),
        authenticator_data,
        client_data,
    };
    assert!(key.validate().and_then(|()| key.check(&STATEMENT, &proof)).is_err());
}

fuzz_target!(|text: &str| {
    let (own, mut parts) = (Key::of(&[1; 32]), text.trim_end_matches('\n').splitn(3, '\t'));
    let parts = [(); 3].map(|()| parts.next().unwrap_or_default());
    no_jwt_passes(text, &own);
    no_jwt_passes(&parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join("."), &own);
    no_assertion_passes(parts, own);
    if let Ok(issuer) = Issuer::parse(text) {
        let stored = serde_json::to_string(&issuer).unwrap();
        assert_eq!(serde_json::to_string(&Issuer::parse(&stored).unwrap()).unwrap(), stored);
    }
    if let Ok(document) = serde_json::from_str::<Value>(text) {
        assert!(KeySet::read(&document).is_err() || document["keys"].is_array());
    }
    assert!(
        text.parse::<Grant>()
            .ok()
            .is_none_or(|grant| text.starts_with(&format!("{}={}:", grant.claim, grant.value)))
    );
    assert!(text.parse::<Ticket>().ok().is_none_or(|ticket| ticket.to_string() == text));
});
