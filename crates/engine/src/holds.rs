//! The queue of calls that wait for signatures.

use std::sync::Arc;
use std::time::Duration;

use mitr_format::record::{HoldChange, HoldEvent};
use mitr_format::{Caller, CallerKind, Change, Hold, HoldId, Outcome, Receipt, Signature, Version};
use mitr_gate::Error::NoSuchHold;
use mitr_gate::Loaded;
use mitr_state::View;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::act::Act;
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

fn open(view: &mut View, id: HoldId) -> Result<Hold, Error> {
    Ok(view.hold(id).filter(|hold| hold.expires > view.now()).ok_or(NoSuchHold)?)
}

/// An open hold that is the caller's business. Another agent's is not even said to exist.
fn find(view: &mut View, loaded: &Loaded, caller: &Caller, id: HoldId) -> Result<Hold, Error> {
    let hold = open(view, id)?;
    match caller.kind {
        CallerKind::Agent if hold.session.agent != caller.name => Err(NoSuchHold.into()),
        CallerKind::Signer => {
            let agent = view.caller(&hold.session.agent).ok_or(NoSuchHold)?;
            loaded.may_sign(caller, &hold, &agent, view.now()).then_some(hold).ok_or(Error::MayNotSign)
        }
        _ => Ok(hold),
    }
}

impl Engine {
    /// The caller's open holds, oldest first.
    pub async fn holds(
        self: &Arc<Engine>,
        caller: &Arc<Caller>,
        after: Option<HoldId>,
    ) -> Result<HoldsPage, Error> {
        let (engine, caller, loaded) = (self.clone(), caller.clone(), self.policy().await?);
        let list = move || {
            let all = engine.state().live().holds.clone();
            let (mut page, mut bytes) = (HoldsPage::default(), 0);
            let ids = all.keys().filter(|id| Some(**id) > after);
            for hold in ids.filter_map(|id| find(&mut engine.peek(), &loaded, &caller, *id).ok()) {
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
        let loaded = self.policy().await?;
        let mut hold = find(&mut self.peek(), &loaded, caller, id)?;
        let until = Instant::now() + wait.min(WAIT_MAX);
        while !hold.is_ready() && Instant::now() < until {
            sleep(WAIT_STEP).await;
            let mut view = self.peek();
            hold = still_valid(&mut view, caller).and_then(|()| open(&mut view, id))?;
        }
        Ok(hold)
    }

    /// The hold as its reader should see it. Its agent gets the arguments as queued, and others those that will run.
    pub async fn as_shown_to(self: &Arc<Engine>, reader: &Caller, mut hold: Hold) -> Result<Hold, Error> {
        if matches!(reader.kind, CallerKind::Agent | CallerKind::Auditor) {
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

    /// Adds a signature, and gives the hold with it. Signing twice counts once.
    pub async fn sign(self: &Arc<Engine>, signer: &Caller, id: HoldId) -> Result<Hold, Error> {
        let attrs: Value = serde_json::from_str(&signer.attrs).map_err(Error::internal)?;
        let role = attrs.get("role").and_then(Value::as_str).map(str::to_owned);
        let label = role.as_deref().map(|role| self.gate.label(role).into_owned());
        let record = HoldChange { event: HoldEvent::Sign, hold: id, role: label, reason: None };
        let act =
            Act::new(Change::Sign { hold: id, signer: signer.name.clone(), role: role.clone() }, &record);
        let (mut hold, receipt) =
            self.change_hold(signer, id, act, |hold| !hold.is_signed_by(&signer.name)).await?;
        // Its agent may have used it up already, so it cannot be read again.
        hold.signatures.extend(receipt.map(|_| Signature {
            signer: signer.name.clone(),
            role,
            time: self.now(),
        }));
        Ok(self.peek().hold(id).filter(|now| now.signatures.len() >= hold.signatures.len()).unwrap_or(hold))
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
        let change = if event == HoldEvent::Reject && self.state().version() > Version::V1 {
            let why = reason.as_ref().map(|reason| format!(" Their reason: {reason}")).unwrap_or_default();
            let notice = format!("A person rejected this call as {id}. Do not send it again.{why}");
            Change::RejectHold { hold: id, notice }
        } else {
            Change::CloseHold(id)
        };
        let act = Act::new(change, &HoldChange { event, hold: id, role: None, reason });
        Ok(self.change_hold(caller, id, act, |_| true).await?.1.ok_or(NoSuchHold)?)
    }

    /// Commits `act` if the hold `is_due` for it. Gives the hold as it was before.
    async fn change_hold(
        self: &Arc<Engine>,
        caller: &Caller,
        id: HoldId,
        act: Act,
        is_due: impl Fn(&Hold) -> bool,
    ) -> Result<(Hold, Option<Receipt>), Error> {
        let (mut tries, act) = (self.tries(), act.by(&caller.label));
        loop {
            let (mut view, loaded) = self.view_for(caller, &mut tries).await?;
            match find(&mut view, &loaded, caller, id) {
                Ok(hold) if !is_due(&hold) => return Ok((hold, None)),
                Ok(hold) => {
                    if let Some(Outcome::Changed(receipt)) =
                        tries.commit(view.propose(act.clone().into()), false).await?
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
