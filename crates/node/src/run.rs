//! A node's life. Each run has a Tokio runtime of its own, so when the disk fails all of it is dropped, and the
//! next run starts from what was synced, as after a crash.

use std::io;
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, anyhow};
use futures_util::FutureExt;
use mitr_archive::{Archiver, Buckets};
use mitr_format::{Live, Version};
use mitr_ledger::{Head, Index, Local};
use mitr_raft::{Grpc, Identity, Peers};
use mitr_replica::{End, Opened, Watcher};
use mitr_state::State;
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use crate::admission::Admission;
use crate::config::Config;
use crate::folder::Folder;
use crate::listener::Listener;
use crate::node::Node;
use crate::probes::Probes;
use crate::secrets::Secrets;
use crate::workers::{self, Workers};
use crate::{api, audit, notices};

const RETRY_PAUSE: Duration = Duration::from_secs(1);
const STEP_DOWN_TIMEOUT: Duration = Duration::from_secs(3);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
/// Lets the last answers reach their sockets, and peers finish what they forwarded.
const LAST_ANSWERS: Duration = Duration::from_millis(100);

/// What is given for one process, where `node.toml` would keep it for all.
#[derive(Clone, Copy, Default)]
pub struct Options {
    /// The node keeps the cluster at its version.
    pub pin: bool,
}

/// Passes what is applied on to the index and the probes.
struct Followers(Arc<Index>, Arc<Probes>);

impl Watcher for Followers {
    fn published(&self, head: &Head) {
        self.0.publish(head);
    }

    fn moved(&self, local: &Local) {
        self.0.move_to(local);
    }

    fn probed(&self, probe: (i64, u64), live: &Live, head: &Head) {
        self.1.note(probe, live, head);
    }
}

struct Life {
    options: Options,
    folder: Folder,
    config: Config,
    secrets: Arc<Secrets>,
    listener: TcpListener,
    stop: watch::Receiver<bool>,
}

/// Serves a node's folder until SIGTERM or SIGINT.
pub fn serve(path: &Path, options: Options) -> anyhow::Result<()> {
    let folder = Folder(path.to_owned());
    anyhow::ensure!(
        folder.config().exists(),
        "{} holds no node.toml; `mitr init DIR` writes DIR/n1 and the rest. If it was emptied: {}",
        path.display(),
        End::REPLACE
    );
    let (config, _lock) = (Config::read(&folder.config())?, folder.lock()?);
    let secrets = Arc::new(Secrets::read(&folder, &config)?);
    let listener =
        TcpListener::bind(config.listen).with_context(|| format!("cannot listen on {}", config.listen))?;
    listener.set_nonblocking(true)?;
    let z3 = mitr_solver::z3_version();
    tracing::info!(node = config.name, listen = %config.listen, tls = config.tls, %z3, "starting");
    if z3.is_below_floor() {
        tracing::warn!(%z3, "this Z3 is older than the z3 crate asks for. MITR is tested on 4.8.12 too; `make dist` packs a current one");
    }
    let _exporting = mitr_telemetry::start("mitr", Some(&config.name));
    let (stopper, stop) = watch::channel(false);
    let life = Life { options, folder, config, secrets, listener, stop };
    Builder::new_current_thread().enable_all().thread_stack_size(workers::STACK_BYTES).build()?.block_on(
        async {
            let (mut terminate, mut interrupt) =
                (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
            tokio::spawn(async move {
                tokio::select! {
                    _ = terminate.recv() => {}
                    _ = interrupt.recv() => {}
                }
                stopper.send_replace(true);
            });
            spawn_blocking(move || life.supervise()).await?
        },
    )
}

impl Life {
    fn supervise(&self) -> anyhow::Result<()> {
        let mut last = None;
        while !*self.stop.borrow() {
            let (runtime, mut peers) = (self.runtime()?, Weak::new());
            let buckets = Arc::new(Buckets::default());
            let ended = runtime.block_on(self.run(last.take(), &mut peers, &buckets));
            buckets.close();
            drop(runtime);
            // A worker may hold the last of the run, and with it the log's writer.
            while peers.strong_count() > 0 {
                std::thread::sleep(Duration::from_millis(5));
            }
            match ended {
                Ok(()) => break,
                Err(End::Fatal(error)) => return Err(error),
                Err(End::Fault(ref cause) | End::Wrong(ref cause)) => tracing::error!("not serving: {cause}"),
            }
            last = ended.err();
        }
        tracing::info!("stopped");
        Ok(())
    }

    fn runtime(&self) -> io::Result<Runtime> {
        let mut builder = match self.config.threads() {
            1 => Builder::new_current_thread(),
            _ => Builder::new_multi_thread(),
        };
        builder
            .worker_threads(self.config.threads())
            .thread_stack_size(workers::STACK_BYTES)
            .enable_all()
            .build()
    }

    async fn run(
        &self,
        last: Option<End>,
        started: &mut Weak<Peers>,
        buckets: &Arc<Buckets>,
    ) -> Result<(), End> {
        let port = tokio::net::TcpListener::from_std(self.listener.try_clone()?)?;
        let (listener, mut stop) =
            (Listener::start(port, self.secrets.certificates.clients.clone()), self.stop.clone());
        let node = tokio::select! {
            node = self.start(last, &listener, started, buckets) => node?,
            _ = stop.wait_for(|stop| *stop) => return Ok(()),
        };
        let address = self.config.peer_listen;
        let port = tokio::net::TcpListener::bind(address).await;
        let port = port.with_context(|| format!("cannot listen on {address}")).map_err(End::Fatal)?;
        let (asked, grpc) = (node.clone(), self.grpc());
        let service =
            node.replica.service(Arc::new(move |it| audit::question::answer(asked.clone(), it).boxed()));
        let peer_server = tokio::spawn(async move { grpc.serve(port, service).await });
        tokio::spawn(chores(node.clone()));
        tokio::spawn(audit::run(node.clone()));
        tokio::spawn(notices::run(node.clone()));
        tokio::spawn(api::follow_issuers(node.clone()));
        listener.open(api::router(&node), &node);

        let mut wrong = node.wrong.subscribe();
        let end = tokio::select! {
            _ = stop.wait_for(|stop| *stop).map(drop) => None,
            end = node.replica.ended() => Some(end),
            _ = wrong.changed() => node.wrong.borrow().clone().map(End::Wrong),
            ended = peer_server => Some(End::Fatal(anyhow!("cannot serve peers: {ended:?}"))),
        };
        match &end {
            Some(End::Fault(cause)) => node.engine.abandon(listener.close("storage", cause)),
            Some(End::Wrong(cause)) => node.engine.abandon(listener.close("diverged", cause)),
            Some(End::Fatal(cause)) => node.engine.abandon(listener.close("stopping", cause)),
            None => {
                let _ = timeout(
                    STEP_DOWN_TIMEOUT,
                    node.replica.step_down(self.config.preferred_region.as_deref()),
                )
                .await;
                let stopping = listener.close("stopping", "this node is stopping");
                let _ = timeout(DRAIN_TIMEOUT, node.admission.drained()).await;
                node.engine.abandon(stopping);
                sleep(LAST_ANSWERS).await;
            }
        }
        node.replica.cluster.shut_down().await;
        sleep(LAST_ANSWERS).await;
        end.map_or(Ok(()), Err)
    }

    async fn start(
        &self,
        last: Option<End>,
        listener: &Listener,
        started: &mut Weak<Peers>,
        buckets: &Arc<Buckets>,
    ) -> Result<Arc<Node>, End> {
        match last {
            Some(End::Wrong(cause)) => {
                listener.close("diverged", cause);
                std::future::pending::<()>().await;
            }
            Some(End::Fault(cause)) => self.await_room(listener, &cause).await,
            _ => {}
        }
        let (config, identity) = (self.config.clone(), self.identity().map_err(End::Fatal)?);
        let identity = |state: &State| {
            let version_max = if self.options.pin { state.version() } else { Version::LATEST };
            Identity { version_max: version_max.number(), ..identity }
        };
        let opened = Opened::read(&self.folder.files(), identity, Arc::new(self.grpc())).await?;
        *started = Arc::downgrade(&opened.peers);
        opened.mend(|why| drop(listener.close("storage", why))).await?;
        let index = Arc::new(Index::open(opened.local(), &self.folder.index(), &opened.head)?);
        let (probes, admission) = (Arc::new(Probes::default()), Arc::new(Admission::new(&config)));
        let followers = Arc::new(Followers(index.clone(), probes.clone()));
        let workers = Arc::new(Workers::start(config.solver_threads(), admission.clone())?);
        let replica =
            opened.start(config.raft_timing(), &self.secrets.cluster_key, followers, workers).await?;
        let archiver = Archiver::new(&replica, buckets.clone());
        index.attach(archiver.archive.clone());
        let (engine, secrets) = (replica.engine.clone(), self.secrets.clone());
        let ((history, wrong), connections) = (Default::default(), listener.connections.clone());
        Ok(Arc::new(Node {
            config,
            secrets,
            replica,
            engine,
            index,
            archiver,
            history,
            probes,
            providers: mitr_identity::Providers::new(self.folder.0.join("issuers")),
            admission,
            connections,
            wrong,
        }))
    }

    async fn await_room(&self, listener: &Listener, cause: &str) {
        listener.close("storage", cause);
        loop {
            sleep(RETRY_PAUSE).await;
            let folder = self.folder.clone();
            if let Ok(Ok(())) = spawn_blocking(move || folder.probe_room()).await {
                return;
            }
        }
    }

    fn grpc(&self) -> Grpc {
        Grpc(self.secrets.certificates.peers.clone())
    }

    fn identity(&self) -> anyhow::Result<Identity> {
        Ok(Identity {
            id: self.config.id()?,
            cluster: self.config.cluster.clone(),
            region: self.config.region.clone(),
            address: self.config.peer_address.clone(),
            fixed_addresses: self.config.fixed_addresses()?,
            release: env!("CARGO_PKG_VERSION").into(),
            version_max: Version::LATEST.number(),
        })
    }
}

async fn chores(node: Arc<Node>) {
    let signed = |size| {
        audit::checkpoints::covering(&node, size).map(|it| it.map(drop).map_err(|error| error.message))
    };
    tokio::join!(
        node.replica.keep_members(node.config.preferred_region.as_deref(), signed),
        node.replica.store.scrub(|| node.index.rebuild()),
        node.replica.keep_erasing(),
        node.archiver.run(&node.replica),
    );
}
