//! Gathers commands into entries. One entry costs a sync on every replica, however many commands it holds.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use mitr_format::log::{Batch, Packed, Packer};
use openraft::errors::{ClientWriteError, RaftError};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::Cluster;
use crate::cluster::RETRY_PAUSE;
use crate::peers::Lane;
use crate::types::Unavailable;
use crate::wire::{Message, Written};

/// A batch takes no further command once it is this large.
const BATCH_BYTES: usize = 1 << 20;
/// How long a batch waits for the one before it. Between regions many are under way at once.
const LINGER: Duration = Duration::from_millis(5);
const BATCHES_UNDER_WAY_MAX: usize = 256;
/// How long a forwarding node waits to apply an entry itself, so that its caller's next read sees it.
const OWN_APPLY_WAIT: Duration = Duration::from_millis(10);

pub struct Committed {
    /// Pass it to [`Cluster::applied`] to wait for this node's own copy.
    pub entries: u64,
    pub outcome: Bytes,
}

pub(crate) struct Waiting {
    command: Vec<u8>,
    reply: oneshot::Sender<Result<Committed, Unavailable>>,
}

impl Cluster {
    /// Ends once a majority has synced the command and the leader has applied it. It waits for a leader
    /// without end, so the caller sets the deadline, and bounds how many wait.
    pub async fn propose(&self, command: Vec<u8>) -> Result<Committed, Unavailable> {
        let (reply, answer) = oneshot::channel();
        self.waiting.send(Waiting { command, reply }).map_err(Unavailable::unknown)?;
        answer.await.map_err(Unavailable::unknown)?
    }

    /// Commits a command although the clocks are [`crate::Doubt::Ahead`], if they still show about this `time`.
    pub async fn propose_at(&self, command: &[u8], time: i64) -> Result<Committed, Unavailable> {
        let mut commands = Packer::default();
        commands.push(command);
        let Written { index, outcomes } = self.write(commands.finish(), Some(time)).await?;
        Ok(Committed { entries: index + 1, outcome: outcomes.into_iter().next().unwrap_or_default() })
    }

    pub(crate) async fn gather(self: Arc<Cluster>, mut queue: mpsc::UnboundedReceiver<Waiting>) {
        let mut under_way = JoinSet::new();
        while let Some(first) = queue.recv().await {
            while under_way.try_join_next().is_some() {}
            if under_way.len() >= BATCHES_UNDER_WAY_MAX {
                under_way.join_next().await;
            } else if !under_way.is_empty() {
                let _ = timeout(LINGER, under_way.join_next()).await;
            }
            let (mut bytes, mut batch) = (first.command.len(), vec![first]);
            while bytes < BATCH_BYTES
                && let Ok(next) = queue.try_recv()
            {
                bytes += next.command.len();
                batch.push(next);
            }
            under_way.spawn(self.clone().send(batch));
        }
    }

    async fn send(self: Arc<Cluster>, mut batch: Vec<Waiting>) {
        let written = loop {
            batch.retain(|waiting| !waiting.reply.is_closed());
            if batch.is_empty() {
                return;
            }
            let mut commands =
                Packer::with_capacity(batch.iter().map(|waiting| waiting.command.len() + 4).sum());
            batch.iter().for_each(|waiting| commands.push(&waiting.command));
            let all_gone = async {
                for waiting in &mut batch {
                    waiting.reply.closed().await;
                }
            };
            tokio::select! {
                written = self.write(commands.finish(), None) => match written {
                    Err(Unavailable::NoLeader | Unavailable::NoClock) => sleep(RETRY_PAUSE).await,
                    written => break written,
                },
                () = all_gone => return,
            }
        };
        match written {
            Ok(Written { index, outcomes }) => {
                let _ = timeout(OWN_APPLY_WAIT, self.applied(index + 1)).await;
                for (waiting, outcome) in batch.into_iter().zip(outcomes) {
                    let _ = waiting.reply.send(Ok(Committed { entries: index + 1, outcome }));
                }
            }
            Err(error) => batch.into_iter().for_each(|waiting| drop(waiting.reply.send(Err(error.clone())))),
        }
    }

    /// Has the leader write one entry.
    pub(crate) async fn write(
        &self,
        commands: Packed,
        accepted: Option<i64>,
    ) -> Result<Written, Unavailable> {
        let call = match accepted {
            None => Message::Write(commands.clone()),
            Some(time) => Message::WriteAt(commands.clone(), time),
        };
        self.at_leader(Lane::Log, &call, self.write_here(commands, accepted)).await
    }

    pub(crate) async fn write_here(
        &self,
        commands: Packed,
        accepted: Option<i64>,
    ) -> Result<Written, Unavailable> {
        let time = self.peers.clock.now_accepting(accepted).map_err(|_| Unavailable::NoClock)?;
        match self.raft.client_write(Batch { time, commands }).await {
            Ok(written) => Ok(Written { index: written.log_id.index, outcomes: written.data }),
            // openraft gives this only before it appends.
            Err(RaftError::APIError(ClientWriteError::ForwardToLeader(_))) => Err(Unavailable::NoLeader),
            Err(RaftError::APIError(_)) => Err(Unavailable::unknown("the leader changed")),
            Err(RaftError::Fatal(fatal)) => Err(Unavailable::unknown(fatal)),
        }
    }
}
