//! Administrative changes that wait for other administrators.
//!
//! Every change that a caller asks for passes [`Engine::change_by`], and waits unless its [`Act`] says otherwise.

use std::time::Duration;

use mitr_format::record::{Answered, Approved, Asked, ChangeEvent, Consent};
use mitr_format::{
    Ask, Caller, CallerKind, Change, HeldCall, HeldChange, Hold, HoldId, Limit, Needs, Receipt, SessionKey,
    Tier, Time, Version, codec,
};
use mitr_signature::{Key, Proof};
use mitr_state::View;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::act::{Act, Manner};
use crate::keys::{check_proof, statement};
use crate::tries::still_valid;
use crate::{Engine, Error};

const WAITS_FOR: Duration = Duration::from_secs(24 * 3600);
/// Each may hold a whole policy.
pub(crate) const CHANGES_MAX: u64 = 32;

pub(crate) fn admins_required(view: &mut View) -> u32 {
    u32::try_from(view.settings().value(Limit::AdminsRequired)).unwrap_or(u32::MAX)
}

pub(crate) fn can_approve(caller: &Caller, now: Time) -> bool {
    caller.kind == CallerKind::Admin
        && caller.credential.expires.is_none_or(|end| end > now)
        && (!caller.signs_by_key || !caller.keys.is_empty())
}

/// Refuses a change after which too few could sign the next one. It takes `without` from those who can.
pub(crate) fn keep_enough_admins(view: &mut View, required: u32, without: Option<&str>) -> Result<(), Error> {
    let now = view.now();
    let stays = |it: &&std::sync::Arc<Caller>| can_approve(it, now) && Some(it.name.as_str()) != without;
    match required == 1 || view.callers().iter().filter(stays).count() >= required as usize {
        true => Ok(()),
        false => Err(Error::TooFewAdmins(required)),
    }
}

/// Whether the token is an old one, in its overlap. Another administrator may have made it, so it signs no change.
pub(crate) fn is_superseded(presented: &Caller, stored: &Caller) -> bool {
    presented.token_sha256 != stored.token_sha256
}

fn is_current(view: &mut View, hold: &Hold, held: &HeldChange) -> bool {
    hold.expires > view.now()
        && hold.call.needs.roles().count() >= admins_required(view) as usize
        && view.still_reads(&held.guards)
}

fn waiting(id: HoldId, is_asked_again: bool) -> Error {
    if is_asked_again { Error::WaitsToBeAskedAgain(id) } else { Error::Waits(id) }
}

impl Engine {
    /// Commits a caller's change, with `by` in its record. One that must wait opens a hold, and the error names it.
    pub async fn change_by(
        &self,
        caller: &Caller,
        mut build: impl FnMut(&mut View) -> Result<Act, Error> + Send,
    ) -> Result<Receipt, Error> {
        let mut asked = None;
        let committed = self.change(|view| {
            let stored = still_valid(view, caller)?;
            let act = self.made_or_asked(&stored, is_superseded(caller, &stored), build(view)?, view)?;
            asked = if let Change::Ask(ask) = &act.change { Some(ask.change.is_asked_again) } else { None };
            Ok(act)
        });
        let receipt = committed.await?;
        asked.map_or(Ok(receipt), |again| Err(waiting(HoldId(receipt.seq), again)))
    }

    /// For an operation that writes its own record. It passes at once if one administrator is enough.
    pub async fn consent(&self, admin: &Caller, to: &str) -> Result<(), Error> {
        if self.limit(Limit::AdminsRequired) == 1 {
            return Ok(());
        }
        let act = Act::note("consent", &Consent { to: to.to_owned() }, None).when_asked_again();
        self.change_by(admin, |_| Ok(act.clone())).await.map(drop)
    }

    fn made_or_asked(
        &self,
        asker: &Caller,
        by_old_token: bool,
        act: Act,
        view: &mut View,
    ) -> Result<Act, Error> {
        // Before the next line reads the settings, so that not every change of them outdates this one.
        let lasting =
            (act.manner != Manner::AtOnce && view.version() > Version::V1).then(|| view.lasting_guards());
        let Some(guards) = lasting else { return Ok(act.by(&asker.label)) };
        let needs = admins_required(view);
        if needs == 1 && act.manner != Manner::AlwaysWaits {
            return Ok(act.by(&asker.label));
        }
        let record = format!("{{{}}}", act.fields.as_str());
        let (act, is_asked_again) = (act.clone().by(&asker.label), act.manner == Manner::AskedAgain);
        let bytes =
            codec::encode_command(act.clone().unconditional(), Version::LATEST).map_err(Error::internal)?;
        let key = self.gate.request(&asker.name, &hex::encode(Sha256::digest(bytes)));
        if let Some(hold) = view.hold_for(key)
            && hold.change.as_ref().is_some_and(|held| is_current(view, &hold, held))
        {
            if !hold.is_ready() {
                return Err(waiting(hold.id, is_asked_again));
            }
            let change = Change::Approved { hold: hold.id, change: Box::new(act.change.clone()) };
            return Ok(Act { change, ..act }.and(&Approved { approved: hold.id }));
        }
        if self.state().live().agents.get(&asker.name).is_some_and(|held| held.holds >= CHANGES_MAX) {
            return Err(Error::TooManyChanges);
        }
        let call = HeldCall {
            key,
            args: act.shown.unwrap_or_else(|| record.clone()),
            context: "{}".into(),
            tier: Tier::R5,
            needs: Needs([(HeldChange::ROLE.into(), needs)].into()),
            violated: "[]".into(),
            expires_after: WAITS_FOR,
            targets: String::new(),
            reason: String::new(),
        };
        // Whoever has seen the token of one who holds a key could ask in that name, and sign in their own.
        let signed = asker.kind == CallerKind::Admin && !asker.signs_by_key && !by_old_token;
        let asked = Asked {
            event: ChangeEvent::Ask,
            change: act.change.kind().to_owned(),
            fingerprint: key,
            needs,
            signed,
            record: RawValue::from_string(record).map_err(Error::internal)?,
        };
        let change = HeldChange { change: act.change, fields: act.fields, guards, is_asked_again };
        let session = SessionKey { agent: asker.name.clone(), name: String::new() };
        let ask = Change::Ask(Box::new(Ask { asker: session, call, change, signed }));
        Ok(Act::new(ask, &asked).by(&asker.label))
    }

    /// An administrator's signature on a change, or that of the voter whose key made `proof`. `None` adds nothing.
    pub(crate) fn approval(
        &self,
        view: &mut View,
        admin: &Caller,
        (hold, held): (&Hold, &HeldChange),
        proof: Option<&Proof>,
    ) -> Result<Option<Act>, Error> {
        if !is_current(view, hold, held) {
            return Err(Error::Outdated);
        }
        // Who answers is no part of the state, so no guard covers it.
        if let Change::Member { name, member } = &held.change
            && member.removed
        {
            self.keep_quorum(&view.members(), name)?;
        }
        let record = |event| Answered { event, hold: hold.id, reason: None };
        let voters = view.members().into_iter().filter(|(_, member)| member.voter);
        let voters: Vec<_> = voters.map(|(name, member)| (name, Key::ed25519(&member.key))).collect();
        if let Some(proof) = proof
            && let Some((node, key)) = voters.iter().find(|(_, key)| key.id() == proof.key)
        {
            statement(view, hold, &hold.call.key, node, |said| key.check(said, proof))?;
            let signed = |name: &String| hold.by_nodes.iter().any(|it| it.signer == *name);
            if signed(node) {
                return Err(Error::AlreadySigned);
            }
            let completes = 2 * (1 + voters.iter().filter(|(name, _)| signed(name)).count()) > voters.len();
            let change = Change::Recover { hold: hold.id, node: node.clone(), completes };
            return Ok(Some(Act::new(change, &record(ChangeEvent::Recover)).proved(Some(proof)).by(node)));
        }
        if !check_proof(view, admin, (hold, &hold.call.key), proof)? {
            return Ok(None);
        }
        let key = proof.map(|proof| proof.key.clone());
        let change = Change::Approve { hold: hold.id, admin: admin.name.clone(), key };
        Ok(Some(Act::new(change, &record(ChangeEvent::Sign)).proved(proof).by(&admin.label)))
    }
}
