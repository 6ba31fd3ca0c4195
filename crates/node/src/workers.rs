//! The threads that own Z3's solvers. Large inputs are parsed on them too, off the threads that keep Raft alive.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use mitr_client::{Error, ErrorKind};
use mitr_gate::Prover;
use parking_lot::Mutex;
use tokio::sync::oneshot;

/// Z3 and the evaluator recurse.
pub(crate) const STACK_BYTES: usize = 16 << 20;

struct Job {
    solver_timeout: Duration,
    work: Box<dyn FnOnce(&mut Prover) + Send>,
}

/// The threads end when this is dropped. Admission bounds their queue.
pub(crate) struct Workers(mpsc::Sender<Job>);

impl Workers {
    pub fn start(threads: usize) -> io::Result<Workers> {
        let (sender, jobs) = mpsc::channel();
        let jobs = Arc::new(Mutex::new(jobs));
        for _ in 0..threads {
            let jobs = jobs.clone();
            std::thread::Builder::new()
                .name("solver".into())
                .stack_size(STACK_BYTES)
                .spawn(move || work(&jobs))?;
        }
        Ok(Workers(sender))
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
        // If no thread is left the job is dropped, and with it the reply.
        let _ = self.0.send(Job { solver_timeout, work });
        answer.await.map_err(|_| {
            ErrorKind::Unavailable.error("internal", "deciding this call failed; see the node's log")
        })?
    }
}

fn work(jobs: &Mutex<mpsc::Receiver<Job>>) {
    let mut kept: Option<(Duration, Prover)> = None;
    let next = || jobs.lock().recv();
    while let Ok(Job { solver_timeout, work }) = next() {
        kept.take_if(|(timeout, _)| *timeout != solver_timeout);
        let (_, prover) = kept.get_or_insert_with(|| (solver_timeout, Prover::new(solver_timeout)));
        if catch_unwind(AssertUnwindSafe(|| work(prover))).is_err() {
            kept = None;
        }
    }
}
