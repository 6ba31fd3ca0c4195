//! From verified claims to a caller's name, kind and attributes.

use serde_json::Value;

use crate::{Error, Grant, Issuer, Kind};

/// OpenID Connect Core, section 2, allows a subject this long.
const NAME_BYTES_MAX: usize = 255;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// The claim `sub`: the only one that an issuer promises never to give to another.
    pub subject: String,
    pub name: String,
    pub kind: Kind,
    /// A JSON object, with its keys in order.
    pub attrs: String,
    /// Seconds since the Unix epoch, or 0 if the issuer did not say.
    pub issued: i64,
    pub expires: i64,
}

/// A name that starts with `/` is a JSON Pointer.
fn claim<'a>(claims: &'a Value, name: &str) -> Option<&'a Value> {
    // Many providers let people type any address.
    if matches!(name, "email" | "/email")
        && !claims.get("email_verified").is_some_and(|it| it == true || it == "true")
    {
        return None;
    }
    if name.starts_with('/') { claims.pointer(name) } else { claims.get(name) }
        .filter(|value| !value.is_null())
}

fn text<'a>(claims: &'a Value, name: &str) -> Result<&'a str, Error> {
    let fault = |why| Error::Claim(name.to_owned(), why);
    let value = claim(claims, name).ok_or_else(|| fault("is missing or unverified"))?;
    let text = value.as_str().ok_or_else(|| fault("is no text"))?;
    if !(1..=NAME_BYTES_MAX).contains(&text.len()) {
        return Err(fault("must hold 1 to 255 bytes"));
    }
    if text.trim() != text || text.contains(char::is_control) {
        return Err(fault("has control characters, or spaces at its ends"));
    }
    Ok(text)
}

impl Grant {
    fn matches(&self, claims: &Value) -> bool {
        let fits = |value: &Value| match (value, self.value.strip_suffix('*')) {
            (Value::String(text), Some(start)) => text.starts_with(start),
            (Value::String(text), None) => *text == self.value,
            (Value::Bool(flag), None) => self.value.parse() == Ok(*flag),
            (Value::Number(number), None) => number.as_str() == self.value,
            _ => false,
        };
        match claim(claims, &self.claim) {
            Some(Value::Array(values)) => values.iter().any(fits),
            value => value.is_some_and(fits),
        }
    }
}

impl Issuer {
    /// `claims` must have been verified.
    pub fn identify(&self, claims: &Value) -> Result<Identity, Error> {
        let subject = text(claims, "sub")?.to_owned();
        let grant = self.grants.iter().find(|grant| grant.matches(claims)).ok_or(Error::NoGrant)?;
        let name = text(claims, self.name_claim.as_deref().unwrap_or("sub"))?.to_owned();
        let mut attrs = self.attrs.clone();
        for (attribute, source) in &self.attr_claims {
            // To a rule, an absent attribute may mean that no limit applies.
            let value = claim(claims, source).or(self.attrs.get(attribute));
            let value = value.ok_or_else(|| Error::Claim(source.clone(), "is missing or unverified"))?;
            attrs.insert(attribute.clone(), value.clone());
        }
        attrs.extend(grant.role.iter().map(|role| ("role".to_owned(), role.as_str().into())));
        let mut attrs = Value::Object(attrs);
        attrs.sort_all_objects();
        let time = |name: &str| claims.get(name).and_then(Value::as_f64).unwrap_or_default().ceil() as i64;
        Ok(Identity {
            subject,
            name,
            kind: grant.kind,
            attrs: attrs.to_string(),
            issued: time("iat"),
            expires: time("exp"),
        })
    }
}
