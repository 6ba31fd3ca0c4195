//! Past these bounds a request gets 429 at once, so that memory and waiting do not grow.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::sleep;

use crate::config::Config;
use crate::error::Error;
use crate::shares::{Bound, Holder, Share, too_many};

/// Requests that are no decision or report. They have their own bound, so a freeze gets through a flood.
const OTHERS_IN_FLIGHT_MAX: u64 = 4096;
/// So many of those may be waiting on holds, which takes up to a minute each.
const HOLD_WAITS_MAX: u64 = OTHERS_IN_FLIGHT_MAX / 2;
/// Requests that wait for the leader or an issuer before anyone is known to answer for them.
const STRANGERS_MAX: u64 = 1024;
const STREAMS_MAX: u64 = 4096;
const BODY_BYTES_IN_FLIGHT_MAX: u64 = 512 << 20;
/// A request of this size waits for its caller's turn.
pub(crate) const LARGE_BYTES: usize = 64 << 10;
/// A caller may be this far ahead of its rate.
const BURST: Duration = Duration::from_secs(1);

pub(crate) struct Admission {
    pub calls: Arc<Bound>,
    pub others: Arc<Bound>,
    pub hold_waits: Arc<Bound>,
    pub streams: Arc<Bound>,
    pub body_bytes: Arc<Bound>,
    strangers: Arc<Bound>,
    hasher: RandomState,
    rate_max: u32,
    /// When each caller will be back within its rate.
    paced_until: Mutex<HashMap<Holder, Instant>>,
    turns_each: usize,
    turns: Mutex<HashMap<Holder, Weak<Semaphore>>>,
}

impl Admission {
    pub fn new(config: &Config) -> Admission {
        Admission {
            calls: Bound::new("calls_in_flight_max", config.calls_in_flight_max().into()),
            others: Bound::new("requests_in_flight_max", OTHERS_IN_FLIGHT_MAX),
            hold_waits: Bound::new("hold_waits_max", HOLD_WAITS_MAX),
            streams: Bound::new("streams_max", STREAMS_MAX),
            body_bytes: Bound::new("body_bytes_in_flight_max", BODY_BYTES_IN_FLIGHT_MAX),
            strangers: Bound::new("strangers_in_flight_max", STRANGERS_MAX),
            hasher: RandomState::new(),
            rate_max: config.caller_rate_max(),
            paced_until: Mutex::default(),
            turns_each: config.solver_threads().div_ceil(2),
            turns: Mutex::default(),
        }
    }

    /// Who answers for what a request takes. `token` is the token, or its hash.
    pub fn holder(&self, token: &[u8]) -> Holder {
        self.hasher.hash_one(token)
    }

    /// A place for a request with no known caller. One `group` cannot crowd out another.
    pub fn stranger(&self, group: &str) -> Result<Share, Error> {
        self.strangers.take(self.holder(group.as_bytes()), 1)
    }

    pub fn bounds(&self) -> [&Bound; 6] {
        [&self.calls, &self.others, &self.hold_waits, &self.streams, &self.body_bytes, &self.strangers]
    }

    pub fn pace(&self, holder: Holder) -> Result<(), Error> {
        let (now, mut paced) = (Instant::now(), self.paced_until.lock());
        if paced.len() == paced.capacity() {
            paced.retain(|_, until| *until > now);
        }
        let until = paced.entry(holder).or_insert(now);
        let next = (*until).max(now) + Duration::from_secs(1) / self.rate_max;
        if next > now + BURST {
            return Err(too_many("caller_rate_max", self.rate_max.into()));
        }
        *until = next;
        Ok(())
    }

    /// Only a few of a caller's large requests are parsed, judged and committed at once, so that others' calls never
    /// queue behind more than those.
    pub async fn turn(&self, holder: Holder) -> Option<OwnedSemaphorePermit> {
        let own = {
            let mut turns = self.turns.lock();
            turns.retain(|_, turns| turns.strong_count() > 0);
            let own = turns.get(&holder).and_then(Weak::upgrade);
            let own = own.unwrap_or_else(|| Arc::new(Semaphore::new(self.turns_each)));
            turns.insert(holder, Arc::downgrade(&own));
            own
        };
        own.acquire_owned().await.ok()
    }

    /// Whether just one decision or report is under way.
    pub fn has_one_call(&self) -> bool {
        self.calls.taken() == 1
    }

    /// Ends when no decision or report is under way.
    pub async fn drained(&self) {
        while self.calls.taken() > 0 {
            sleep(Duration::from_millis(5)).await;
        }
    }
}
