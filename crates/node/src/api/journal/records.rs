use std::sync::Arc;

use mitr_client::api::{
    JournalRecord, MatchArgsRequest, MatchArgsResponse, SearchJournalRequest, SearchJournalResponse,
    ShowRecordRequest,
};
use mitr_format::Caller;
use mitr_format::record::Judged;
use mitr_ledger::{Page, Query, Record, records};

use super::reading::{freshen, time};
use crate::error::{Class, Error, unavailable};
use crate::node::Node;
use crate::workers::blocking;

const PAGE_DEFAULT: u32 = 100;
const PAGE_MAX: u32 = 1000;

pub(super) async fn search(
    node: Arc<Node>,
    _: Arc<Caller>,
    request: SearchJournalRequest,
) -> Result<SearchJournalResponse, Error> {
    let query = query(&node, request)?;
    freshen(&node).await;
    let reader = node.clone();
    node.with_index(move |index| {
        let Page { records, next, size } = index.search(&query)?;
        let records = records.into_iter().map(|record| shown(&reader, record)).collect();
        Ok(SearchJournalResponse { records, next, size })
    })
    .await
}

fn shown(node: &Node, record: Record) -> JournalRecord {
    JournalRecord { texts: node.texts_of(&record), seq: record.seq, record: record.line }
}

pub(super) fn query(node: &Node, request: SearchJournalRequest) -> Result<Query, Error> {
    let one_of = |name: &str, value: Option<String>, known: &[&str]| match value {
        Some(value) if !known.contains(&value.as_str()) => Err(Error::new(
            Class::Malformed,
            "malformed",
            format!("{name} must be one of {}", known.join(", ")),
        )),
        value => Ok(value),
    };
    // A name that holds personal data is recorded under its label.
    let label = |name: Option<String>| name.map(|name| node.engine.gate().label(&name).into_owned());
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
    let record = Record { seq: request.seq, line: line(&node, request.seq).await? };
    blocking(move || Ok(shown(&node, record))).await
}

async fn line(node: &Arc<Node>, seq: u64) -> Result<String, Error> {
    if seq >= node.head().records {
        freshen(node).await;
    }
    node.with_index(move |index| index.line(seq)).await
}

pub(super) async fn decision(node: &Arc<Node>, seq: u64) -> Result<Record, Error> {
    let record = Record { seq, line: line(node, seq).await? };
    match record.start().map_err(unavailable)?.kind {
        "decision" => Ok(record),
        kind => Err(Error::new(
            Class::NotFound,
            "no_decision",
            format!("record {seq} is a {kind}, not a decision"),
        )),
    }
}

pub(super) async fn match_args(
    node: Arc<Node>,
    _: Arc<Caller>,
    request: MatchArgsRequest,
) -> Result<MatchArgsResponse, Error> {
    let record = decision(&node, request.seq).await?;
    let (reader, asked) = (node.clone(), record.clone());
    // Or an erased text could be found again by guessing.
    if record.is_detached() && blocking(move || Ok(reader.texts_of(&asked))).await?.is_none() {
        return Err(Error::new(Class::NotFound, "erased", "this decision's texts are erased or expired"));
    }
    let Judged { tool, fingerprint, .. } = records::read(record.line.as_bytes()).map_err(unavailable)?;
    let found = node.engine.gate().fingerprint(request.tool.as_deref().unwrap_or(&tool), &request.args)?;
    Ok(MatchArgsResponse { matches: found == fingerprint })
}
