//! Who a client is. The gate checks each credential, and none goes on to a server.
//!
//! As an OAuth protected resource (RFC 9728), the gateway sends clients to the cluster's issuers of agents.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, ensure};
use axum::response::Response;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use jiff::Timestamp;
use mitr_client::api::{FindIssuersRequest, WhoAmIRequest};
use mitr_client::{Error, ErrorKind};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::Instant;
use url::{Position, Url};

use super::Denial;
use crate::guard::Guard;
use crate::mcp::http::reply::json_response;
use crate::mcp::http::upstream::is_loopback;
use crate::mcp::http::{OWN_TOKEN, header_text};
use crate::mcp::recent::Recent;

const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
/// For so long a token is not checked again. The gate still checks it for each decision.
const TRUST_TIME: Duration = Duration::from_secs(5);

/// The gateway as OAuth knows it.
pub struct Resource {
    /// The URL at which clients reach it.
    pub url: String,
    /// What its tokens have in `aud`, if not the URL.
    pub audience: Option<String>,
    /// What clients are to ask the issuer for.
    pub scopes: Vec<String>,
}

pub(super) struct Access {
    guard: Guard,
    resource: Option<(Resource, Url)>,
    lends_token: bool,
    /// By token.
    known: Mutex<Recent<Known>>,
}

#[derive(Clone)]
struct Known {
    name: String,
    checked: Instant,
    expires: Option<Timestamp>,
}

pub(super) struct Caller {
    /// `None` for a client that speaks as the gateway's own agent.
    pub(super) name: Option<String>,
    pub(super) guard: Guard,
}

impl Resource {
    fn parse(self) -> anyhow::Result<(Resource, Url)> {
        let url = Url::parse(&self.url).with_context(|| format!("the resource {:?} is no URL", self.url))?;
        let is_safe = url.scheme() == "https" || url.scheme() == "http" && is_loopback(&url);
        ensure!(is_safe, "the resource's URL must start with https://, unless it is on loopback");
        ensure!(url[Position::AfterPath..].is_empty(), "the resource's URL can have no query or fragment");
        // RFC 6749, section 3.3.
        let is_scope = |it: &String| {
            !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte))
        };
        ensure!(self.scopes.iter().all(is_scope), "a scope is one word; give --scope for each");
        Ok((self, url))
    }
}

impl Access {
    pub(super) fn new(guard: Guard, resource: Option<Resource>, lends_token: bool) -> anyhow::Result<Access> {
        Ok(Access {
            guard,
            resource: resource.map(Resource::parse).transpose()?,
            lends_token,
            known: Mutex::default(),
        })
    }

    /// A web page must not borrow the gateway's token.
    pub(super) fn check_origin(&self, headers: &HeaderMap) -> Result<(), Denial> {
        let is_own = |url: &Url| self.resource.as_ref().is_some_and(|(_, own)| own.origin() == url.origin());
        let is_near = |origin: &HeaderValue| {
            origin
                .to_str()
                .is_ok_and(|url| Url::parse(url).is_ok_and(|url| is_loopback(&url) || is_own(&url)))
        };
        match headers.get_all(header::ORIGIN).iter().all(is_near) {
            true => Ok(()),
            false => {
                Err(Denial::new(StatusCode::FORBIDDEN, "a page from this origin may not call the gateway"))
            }
        }
    }

    pub(super) async fn metadata(&self, path: &str) -> Result<Response, Denial> {
        let is_asked = |(_, url): &&(Resource, Url)| path == METADATA_PATH || path == metadata_path(url);
        let Some((resource, _)) = self.resource.as_ref().filter(is_asked) else {
            return Err(Denial::new(StatusCode::NOT_FOUND, "the gateway has no such document"));
        };
        let issuers = self.issuers(resource).await.map_err(|error| self.denial(&error))?;
        if issuers.is_empty() {
            let why = format!(
                "no issuer has the audience {}; see `mitr issuer add --audience`",
                audience(resource)
            );
            tracing::warn!("{why}");
            return Err(Denial::new(StatusCode::SERVICE_UNAVAILABLE, &why));
        }
        let scopes = (!resource.scopes.is_empty()).then(|| ("scopes_supported", json!(resource.scopes)));
        let fields = [
            ("resource", json!(resource.url)),
            ("authorization_servers", issuers.into_values().collect()),
            ("bearer_methods_supported", json!(["header"])),
        ];
        Ok(json_response(StatusCode::OK, Value::from_iter(fields.into_iter().chain(scopes)).to_string()))
    }

    async fn issuers(&self, resource: &Resource) -> Result<BTreeMap<String, String>, Error> {
        Ok(self.guard.ask(FindIssuersRequest { audience: audience(resource).to_owned() }).await?.issuers)
    }

    pub(super) async fn caller(&self, headers: &HeaderMap) -> Result<Caller, Denial> {
        let bearer =
            header_text(headers, header::AUTHORIZATION.as_str()).map(|value| match value.split_once(' ') {
                Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token.trim().to_owned(),
                _ => value,
            });
        let Some(token) = header_text(headers, OWN_TOKEN).or(bearer) else {
            // An empty header comes from a client that was meant to have a token of its own.
            let is_meant = headers.contains_key(OWN_TOKEN) || headers.contains_key(header::AUTHORIZATION);
            return match self.lends_token && !is_meant {
                true => Ok(Caller { name: None, guard: self.guard.clone() }),
                false => Err(self.challenge(
                    StatusCode::UNAUTHORIZED,
                    None,
                    "send an agent's token as `Authorization: Bearer …`",
                )),
            };
        };
        let (guard, key) = (self.guard.with_token(&token), (token, String::new()));
        let last = self
            .known
            .lock()
            .get_mut(&key)
            .cloned()
            .filter(|it| it.expires.is_none_or(|end| end > Timestamp::now()));
        let known = match last {
            Some(last) if last.checked.elapsed() < TRUST_TIME => last,
            _ => match (self.identify(&guard).await, last) {
                (Ok(known), _) => {
                    self.known.lock().insert(key, known.clone(), 0);
                    known
                }
                // A shadow goes on without the gate.
                (Err(error), Some(last)) if error.kind == ErrorKind::Unavailable && guard.options.shadow => {
                    last
                }
                (Err(error), _) => {
                    self.known.lock().remove(&key);
                    return Err(self.denial(&error));
                }
            },
        };
        Ok(Caller { guard: guard.renewed_by(&known.name), name: Some(known.name) })
    }

    async fn identify(&self, guard: &Guard) -> Result<Known, Error> {
        let caller = guard.ask(WhoAmIRequest {}).await?;
        if caller.kind != "agent" {
            return Err(ErrorKind::Forbidden.error("kind", "this token is not an agent's"));
        }
        // The gate has checked that a JWT has its issuer's audience, which may be another service's.
        if let (Some((resource, _)), Some(issuer)) = (&self.resource, &caller.issuer)
            && !self.issuers(resource).await?.contains_key(issuer)
        {
            return Err(ErrorKind::Unauthenticated
                .error("bad_credential", "this token was issued for another audience"));
        }
        Ok(Known {
            name: caller.name,
            checked: Instant::now(),
            expires: caller.expires.and_then(|end| end.parse().ok()),
        })
    }

    fn denial(&self, error: &Error) -> Denial {
        match error.kind {
            ErrorKind::Unauthenticated | ErrorKind::Malformed => {
                self.challenge(StatusCode::UNAUTHORIZED, Some("invalid_token"), &error.message)
            }
            ErrorKind::Forbidden => {
                self.challenge(StatusCode::FORBIDDEN, Some("insufficient_scope"), &error.message)
            }
            ErrorKind::TooMany => Denial::new(StatusCode::TOO_MANY_REQUESTS, &error.message),
            // Its words name the nodes, and this client may be anyone.
            _ => {
                tracing::warn!("the gate did not answer: {error}");
                Denial::new(StatusCode::SERVICE_UNAVAILABLE, "the gate did not answer")
            }
        }
    }

    /// RFC 6750, section 3.
    fn challenge(&self, status: StatusCode, error: Option<&str>, why: &str) -> Denial {
        let mut fields = vec![r#"realm="mitr""#.to_owned()];
        fields.extend(error.map(|error| format!(r#"error="{error}""#)));
        if let Some((resource, url)) = &self.resource {
            fields.push(format!(
                r#"resource_metadata="{}{}""#,
                url.origin().ascii_serialization(),
                metadata_path(url)
            ));
            fields.extend(
                (!resource.scopes.is_empty()).then(|| format!(r#"scope="{}""#, resource.scopes.join(" "))),
            );
        }
        let mut denial = Denial::new(status, why);
        let value = HeaderValue::try_from(format!("Bearer {}", fields.join(", ")));
        denial.0.headers_mut().extend(value.map(|value| (header::WWW_AUTHENTICATE, value)));
        denial
    }
}

fn audience(resource: &Resource) -> &str {
    resource.audience.as_ref().unwrap_or(&resource.url)
}

/// RFC 9728, section 3.1.
fn metadata_path(resource: &Url) -> String {
    format!("{METADATA_PATH}{}", Some(resource.path()).filter(|path| *path != "/").unwrap_or_default())
}
