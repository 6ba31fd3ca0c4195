//! Believing clocks that are in doubt.

use std::collections::BTreeMap;
use std::time::Duration;

use mitr_format::record::ClockAccepted;
use mitr_format::{Caller, Receipt};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::act::Act;
use crate::approvals::{admins_required, can_approve};
use crate::rotation::has_own_token;
use crate::tries::still_valid;
use crate::{Engine, Error};

const AGREEMENT_LASTS: Duration = Duration::from_secs(600);

/// The administrators who have asked this node to believe the clocks. No hold can be committed until then.
#[derive(Default)]
pub(crate) struct Agreeing(Mutex<BTreeMap<String, (Instant, Caller)>>);

impl Engine {
    /// Moves the cluster's time forward to what the clocks show. That cannot be undone.
    pub async fn accept_clock(&self, admin: &Caller) -> Result<Receipt, Error> {
        // Time moves even with a command whose guards fail, so the token is checked beforehand too.
        self.catch_up().await?;
        still_valid(&mut self.peek(), admin)?;
        let mut tries = self.tries();
        tries.accepted = self.log.doubted_time();
        if tries.accepted.is_none() {
            let why =
                self.log.outage().map_or_else(|| "the clocks are in no doubt".into(), |outage| outage.cause);
            return Err(Error::NothingToAccept(why));
        }
        let record = ClockAccepted { with: self.others_who_agree(admin)?, from: self.state().time() };
        let act = Act::note("clock", &record, None).by(&admin.label);
        // Not guarded again: the token may end within the time that is being accepted.
        let accepted = tries.change(|_| Ok(act.clone())).await;
        self.agreeing.0.lock().clear();
        accepted
    }

    fn others_who_agree(&self, admin: &Caller) -> Result<Vec<String>, Error> {
        let mut view = self.peek();
        let (required, now) = (admins_required(&mut view) as usize, view.now());
        if required == 1 {
            return Ok(Vec::new());
        }
        let mut counts = |asker: &Caller| {
            let stored = still_valid(&mut view, asker);
            stored.is_ok_and(|it| can_approve(&it, now) && (!it.signs_by_key || has_own_token(&it, now)))
        };
        if !counts(admin) {
            return Err(Error::TokenSeen);
        }
        let mut agreeing = self.agreeing.0.lock();
        agreeing.insert(admin.name.clone(), (Instant::now(), admin.clone()));
        agreeing.retain(|_, (asked, asker)| asked.elapsed() < AGREEMENT_LASTS && counts(asker));
        if agreeing.len() < required {
            return Err(Error::WaitsAt(self.name.clone()));
        }
        let others = agreeing.values().filter(|(_, asker)| asker.name != admin.name);
        Ok(others.map(|(_, asker)| asker.label.clone()).collect())
    }
}
