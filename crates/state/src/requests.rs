//! The recent ids, which make a repeated request harmless and tie a report to its call.

use std::sync::Arc;
use std::time::Duration;

use mitr_format::{Attempt, Digest, Extra, Limit, Recent, Settings, Time};

use crate::positions::Positions;
use crate::weight;

type Attempts = Recent<Attempt>;

const CHUNK_ATTEMPTS: u64 = Attempts::CHUNK;
/// No cap drops an id younger than this.
const KEPT_AT_LEAST: Duration = Duration::from_secs(120);
/// A repeat may proceed for this long.
pub(crate) const REPEAT_PROCEEDS_FOR: Duration = Duration::from_secs(60);

fn place(attempts: &Attempts, position: u64) -> (usize, usize) {
    let chunk = position / CHUNK_ATTEMPTS - attempts.first / CHUNK_ATTEMPTS;
    (chunk as usize, (position % CHUNK_ATTEMPTS) as usize)
}

fn at(attempts: &Attempts, position: u64) -> Option<&Attempt> {
    let (chunk, offset) = place(attempts, position);
    attempts.chunks.get(chunk)?.get(offset)
}

fn at_mut(attempts: &mut Attempts, position: u64) -> Option<&mut Attempt> {
    let (chunk, offset) = place(attempts, position);
    Arc::make_mut(attempts.chunks.get_mut(chunk)?).get_mut(offset)
}

/// An agent, and bytes that it no longer holds.
pub(crate) type Released = (Box<str>, u64);

/// Takes something out of what is kept with an id.
pub(crate) fn lighten(extra: &mut Extra, take: impl FnOnce(&mut Extra)) -> Option<Released> {
    let (owner, before) = (extra.owner.clone(), weight::of_extra(extra));
    take(extra);
    Some((owner?, before - weight::of_extra(extra)))
}

#[derive(Default)]
pub(crate) struct Requests {
    pub attempts: Attempts,
    positions: Positions,
}

impl From<Attempts> for Requests {
    fn from(attempts: Attempts) -> Requests {
        let mut positions = Positions::default();
        for position in attempts.first..attempts.end {
            at(&attempts, position)
                .into_iter()
                .for_each(|it| positions.insert(it.identity.request, position));
        }
        Requests { attempts, positions }
    }
}

impl Requests {
    pub fn find(&self, request: &Digest) -> Option<&Attempt> {
        at(&self.attempts, self.positions.get(request)?)
    }

    pub fn find_mut(&mut self, request: &Digest) -> Option<&mut Attempt> {
        at_mut(&mut self.attempts, self.positions.get(request)?)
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

    /// Changes what is kept with the chosen calls, even with those that have expired and still lie in a chunk.
    pub fn lighten_all(
        &mut self,
        is_chosen: impl Fn(&str, &Extra) -> bool,
        take: impl Fn(&mut Extra),
    ) -> Vec<Released> {
        let is_chosen = |it: &Attempt| it.extra.as_ref().is_some_and(|extra| is_chosen(&it.session, extra));
        let chunks = self.attempts.chunks.iter_mut().filter(|chunk| chunk.iter().any(is_chosen));
        let chosen = chunks.flat_map(Arc::make_mut).filter(|it| is_chosen(it));
        chosen.filter_map(|it| lighten(it.extra.as_mut()?, &take)).collect()
    }

    pub fn expire(&mut self, now: Time, settings: &Settings) -> Vec<Released> {
        let (attempts, mut released) = (&mut self.attempts, Vec::new());
        while let Some(attempt) = at(attempts, attempts.first_fresh)
            && attempt.time.after(REPEAT_PROCEEDS_FOR) <= now
        {
            if attempt.extra.as_ref().is_some_and(|extra| extra.args.is_some())
                && let Some(Attempt { extra: Some(extra), .. }) = at_mut(attempts, attempts.first_fresh)
            {
                released.extend(lighten(extra, |extra| extra.args = None));
            }
            attempts.first_fresh += 1;
        }
        let (cap, lifetime) = (settings.value(Limit::IdsMax), settings.seconds(Limit::IdsS));
        while let Some(oldest) = at(attempts, attempts.first) {
            let kept_for = if attempts.end - attempts.first > cap { KEPT_AT_LEAST } else { lifetime };
            if oldest.time.after(kept_for) > now {
                break;
            }
            self.positions.remove(&oldest.identity.request);
            if oldest.extra.as_ref().is_some_and(|extra| extra.owner.is_some())
                && let Some(Attempt { extra: Some(extra), .. }) = at_mut(attempts, attempts.first)
            {
                released.extend(lighten(extra, |extra| *extra = Extra::default()));
            }
            attempts.first += 1;
            if attempts.first.is_multiple_of(CHUNK_ATTEMPTS) {
                attempts.chunks.pop_front();
            }
        }
        released
    }
}
