//! Rotating this node's checkpoint key.
//!
//! The node makes the next key, and a `member` record names it. The old key signs until a checkpoint covers that
//! record, as the verifiers demand, and is then deleted.

use std::sync::Arc;
use std::time::Duration;

use mitr_ledger::checkpoint::{Checkpoint, Signature};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use crate::error::{Class, Error, internal};
use crate::node::Node;
use crate::workers::blocking;

const TICK: Duration = Duration::from_millis(500);

/// Two public keys. The node keeps `to` for as long as the members list `from`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Rotation {
    pub from: [u8; 32],
    pub to: [u8; 32],
}

pub(super) async fn run(node: &Arc<Node>) {
    loop {
        sleep(TICK).await;
        if let Err(error) = settle(node).await {
            tracing::warn!(%error, "cannot delete the old checkpoint key yet");
        }
    }
}

/// Signs with the key that the journal's verifiers will expect.
pub(super) async fn sign(node: &Arc<Node>, checkpoint: &Checkpoint) -> Result<Signature, Error> {
    let (name, is_rotating) = (&node.config.name, node.secrets.signing_keys.lock().next().is_some());
    let voters = match is_rotating {
        true => Some(node.with_history(|history, _| history.signers()).await?.1),
        false => None,
    };
    let wanted = voters.as_ref().and_then(|voters| voters.key_of(name));
    Ok(checkpoint.sign(name, node.secrets.signing_keys.lock().pick(wanted)))
}

pub(super) async fn prepare(node: Arc<Node>) -> Result<Rotation, Error> {
    node.engine.catch_up().await?;
    settle(&node).await?;
    blocking(move || {
        let mut keys = node.secrets.signing_keys.lock();
        let from = listed_key(&node).ok_or(mitr_engine::Error::NoSuchMember)?.0;
        match keys.prepare().map_err(|error| internal(format!("{error:#}")))?.to_bytes() {
            to if to == from => {
                Err(Error::new(Class::Unavailable, "no_checkpoint", "its last key is not in use yet"))
            }
            to => Ok(Rotation { from, to }),
        }
    })
    .await
}

/// This node's key among the members, and the `seq` of their last change.
fn listed_key(node: &Node) -> Option<([u8; 32], u64)> {
    let state = node.engine.state();
    Some((state.members().get(&node.config.name)?.key, state.members_seq()))
}

/// Deletes the old key, if no checkpoint can need it again.
async fn settle(node: &Arc<Node>) -> Result<(), Error> {
    let Some(next) = node.secrets.signing_keys.lock().next() else { return Ok(()) };
    let Some((_, seq)) = listed_key(node).filter(|(key, _)| key == next.as_bytes()) else { return Ok(()) };
    if node.with_history(|history, _| Ok(history.signed())).await? <= seq {
        return Ok(());
    }
    let node = node.clone();
    blocking(move || {
        let mut keys = node.secrets.signing_keys.lock();
        if keys.next() == Some(next) {
            keys.advance().map_err(|error| internal(format!("{error:#}")))?;
            tracing::info!("rotated the checkpoint key");
        }
        Ok(())
    })
    .await
}
