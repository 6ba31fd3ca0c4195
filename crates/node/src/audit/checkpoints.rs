//! The leader gathers a majority's signatures on its root, and records them.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use mitr_engine::act::Act;
use mitr_ledger::checkpoint::{Checkpoint, Note, Signature};
use mitr_ledger::{History, Voters, records};
use tokio::time::{sleep, timeout};

use super::question::{Question, SIGNING_TIME, ask};
use crate::error::{Class, Error, unavailable};
use crate::node::Node;

/// The replicated note that holds the last checkpoint, so that a proposal can be guarded by it.
pub(super) const LAST: &str = "audit.checkpoint";

/// With the trips to sign and to commit, a record is covered within a second.
const PAUSE: Duration = Duration::from_millis(250);
const COVERING_TIME: Duration = Duration::from_secs(8);
const COVERING_POLL: Duration = Duration::from_millis(40);

pub(super) async fn run(node: &Arc<Node>) {
    let (mut covered, mut failing) = (0, false);
    loop {
        sleep(PAUSE).await;
        let size = node.head().records;
        if size == covered || !node.is_leader() {
            continue;
        }
        match advance(node).await {
            Ok(()) => (covered, failing) = (size, false),
            Err(error) => {
                if !std::mem::replace(&mut failing, true) {
                    tracing::warn!(%error, "cannot record a checkpoint");
                }
                node.probes.hurry();
            }
        }
    }
}

/// Records a checkpoint of the journal as it is, unless the last one covers it.
async fn advance(node: &Arc<Node>) -> Result<(), Error> {
    let next = node.with_history(|history, index| {
        if history.covers(history.size) {
            return Ok(None);
        }
        let (origin, voters) = history.signers()?;
        let checkpoint = Checkpoint { origin, size: history.size, root: index.root(history.size)? };
        Ok(Some((checkpoint, voters, history.checkpoint.as_ref().map(|(_, note)| note.to_string()))))
    });
    let Some((checkpoint, voters, last)) = next.await? else { return Ok(()) };
    let note = timeout(SIGNING_TIME, gather(node, &checkpoint, &voters)).await;
    let note = note.map_err(|_| unavailable("a majority of the voters did not sign in time"))??;
    // Who must sign follows from the last checkpoint, so that must still be the last.
    let committed = node.engine.change(|view| {
        if view.note(LAST).as_deref() != last.as_deref() {
            return Err(mitr_engine::Error::Overtaken("another checkpoint came first"));
        }
        Ok(Act::note(
            "checkpoint",
            &records::Checkpoint::from(note.clone()),
            Some((LAST, Some(note.to_string()))),
        ))
    });
    Ok(committed.await.map(drop)?)
}

async fn gather(node: &Arc<Node>, checkpoint: &Checkpoint, voters: &Voters) -> Result<Note, Error> {
    let question = &Question::Sign(checkpoint.clone());
    let mut asked = FuturesUnordered::new();
    for name in voters.names() {
        asked.push(async move { (name, ask::<Signature>(node, name, question).await) });
    }
    let (mut signatures, mut refusals) = (Vec::new(), Vec::new());
    while let Some((name, answer)) = asked.next().await {
        match answer {
            Ok(signature) => signatures.push(signature),
            Err(why) => refusals.push(format!("{name}: {why}")),
        }
        if signatures.len() >= voters.majority()
            && let Some(note) = voters.note(checkpoint, signatures.iter())
        {
            return Ok(note);
        }
    }
    Err(unavailable(format!(
        "no majority signs the first {} records ({})",
        checkpoint.size,
        refusals.join("; ")
    )))
}

/// Waits for a checkpoint that covers the first `size` records. Gives the `seq` of its own record too.
pub(crate) async fn covering(node: &Arc<Node>, size: u64) -> Result<(u64, Note), Error> {
    let covering = move |history: &History| history.checkpoint.clone().filter(|_| history.covers(size));
    until(node, COVERING_TIME, covering).await?.ok_or_else(|| {
        Error::new(
            Class::Unavailable,
            "no_checkpoint",
            "a majority of the voters has not signed the journal yet",
        )
    })
}

/// Waits at most `time` for the history to hold something.
pub(crate) async fn until<T: Send + 'static>(
    node: &Arc<Node>,
    time: Duration,
    find: impl Fn(&History) -> Option<T> + Clone + Send + 'static,
) -> Result<Option<T>, Error> {
    let polling = async {
        loop {
            let find = find.clone();
            if let Some(found) = node.with_history(move |history, _| Ok(find(history))).await? {
                return Ok(found);
            }
            sleep(COVERING_POLL).await;
        }
    };
    timeout(time, polling).await.ok().transpose()
}
