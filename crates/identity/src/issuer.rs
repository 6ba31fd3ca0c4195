//! What an administrator says about an issuer.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use serde::de::IntoDeserializer;
use serde::de::value::StrDeserializer;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::{Host, Url};

use crate::Error;

const SETTINGS_BYTES_MAX: usize = 32 << 10;
const NAME_BYTES_MAX: usize = 32;
const SESSION_SECONDS: u64 = 8 * 3600;
const SESSION_SECONDS_MAX: u64 = 30 * 24 * 3600;

/// It vouches for people if it has a `client_id`, and for agents if it has an `audience`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Issuer {
    /// Exactly as in the claim `iss`.
    pub url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
    /// The first that matches counts.
    pub grants: Vec<Grant>,
    /// `sub` unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name_claim: Option<String>,
    /// Attributes that all its callers have.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub attrs: Map<String, Value>,
    /// For an attribute, the claim that gives it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub attr_claims: BTreeMap<String, String>,
    /// Asked for beside `openid`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub console_urls: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_seconds: Option<u64>,
    /// Replaces discovery.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keys_url: Option<String>,
    /// Where discovery may point, beside the issuer's own origin.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub origins: Vec<String>,
    /// PEM certificates that replace the system's roots.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<String>,
}

/// Lets in whoever has this value in this claim.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub claim: String,
    /// A `*` at its end stands for any rest.
    pub value: String,
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Agent,
    Signer,
    Auditor,
    Admin,
}

/// `CLAIM=VALUE:KIND` or `CLAIM=VALUE:KIND:ROLE`. It is read from the right, since a value may hold colons.
impl FromStr for Grant {
    type Err = Error;

    fn from_str(text: &str) -> Result<Grant, Error> {
        fn with_kind(text: &str) -> Option<(&str, Kind)> {
            let (value, kind) = text.rsplit_once(':')?;
            let kind: StrDeserializer<'_, serde::de::value::Error> = kind.into_deserializer();
            Some((value, Kind::deserialize(kind).ok()?))
        }
        let read = || {
            let (claim, rest) = text.split_once('=')?;
            let (before, last) = rest.rsplit_once(':')?;
            let ((value, kind), role) = match with_kind(before) {
                Some(found) => (found, Some(last.to_owned())),
                None => (with_kind(rest)?, None),
            };
            Some(Grant { claim: claim.to_owned(), value: value.to_owned(), kind, role })
        };
        let form = "a grant is CLAIM=VALUE:KIND or CLAIM=VALUE:KIND:ROLE, and a kind is agent, signer, auditor or admin";
        read().ok_or_else(|| Error::bad(form))
    }
}

fn ensure(holds: bool, otherwise: impl ToString) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::bad(otherwise)) }
}

impl Issuer {
    /// Reads settings in JSON, and checks them.
    pub fn parse(text: &str) -> Result<Issuer, Error> {
        let too_long = format!("an issuer's settings may hold at most {SETTINGS_BYTES_MAX} bytes");
        ensure(text.len() <= SETTINGS_BYTES_MAX, too_long)?;
        let issuer: Issuer =
            serde_json::from_str(text).map_err(|why| Error::bad(format!("the issuer's settings: {why}")))?;
        issuer.check_urls()?;
        issuer.check_purpose()?;
        issuer.check_grants()?;
        Ok(issuer)
    }

    /// A name has no `:` or `.`, so that it ends where a caller's name or a key says that it does.
    pub fn check_name(name: &str) -> Result<(), Error> {
        let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        let form = format!("an issuer's name is 1 to {NAME_BYTES_MAX} small letters, digits and hyphens");
        ensure(is_plain && (1..=NAME_BYTES_MAX).contains(&name.len()), form)
    }

    pub fn is_for_people(&self) -> bool {
        self.client_id.is_some()
    }

    pub fn session_length(&self) -> Duration {
        Duration::from_secs(self.session_seconds.unwrap_or(SESSION_SECONDS))
    }

    /// Whether trusting both would give one subject two names, or let a person's ID token pass for an agent's JWT.
    pub fn overlaps(&self, other: &Issuer) -> bool {
        let is_alike = self.is_for_people() == other.is_for_people();
        self.url.trim_end_matches('/') == other.url.trim_end_matches('/')
            && (is_alike || self.expected_audience() == other.expected_audience())
    }

    /// Whether the subjects that `earlier` vouched for are the same ones under these settings. A provider may give
    /// each client other subjects.
    pub fn continues(&self, earlier: &Issuer) -> bool {
        self.url == earlier.url && self.client_id == earlier.client_id
    }

    pub(crate) fn expected_audience(&self) -> &str {
        self.client_id.as_deref().or(self.audience.as_deref()).unwrap_or_default()
    }

    /// An address that discovery gave, if the administrator's settings cover it.
    pub(crate) fn endpoint(&self, what: &str, text: &str) -> Result<Url, Error> {
        let url = secure(what, text)?;
        let mut allowed = self.origins.iter().chain([&self.url]).filter_map(|known| Url::parse(known).ok());
        let origin = url.origin();
        let foreign = format!(
            "{what} is at {}, which is not among the issuer's `origins`",
            origin.ascii_serialization()
        );
        ensure(allowed.any(|known| known.origin() == origin), foreign).map(|()| url)
    }

    fn check_urls(&self) -> Result<(), Error> {
        ensure(secure("`url`", &self.url)?.query().is_none(), "`url` may have no query")?;
        self.keys_url.iter().try_for_each(|url| secure("`keys_url`", url).map(drop))?;
        self.console_urls.iter().try_for_each(|url| secure("a console's URL", url).map(drop))?;
        for origin in &self.origins {
            ensure(secure("an origin", origin)?.path() == "/", "an origin has no path")?;
        }
        self.ca.iter().try_for_each(|pem| crate::fetch::roots(pem).map(drop))
    }

    fn check_purpose(&self) -> Result<(), Error> {
        let has_one =
            self.client_id.is_some() != self.audience.is_some() && !self.expected_audience().is_empty();
        ensure(has_one, "an issuer needs either a `client_id`, for people, or an `audience`, for agents")?;
        if !self.is_for_people() {
            let is_unused =
                self.scopes.is_empty() && self.console_urls.is_empty() && self.session_seconds.is_none();
            return ensure(
                is_unused,
                "`scopes`, `console_urls` and `session_seconds` are for people's issuers",
            );
        }
        ensure(self.keys_url.is_none(), "`keys_url` is for agents' issuers: a sign-in needs discovery")?;
        let is_word = |scope: &String| !scope.is_empty() && scope.bytes().all(|byte| byte.is_ascii_graphic());
        ensure(self.scopes.iter().all(is_word), "a scope is one word")?;
        let seconds = self.session_length().as_secs();
        ensure((1..=SESSION_SECONDS_MAX).contains(&seconds), "a session lasts from a second to 30 days")
    }

    fn check_grants(&self) -> Result<(), Error> {
        ensure(!self.grants.is_empty(), "an issuer needs a grant, which says whom it lets in")?;
        for Grant { claim, value, kind, role } in &self.grants {
            let is_whole = !claim.is_empty() && !value.is_empty() && role.as_deref() != Some("");
            ensure(is_whole, "a grant's claim, value and role may not be empty")?;
            let mixed = "an issuer with an `audience` grants only the kind agent, and one with a `client_id` never does";
            ensure((*kind == Kind::Agent) != self.is_for_people(), mixed)?;
        }
        let mut named =
            self.attr_claims.iter().flat_map(|(name, claim)| [name, claim]).chain(&self.name_claim);
        ensure(named.all(|name| !name.is_empty()), "the name of an attribute or a claim is empty")
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

pub(crate) fn secure(what: &str, text: &str) -> Result<Url, Error> {
    let url = Url::parse(text).map_err(|why| Error::bad(format!("{what} is no URL: {why}")))?;
    let is_private = url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url));
    ensure(is_private, format!("{what} must start with https://, unless it is on loopback"))?;
    let is_bare = url.username().is_empty() && url.password().is_none() && url.fragment().is_none();
    let is_bare = is_bare && !text.contains(|it: char| it.is_whitespace() || it.is_control());
    ensure(is_bare, format!("{what} may have no user, password, fragment or space")).map(|()| url)
}
