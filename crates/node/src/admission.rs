//! Past these bounds a request gets 429 at once, so that memory and waiting do not grow.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mitr_format::Caller;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::config::Config;
use crate::error::{Class, Error};

/// Requests that are no decision or report. They have their own bound, so a freeze gets through a flood.
const OTHERS_IN_FLIGHT_MAX: u32 = 4096;
/// So many of those may be waiting on holds, which takes up to a minute each.
const HOLD_WAITS_MAX: u32 = OTHERS_IN_FLIGHT_MAX / 2;
const BODY_BYTES_IN_FLIGHT_MAX: u32 = 512 << 20;
/// A caller may be this far ahead of its rate.
const BURST: Duration = Duration::from_secs(1);

pub(crate) struct Admission {
    calls: Bound,
    others: Bound,
    hold_waits: Bound,
    body_bytes: Bound,
    rate_max: u32,
    /// When each caller will be back within its rate.
    paced_until: Mutex<HashMap<[u8; 32], Instant>>,
}

struct Bound {
    name: &'static str,
    max: u32,
    free: Arc<Semaphore>,
}

impl Bound {
    fn new(name: &'static str, max: u32) -> Bound {
        Bound { name, max, free: Arc::new(Semaphore::new(max as usize)) }
    }

    fn take(&self, count: u32) -> Result<OwnedSemaphorePermit, Error> {
        self.free.clone().try_acquire_many_owned(count).map_err(|_| too_many(self.name, self.max))
    }
}

fn too_many(name: &'static str, max: u32) -> Error {
    Error::new(
        Class::TooMany,
        name,
        format!("the limit {name} ({max}) is reached at this node; try again shortly"),
    )
}

impl Admission {
    pub fn new(config: &Config) -> Admission {
        Admission {
            calls: Bound::new("calls_in_flight_max", config.calls_in_flight_max()),
            others: Bound::new("requests_in_flight_max", OTHERS_IN_FLIGHT_MAX),
            hold_waits: Bound::new("hold_waits_max", HOLD_WAITS_MAX),
            body_bytes: Bound::new("body_bytes_in_flight_max", BODY_BYTES_IN_FLIGHT_MAX),
            rate_max: config.caller_rate_max(),
            paced_until: Mutex::default(),
        }
    }

    pub fn admit(&self, is_call: bool) -> Result<OwnedSemaphorePermit, Error> {
        if is_call { self.calls.take(1) } else { self.others.take(1) }
    }

    pub fn admit_hold_wait(&self) -> Result<OwnedSemaphorePermit, Error> {
        self.hold_waits.take(1)
    }

    pub fn admit_bytes(&self, bytes: usize) -> Result<OwnedSemaphorePermit, Error> {
        self.body_bytes.take(u32::try_from(bytes).unwrap_or(u32::MAX))
    }

    pub fn pace(&self, caller: &Caller) -> Result<(), Error> {
        let (now, mut paced) = (Instant::now(), self.paced_until.lock());
        if paced.len() == paced.capacity() {
            paced.retain(|_, until| *until > now);
        }
        let until = paced.entry(caller.token_sha256).or_insert(now);
        let next = (*until).max(now) + Duration::from_secs(1) / self.rate_max;
        if next > now + BURST {
            return Err(too_many("caller_rate_max", self.rate_max));
        }
        *until = next;
        Ok(())
    }

    /// Whether just one decision or report is under way.
    pub fn has_one_call(&self) -> bool {
        self.calls.free.available_permits() + 1 == self.calls.max as usize
    }

    /// Ends when no decision or report is under way.
    pub async fn drained(&self) {
        let _ = self.calls.free.acquire_many(self.calls.max).await;
    }
}
