use std::sync::Arc;

use mitr_client::api::{
    AwaitCheckpointRequest, Checkpoint, ConsistencyProof, InclusionProof, ProveConsistencyRequest,
    ProveInclusionRequest, ShowCheckpointRequest,
};
use mitr_format::Caller;
use mitr_ledger::checkpoint::Note;
use mitr_ledger::{Record, tree};

use super::reading::freshen;
use crate::audit::checkpoints::covering;
use crate::error::{Class, Error};
use crate::node::Node;

pub(super) async fn show_checkpoint(
    node: Arc<Node>,
    _: Arc<Caller>,
    _: ShowCheckpointRequest,
) -> Result<Checkpoint, Error> {
    describe(&node, last(&node).await?).await
}

pub(super) async fn await_checkpoint(
    node: Arc<Node>,
    _: Arc<Caller>,
    _: AwaitCheckpointRequest,
) -> Result<Checkpoint, Error> {
    node.engine.catch_up().await?;
    let size = node.engine.state().size();
    describe(&node, covering(&node, size).await?).await
}

async fn last(node: &Arc<Node>) -> Result<(u64, Note), Error> {
    let last = node.with_history(|history, _| Ok(history.checkpoint.clone())).await?;
    last.ok_or_else(|| Error::new(Class::NotFound, "no_checkpoint", "no checkpoint is recorded yet"))
}

async fn describe(node: &Arc<Node>, (seq, note): (u64, Note)) -> Result<Checkpoint, Error> {
    let ts =
        node.with_index(move |index| Ok(Record { seq, line: index.line(seq)? }.start()?.ts.into())).await?;
    let (size, root) = (note.checkpoint.size, hex::encode(note.checkpoint.root));
    Ok(Checkpoint { note: note.to_string(), origin: note.checkpoint.origin, size, root, seq, ts })
}

async fn tree_size(node: &Arc<Node>, asked: Option<u64>) -> Result<u64, Error> {
    freshen(node).await;
    match asked {
        Some(size) => Ok(size),
        None => Ok(last(node).await?.1.checkpoint.size),
    }
}

pub(super) async fn inclusion(
    node: Arc<Node>,
    _: Arc<Caller>,
    request: ProveInclusionRequest,
) -> Result<InclusionProof, Error> {
    let (seq, size) = (request.seq, tree_size(&node, request.size).await?);
    node.with_index(move |index| {
        let proof = index.inclusion(seq, size)?.iter().map(hex::encode).collect();
        let leaf = hex::encode(tree::leaf(index.line(seq)?.as_bytes()));
        Ok(InclusionProof { seq, size, leaf, root: hex::encode(index.root(size)?), proof })
    })
    .await
}

pub(super) async fn consistency(
    node: Arc<Node>,
    _: Arc<Caller>,
    request: ProveConsistencyRequest,
) -> Result<ConsistencyProof, Error> {
    let (old_size, size) = (request.old_size, tree_size(&node, request.size).await?);
    node.with_index(move |index| {
        let proof = index.consistency(old_size, size)?.iter().map(hex::encode).collect();
        let (old_root, root) = (hex::encode(index.root(old_size)?), hex::encode(index.root(size)?));
        Ok(ConsistencyProof { old_size, size, old_root, root, proof })
    })
    .await
}
