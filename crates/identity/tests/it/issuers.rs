use mitr_identity::{Error, Grant, Issuer, Kind};
use serde_json::{Value, json};

fn people(changes: Value) -> Result<Issuer, Error> {
    let grants = ["groups=it:admin", "groups=pay-*:signer:director", "email=a@b.example:auditor"];
    let grants = grants.map(|text| text.parse::<Grant>().unwrap());
    let mut settings = json!({"url": "https://login.example", "client_id": "mitr", "grants": grants});
    settings.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    Issuer::parse(&settings.to_string())
}

#[test]
fn a_grant_is_read_from_the_right() {
    let read = |text: &str| text.parse::<Grant>().ok().map(|it| (it.value, it.kind, it.role));
    assert_eq!(read("sub=system:sa:pay:*:agent"), Some(("system:sa:pay:*".into(), Kind::Agent, None)));
    assert_eq!(read("g=admin:signer"), Some(("admin".into(), Kind::Signer, None)));
    assert_eq!(read("g=cn=a:signer:admin"), Some(("cn=a".into(), Kind::Signer, Some("admin".into()))));
    assert_eq!([read("g=a"), read("g=a:boss"), read("admin")], [None, None, None]);
}

#[test]
fn the_first_grant_that_matches_gives_the_kind_and_the_role() {
    let issuer = people(json!({})).unwrap();
    let given = |claims: Value| issuer.identify(&claims).map(|it| (it.kind, it.attrs));
    assert_eq!(given(json!({"sub": "s", "groups": ["pay-eu", "it"]})), Ok((Kind::Admin, "{}".into())));
    let director = Ok((Kind::Signer, r#"{"role":"director"}"#.into()));
    assert_eq!(given(json!({"sub": "s", "groups": "pay-eu", "role": "ceo"})), director);
    assert_eq!(given(json!({"sub": "s", "groups": ["its", "a-pay-eu", ["it"]]})), Err(Error::NoGrant));
    assert_eq!(given(json!({"sub": "s", "email": "a@b.example"})), Err(Error::NoGrant));
    assert!(given(json!({"sub": "s", "email": "a@b.example", "email_verified": true})).is_ok());
    for subject in [json!(""), json!(7), json!("a\nb"), json!("a "), json!("x".repeat(256)), Value::Null] {
        assert!(matches!(given(json!({"sub": subject, "groups": "it"})), Err(Error::Claim(..))), "{subject}");
    }
}

#[test]
fn an_attribute_whose_claim_is_missing_is_refused_unless_it_has_a_default() {
    let claims = json!({"team": "/k8s.io/namespace", "limit": "https://x.example/limit"});
    let issuer = people(json!({"attr_claims": claims, "attrs": {"limit": 0}})).unwrap();
    let attrs = |claims: &str| issuer.identify(&serde_json::from_str(claims).unwrap()).map(|it| it.attrs);
    let exact = r#"{"sub":"s","groups":"it","k8s.io":{"namespace":"n"},"https://x.example/limit":0.10000000000000000001}"#;
    assert_eq!(attrs(exact).unwrap(), r#"{"limit":0.10000000000000000001,"team":"n"}"#);
    assert_eq!(
        attrs(r#"{"sub":"s","groups":"it","k8s.io":{"namespace":"n"}}"#).unwrap(),
        r#"{"limit":0,"team":"n"}"#
    );
    assert!(matches!(attrs(r#"{"sub":"s","groups":"it"}"#), Err(Error::Claim(..))));
}

#[test]
fn bad_settings_are_refused_with_their_cause() {
    for (changes, cause) in [
        (json!({"url": "http://login.example"}), "https://"),
        (json!({"url": "http://localhost.example"}), "https://"),
        (json!({"url": "https://u:p@login.example"}), "no user"),
        (json!({"url": "https://login.example?a"}), "no query"),
        (json!({"console_urls": ["javascript:1"]}), "https://"),
        (json!({"origins": ["https://keys.example/path"]}), "no path"),
        (json!({"audience": "mitr"}), "either"),
        (json!({"client_id": ""}), "either"),
        (json!({"client_id": null, "audience": "mitr"}), "only the kind agent"),
        (json!({"grants": []}), "needs a grant"),
        (json!({"session_seconds": 0}), "30 days"),
        (json!({"ca": "text"}), "no certificate"),
        (json!({"scopes": ["a b"]}), "one word"),
        (json!({"grant": []}), "unknown field `grant`"),
        (json!({"attrs": {"a": "x".repeat(40_000)}}), "at most"),
    ] {
        let error = people(changes).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
