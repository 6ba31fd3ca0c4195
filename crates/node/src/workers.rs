//! The threads that own Z3's solvers. Large inputs are parsed on them too, off the threads that keep Raft alive.

use std::cell::Cell;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use mitr_client::{Error, ErrorKind};
use mitr_gate::Prover;
use tokio::sync::oneshot;

/// Z3 and the evaluator recurse.
pub(crate) const STACK_BYTES: usize = 16 << 20;

struct Job {
    solver_timeout: Duration,
    work: Box<dyn FnOnce(&mut Prover) + Send>,
}

/// The threads end when this is dropped. Admission bounds their queue.
pub(crate) struct Workers(Vec<Worker>);

struct Worker {
    jobs: mpsc::Sender<Job>,
    /// Its jobs, the running one included.
    load: Arc<AtomicUsize>,
}

impl Workers {
    pub fn start(threads: usize) -> io::Result<Workers> {
        let start = |_| {
            let ((jobs, queue), load) = (mpsc::channel(), Arc::default());
            let (thread, counted) = (std::thread::Builder::new().name("solver".into()), Arc::clone(&load));
            thread.stack_size(STACK_BYTES).spawn(move || work(queue, &counted))?;
            Ok(Worker { jobs, load })
        };
        (0..threads).map(start).collect::<io::Result<_>>().map(Workers)
    }

    /// Work that nobody waits for any more is skipped.
    pub async fn run<T: Send + 'static>(
        &self,
        solver_timeout: Duration,
        work: impl FnOnce(&mut Prover) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        let work = Box::new(move |prover: &mut Prover| {
            if !reply.is_closed() {
                let _ = reply.send(work(prover));
            }
        });
        // The first of the least busy, so that a quiet node uses one thread, whose caches are warm.
        if let Some(worker) = self.0.iter().min_by_key(|worker| worker.load.load(Ordering::Relaxed)) {
            worker.load.fetch_add(1, Ordering::Relaxed);
            // If the thread is gone the job is dropped, and with it the reply.
            let _ = worker.jobs.send(Job { solver_timeout, work });
        }
        answer.await.map_err(|_| {
            ErrorKind::Unavailable.error("internal", "deciding this call failed; see the node's log")
        })?
    }
}

fn work(jobs: mpsc::Receiver<Job>, load: &AtomicUsize) {
    for Job { solver_timeout, work } in jobs {
        let _ = catch_unwind(AssertUnwindSafe(|| with_own_prover(solver_timeout, work)));
        load.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Lends this thread's prover. One that was in use during a panic is not kept.
pub(crate) fn with_own_prover<T>(solver_timeout: Duration, work: impl FnOnce(&mut Prover) -> T) -> T {
    thread_local!(static KEPT: Cell<Option<(Duration, Prover)>> = const { Cell::new(None) });
    let kept = KEPT.take().filter(|(timeout, _)| *timeout == solver_timeout);
    let mut prover = kept.map_or_else(|| Prover::new(solver_timeout), |(_, prover)| prover);
    let result = work(&mut prover);
    KEPT.set(Some((solver_timeout, prover)));
    result
}
