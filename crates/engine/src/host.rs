use std::time::Duration;

use mitr_format::{Caller, Decided};

pub type Job = Box<dyn FnOnce() + Send>;

/// The process around the engine: its threads and its metrics.
pub trait Host: Send + Sync {
    /// Runs work for one of this caller's calls, on a thread that may be kept waiting and has a deep stack.
    fn run_for(&self, caller: &Caller, job: Job);

    /// The same for work that may take seconds, such as compiling a policy.
    fn run_long(&self, job: Job);

    /// Whether just one call is under way, so that it would keep no other waiting.
    fn is_quiet(&self) -> bool;

    fn observe(&self, event: Event<'_>);
}

pub enum Event<'a> {
    Decided(&'a Decided),
    /// Z3 worked on a call for so long.
    Solved(Duration),
    /// A proposal was committed, or given up, after so long.
    Proposed(Duration),
    /// A proposal was stale at its commit.
    Conflict,
    /// The evaluator and Z3 differed.
    Disagreement,
}

/// Does all work at once on the caller's thread, and counts nothing.
pub struct Inline;

impl Host for Inline {
    fn run_for(&self, _: &Caller, job: Job) {
        job();
    }

    fn run_long(&self, job: Job) {
        job();
    }

    /// So that a call with a proof takes the longer way, as under load.
    fn is_quiet(&self) -> bool {
        false
    }

    fn observe(&self, _: Event<'_>) {}
}
