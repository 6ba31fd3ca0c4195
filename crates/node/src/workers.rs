//! The threads that own Z3's solvers. Large inputs are parsed on them too, off the threads that keep Raft alive.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use mitr_engine::{Event, Host, Job};
use mitr_format::Caller;

use crate::admission::Admission;
use crate::error::{Error, internal};
use crate::metrics::counts;

/// Z3 and the evaluator recurse.
pub(crate) const STACK_BYTES: usize = 16 << 20;

/// The threads end when this is dropped. Admission bounds their queue.
pub(crate) struct Workers {
    threads: Vec<Worker>,
    admission: Arc<Admission>,
}

struct Worker {
    jobs: mpsc::Sender<Job>,
    /// Its jobs, the running one included.
    load: Arc<AtomicUsize>,
}

impl Workers {
    pub fn start(threads: usize, admission: Arc<Admission>) -> io::Result<Workers> {
        let start = |_| {
            let ((jobs, queue), load) = (mpsc::channel(), Arc::default());
            let (thread, counted) = (std::thread::Builder::new().name("solver".into()), Arc::clone(&load));
            thread.stack_size(STACK_BYTES).spawn(move || work(queue, &counted))?;
            Ok(Worker { jobs, load })
        };
        Ok(Workers { threads: (0..threads).map(start).collect::<io::Result<_>>()?, admission })
    }
}

fn work(jobs: mpsc::Receiver<Job>, load: &AtomicUsize) {
    for job in jobs {
        let _ = catch_unwind(AssertUnwindSafe(job));
        load.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Host for Workers {
    fn run_for(&self, _: &Caller, job: Job) {
        // The first of the least busy, so that a quiet node uses one thread, whose caches are warm.
        if let Some(worker) = self.threads.iter().min_by_key(|worker| worker.load.load(Ordering::Relaxed)) {
            worker.load.fetch_add(1, Ordering::Relaxed);
            // If the thread is gone the job is dropped, and with it its reply.
            let _ = worker.jobs.send(job);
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
