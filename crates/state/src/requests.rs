//! The recent ids, which make a repeated request harmless and tie a report to its call.
//!
//! A busy cluster keeps millions, so they lie in shared chunks that a snapshot need not copy.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use mitr_format::Tier;
use serde::{Deserialize, Serialize};

use crate::budget::Refund;
use crate::{Digest, HoldId, Identity, Limit, Proof, Receipt, Settings, Time, Verdict};

const CHUNK_ATTEMPTS: u64 = 1024;
/// No cap drops an id younger than this.
const KEPT_AT_LEAST: Duration = Duration::from_secs(120);
/// A repeat may proceed for this long.
pub(crate) const REPEAT_PROCEEDS_FOR: Duration = Duration::from_secs(60);

/// What is kept of one decided call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub identity: Identity,
    pub receipt: Receipt,
    pub session: Box<str>,
    pub tool: Box<str>,
    pub tier: Tier,
    pub proceed: bool,
    pub reported: bool,
    pub(crate) time: Time,
    pub(crate) verdict: Verdict,
    pub(crate) proof: Proof,
    pub(crate) extra: Option<Box<Extra>>,
}

/// What few calls have.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Extra {
    pub round: u32,
    pub hold: Option<HoldId>,
    pub retry_of: Option<Arc<str>>,
    pub args: Option<Arc<str>>,
    pub context: Option<Arc<str>>,
    pub refunds: Vec<Refund>,
}

impl Extra {
    pub fn boxed(self) -> Option<Box<Extra>> {
        let texts = [&self.retry_of, &self.args, &self.context];
        let empty = self.round == 0
            && self.hold.is_none()
            && self.refunds.is_empty()
            && texts.iter().all(|text| text.is_none());
        (!empty).then(|| Box::new(self))
    }
}

impl Attempt {
    /// [`crate::Decision::context`].
    pub fn context(&self) -> Option<&str> {
        self.extra.as_ref()?.context.as_deref()
    }
}

/// Attempts by position, counted from the cluster's first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Attempts {
    chunks: VecDeque<Arc<Vec<Attempt>>>,
    first: u64,
    /// Earlier attempts can no longer proceed, and have lost their `args`.
    first_fresh: u64,
    end: u64,
}

impl Attempts {
    fn place(&self, position: u64) -> (usize, usize) {
        let chunk = position / CHUNK_ATTEMPTS - self.first / CHUNK_ATTEMPTS;
        (chunk as usize, (position % CHUNK_ATTEMPTS) as usize)
    }

    fn at(&self, position: u64) -> Option<&Attempt> {
        let (chunk, offset) = self.place(position);
        self.chunks.get(chunk)?.get(offset)
    }

    fn at_mut(&mut self, position: u64) -> Option<&mut Attempt> {
        let (chunk, offset) = self.place(position);
        Arc::make_mut(self.chunks.get_mut(chunk)?).get_mut(offset)
    }
}

#[derive(Default)]
pub(crate) struct Requests {
    pub attempts: Attempts,
    positions: HashMap<Digest, u64>,
}

impl From<Attempts> for Requests {
    fn from(attempts: Attempts) -> Requests {
        let mut positions = HashMap::with_capacity((attempts.end - attempts.first) as usize);
        let kept = attempts.first..attempts.end;
        positions
            .extend(kept.filter_map(|position| Some((attempts.at(position)?.identity.request, position))));
        Requests { attempts, positions }
    }
}

impl Requests {
    pub fn find(&self, request: &Digest) -> Option<&Attempt> {
        self.attempts.at(*self.positions.get(request)?)
    }

    pub fn find_mut(&mut self, request: &Digest) -> Option<&mut Attempt> {
        self.attempts.at_mut(*self.positions.get(request)?)
    }

    pub fn push(&mut self, attempt: Attempt) {
        let attempts = &mut self.attempts;
        if attempts.end.is_multiple_of(CHUNK_ATTEMPTS) {
            attempts.chunks.push_back(Arc::new(Vec::with_capacity(CHUNK_ATTEMPTS as usize)));
        }
        self.positions.insert(attempt.identity.request, attempts.end);
        attempts.end += 1;
        if let Some(chunk) = attempts.chunks.back_mut() {
            Arc::make_mut(chunk).push(attempt);
        }
    }

    pub fn expire(&mut self, now: Time, settings: &Settings) {
        let attempts = &mut self.attempts;
        while let Some(attempt) = attempts.at(attempts.first_fresh)
            && attempt.time.after(REPEAT_PROCEEDS_FOR) <= now
        {
            if attempt.extra.as_ref().is_some_and(|extra| extra.args.is_some())
                && let Some(Attempt { extra: Some(extra), .. }) = attempts.at_mut(attempts.first_fresh)
            {
                extra.args = None;
            }
            attempts.first_fresh += 1;
        }
        let (cap, lifetime) = (settings.value(Limit::IdsMax), settings.seconds(Limit::IdsS));
        while let Some(oldest) = attempts.at(attempts.first) {
            let kept_for = if attempts.end - attempts.first > cap { KEPT_AT_LEAST } else { lifetime };
            if oldest.time.after(kept_for) > now {
                break;
            }
            self.positions.remove(&oldest.identity.request);
            attempts.first += 1;
            if attempts.first.is_multiple_of(CHUNK_ATTEMPTS) {
                attempts.chunks.pop_front();
            }
        }
        if self.positions.len() < self.positions.capacity() / 8 {
            self.positions.shrink_to_fit();
        }
    }
}
