//! A token's life after it is made: its rotation, its last use, and who else may know it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use mitr_format::record::{TokenChange, TokenEvent};
use mitr_format::{Caller, CallerKind, Change, HoldId, Receipt, Rotation, Time, Version, use_note};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::act::Act;
use crate::approvals::{admins_required, is_superseded, keep_enough_admins};
use crate::callers::keep_lasting_admin;
use crate::{Engine, Error, token};

/// A caller's last use is committed at most this often.
const USE_PERIOD: Duration = Duration::from_secs(300);
const OVERLAP_MAX: Duration = Duration::from_secs(30 * 86_400);
const LIFETIME_MAX: Duration = Duration::from_secs(36_500 * 86_400);
/// Whoever knows the old token and guesses a rotation's id gets the new token.
const ID_BYTES_MIN: usize = 32;

/// When this node last looked at each token's last use.
#[derive(Default)]
pub(crate) struct Uses(Mutex<HashMap<[u8; 32], Instant>>);

pub struct NewRotation {
    pub name: String,
    pub overlap: Duration,
    /// Without one, the new token lasts as long as the old one was made for.
    pub lifetime: Option<Duration>,
    /// The same request, sent again with this, gets the same token.
    pub id: Option<String>,
}

/// A token, shown this once.
pub struct Issued {
    pub token: String,
    /// Its record, or that of the hold. There is none if the request was a repeat.
    pub seq: Option<u64>,
    /// It works only once this is signed.
    pub hold: Option<HoldId>,
}

impl Issued {
    pub(crate) fn after(token: String, committed: Result<Receipt, Error>) -> Result<Issued, Error> {
        match committed {
            Ok(receipt) => Ok(Issued { token, seq: Some(receipt.seq), hold: None }),
            Err(Error::Waits(hold)) => Ok(Issued { token, seq: Some(hold.0), hold: Some(hold) }),
            Err(error) => Err(error),
        }
    }
}

/// Whether only its holder was shown a token that works.
pub(crate) fn has_own_token(caller: &Caller, now: Time) -> bool {
    let credential = &caller.credential;
    caller.issuer.is_some() || credential.is_own && credential.previous.is_none_or(|(_, until)| until <= now)
}

impl Engine {
    pub(crate) fn check_lifetime(&self, lifetime: Option<Duration>) -> Result<(), Error> {
        let Some(lifetime) = lifetime else { return Ok(()) };
        self.require(Version::V2, "a token that expires")?;
        match (Duration::from_secs(1)..=LIFETIME_MAX).contains(&lifetime) {
            true => Ok(()),
            false => Err(Error::malformed("a token lasts from a second to 100 years")),
        }
    }

    /// Gives a caller a new token, and leaves all else of it as it is. Its holder may, or an administrator.
    pub async fn rotate_token(&self, asker: &Caller, new: NewRotation) -> Result<Issued, Error> {
        let NewRotation { name, overlap, lifetime, id } = new;
        self.require(Version::V2, "rotating a token")?;
        self.check_lifetime(lifetime)?;
        if overlap > OVERLAP_MAX {
            return Err(Error::malformed("an overlap lasts at most 30 days"));
        }
        let by_holder = name.is_empty() || name == asker.name;
        let name = if by_holder { &asker.name } else { &name };
        if !by_holder && asker.kind != CallerKind::Admin {
            return Err(Error::WrongKind { needed: "admin".into(), kind: asker.kind.name() });
        }
        let token = match id {
            None => token::make(&self.cluster_key),
            Some(id) if id.len() < ID_BYTES_MIN => {
                return Err(Error::Malformed(format!(
                    "`id` must be random, and at least {ID_BYTES_MIN} bytes"
                )));
            }
            Some(id) => token::derive(&self.cluster_key, &asker.token_sha256, name, &id),
        };
        let (token_sha256, repeated) =
            (token::hash(&token), Error::Overtaken("this rotation is made already"));
        let rotated = self.change_by(asker, |view| {
            let old = view.caller(name).ok_or(Error::NoSuchCaller)?;
            if old.issuer.is_some() {
                return Err(Error::malformed(
                    "an issuer vouches for this caller, so it has no token to rotate",
                ));
            }
            match old.accepts_until(&token_sha256) {
                Some(_) if old.token_sha256 == token_sha256 => return Err(repeated.clone()),
                Some(_) => return Err(Error::Superseded),
                None if by_holder && is_superseded(asker, &old) => return Err(Error::Superseded),
                None => {}
            }
            // The one who is shown another administrator's token must not become two.
            let required =
                if old.kind == CallerKind::Admin && !by_holder { admins_required(view) } else { 1 };
            keep_enough_admins(view, required, old.keys.is_empty().then_some(name))?;
            let lifetime = lifetime.or(old.credential.lifetime);
            if old.kind == CallerKind::Admin && lifetime.is_some() {
                keep_lasting_admin(view, name)?;
            }
            let (overlap_s, expires_s) = (overlap.as_secs(), lifetime.map(|span| span.as_secs()));
            let record =
                TokenChange { event: TokenEvent::Rotate, name: old.label.clone(), overlap_s, expires_s };
            let (name, signs_by_key) = (name.clone(), required > 1);
            let rotation = Rotation { name, token_sha256, lifetime, overlap, by_holder, signs_by_key };
            let act = Act::new(Change::Rotate(rotation), &record);
            let lengthens = old.credential.lifetime.is_some_and(|was| lifetime > Some(was));
            match (by_holder && !lengthens, asker.kind) {
                (true, _) => Ok(act.at_once()),
                (false, CallerKind::Admin) => Ok(act),
                (false, _) => Err(Error::Lengthens),
            }
        });
        match rotated.await {
            Err(error) if error == repeated => Ok(Issued { token, seq: None, hold: None }),
            committed => Issued::after(token, committed),
        }
    }

    /// Keeps the caller's last use true to within twice [`USE_PERIOD`]. No request waits for that.
    pub fn note_use(self: &Arc<Engine>, caller: &Caller) {
        let (instant, mut uses) = (Instant::now(), self.uses.0.lock());
        let is_recent = |noted: &Instant| instant < *noted + USE_PERIOD;
        if uses.get(&caller.token_sha256).is_some_and(is_recent) {
            return;
        }
        if uses.len() == uses.capacity() {
            uses.retain(|_, noted| is_recent(noted));
        }
        uses.insert(caller.token_sha256, instant);
        drop(uses);
        let (engine, name, now) = (self.clone(), caller.name.clone(), self.now());
        let is_known = self.last_use(&name).is_some_and(|last| now < last.after(USE_PERIOD));
        if is_known || self.state().version() == Version::V1 {
            return;
        }
        tokio::spawn(async move {
            let set = vec![(use_note(&name), Some(now.0.to_string()))];
            let _ =
                engine.mark(|view| view.caller(&name).map(|_| set.clone()).ok_or(Error::NoSuchCaller)).await;
        });
    }

    pub(crate) fn last_use(&self, name: &str) -> Option<Time> {
        self.state().note(&use_note(name))?.parse().ok().map(Time)
    }

    /// The administrators and signers in whose name someone else may be able to sign, or who must yet enrol a key.
    pub fn exposed(&self, reader: &Caller) -> Vec<String> {
        if !matches!(reader.kind, CallerKind::Admin | CallerKind::Auditor) {
            return Vec::new();
        }
        let (now, state) = (self.now(), self.state());
        let people = state.callers().filter(|it| matches!(it.kind, CallerKind::Admin | CallerKind::Signer));
        let people: Vec<_> = people.collect();
        let is_exposed = |it: &Caller| it.keys.is_empty() && (it.signs_by_key || !has_own_token(it, now));
        let exposed = people.iter().filter(|it| people.len() > 1 && is_exposed(it));
        exposed
            .map(|it| if reader.kind == CallerKind::Admin { &it.name } else { &it.label }.clone())
            .collect()
    }
}
