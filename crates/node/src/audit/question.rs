//! What one replica asks another about its evidence.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use mitr_format::node_id;
use mitr_ledger::checkpoint::{Checkpoint, Signature};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::keys;
use crate::node::Node;
use crate::probes::Position;

pub(super) const SIGNING_TIME: Duration = Duration::from_secs(4);

/// New ones go at the end.
#[derive(Serialize, Deserialize)]
pub(crate) enum Question {
    /// Answered with a signature, unless the replica has another root.
    Sign(Checkpoint),
    /// Answered with the replica's reading at this probe, if it took one.
    Reading(Position),
    /// Answered with a [`keys::Rotation`]. From version 2.
    NextKey,
}

pub(crate) async fn answer(node: Arc<Node>, question: Bytes) -> Result<Bytes, String> {
    match postcard::from_bytes(&question).map_err(|error| error.to_string())? {
        Question::Sign(checkpoint) => encode(&sign(&node, checkpoint).await?),
        Question::Reading(position) => encode(&node.probes.reading(position).await),
        Question::NextKey => encode(&keys::prepare(node).await.map_err(|error| error.message)?),
    }
}

pub(crate) async fn ask<T: DeserializeOwned>(
    node: &Arc<Node>,
    name: &str,
    question: &Question,
) -> Result<T, String> {
    let question = encode(question)?;
    let answer = if name == node.config.name {
        answer(node.clone(), question).await?
    } else {
        node.replica.ask_node(node_id(name).ok_or("no such node")?, question).await?
    };
    postcard::from_bytes(&answer).map_err(|error| error.to_string())
}

fn encode(message: &impl Serialize) -> Result<Bytes, String> {
    postcard::to_stdvec(message).map(Bytes::from).map_err(|error| error.to_string())
}

/// Signs a root only if this replica computes the same.
async fn sign(node: &Arc<Node>, checkpoint: Checkpoint) -> Result<Signature, String> {
    let (size, mut head) = (checkpoint.size, node.replica.store.head.subscribe());
    // If the records do not come, the index says so.
    let _ = timeout(SIGNING_TIME, head.wait_for(|head| head.records >= size)).await;
    let root = node.with_index(move |index| index.root(size)).await.map_err(|error| error.message)?;
    if root != checkpoint.root || node.engine.state().cluster().origin != checkpoint.origin {
        return Err("it has another root".into());
    }
    keys::sign(node, &checkpoint).await.map_err(|error| error.message)
}
