//! The queue of calls that wait for signatures.

use std::sync::Arc;
use std::time::Duration;

use mitr_format::record::{Answered, ChangeEvent, HoldChange, HoldEvent};
use mitr_format::{Caller, CallerKind, Change, Digest, Hold, HoldId, Outcome, Receipt, Version};
use mitr_gate::Error::NoSuchHold;
use mitr_gate::Loaded;
use mitr_signature::Proof;
use mitr_state::View;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::act::Act;
use crate::approvals::is_superseded;
use crate::erasure::with_reason;
use crate::keys::{check_proof, needs_key, statement};
use crate::tries::still_valid;
use crate::{Engine, Error};

const PAGE_HOLDS_MAX: usize = 200;
const PAGE_BYTES: usize = 2 << 20;
const WAIT_MAX: Duration = Duration::from_secs(60);
const WAIT_STEP: Duration = Duration::from_millis(50);
const REASON_BYTES_MAX: usize = 1024;

#[derive(Default)]
pub struct HoldsPage {
    pub holds: Vec<Hold>,
    pub has_more: bool,
}

/// What a reader needs to sign a hold.
pub struct Signing {
    /// The text that a key signs.
    pub statement: String,
    pub needs_key: bool,
}

fn open(view: &mut View, id: HoldId) -> Result<Hold, Error> {
    Ok(view.hold(id).filter(|hold| hold.expires > view.now()).ok_or(NoSuchHold)?)
}

/// An open hold that is the caller's business. Another agent's is not even said to exist.
fn find(view: &mut View, loaded: Option<&Loaded>, caller: &Caller, id: HoldId) -> Result<Hold, Error> {
    let hold = open(view, id)?;
    match caller.kind {
        CallerKind::Agent if hold.session.agent != caller.name => Err(NoSuchHold.into()),
        CallerKind::Signer if hold.change.is_some() => {
            Ok(Some(hold).filter(|hold| hold.session.agent == caller.name).ok_or(NoSuchHold)?)
        }
        CallerKind::Signer => {
            let agent = view.caller(&hold.session.agent).ok_or(NoSuchHold)?;
            let may_sign = loaded.is_some_and(|loaded| loaded.may_sign(caller, &hold, &agent, view.now()));
            may_sign.then_some(hold).ok_or(Error::MayNotSign)
        }
        _ => Ok(hold),
    }
}

/// The record of a hold's end.
fn closing(view: &mut View, hold: &Hold, event: HoldEvent, reason: Option<String>) -> Act {
    let id = hold.id;
    if hold.change.is_some() {
        let event = if event == HoldEvent::Reject { ChangeEvent::Reject } else { ChangeEvent::Revoke };
        let act = |reason| Act::new(Change::CloseChange(id), &Answered { event, hold: id, reason }).at_once();
        return with_reason(view, &hold.session, reason, act);
    }
    let change = if event == HoldEvent::Reject && view.version() > Version::V1 {
        let why = reason.as_ref().map(|reason| format!(" Their reason: {reason}")).unwrap_or_default();
        let notice = format!("A person rejected this call as {id}. Do not send it again.{why}");
        Change::RejectHold { hold: id, notice }
    } else {
        Change::CloseHold(id)
    };
    let act = |reason| Act::new(change, &HoldChange { event, hold: id, role: None, reason });
    with_reason(view, &hold.session, reason, act)
}

impl Engine {
    /// Only a signer's holds depend on the policy. Administrators must be able to replace one that does not load.
    async fn policy_for(self: &Arc<Engine>, caller: &Caller) -> Result<Option<Arc<Loaded>>, Error> {
        if caller.kind == CallerKind::Signer { self.policy().await.map(Some) } else { Ok(None) }
    }

    /// As in the record that opened the hold.
    fn fingerprint(&self, hold: &Hold) -> Result<Digest, Error> {
        match hold.change {
            Some(_) => Ok(hold.call.key),
            None => Ok(self.gate.fingerprint(&hold.tool, &hold.call.args)?),
        }
    }

    /// `None` unless the reader's kind signs such a hold. `hold` is as it was queued.
    pub async fn signing(
        self: &Arc<Engine>,
        reader: &Arc<Caller>,
        hold: &Hold,
    ) -> Result<Option<Signing>, Error> {
        if reader.kind != if hold.change.is_some() { CallerKind::Admin } else { CallerKind::Signer } {
            return Ok(None);
        }
        let (engine, signer, hold) = (self.clone(), reader.clone(), hold.clone());
        let read = move || {
            let (mut view, fingerprint) = (engine.peek(), engine.fingerprint(&hold)?);
            let statement = statement(&view, &hold, &fingerprint, &signer.label, |said| said.to_string());
            Ok(Some(Signing { statement, needs_key: needs_key(&mut view, &signer, &hold) }))
        };
        self.run_for(reader, read).await
    }

    /// The caller's open holds, oldest first.
    pub async fn holds(
        self: &Arc<Engine>,
        caller: &Arc<Caller>,
        after: Option<HoldId>,
    ) -> Result<HoldsPage, Error> {
        let (engine, caller, loaded) = (self.clone(), caller.clone(), self.policy_for(caller).await?);
        let list = move || {
            let all = engine.state().live().holds.clone();
            let (mut page, mut bytes) = (HoldsPage::default(), 0);
            let ids = all.keys().filter(|id| Some(**id) > after);
            for hold in ids.filter_map(|id| find(&mut engine.peek(), loaded.as_deref(), &caller, *id).ok()) {
                if page.holds.len() >= PAGE_HOLDS_MAX || bytes >= PAGE_BYTES {
                    page.has_more = true;
                    break;
                }
                bytes += hold.call.args.len() + hold.call.context.len();
                page.holds.push(hold);
            }
            Ok(page)
        };
        self.run_long(list).await
    }

    /// One open hold. It waits up to `wait` for it to be ready, and fails if it is closed meanwhile.
    pub async fn hold(
        self: &Arc<Engine>,
        caller: &Caller,
        id: HoldId,
        wait: Duration,
    ) -> Result<Hold, Error> {
        let loaded = self.policy_for(caller).await?;
        let mut hold = find(&mut self.peek(), loaded.as_deref(), caller, id)?;
        let until = Instant::now() + wait.min(WAIT_MAX);
        while !hold.is_ready() && Instant::now() < until {
            sleep(WAIT_STEP).await;
            let mut view = self.peek();
            hold = still_valid(&mut view, caller).and_then(|_| open(&mut view, id))?;
        }
        Ok(hold)
    }

    /// The hold as its reader should see it. Its agent gets the arguments as queued, and others those that will run.
    pub async fn as_shown_to(self: &Arc<Engine>, reader: &Caller, mut hold: Hold) -> Result<Hold, Error> {
        if matches!(reader.kind, CallerKind::Agent | CallerKind::Auditor) || hold.change.is_some() {
            return Ok(hold);
        }
        let (gate, loaded, view) = (self.gate.clone(), self.policy().await?, self.peek());
        let mask = move || {
            if let Some(args) = gate.masked_args(&loaded, view, &hold)? {
                Arc::make_mut(&mut hold.call).args = args;
            }
            Ok(hold)
        };
        self.run_for(reader, mask).await
    }

    /// Signs by the caller's token.
    pub async fn sign(self: &Arc<Engine>, caller: &Caller, id: HoldId) -> Result<Hold, Error> {
        self.sign_with(caller, id, None).await
    }

    /// Adds a signature, and gives the hold with it. A signer signs a call, and an administrator a change. Signing
    /// twice with a token counts once.
    pub async fn sign_with(
        self: &Arc<Engine>,
        caller: &Caller,
        id: HoldId,
        proof: Option<&Proof>,
    ) -> Result<Hold, Error> {
        if proof.is_some() {
            self.require(Version::V2, "a signature by a key")?;
        }
        let mut made = None;
        let signed = self.change_hold(caller, id, |view, signer, hold| {
            let act = match (&hold.change, signer.kind) {
                (Some(_), CallerKind::Admin) if proof.is_none() && is_superseded(caller, signer) => {
                    Err(Error::Superseded)
                }
                (Some(held), CallerKind::Admin) => self.approval(view, signer, (hold, held), proof),
                (None, CallerKind::Signer) => self.signature(view, signer, hold, proof),
                (change, kind) => {
                    let needed = if change.is_some() { "admin" } else { "signer" };
                    Err(Error::WrongKind { needed: needed.into(), kind: kind.name() })
                }
            }?;
            made = act.as_ref().map(|act| act.change.clone());
            Ok(act)
        });
        let (mut hold, _) = signed.await?;
        // It may be used up already, so it cannot be read again.
        made.into_iter().for_each(|change| hold.add(change, self.now()));
        let count = |hold: &Hold| hold.signatures.len() + hold.keys.len() + hold.by_nodes.len();
        Ok(self.peek().hold(id).filter(|now| count(now) >= count(&hold)).unwrap_or(hold))
    }

    /// A signer's on a call. `None` adds nothing.
    fn signature(
        &self,
        view: &mut View,
        signer: &Caller,
        hold: &Hold,
        proof: Option<&Proof>,
    ) -> Result<Option<Act>, Error> {
        let fingerprint = proof.map(|_| self.fingerprint(hold)).transpose()?.unwrap_or_default();
        if !check_proof(view, signer, (hold, &fingerprint), proof)? {
            return Ok(None);
        }
        let attrs: Value = serde_json::from_str(&signer.attrs).map_err(Error::internal)?;
        let role = attrs.get("role").and_then(Value::as_str).map(str::to_owned);
        let label = role.as_deref().map(|role| self.gate.label(role).into_owned());
        let record = HoldChange { event: HoldEvent::Sign, hold: hold.id, role: label, reason: None };
        let (hold, name) = (hold.id, signer.name.clone());
        let change = match proof {
            Some(proof) => Change::SignWithKey { hold, signer: name, role, key: proof.key.clone() },
            None => Change::Sign { hold, signer: name, role },
        };
        Ok(Some(Act::new(change, &record).proved(proof).by(&signer.label)))
    }

    /// Closes a hold as a signer or an administrator.
    pub async fn reject(
        self: &Arc<Engine>,
        caller: &Caller,
        id: HoldId,
        reason: Option<&str>,
    ) -> Result<Receipt, Error> {
        if reason.is_some_and(|reason| reason.len() > REASON_BYTES_MAX) {
            return Err(Error::TooLong { limit: "reason_bytes", what: "a reason", bytes: REASON_BYTES_MAX });
        }
        self.close(caller, id, HoldEvent::Reject, reason.map(mitr_gate::screened_text)).await
    }

    /// Closes a hold as its agent or an administrator.
    pub async fn withdraw(self: &Arc<Engine>, caller: &Caller, id: HoldId) -> Result<Receipt, Error> {
        self.close(caller, id, HoldEvent::Revoke, None).await
    }

    async fn close(
        self: &Arc<Engine>,
        caller: &Caller,
        id: HoldId,
        event: HoldEvent,
        reason: Option<String>,
    ) -> Result<Receipt, Error> {
        let close = |view: &mut View, hold: &Hold| closing(view, hold, event, reason.clone());
        if caller.kind == CallerKind::Admin {
            return self.change_by(caller, |view| open(view, id).map(|hold| close(view, &hold))).await;
        }
        let closed =
            self.change_hold(caller, id, |view, _, hold| Ok(Some(close(view, hold).by(&caller.label))));
        Ok(closed.await?.1.ok_or(NoSuchHold)?)
    }

    /// Commits what `build` makes of the hold and the caller as they are now. Gives the hold as it was before.
    async fn change_hold(
        self: &Arc<Engine>,
        caller: &Caller,
        id: HoldId,
        mut build: impl FnMut(&mut View, &Caller, &Hold) -> Result<Option<Act>, Error>,
    ) -> Result<(Hold, Option<Receipt>), Error> {
        let mut tries = self.tries();
        loop {
            let (mut view, loaded) = match caller.kind {
                CallerKind::Signer => {
                    self.view_for(caller, &mut tries).await.map(|(view, it)| (view, Some(it)))?
                }
                _ => (tries.view().await?, None),
            };
            let built = still_valid(&mut view, caller).and_then(|caller| {
                let hold = find(&mut view, loaded.as_deref(), &caller, id)?;
                Ok((build(&mut view, &caller, &hold)?, hold))
            });
            match built {
                Ok((None, hold)) => return Ok((hold, None)),
                Ok((Some(act), hold)) => {
                    if let Some(Outcome::Changed(receipt)) =
                        tries.commit(view.propose(act.into()), false).await?
                    {
                        let _ = tries.applied_here().await;
                        return Ok((hold, Some(receipt)));
                    }
                }
                Err(error) => tries.doubt(error).await?,
            }
        }
    }
}
