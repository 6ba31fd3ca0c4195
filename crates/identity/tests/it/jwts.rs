use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use mitr_identity::{Error, Expected, Jwt, KeySet};
use ring::hmac;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};

const NOW: i64 = 1_800_000_000;

fn pair(seed: u8) -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap()
}

fn with(mut object: Value, changes: Value) -> Value {
    let fields = object.as_object_mut().unwrap();
    fields.extend(changes.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    object
}

fn jwk(seed: u8) -> Value {
    json!({"kty": "OKP", "crv": "Ed25519", "kid": "k", "x": BASE64.encode(pair(seed).public_key())})
}

fn unsigned(header: Value, claims: Value) -> String {
    let header = with(json!({"alg": "EdDSA", "kid": "k"}), header);
    let claims = with(json!({"iss": "https://i", "aud": "mitr", "sub": "s", "exp": NOW + 1}), claims);
    format!("{}.{}", BASE64.encode(header.to_string()), BASE64.encode(claims.to_string()))
}

fn signed(seed: u8, header: Value, claims: Value) -> String {
    let text = unsigned(header, claims);
    format!("{text}.{}", BASE64.encode(pair(seed).sign(text.as_bytes())))
}

fn check_with(key: Value, text: &str) -> Result<(), Error> {
    let keys = KeySet::read(&json!({"keys": [{"kty": "oct", "kid": "k", "k": "AA"}, 7, key]})).unwrap();
    Jwt::parse(text)?.verify(&keys, &Expected { issuer: "https://i", audience: "mitr", now: NOW }).map(drop)
}

fn check(text: &str) -> Result<(), Error> {
    check_with(jwk(1), text)
}

#[test]
fn claims_are_checked_to_the_second_and_to_the_letter() {
    for (claims, expected) in [
        (json!({}), Ok(())),
        (json!({"aud": ["other", "mitr"], "nbf": NOW + 60, "exp": 1.9e9}), Ok(())),
        (json!({"exp": NOW}), Err(Error::Expired)),
        (json!({"exp": null}), Err(Error::Malformed("it has no `exp`"))),
        (json!({"exp": "9999999999"}), Err(Error::Malformed("`exp`, `nbf` and `iat` must be numbers"))),
        (json!({"nbf": NOW + 61}), Err(Error::Early)),
        (json!({"iat": NOW + 61}), Err(Error::Early)),
        (json!({"aud": "mitr2"}), Err(Error::Audience)),
        (json!({"aud": []}), Err(Error::Audience)),
        (json!({"aud": null}), Err(Error::Audience)),
        (json!({"iss": "https://i/"}), Err(Error::Issuer)),
        (json!({"iss": ["https://i"]}), Err(Error::Issuer)),
        (json!({"iss": null}), Err(Error::Issuer)),
    ] {
        assert_eq!(check(&signed(1, json!({}), claims.clone())), expected, "{claims}");
    }
}

#[test]
fn the_header_chooses_neither_the_key_nor_how_it_is_used() {
    for (seed, header, expected) in [
        (1, json!({"kid": null}), Ok(())),
        (1, json!({"alg": "none"}), Err(Error::Unsigned)),
        (1, json!({"alg": "nOnE"}), Err(Error::Unsigned)),
        (1, json!({"alg": "RS256"}), Err(Error::Algorithm)),
        (1, json!({"alg": "ES256"}), Err(Error::Algorithm)),
        (1, json!({"kid": "other"}), Err(Error::UnknownKey)),
        (1, json!({"crit": ["b64"]}), Err(Error::Malformed("its header demands an extension"))),
        (2, json!({}), Err(Error::Signature)),
        (2, json!({"jwk": jwk(2)}), Err(Error::Signature)),
        (2, json!({"kid": null}), Err(Error::UnknownKey)),
    ] {
        assert_eq!(check(&signed(seed, header.clone(), json!({}))), expected, "{header}");
    }
    assert_eq!(check(&format!("{}.", unsigned(json!({}), json!({})))), Err(Error::Unsigned));
    let text = unsigned(json!({"alg": "HS256"}), json!({}));
    let mac = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, pair(1).public_key().as_ref()), text.as_bytes());
    assert_eq!(check(&format!("{text}.{}", BASE64.encode(mac))), Err(Error::Algorithm));
}

#[test]
fn a_key_serves_only_the_purpose_that_its_issuer_gave_it() {
    let text = signed(1, json!({}), json!({}));
    for (changes, expected) in [
        (json!({"use": "sig", "alg": "EdDSA", "key_ops": ["verify"]}), Ok(())),
        (json!({"use": "enc"}), Err(Error::UnknownKey)),
        (json!({"key_ops": ["encrypt"]}), Err(Error::UnknownKey)),
        (json!({"alg": "ES256"}), Err(Error::Algorithm)),
    ] {
        assert_eq!(check_with(with(jwk(1), changes.clone()), &text), expected, "{changes}");
    }
}

#[test]
fn no_changed_or_shortened_jwt_passes() {
    let text = signed(1, json!({}), json!({}));
    for place in 0..text.len() {
        let (before, rest) = text.split_at(place);
        let (old, after) = rest.split_at(1);
        assert!(check(before).is_err());
        for new in ["A", "_", ".", "=", "é", ""].into_iter().filter(|new| *new != old) {
            assert!(check(&format!("{before}{new}{after}")).is_err(), "{new:?} at {place}");
        }
    }
    assert!(check(&signed(1, json!({}), json!({"pad": "x".repeat(32 << 10)}))).is_err());
}
