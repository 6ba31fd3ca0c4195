//! Questions about every call that a policy could meet.
//!
//! Only an UNSAT from Z3 proves, and only a call that the evaluator confirmed refutes. Everything
//! between the two, such as the building of examples, is free to guess.

mod diff;
mod example;
mod guarantee;
mod names;
mod question;
mod sequence;
mod side;
mod space;
mod texts;
mod tree;
mod validity;
mod warning;

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

pub use diff::{Change, Diff, Finding, ToolDiff, diff};
pub use guarantee::{Guaranteed, guarantees, require_guarantees};
pub use question::Outcome;
pub use sequence::{Confirm, Exposed, Exposure, PerKey, Sequential, Standing, exposure, sequences};
pub use warning::warnings;

use crate::engine::Engine;

/// How long Z3 may work on one question.
const QUESTION_LIMIT: Duration = Duration::from_secs(5);
/// Starting Z3 on another thread costs about as much as this many questions.
const QUESTIONS_A_THREAD: usize = 64;
/// Z3 recurses over formulas, as on a main thread.
const STACK_BYTES: usize = 8 << 20;

/// How many threads about this many questions are worth.
fn threads_for(questions: usize) -> usize {
    match questions / QUESTIONS_A_THREAD {
        0 | 1 => 1,
        wanted => thread::available_parallelism().map_or(1, NonZero::get).min(wanted),
    }
}

/// The results of `work`, in the order of `items`.
fn for_each<T: Sync, R: Send>(
    items: &[T],
    questions: usize,
    work: impl Fn(&mut Engine, &T) -> R + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let run = || {
        let mut engine = None;
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let taken = indices.map_while(|index| Some((index, items.get(index)?)));
        let results = taken.map(|(index, item)| {
            (index, work(engine.get_or_insert_with(|| Engine::new(QUESTION_LIMIT)), item))
        });
        results.collect::<Vec<_>>()
    };
    let mut results = thread::scope(|scope| {
        // A thread that cannot be started leaves its share to the others.
        let start = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run).ok();
        let others: Vec<_> = (1..threads_for(questions)).filter_map(start).collect();
        let mut results = run();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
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
