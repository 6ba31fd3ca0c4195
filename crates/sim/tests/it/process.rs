//! A process: a Tokio runtime with a paused clock, which runs only when it is stepped.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::oneshot;
use tokio::time::{Instant, advance, sleep_until};

use crate::world::World;

pub const TICK: Duration = Duration::from_millis(2);

pub struct Process {
    runtime: Runtime,
    /// Its own clock and the true time when it started.
    born: (Instant, Duration),
    pub port: Port,
    alive: oneshot::Sender<()>,
}

/// How other processes reach one.
#[derive(Clone)]
pub struct Port {
    handle: Handle,
    pub death: Shared<BoxFuture<'static, ()>>,
}

impl Port {
    /// The process goes on with `work` even if the caller gives up. `None` if it dies first.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> BoxFuture<'static, Option<T>> {
        let (task, death) = (self.handle.spawn(work), self.death.clone());
        async move {
            tokio::select! {
                biased;
                () = death => None,
                done = task => done.ok(),
            }
        }
        .boxed()
    }
}

impl Process {
    pub fn start(world: &World) -> Process {
        let mut builder = Builder::new_current_thread();
        #[cfg(tokio_unstable)]
        builder
            .rng_seed(tokio::runtime::RngSeed::from_bytes(&world.number(0..u64::MAX).to_le_bytes()))
            .unhandled_panic(tokio::runtime::UnhandledPanic::ShutdownRuntime);
        let runtime = builder.enable_time().start_paused(true).build().unwrap();
        let (born, (alive, death)) =
            ((runtime.block_on(async { Instant::now() }), *world.elapsed.lock()), oneshot::channel());
        let port = Port { handle: runtime.handle().clone(), death: death.map(drop).boxed().shared() };
        Process { runtime, born, port, alive }
    }

    pub fn handle(&self) -> &Handle {
        self.runtime.handle()
    }

    /// Keep what this returns until the run is over. A crash runs no destructors, and a runtime would run them in an
    /// order that does not repeat.
    pub fn kill(self) -> Runtime {
        drop(self.alive);
        self.runtime
    }

    /// Runs its tasks until the true time. One that was not stepped for a while finds that time has passed.
    pub fn step(&self, world: &World) {
        let due = self.born.0 + (*world.elapsed.lock() - self.born.1);
        self.runtime.block_on(async {
            let missed = due.duration_since(Instant::now()).saturating_sub(TICK);
            if !missed.is_zero() {
                advance(missed).await;
            }
            sleep_until(due).await;
        });
    }
}
