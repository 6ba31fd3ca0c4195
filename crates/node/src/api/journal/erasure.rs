//! Erasing detached texts.

use std::sync::Arc;

use mitr_client::api::{self, EraseTextsRequest, SearchJournalRequest};
use mitr_format::{Caller, Erased};
use mitr_ledger::Index;

use super::records::query;
use crate::api::shown::receipt;
use crate::error::{Class, Error, malformed};
use crate::node::Node;

pub(super) async fn erase(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: EraseTextsRequest,
) -> Result<api::Receipt, Error> {
    let (erased, notice) = match request {
        EraseTextsRequest { record: Some(seq), session: None, agent: None } => {
            (of_record(&node, seq).await?, None)
        }
        EraseTextsRequest { record: None, session, agent } if session.is_some() || agent.is_some() => {
            let erased = Erased { agent, session, record: None };
            let notice = notice(&node, &erased).await?;
            (erased, notice)
        }
        _ => return Err(malformed("give a record alone, or else a session, an agent or both")),
    };
    Ok(api::Receipt { notice, ..receipt(node.engine.erase(&admin, erased).await?) })
}

async fn of_record(node: &Node, seq: u64) -> Result<Erased, Error> {
    let owner = move |index: &Index| {
        let record = index.record(seq)?;
        // A rejection's reason belongs to the session that queued the call.
        let call = record.hold().filter(|_| record.text("session").is_none());
        let call = call.map_or_else(|| Ok(record.clone()), |hold| index.record(hold.0))?;
        Ok((record.is_detached(), call.text("agent").or(call.text("by")), call.text("session")))
    };
    let (true, Some(label), session) = node.with_index(owner).await? else {
        let why =
            format!("record {seq} has no detached texts, and what the journal itself holds cannot be erased");
        return Err(Error::new(Class::Conflict, "not_detached", why));
    };
    let name = node.engine.state().callers().find(|caller| caller.label == label).map(|it| it.name.clone());
    Ok(Erased { agent: Some(name.unwrap_or(label)), session, record: Some(seq) })
}

/// A misspelt name, or texts that lie in the journal itself, must not look erased.
async fn notice(node: &Node, Erased { agent, session, .. }: &Erased) -> Result<Option<String>, Error> {
    let (agent, session, kind) = (agent.clone(), session.clone(), Some("decision".into()));
    let query = query(node, SearchJournalRequest { agent, session, kind, ..Default::default() })?;
    let Ok(page) = node.with_index(move |index| index.search(&query)).await else { return Ok(None) };
    Ok(match page.records.iter().find(|record| !record.is_detached()) {
        None if page.records.is_empty() => {
            Some("no recent decision has that name; check its spelling".into())
        }
        None => None,
        Some(whole) => Some(format!(
            "records such as {} were written without args_detached, and keep their arguments",
            whole.seq
        )),
    })
}
