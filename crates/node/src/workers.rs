//! The threads that own Z3's solvers. Large inputs are parsed on them too, off the threads that keep Raft alive.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, Thread};

use mitr_engine::{Event, Host, Job};
use mitr_format::Caller;
use parking_lot::{Mutex, MutexGuard};

use crate::admission::Admission;
use crate::error::{Error, internal};
use crate::metrics::counts;

/// Z3 and the evaluator recurse.
pub(crate) const STACK_BYTES: usize = 16 << 20;

/// To wake a thread costs about as much as a proof. So jobs wait for those of the calls that have arrived with
/// theirs, until there are this many.
const JOBS_A_WAKING: usize = 6;

type Token = [u8; 32];

/// The threads end when this is dropped. Admission bounds their queue.
pub(crate) struct Workers {
    queue: Arc<Mutex<Queue>>,
    admission: Arc<Admission>,
}

/// Callers take turns, and none has all the threads.
#[derive(Default)]
struct Queue {
    threads_each: usize,
    lanes: HashMap<Token, Lane>,
    /// The callers that have a job waiting.
    turns: VecDeque<Token>,
    /// The last one is woken first, so that a quiet node uses one thread, whose caches are warm.
    idle: Vec<Thread>,
    /// Jobs that an idle thread is yet to be woken for.
    unclaimed: usize,
    is_closed: bool,
}

#[derive(Default)]
struct Lane {
    waiting: VecDeque<Job>,
    running: usize,
}

impl Queue {
    fn start_next(&mut self) -> Option<(Token, Job)> {
        let may_run = |token| self.lanes.get(token).is_some_and(|lane| lane.running < self.threads_each);
        let token = self.turns.iter().position(may_run).and_then(|place| self.turns.remove(place))?;
        let lane = self.lanes.get_mut(&token)?;
        let job = lane.waiting.pop_front()?;
        lane.running += 1;
        self.turns.extend((!lane.waiting.is_empty()).then_some(token));
        Some((token, job))
    }

    fn finish(&mut self, token: &Token) {
        let Some(lane) = self.lanes.get_mut(token) else { return };
        lane.running -= 1;
        if lane.running == 0 && lane.waiting.is_empty() {
            self.lanes.remove(token);
        }
    }
}

impl Workers {
    /// One caller can keep `threads` busy, and there is one more.
    pub fn start(threads: usize, admission: Arc<Admission>) -> io::Result<Workers> {
        let queue = Arc::new(Mutex::new(Queue { threads_each: threads, ..Queue::default() }));
        let workers = Workers { queue, admission };
        for _ in 0..=threads {
            let (thread, queue) = (thread::Builder::new().name("solver".into()), workers.queue.clone());
            thread.stack_size(STACK_BYTES).spawn(move || work(queue.lock()))?;
        }
        Ok(workers)
    }
}

fn work(mut queue: MutexGuard<'_, Queue>) {
    let me = thread::current();
    loop {
        if let Some((token, job)) = queue.start_next() {
            MutexGuard::unlocked(&mut queue, || drop(catch_unwind(AssertUnwindSafe(job))));
            queue.finish(&token);
        } else if queue.is_closed {
            return;
        } else {
            queue.idle.push(me.clone());
            MutexGuard::unlocked(&mut queue, thread::park);
            // A thread can wake with no cause.
            queue.idle.retain(|other| other.id() != me.id());
        }
    }
}

fn wake(mut queue: MutexGuard<'_, Queue>) {
    let kept = queue.idle.len().saturating_sub(std::mem::take(&mut queue.unclaimed));
    let woken = queue.idle.split_off(kept);
    drop(queue);
    woken.iter().rev().for_each(Thread::unpark);
}

impl Drop for Workers {
    fn drop(&mut self) {
        let mut queue = self.queue.lock();
        queue.is_closed = true;
        queue.idle.iter().for_each(Thread::unpark);
    }
}

impl Host for Workers {
    fn run_for(&self, caller: &Caller, job: Job) {
        let mut guard = self.queue.lock();
        let queue = &mut *guard;
        let lane = queue.lanes.entry(caller.token_sha256).or_default();
        queue.turns.extend(lane.waiting.is_empty().then_some(caller.token_sha256));
        lane.waiting.push_back(job);
        if lane.running >= queue.threads_each || queue.idle.is_empty() {
            return;
        }
        queue.unclaimed += 1;
        match queue.unclaimed {
            1 => {
                drop(guard);
                let queue = self.queue.clone();
                tokio::spawn(async move { wake(queue.lock()) });
            }
            JOBS_A_WAKING.. => wake(guard),
            _ => {}
        }
    }

    fn run_long(&self, job: Job) {
        tokio::task::spawn_blocking(job);
    }

    fn is_quiet(&self) -> bool {
        self.admission.has_one_call()
    }

    fn observe(&self, event: Event<'_>) {
        counts::count(event);
    }
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(internal)?
}
