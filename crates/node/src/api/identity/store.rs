//! Issuers in the replicated notes. Each is its settings, a line end, and its client's secret.

use std::sync::Arc;

use mitr_format::{Time, issuer_note};
use mitr_identity::{Provider, Stored};
use mitr_state::{State, View};

use crate::error::{Class, Error, malformed};
use crate::node::Node;

const MICROS: i64 = 1_000_000;

pub(super) fn text(settings: &str, secret: &str) -> String {
    format!("{settings}\n{secret}")
}

pub(super) fn issuers<'a>(state: &'a State, prefix: &'a str) -> impl Iterator<Item = Stored<'a>> {
    state.notes(prefix).filter_map(move |(key, text)| {
        let (settings, secret) = text.split_once('\n')?;
        Some(Stored { name: key.strip_prefix(prefix)?, settings, secret })
    })
}

/// Guards that the issuer still has the settings that `provider` judged by.
pub(super) fn is_current(view: &mut View, provider: &Provider) -> bool {
    view.note(&issuer_note(&provider.name))
        .is_some_and(|text| text.lines().next() == Some(&provider.settings))
}

/// By this node's state, which may be behind.
pub(super) fn providers(node: &Node) -> Vec<Arc<Provider>> {
    node.providers.of(issuers(&node.engine.state(), &issuer_note("")))
}

pub(super) fn provider(node: &Node, name: &str) -> Option<Arc<Provider>> {
    providers(node).into_iter().find(|provider| provider.name == name)
}

pub(super) fn no_such_issuer() -> Error {
    Error::new(Class::NotFound, "no_such_issuer", "no issuer has this name")
}

pub(super) fn seconds(time: Time) -> i64 {
    time.0.div_euclid(MICROS)
}

pub(super) fn time(seconds: i64) -> Time {
    Time(seconds.saturating_mul(MICROS))
}

impl From<mitr_identity::Error> for Error {
    fn from(error: mitr_identity::Error) -> Error {
        use mitr_identity::Error::{BadRequest, Claim, NoGrant, Unavailable};
        match error {
            BadRequest(_) => malformed(error),
            NoGrant | Claim(..) => Error::new(Class::Forbidden, "not_granted", error),
            Unavailable(_) => Error::new(Class::Unavailable, "issuer_unavailable", error),
            _ => Error::new(Class::Unauthenticated, "bad_credential", error),
        }
    }
}
