//! The journal's evidence: checkpoints, the comparison of replicas, seals and anchors. None of it is on a call's path.

mod anchors;
mod api;
mod calendar;
mod checkpoints;
mod compare;
mod seals;

use std::sync::Arc;

use bytes::Bytes;
use mitr_client::{Error, ErrorKind};
use mitr_ledger::checkpoint::Checkpoint;
use mitr_ledger::{History, Index, records};
use mitr_state::Change;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use api::routes;
pub(crate) use checkpoints::covering;
pub(crate) use compare::Probes;

use crate::node::Node;
use crate::peer;

/// What one replica asks another. New ones go at the end.
#[derive(Serialize, Deserialize)]
enum Question {
    /// Answered with a signature, unless the replica has another root.
    Sign(Checkpoint),
    /// Answered with the replica's reading at this probe, if it took one.
    Reading(compare::Position),
}

pub(crate) async fn run(node: Arc<Node>) {
    let node = &node;
    tokio::join!(
        checkpoints::run(node),
        compare::probe(node),
        compare::run(node),
        seals::run(node),
        anchors::run(node)
    );
}

pub(crate) async fn answer(node: &Arc<Node>, question: Bytes) -> Result<Bytes, String> {
    match postcard::from_bytes(&question).map_err(|error| error.to_string())? {
        Question::Sign(checkpoint) => {
            encode(&checkpoints::sign(node, checkpoint).await.map_err(|error| error.message)?)
        }
        Question::Reading(position) => encode(&node.replica.probes.reading(position).await),
    }
}

async fn ask<T: DeserializeOwned>(node: &Arc<Node>, name: &str, question: &Question) -> Result<T, String> {
    let question = encode(question)?;
    let answer = if name == node.name {
        answer(node, question).await?
    } else {
        node.ask_peer(name, peer::Question::Audit(question)).await?
    };
    postcard::from_bytes(&answer).map_err(|error| error.to_string())
}

fn encode(message: &impl Serialize) -> Result<Bytes, String> {
    postcard::to_stdvec(message).map(Bytes::from).map_err(|error| error.to_string())
}

/// Runs a query off the async workers.
async fn with_index<T: Send + 'static>(
    node: &Arc<Node>,
    query: impl FnOnce(&Index) -> mitr_ledger::Result<T> + Send + 'static,
) -> Result<T, Error> {
    let index = node.index.clone();
    let found = tokio::task::spawn_blocking(move || query(&index)).await.map_err(unavailable)?;
    found.map_err(|error| match error {
        mitr_ledger::Error::OutOfRange(why) => ErrorKind::NotFound.error("no_such_record", why),
        other => unavailable(other),
    })
}

/// Like [`with_index`], with the history brought up to date. Checkpoints wait for `query`, so keep it short.
pub(crate) async fn with_history<T: Send + 'static>(
    node: &Arc<Node>,
    query: impl FnOnce(&History, &Index) -> mitr_ledger::Result<T> + Send + 'static,
) -> Result<T, Error> {
    let owner = node.clone();
    with_index(node, move |index| {
        let mut history = owner.history.lock();
        history.refresh(index)?;
        query(&history, index)
    })
    .await
}

fn unavailable(why: impl ToString) -> Error {
    ErrorKind::Unavailable.error("journal_unavailable", why)
}

/// The change that writes a record, and sets a key of the replicated notes if one is given.
fn record(kind: &str, fields: &impl Serialize, set: Option<(&str, String)>) -> (Change, String) {
    let set = Vec::from_iter(set.map(|(key, text)| (key.into(), Some(text))));
    (Change::Note { kind: kind.into(), set }, records::fields(fields))
}
