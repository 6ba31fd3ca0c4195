//! Solve locally, commit globally: a proposal is built from this node's copy of the state, which may be behind,
//! and built again whenever a guard fails.

use std::time::Duration;

use mitr_client::{Error, ErrorKind};
use mitr_raft::{COMMAND_BYTES_MAX, Unavailable};
use mitr_state::{Action, Caller, Command, Limit, Outcome, Receipt, Rejection, Time, View};
use tokio::time::{Instant, sleep, timeout_at};

use crate::metrics;
use crate::node::Node;
use crate::record::{self, Act};

/// After this many stale proposals, a refusal no longer insists on a budget's exact use.
const TRIES_WITH_PINS: u32 = 3;
const PAUSE_MAX: Duration = Duration::from_millis(20);

/// The tries at one request.
pub(crate) struct Tries<'a> {
    node: &'a Node,
    deadline: Instant,
    count: u32,
    caught_up: bool,
    /// How many entries hold the last outcome.
    entries: u64,
}

/// What one try's view is made from. It can cross to a worker.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    now: Time,
    lapses: Time,
    pins_budgets: bool,
}

impl Moment {
    pub fn view(self, node: &Node) -> View<'_> {
        let view = View::new(&node.state, self.now, self.lapses);
        if self.pins_budgets { view } else { view.without_budget_pins() }
    }
}

impl Tries<'_> {
    /// Bounds any wait by the request's deadline.
    pub async fn in_time<T>(&self, work: impl Future<Output = T>) -> Result<T, Error> {
        timeout_at(self.deadline, work).await.map_err(|_| self.node.late())
    }

    pub async fn moment(&mut self) -> Result<Moment, Error> {
        self.count += 1;
        if self.count > TRIES_WITH_PINS {
            self.in_time(sleep(PAUSE_MAX.min(Duration::from_millis(self.count.into())))).await?;
        }
        while self.node.cluster.now().is_none() {
            self.in_time(sleep(PAUSE_MAX)).await?;
        }
        let left = self.deadline.checked_duration_since(Instant::now()).ok_or_else(|| self.node.late())?;
        let now = self.node.now();
        Ok(Moment { now, lapses: now.after(left), pins_budgets: self.count <= TRIES_WITH_PINS })
    }

    /// An error that a lagging state may have caused stands only once this node has caught up.
    pub async fn doubt(&mut self, error: Error) -> Result<(), Error> {
        let own_fault = matches!(error.kind, ErrorKind::Malformed | ErrorKind::TooLarge);
        if own_fault || std::mem::replace(&mut self.caught_up, true) {
            return Err(error);
        }
        self.in_time(self.node.cluster.catch_up()).await
    }

    /// `None` means: try again. An `idempotent` command is tried again even if it may have been committed.
    pub async fn commit(&mut self, command: Command, idempotent: bool) -> Result<Option<Outcome>, Error> {
        let internal = |error| ErrorKind::Unavailable.error("internal", error);
        let bytes = command.encode().map_err(internal)?;
        drop(command);
        if bytes.len() > COMMAND_BYTES_MAX {
            let message = format!("its record would be over the limit command_bytes ({COMMAND_BYTES_MAX})");
            return Err(ErrorKind::TooLarge.error("command_bytes", message));
        }
        let timer = metrics::COMMIT_TIME.timer();
        let committed = match self.in_time(self.node.cluster.propose(bytes)).await? {
            Ok(committed) => committed,
            Err(_) if self.node.abandoned.read().is_some() => return Err(self.node.late()),
            Err(_) if idempotent => return Ok(None),
            Err(cause) => {
                return Err(
                    ErrorKind::Unavailable.error("no_answer", format!("{cause}; it may yet take effect"))
                );
            }
        };
        drop(timer);
        self.entries = committed.entries;
        match Outcome::decode(&committed.outcome).map_err(internal)? {
            Outcome::Stale => {
                metrics::CONFLICTS.add(1);
                self.applied_here().await.map(|()| None)
            }
            Outcome::Rejected(rejection) => Err(rejected(rejection)),
            outcome => Ok(Some(outcome)),
        }
    }

    /// Waits until this node has applied the last commit.
    pub async fn applied_here(&self) -> Result<(), Error> {
        self.in_time(self.node.cluster.applied(self.entries)).await
    }
}

fn rejected(rejection: Rejection) -> Error {
    let (kind, code) = match rejection {
        Rejection::IdReused => (ErrorKind::Conflict, "id_reused"),
        Rejection::UnknownId => (ErrorKind::NotFound, "unknown_id"),
        Rejection::DidNotProceed => (ErrorKind::Conflict, "did_not_proceed"),
        Rejection::AlreadyReported => (ErrorKind::Conflict, "already_reported"),
        Rejection::Full(limit) => (ErrorKind::TooMany, limit.name()),
    };
    kind.error(code, rejection)
}

/// Guards that the caller's token is still valid.
pub(crate) fn still_valid(view: &mut View, caller: &Caller) -> Result<(), Error> {
    match view.caller(&caller.name) {
        Some(now) if now.token_sha256 == caller.token_sha256 => Ok(()),
        _ => Err(crate::api::unknown_token()),
    }
}

impl Node {
    pub fn tries(&self) -> Tries<'_> {
        let deadline = Instant::now() + self.timeout(Limit::DecisionTimeoutMs);
        Tries { node: self, deadline, count: 0, caught_up: false, entries: 0 }
    }

    /// Waits until all that was committed before is applied here.
    pub async fn catch_up(&self) -> Result<(), Error> {
        self.tries().in_time(self.cluster.catch_up()).await
    }

    /// Commits a change, and waits for this node to apply it if there is time.
    pub async fn change(
        &self,
        mut build: impl FnMut(&mut View) -> Result<Act, Error> + Send,
    ) -> Result<Receipt, Error> {
        let mut tries = self.tries();
        loop {
            let mut view = tries.moment().await?.view(self);
            match build(&mut view) {
                Err(error) => tries.doubt(error).await?,
                Ok((change, fields)) => {
                    let command = view.propose(Action::Change { change, fields });
                    if let Some(Outcome::Changed(receipt)) = tries.commit(command, false).await? {
                        let _ = tries.applied_here().await;
                        return Ok(receipt);
                    }
                }
            }
        }
    }

    /// Commits a caller's change, with `by` in its record.
    pub async fn change_by(
        &self,
        caller: &Caller,
        mut build: impl FnMut(&mut View) -> Result<Act, Error> + Send,
    ) -> Result<Receipt, Error> {
        self.change(|view| {
            still_valid(view, caller).and_then(|()| Ok(record::by(&caller.label, build(view)?)))
        })
        .await
    }

    /// The likeliest reason why a deadline passed.
    pub fn late(&self) -> Error {
        if let Some(reason) = self.abandoned.read().clone() {
            return reason;
        }
        let members = self.cluster.membership();
        let reachable = self.peers.reachable();
        let heard = members
            .voters
            .iter()
            .filter(|id| reachable.contains_key(id) || mitr_raft::node_name(**id) == self.name);
        let (code, cause) = if let Some(trouble) = self.cluster.trouble() {
            ("storage", trouble)
        } else if heard.count() <= members.voters.len() / 2 || self.cluster.leader().is_none() {
            ("no_quorum", Unavailable::NoLeader.to_string())
        } else if self.cluster.now().is_none() {
            ("no_clock", Unavailable::NoClock.to_string())
        } else {
            ("decision_timeout_ms", "no answer came within the limit decision_timeout_ms".into())
        };
        ErrorKind::Unavailable.error(code, format!("{cause}; send the same request again"))
    }
}
