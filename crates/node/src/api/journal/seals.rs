use std::sync::Arc;
use std::time::Duration;

use mitr_client::api::{
    self, ListSealsRequest, ListSealsResponse, SealJournalRequest, SealProof, ShowSealProofRequest,
};
use mitr_format::Caller;
use mitr_ledger::stamp::Status;
use mitr_ledger::{Anchor, History, Seal};

use super::reading::{freshen, ts};
use crate::audit::checkpoints::{covering, until};
use crate::audit::seals::seal_now;
use crate::error::{Class, Error, unavailable};
use crate::node::Node;

const CALENDARS_TIME: Duration = Duration::from_secs(4);

pub(super) async fn seal(
    node: Arc<Node>,
    caller: Arc<Caller>,
    _: SealJournalRequest,
) -> Result<api::Seal, Error> {
    node.engine.consent(&caller, "seal").await?;
    let name = seal_now(&node, &caller.label).await?;
    let (wanted, calendars) = (name.clone(), node.config.calendars.len());
    let taken =
        move |history: &History| named(history, &wanted).filter(|seal| seal.anchors.len() >= calendars);
    until(&node, CALENDARS_TIME, taken).await?;
    let seal = find(&node, name).await?;
    // The journal is then signed up to these records. If not, the seal stands all the same.
    let size = node.engine.state().size();
    let _ = covering(&node, size).await;
    Ok(describe(&seal))
}

pub(super) async fn list(
    node: Arc<Node>,
    _: Arc<Caller>,
    _: ListSealsRequest,
) -> Result<ListSealsResponse, Error> {
    freshen(&node).await;
    node.with_history(|history, _| {
        Ok(ListSealsResponse { seals: history.seals.iter().map(describe).collect() })
    })
    .await
}

pub(super) async fn proof(
    node: Arc<Node>,
    _: Arc<Caller>,
    request: ShowSealProofRequest,
) -> Result<SealProof, Error> {
    freshen(&node).await;
    let Seal { note, anchors, .. } = find(&node, request.name).await?;
    let mut stamps: Vec<_> =
        node.with_index(move |index| anchors.values().map(|anchor| anchor.stamp(index)).collect()).await?;
    let mut ots = Vec::new();
    if let Some(mut merged) = stamps.pop() {
        stamps.into_iter().try_for_each(|stamp| merged.merge(stamp)).map_err(unavailable)?;
        ots = merged.to_file();
    }
    Ok(SealProof { checkpoint: note.to_string(), ots })
}

async fn find(node: &Arc<Node>, name: String) -> Result<Seal, Error> {
    let seal = node.with_history(move |history, _| Ok(named(history, &name))).await?;
    seal.ok_or_else(|| {
        Error::new(Class::NotFound, "no_such_seal", "no seal has this name; see `mitr anchor list`")
    })
}

fn named(history: &History, name: &str) -> Option<Seal> {
    history.seals.iter().rfind(|seal| seal.name == name).cloned()
}

fn describe(seal: &Seal) -> api::Seal {
    let anchor = |(calendar, anchor): (&String, &Anchor)| api::Anchor {
        calendar: calendar.clone(),
        seq: anchor.seq,
        ts: ts(anchor.ts_micros),
        status: status(Some(anchor.status)),
        height: anchor.height,
    };
    api::Seal {
        name: seal.name.clone(),
        seq: seal.seq,
        ts: ts(seal.ts_micros),
        size: seal.note.checkpoint.size,
        status: status(seal.status()),
        anchors: seal.anchors.iter().map(anchor).collect(),
    }
}

fn status(status: Option<Status>) -> String {
    match status {
        None => "unstamped".into(),
        Some(Status::Pending) => "pending".into(),
        Some(Status::Attested) => "attested".into(),
    }
}
