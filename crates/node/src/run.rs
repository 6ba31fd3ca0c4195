//! A node's life. Each run has a Tokio runtime of its own, so when the disk fails all of it is dropped, and the
//! next run starts from what was synced, as after a crash.

use std::io::{self, ErrorKind};
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, anyhow};
use futures_util::FutureExt;
use mitr_ledger::Head;
use mitr_raft::{Cluster, Identity, Peers, Storage};
use mitr_state::{Command, Limit, State};
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::config::Config;
use crate::folder::{Folder, Secrets};
use crate::front::{self, Front};
use crate::mend::{self, Mending};
use crate::node::Node;
use crate::replica::{self, Replica};
use crate::{api, audit, members, peer, workers};

const RETRY_PAUSE: Duration = Duration::from_secs(1);
const STEP_DOWN_TIMEOUT: Duration = Duration::from_secs(3);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
/// Lets the last answers reach their sockets, and peers finish what they forwarded.
const LAST_ANSWERS: Duration = Duration::from_millis(100);
const REPLACE: &str = "this node cannot come back under its name; \
    replace it with `mitr cluster remove`, if it is still a member, and `mitr cluster add`";

/// Why a run ended, unless it was asked to.
enum End {
    /// The disk may recover.
    Fault(String),
    /// The replica differs from the others.
    Wrong(String),
    Fatal(anyhow::Error),
}

impl From<io::Error> for End {
    fn from(error: io::Error) -> End {
        match error.kind() {
            ErrorKind::InvalidData => End::Fatal(anyhow!("{error}; {REPLACE}")),
            _ => End::Fault(error.to_string()),
        }
    }
}

struct Life {
    folder: Folder,
    config: Config,
    secrets: Secrets,
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    stop: watch::Receiver<bool>,
}

/// Serves a node's folder until SIGTERM or SIGINT.
pub fn serve(path: &Path) -> anyhow::Result<()> {
    let folder = Folder(path.to_owned());
    anyhow::ensure!(
        folder.config().exists(),
        "{} holds no node.toml; `mitr init DIR` writes DIR/n1 and the rest. If it was emptied: {REPLACE}",
        path.display()
    );
    let (config, _lock, secrets) = (Config::read(&folder.config())?, folder.lock()?, folder.secrets()?);
    let tls = front::acceptor(&secrets.tls).context("cannot use node.pem and node.key")?;
    let listener =
        TcpListener::bind(config.listen).with_context(|| format!("cannot listen on {}", config.listen))?;
    listener.set_nonblocking(true)?;
    let z3 = mitr_solver::z3_version();
    tracing::info!(node = config.name, listen = %config.listen, tls = config.tls, %z3, "starting");
    if z3.is_below_floor() {
        tracing::warn!(%z3, "this Z3 is older than the z3 crate asks for; the release archive has a current one");
    }
    let (stopper, stop) = watch::channel(false);
    let life = Life { folder, tls: config.tls.then_some(tls), config, secrets, listener, stop };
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
            let ended = runtime.block_on(self.run(last.take(), &mut peers));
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

    async fn run(&self, last: Option<End>, started: &mut Weak<Peers>) -> Result<(), End> {
        let listener = tokio::net::TcpListener::from_std(self.listener.try_clone()?)?;
        let (front, mut stop) = (Front::start(listener, self.tls.clone()), self.stop.clone());
        let node = tokio::select! {
            node = self.start(last, &front, started) => node?,
            _ = stop.wait_for(|stop| *stop) => return Ok(()),
        };
        let address = self.config.peer_listen;
        let listener = tokio::net::TcpListener::bind(address).await;
        let listener = listener.with_context(|| format!("cannot listen on {address}")).map_err(End::Fatal)?;
        let asked = node.clone();
        let answerer = Box::new(move |from, question| peer::answer(asked.clone(), from, question).boxed());
        let peer_server = tokio::spawn(node.cluster.clone().serve(listener, answerer));
        tokio::spawn(members::run(node.clone()));
        tokio::spawn(audit::run(node.clone()));
        tokio::spawn(mend::scrub(node.clone()));
        front.open(api::router(&node));

        let mut wrong = node.wrong.subscribe();
        let end = tokio::select! {
            _ = stop.wait_for(|stop| *stop).map(drop) => None,
            cause = node.cluster.stopped() => Some(End::Fault(cause)),
            cause = mend::lost_end(&node) => Some(End::Fault(cause)),
            cause = node.peers.expelled() => Some(End::Fatal(anyhow!("{cause}; {REPLACE}"))),
            _ = wrong.changed() => node.wrong.borrow().clone().map(End::Wrong),
            ended = peer_server => Some(End::Fatal(anyhow!("cannot serve peers: {ended:?}"))),
        };
        match &end {
            Some(End::Fault(cause)) => node.abandon(front.close("storage", cause)),
            Some(End::Wrong(cause)) => node.abandon(front.close("diverged", cause)),
            Some(End::Fatal(cause)) => node.abandon(front.close("stopping", cause)),
            None => {
                let _ = timeout(STEP_DOWN_TIMEOUT, members::step_down(&node)).await;
                let stopping = front.close("stopping", "this node is stopping");
                let _ = timeout(DRAIN_TIMEOUT, node.admission.drained()).await;
                node.abandon(stopping);
                sleep(LAST_ANSWERS).await;
            }
        }
        node.cluster.shut_down().await;
        sleep(LAST_ANSWERS).await;
        end.map_or(Ok(()), Err)
    }

    async fn start(
        &self,
        last: Option<End>,
        front: &Front,
        started: &mut Weak<Peers>,
    ) -> Result<Arc<Node>, End> {
        match last {
            Some(End::Wrong(cause)) => {
                front.close("diverged", cause);
                std::future::pending::<()>().await;
            }
            Some(End::Fault(cause)) => self.await_room(front, &cause).await,
            _ => {}
        }
        let raft = self.folder.raft();
        let open = move || {
            let (storage, snapshot) = Storage::open(&raft)?;
            io::Result::Ok((
                storage,
                snapshot.map(|bytes| replica::decode(&bytes)).transpose()?.unwrap_or_default(),
            ))
        };
        let (storage, (head, state)): (_, (Head, State)) =
            spawn_blocking(open).await.map_err(io::Error::other)??;
        if state.settings().value(Limit::VersionMin) > Command::VERSION {
            return Err(End::Fatal(anyhow!("the cluster's version_min needs a later release of mitr")));
        }
        let peers = Peers::new(self.identity().map_err(End::Fatal)?, &storage);
        *started = Arc::downgrade(&peers);
        peers.set_roster(members::roster(&state));
        let mending = Mending::new(self.folder.journal(), peers.clone());
        while !mitr_ledger::ends_at(&self.folder.journal(), &head)? {
            sleep(RETRY_PAUSE / 2).await;
            if let Err(error) = mending.check(&head, Duration::ZERO).await {
                if state.members().len() == 1 {
                    return Err(End::Fatal(
                        error.context("put the journal back from a copy, or restore a backup"),
                    ));
                }
                front.close("storage", format!("{error:#}"));
            }
        }
        let replica = Arc::new(Replica::open(&self.folder, head, state, peers.clone(), mending)?);
        let cluster =
            Cluster::start(peers.clone(), storage, replica.clone(), self.config.raft_timing()).await?;
        Ok(Node::new((&self.folder, &self.config, &self.secrets), replica, cluster, peers)?)
    }

    async fn await_room(&self, front: &Front, cause: &str) {
        front.close("storage", cause);
        loop {
            sleep(RETRY_PAUSE).await;
            let folder = self.folder.clone();
            if let Ok(Ok(())) = spawn_blocking(move || folder.probe_room()).await {
                return;
            }
        }
    }

    fn identity(&self) -> anyhow::Result<Identity> {
        Ok(Identity {
            id: self.config.id()?,
            cluster: self.config.cluster.clone(),
            region: self.config.region.clone(),
            address: self.config.peer_address.clone(),
            fixed_addresses: self.config.fixed_addresses()?,
            tls: self.secrets.tls.clone(),
        })
    }
}
