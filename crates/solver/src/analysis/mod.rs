//! Questions about every call that a policy could meet.
//!
//! Only an UNSAT from Z3 proves, and only a call that the evaluator confirmed refutes. Everything
//! between the two, such as the building of examples, is free to guess.

mod diff;
mod example;
mod guarantee;
mod names;
mod question;
mod side;
mod space;
mod texts;
mod tree;
mod validity;
mod warning;

use std::num::NonZero;
use std::thread;
use std::time::Duration;

pub use diff::{Change, Diff, Finding, ToolDiff, diff};
pub use guarantee::{Guaranteed, guarantees, require_guarantees};
pub use question::Outcome;
pub use warning::warnings;

use crate::engine::Engine;

/// How long Z3 may work on one question.
const QUESTION_LIMIT: Duration = Duration::from_secs(5);
/// Starting Z3 on another thread costs about as much as this many tools.
const TOOLS_A_THREAD: usize = 32;
/// Z3 recurses over formulas, as on a main thread.
const STACK_BYTES: usize = 8 << 20;

/// The results of `work`, in the order of `items`, computed on all cores if there are many.
fn for_each<T: Sync, R: Send>(items: &[T], work: impl Fn(&mut Engine, &T) -> R + Sync) -> Vec<R> {
    let run = |items: &[T]| {
        let mut engine = Engine::new(QUESTION_LIMIT);
        items.iter().map(|item| work(&mut engine, item)).collect::<Vec<_>>()
    };
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let mut shares = items.chunks(items.len().div_ceil(cores).max(TOOLS_A_THREAD));
    let Some(first) = shares.next() else { return Vec::new() };
    thread::scope(|scope| {
        let start =
            |share| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || run(share));
        let others: Vec<_> = shares.map(|share| (share, start(share))).collect();
        let mut results = run(first);
        for (share, started) in others {
            results.extend(match started {
                Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                Err(_) => run(share),
            });
        }
        results
    })
}

/// Names in backquotes, the first few of them.
fn listed<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    const LISTED_MAX: usize = 8;
    let mut names = names.into_iter();
    let first = names.by_ref().take(LISTED_MAX).map(|name| format!("`{}`", name.as_ref()));
    let text = first.collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => text,
        more => format!("{text} and {more} more"),
    }
}
