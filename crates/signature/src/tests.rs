use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING as ES256, EcdsaKeyPair, KeyPair};
use serde_json::json;

use super::*;

const SAID: Statement = Statement { origin: "mitr/c", hold: "h-7", fingerprint: "ab", signer: "dana" };
const ORIGIN: &str = "https://gate.example:7400";

fn text(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

#[test]
fn a_signature_fits_only_its_cluster_hold_call_signer_and_key() {
    let (key, proof) = (Key::of(&[1; 32]), Proof::sign(&[1; 32], &SAID.to_string()));
    assert_eq!((key.validate(), key.check(&SAID, &proof)), (Ok(()), Ok(())));
    for other in [
        Statement { origin: "mitr/d", ..SAID },
        Statement { hold: "h-8", ..SAID },
        Statement { fingerprint: "ac", ..SAID },
        Statement { signer: "erin", ..SAID },
    ] {
        assert_eq!(key.check(&other, &proof), Err(Error::Signature));
    }
    assert_eq!(Key::of(&[2; 32]).check(&SAID, &proof), Err(Error::Signature));
}

#[test]
fn a_key_for_which_anyone_can_sign_is_not_enrolled() {
    let neutral = [[1].as_slice(), &[0; 31]].concat();
    assert!(Key { public_key: text(neutral), ..Key::of(&[1; 32]) }.validate().is_err());
}

#[test]
fn an_assertion_needs_its_origin_party_type_challenge_and_a_verified_user() {
    let random = SystemRandom::new();
    let secret = EcdsaKeyPair::generate_pkcs8(&ES256, &random).unwrap();
    let pair = EcdsaKeyPair::from_pkcs8(&ES256, secret.as_ref(), &random).unwrap();
    let key = Key {
        algorithm: "es256".into(),
        public_key: text(pair.public_key()),
        origin: Some(ORIGIN.into()),
        credential: Some(text("id")),
    };
    let check = |party: &str, flags: u8, member: &str, value: serde_json::Value| {
        let challenge = text(Sha256::digest(SAID.to_string()));
        let mut client = json!({"type": "webauthn.get", "challenge": challenge, "origin": ORIGIN});
        client[member] = value;
        let (client, data) =
            (client.to_string(), [&Sha256::digest(party)[..], &[flags, 0, 0, 0, 0]].concat());
        let signature = pair.sign(&random, &[&data[..], &Sha256::digest(&client)].concat()).unwrap();
        let (authenticator_data, client_data) = (Some(text(data)), Some(text(client)));
        key.check(
            &SAID,
            &Proof { key: key.id(), signature: text(signature), authenticator_data, client_data },
        )
    };
    assert_eq!((key.validate(), check("gate.example", 5, "crossOrigin", json!(false))), (Ok(()), Ok(())));
    for (party, flags, member, value) in [
        ("example", 5, "crossOrigin", json!(false)),
        ("gate.example", 1, "crossOrigin", json!(false)),
        ("gate.example", 4, "crossOrigin", json!(false)),
        ("gate.example", 5, "crossOrigin", json!(true)),
        ("gate.example", 5, "origin", json!("https://gate.example")),
        ("gate.example", 5, "type", json!("webauthn.create")),
        ("gate.example", 5, "challenge", json!(text([0; 32]))),
    ] {
        assert!(matches!(check(party, flags, member, value), Err(Error::Assertion(_))), "{member} {flags}");
    }
}
