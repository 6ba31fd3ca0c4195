use std::sync::Arc;

use mitr_client::api::{ContinueExportRequest, ExtractPage, SearchJournalRequest, StartExportRequest};
use mitr_client::{Error, ErrorKind};
use mitr_ledger::{Extract, records};
use mitr_state::Caller;
use serde::{Deserialize, Serialize};

use super::ts;
use crate::audit::{covering, record, unavailable, with_history, with_index};
use crate::node::Node;

/// Twice the most that `name_bytes` can be, as a label can be longer than its name.
const NAME_MAX_BYTES: usize = 8192;

/// All that the next page needs, so that any node can write it. The variant is the format's version.
#[derive(Serialize, Deserialize)]
enum Cursor {
    V1 { extract: Extract, count: u64 },
}

pub(super) async fn start(
    node: Arc<Node>,
    caller: Arc<Caller>,
    request: StartExportRequest,
) -> Result<ExtractPage, Error> {
    let StartExportRequest { since, until, agent, session, tool, verdict } = request;
    let search = SearchJournalRequest { since, until, agent, session, tool, verdict, ..Default::default() };
    let query = super::records::query(&node, search)?;
    let filter = [
        ("since", query.since_micros.map(ts)),
        ("until", query.until_micros.map(ts)),
        ("agent", query.agent.clone()),
        ("session", query.session.clone()),
        ("tool", query.tool.clone()),
        ("verdict", query.verdict.clone()),
    ];
    if filter.iter().any(|(_, value)| value.as_ref().is_some_and(|value| value.len() > NAME_MAX_BYTES)) {
        return Err(
            ErrorKind::TooLarge.error("name_bytes", "a name in the filter is longer than any name can be")
        );
    }
    let filter = filter.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect();

    node.catch_up().await?;
    let size = node.state.read().size();
    covering(&node, size).await?;
    let planned =
        with_history(&node, |history, index| Ok((history.signed(), Extract::plan(index, history, query)?)));
    let (size, mut extract) = planned.await?;
    let listed = extract.clone();
    let (count, list) = with_index(&node, move |index| listed.list(index)).await?;
    let export = records::Export { by: caller.label.clone(), filter, size, count, list };
    let seq = node.change(|_| Ok(record("export", &export, None))).await?.seq;

    covering(&node, seq + 1).await?;
    let (first, extract) =
        with_history(&node, move |history, _| Ok((extract.start(seq, history), extract))).await?;
    page(
        first.ok_or_else(|| unavailable("the members changed during the export; ask again"))?,
        extract,
        count,
    )
}

pub(super) async fn next(
    node: Arc<Node>,
    _: Arc<Caller>,
    request: ContinueExportRequest,
) -> Result<ExtractPage, Error> {
    let cursor = hex::decode(request.next).ok().and_then(|bytes| postcard::from_bytes(&bytes).ok());
    let Cursor::V1 { mut extract, count } = cursor
        .ok_or_else(|| ErrorKind::Malformed.error("malformed", "next is not what the last page gave"))?;
    node.catch_up().await?;
    let (lines, extract) = with_index(&node, move |index| Ok((extract.page(index)?, extract))).await?;
    page(lines, extract, count)
}

fn page(lines: String, extract: Extract, count: u64) -> Result<ExtractPage, Error> {
    let next = (!extract.is_done()).then(|| postcard::to_stdvec(&Cursor::V1 { extract, count }));
    Ok(ExtractPage { lines, next: next.transpose().map_err(unavailable)?.map(hex::encode), count })
}
