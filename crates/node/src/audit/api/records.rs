use std::sync::Arc;

use mitr_client::api::{
    JournalRecord, MatchArgsRequest, MatchArgsResponse, SearchJournalRequest, SearchJournalResponse,
    ShowRecordRequest,
};
use mitr_client::{Error, ErrorKind};
use mitr_ledger::{Query, Record};
use mitr_state::Caller;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{freshen, time};
use crate::audit::{unavailable, with_index};
use crate::node::Node;

const PAGE_DEFAULT: u32 = 100;
const PAGE_MAX: u32 = 1000;

pub(super) async fn search(
    node: Arc<Node>,
    _: Arc<Caller>,
    request: SearchJournalRequest,
) -> Result<SearchJournalResponse, Error> {
    let query = query(&node, request)?;
    freshen(&node).await;
    let page = with_index(&node, move |index| index.search(&query)).await?;
    let records = page.records.into_iter().map(|Record { seq, line }| JournalRecord { seq, record: line });
    Ok(SearchJournalResponse { records: records.collect(), next: page.next, size: page.size })
}

pub(super) fn query(node: &Node, request: SearchJournalRequest) -> Result<Query, Error> {
    let one_of =
        |name: &str, value: Option<String>, known: &[&str]| match value {
            Some(value) if !known.contains(&value.as_str()) => Err(ErrorKind::Malformed
                .error("malformed", format!("{name} must be one of {}", known.join(", ")))),
            value => Ok(value),
        };
    // A name that holds personal data is recorded under its label.
    let label = |name: Option<String>| name.map(|name| node.gate.label(&name).into_owned());
    Ok(Query {
        since_micros: time("since", request.since.as_deref())?,
        until_micros: time("until", request.until.as_deref())?,
        kind: request.kind,
        id: label(request.id),
        agent: label(request.agent),
        session: label(request.session),
        tool: label(request.tool),
        tier: one_of("tier", request.tier, &["R0", "R1", "R2", "R3", "R4", "R5"])?,
        verdict: one_of("verdict", request.verdict, &["allow", "deny", "hold", "halt"])?,
        fingerprint: request.fingerprint,
        from: request.from,
        oldest_first: request.oldest_first,
        limit: request.limit.unwrap_or(PAGE_DEFAULT).min(PAGE_MAX) as usize,
    })
}

pub(super) async fn show(
    node: Arc<Node>,
    _: Arc<Caller>,
    request: ShowRecordRequest,
) -> Result<JournalRecord, Error> {
    Ok(JournalRecord { seq: request.seq, record: line(&node, request.seq).await? })
}

async fn line(node: &Arc<Node>, seq: u64) -> Result<String, Error> {
    if seq >= node.head.borrow().records {
        freshen(node).await;
    }
    with_index(node, move |index| index.line(seq)).await
}

pub(super) async fn decision<T: DeserializeOwned>(node: &Arc<Node>, seq: u64) -> Result<T, Error> {
    let record = Record { seq, line: line(node, seq).await? };
    match record.start().map_err(unavailable)?.kind {
        "decision" => record.read().map_err(unavailable),
        kind => {
            Err(ErrorKind::NotFound.error("no_decision", format!("record {seq} is a {kind}, not a decision")))
        }
    }
}

#[derive(Deserialize)]
struct Fingerprinted {
    tool: String,
    fingerprint: String,
}

pub(super) async fn match_args(
    node: Arc<Node>,
    _: Arc<Caller>,
    request: MatchArgsRequest,
) -> Result<MatchArgsResponse, Error> {
    let Fingerprinted { tool, fingerprint } = decision(&node, request.seq).await?;
    let found = node.gate.fingerprint(request.tool.as_ref().unwrap_or(&tool), &request.args);
    let found = found.map_err(crate::api::from_gate)?;
    Ok(MatchArgsResponse { matches: found.to_string() == fingerprint })
}
