//! An issuer's subject becomes an ordinary caller, `ISSUER:NAME`, when it is first seen.
//!
//! Two notes tie subject and name together for as long as the issuer is trusted. They outlive a revocation, so a subject
//! whose note names no caller is revoked, and its name passes to nobody else.

use std::sync::Arc;

use mitr_engine::act::Act;
use mitr_format::{Caller, CallerKind, Time};
use mitr_identity::{Identity, Kind, Provider, digest};
use mitr_state::{State, View};
use serde::{Deserialize, Serialize};

use super::store;
use crate::error::{Class, Error, internal};
use crate::node::Node;

const SUBJECTS_MAX: usize = 10_000;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Subject {
    /// The caller's.
    pub name: String,
    /// When the claims that gave the caller's kind and attributes were issued.
    issued: i64,
    /// Oldest first.
    pub sessions: Vec<Session>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Session {
    /// Of its token.
    pub digest: String,
    /// The digest of the settings that let the person in.
    pub settings: String,
    pub expires: Time,
}

/// A subject that was ever seen, and its caller unless that is revoked.
type Seen = (Subject, Option<Arc<Caller>>);

/// Where a subject's note is.
pub(super) struct Address<'a> {
    pub issuer: &'a str,
    /// Of the claim `sub`.
    pub digest: String,
}

impl<'a> Address<'a> {
    pub fn of(provider: &'a Provider, identity: &Identity) -> Address<'a> {
        Address { issuer: &provider.name, digest: digest(&identity.subject) }
    }

    /// Of the subject that has, or had, this caller's name.
    pub fn named(view: &mut View, name: &'a str) -> Option<Address<'a>> {
        let issuer = name.split_once(':')?.0;
        Some(Address { issuer, digest: view.note(&name_key(issuer, name))?.to_string() })
    }

    pub fn key(&self) -> String {
        format!("issuer.{}.subject.{}", self.issuer, self.digest)
    }

    pub fn read(&self, view: &mut View) -> Result<Option<Seen>, Error> {
        let Some(text) = view.note(&self.key()) else { return Ok(None) };
        let subject: Subject = serde_json::from_str(&text).map_err(internal)?;
        let caller = view.caller(&subject.name).filter(|it| it.issuer.as_deref() == Some(self.issuer));
        Ok(Some((subject, caller)))
    }

    pub fn note(&self, subject: &Subject) -> Result<(String, Option<String>), Error> {
        Ok((self.key(), Some(serde_json::to_string(subject).map_err(internal)?)))
    }
}

fn name_key(issuer: &str, name: &str) -> String {
    format!("issuer.{issuer}.name.{name}")
}

pub(super) fn revoked(state: &State, issuer: &str) -> Vec<String> {
    let prefix = Address { issuer, digest: String::new() }.key();
    let present: std::collections::BTreeSet<&str> = state.callers().map(|it| it.name.as_str()).collect();
    let subjects = state.notes(&prefix).filter_map(|(_, text)| serde_json::from_str::<Subject>(text).ok());
    subjects.map(|subject| subject.name).filter(|name| !present.contains(name.as_str())).collect()
}

fn kind(identity: &Identity) -> CallerKind {
    match identity.kind {
        Kind::Agent => CallerKind::Agent,
        Kind::Signer => CallerKind::Signer,
        Kind::Auditor => CallerKind::Auditor,
        Kind::Admin => CallerKind::Admin,
    }
}

pub(super) enum Standing {
    New,
    /// The caller is as the claims say.
    Current(Subject, Arc<Caller>),
    Changed(Subject),
}

pub(super) fn standing(view: &mut View, provider: &Provider, identity: &Identity) -> Result<Standing, Error> {
    let refusal = |code, why| Err(Error::new(Class::Unauthenticated, code, why));
    match Address::of(provider, identity).read(view)? {
        None => Ok(Standing::New),
        Some((_, None)) => {
            refusal("revoked", "this caller is revoked; `mitr issuer readmit` lets it back in")
        }
        Some((subject, Some(caller))) if caller.kind == kind(identity) && caller.attrs == identity.attrs => {
            Ok(Standing::Current(subject, caller))
        }
        Some((subject, _)) if identity.issued < subject.issued => {
            refusal("bad_credential", "a later JWT of this subject gave other attributes")
        }
        Some((subject, _)) => Ok(Standing::Changed(subject)),
    }
}

/// Makes the subject's caller, or brings it in line with its claims. That ends its sessions and its requests under way.
pub(super) async fn enrol(node: &Node, provider: &Provider, identity: &Identity) -> Result<(), Error> {
    let (engine, address) = (&node.engine, Address::of(provider, identity));
    let not_granted = |error: mitr_engine::Error| match error.code().0 {
        Class::Malformed | Class::TooLarge => Error::new(Class::Forbidden, "not_granted", error),
        _ => error.into(),
    };
    engine.checked_attrs(kind(identity), &identity.attrs).await.map_err(not_granted)?;
    change(node, |view| {
        if !store::is_current(view, provider) {
            return Err(Error::new(
                Class::Unavailable,
                "issuer_changed",
                "the issuer has just changed; try again",
            ));
        }
        let name = match standing(view, provider, identity)? {
            Standing::Current(..) => return Ok(None),
            Standing::Changed(subject) => subject.name,
            Standing::New => {
                let name = format!("{}:{}", provider.name, identity.name);
                engine.check_name("name", &name).map_err(not_granted)?;
                check_free(node, view, &address, &name).map(|()| name)?
            }
        };
        let subject = Subject { name: name.clone(), issued: identity.issued, sessions: Vec::new() };
        let notes =
            vec![address.note(&subject)?, (name_key(address.issuer, &name), Some(address.digest.clone()))];
        let label = engine.gate().label(&name).into_owned();
        // No token has this hash.
        let caller = Caller::new(name, label, kind(identity), identity.attrs.clone(), rand::random());
        Ok(Some(Act::vouch(Caller { issuer: Some(provider.name.clone()), ..caller }, notes)?))
    })
    .await
}

fn check_free(node: &Node, view: &mut View, address: &Address, name: &str) -> Result<(), Error> {
    if view.caller(name).is_some() || Address::named(view, name).is_some_and(|it| it.digest != address.digest)
    {
        return Err(Error::new(
            Class::Forbidden,
            "name_taken",
            "the name in these claims belongs to someone else",
        ));
    }
    if node.engine.state().notes(&name_key(address.issuer, "")).count() >= SUBJECTS_MAX {
        let message = format!("the limit issuer_subjects_max ({SUBJECTS_MAX}) is reached for this issuer");
        return Err(Error::new(Class::TooMany, "issuer_subjects_max", message));
    }
    Ok(())
}

/// Commits what `build` gives, unless that is `None`. Its errors stand once this node has caught up.
pub(super) async fn change(
    node: &Node,
    mut build: impl FnMut(&mut View) -> Result<Option<Act>, Error> + Send,
) -> Result<(), Error> {
    let mut ended = Ok(());
    let changed = node.engine.change(|view| {
        build(view).transpose().map_or(Err(Ok(())), |act| act.map_err(Err)).map_err(|end| {
            ended = end;
            mitr_engine::Error::Overtaken("there is nothing to commit")
        })
    });
    match changed.await {
        Err(mitr_engine::Error::Overtaken(_)) => ended,
        other => Ok(other.map(drop)?),
    }
}
