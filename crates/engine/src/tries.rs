//! Solve locally, commit globally: a proposal is built from this node's copy of the state, which may be behind,
//! and built again whenever a guard fails.

use std::sync::Arc;
use std::time::Duration;

use mitr_format::log::COMMAND_BYTES_MAX;
use mitr_format::{Action, Caller, Limit, Notes, Outcome, Proposal, Receipt, Time, Version, codec};
use mitr_state::View;
use tokio::time::{Instant, sleep, timeout_at};

use crate::act::Act;
use crate::{Class, Engine, Error, Event, Host};

/// After this many stale proposals, a refusal no longer insists on a budget's exact use.
const TRIES_WITH_PINS: u32 = 3;
/// How far the leader's view of the clocks may be from this node's.
const CLOCKS_DIFFER_BY: Duration = Duration::from_secs(20);
/// Clocks that are being set disagree for a moment. A longer doubt is told before the client gives up on this node.
const CLOCK_WAIT: Duration = Duration::from_secs(1);
const PAUSE_MAX: Duration = Duration::from_millis(20);

/// The tries at one request.
pub(crate) struct Tries<'a> {
    engine: &'a Engine,
    deadline: Instant,
    count: u32,
    caught_up: bool,
    /// How many entries hold the last outcome.
    entries: u64,
    /// A time in doubt that these tries commit at all the same.
    pub accepted: Option<Time>,
}

/// Tells the host how long a commit took, even one that is given up.
struct CommitTimer<'a>(&'a dyn Host, Instant);

impl Drop for CommitTimer<'_> {
    fn drop(&mut self) {
        self.0.observe(Event::Proposed(self.1.elapsed()));
    }
}

impl Tries<'_> {
    /// Bounds any wait by the request's deadline.
    pub async fn in_time<T>(&self, work: impl Future<Output = T>) -> Result<T, Error> {
        timeout_at(self.deadline, work).await.map_err(|_| self.engine.late())
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// Starts the next try.
    pub async fn view(&mut self) -> Result<View, Error> {
        self.count += 1;
        if self.count > TRIES_WITH_PINS {
            self.in_time(sleep(PAUSE_MAX.min(Duration::from_millis(self.count.into())))).await?;
        }
        let began = Instant::now();
        while self.engine.log.now().is_none() && self.accepted.is_none() {
            let is_doubted = || self.engine.log.outage().is_some_and(|outage| outage.code == "no_clock");
            if began.elapsed() > CLOCK_WAIT && is_doubted() {
                return Err(self.engine.late());
            }
            self.in_time(sleep(PAUSE_MAX)).await?;
        }
        let left = self.deadline.checked_duration_since(Instant::now()).ok_or_else(|| self.engine.late())?;
        let now = self.accepted.map_or_else(|| self.engine.now(), |time| time.after(CLOCKS_DIFFER_BY));
        let view = View::new(self.engine.log.state().clone(), now, now.after(left));
        Ok(if self.count <= TRIES_WITH_PINS { view } else { view.without_budget_pins() })
    }

    /// An error that a lagging state may have caused stands only once this node has caught up.
    pub async fn doubt(&mut self, error: Error) -> Result<(), Error> {
        let own_fault = matches!(error.code(), (Class::Malformed | Class::TooLarge, _));
        if own_fault || std::mem::replace(&mut self.caught_up, true) {
            return Err(error);
        }
        self.in_time(self.engine.log.catch_up()).await
    }

    /// `None` means: try again. An `idempotent` command is tried again even if it may have been committed.
    pub async fn commit(&mut self, proposal: Proposal, idempotent: bool) -> Result<Option<Outcome>, Error> {
        let version = proposal.moves_to().unwrap_or_else(|| self.engine.state().version());
        let command = codec::encode_command(proposal, version).map_err(|error| match error {
            codec::Error::TooNew => self.engine.needs_upgrade("this change", Version::LATEST),
            other => Error::internal(other),
        })?;
        if command.len() > COMMAND_BYTES_MAX {
            return Err(Error::TooLong {
                limit: "command_bytes",
                what: "its record",
                bytes: COMMAND_BYTES_MAX,
            });
        }
        let timer = CommitTimer(&*self.engine.host, Instant::now());
        let committed = match self.in_time(self.engine.log.propose(command, self.accepted)).await? {
            Ok(committed) => committed,
            Err(_) if self.engine.abandoned().is_some() => return Err(self.engine.late()),
            Err(_) if idempotent => return Ok(None),
            Err(cause) => return Err(Error::NoAnswer(cause)),
        };
        drop(timer);
        self.entries = committed.entries;
        match codec::decode_outcome(&committed.outcome).map_err(Error::internal)? {
            Outcome::Stale => {
                self.engine.host.observe(Event::Conflict);
                self.applied_here().await.map(|()| None)
            }
            Outcome::Rejected(rejection) => Err(rejection.into()),
            outcome => Ok(Some(outcome)),
        }
    }

    pub async fn change(
        mut self,
        mut build: impl FnMut(&mut View) -> Result<Act, Error> + Send,
    ) -> Result<Receipt, Error> {
        loop {
            let mut view = self.view().await?;
            match build(&mut view) {
                Err(error) => self.doubt(error).await?,
                Ok(act) => {
                    if let Some(Outcome::Changed(receipt)) =
                        self.commit(view.propose(act.into()), false).await?
                    {
                        let _ = self.applied_here().await;
                        return Ok(receipt);
                    }
                }
            }
        }
    }

    /// Waits until this node has applied the last commit.
    pub async fn applied_here(&self) -> Result<(), Error> {
        self.in_time(self.engine.log.applied(self.entries)).await
    }
}

/// Guards that the token which the request came with is still valid. Gives the caller as it is now.
pub(crate) fn still_valid(view: &mut View, caller: &Caller) -> Result<Arc<Caller>, Error> {
    let now = view.caller(&caller.name).filter(|now| now.kind == caller.kind).ok_or(Error::UnknownToken)?;
    let until = now.accepts_until(&caller.token_sha256).ok_or(Error::UnknownToken)?;
    // What an issuer signed has an end of its own.
    let until = until.min(caller.credential.expires.unwrap_or(Time::NEVER));
    view.valid_within(Time(i64::MIN), until);
    if view.now() < until { Ok(now) } else { Err(Error::TokenEnded) }
}

impl Engine {
    pub(crate) fn tries(&self) -> Tries<'_> {
        let deadline = Instant::now() + self.state().settings().millis(Limit::DecisionTimeoutMs);
        Tries { engine: self, deadline, count: 0, caught_up: false, entries: 0, accepted: None }
    }

    /// Bounds a wait by `decision_timeout_ms`.
    pub async fn in_time<T>(&self, work: impl Future<Output = T>) -> Result<T, Error> {
        self.tries().in_time(work).await
    }

    /// Waits until all that was committed before is applied here.
    pub async fn catch_up(&self) -> Result<(), Error> {
        self.in_time(self.log.catch_up()).await
    }

    /// Commits a proposal that has no guards.
    pub async fn commit(&self, proposal: Proposal) -> Result<(), Error> {
        self.tries().commit(proposal, false).await.map(drop)
    }

    /// Commits a node's own change, which never waits for an administrator. It waits for this node to apply it
    /// if there is time.
    pub async fn change(
        &self,
        build: impl FnMut(&mut View) -> Result<Act, Error> + Send,
    ) -> Result<Receipt, Error> {
        self.tries().change(build).await
    }

    /// Sets notes with no record, as a task does to keep its place in the journal. What `make` read is guarded.
    pub async fn mark(
        &self,
        mut make: impl FnMut(&mut View) -> Result<Notes, Error> + Send,
    ) -> Result<(), Error> {
        let mut tries = self.tries();
        loop {
            let mut view = tries.view().await?;
            match make(&mut view) {
                Err(error) => tries.doubt(error).await?,
                Ok(set) => {
                    if tries.commit(view.propose(Action::Mark(set)), true).await?.is_some() {
                        let _ = tries.applied_here().await;
                        return Ok(());
                    }
                }
            }
        }
    }
}
