//! Believing clocks that are in doubt.

use mitr_format::record::ClockAccepted;
use mitr_format::{Caller, Receipt};

use crate::act::Act;
use crate::tries::still_valid;
use crate::{Engine, Error};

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
        let act = Act::note("clock", &ClockAccepted { from: self.state().time() }, None).by(&admin.label);
        tries.change(|view| still_valid(view, admin).map(|()| act.clone())).await
    }
}
