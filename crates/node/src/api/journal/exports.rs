use std::sync::Arc;

use mitr_client::api::{ContinueExportRequest, ExtractPage, SearchJournalRequest, StartExportRequest};
use mitr_engine::act::Act;
use mitr_format::{Caller, Limit};
use mitr_ledger::{Extract, Index, Record, records};
use serde::{Deserialize, Serialize};

use super::reading::ts;
use crate::audit::checkpoints::covering;
use crate::error::{Class, Error, unavailable};
use crate::node::Node;

/// Twice the most that `name_bytes` can be, as a label can be longer than its name.
const NAME_MAX_BYTES: usize = 8192;
/// A cursor comes back as a request's body, which has room for this much whatever `args_bytes` is.
const CURSOR_BYTES_ALWAYS: u64 = 56 << 10;

/// All that the next page needs, so that any node can write it. The variant is the format's version.
#[derive(Serialize, Deserialize)]
enum Cursor {
    V1 {
        extract: Extract,
        count: u64,
    },
    /// The same, for an extract with its detached texts.
    V2 {
        extract: Extract,
        count: u64,
    },
}

pub(super) async fn start(
    node: Arc<Node>,
    caller: Arc<Caller>,
    request: StartExportRequest,
) -> Result<ExtractPage, Error> {
    let StartExportRequest { since, until, agent, session, tool, verdict, texts } = request;
    let with_texts = texts == Some(true);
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
        return Err(Error::new(
            Class::TooLarge,
            "name_bytes",
            "a name in the filter is longer than any name can be",
        ));
    }
    let filter = filter.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect();

    node.engine.catch_up().await?;
    let size = node.engine.state().size();
    covering(&node, size).await?;
    let planned =
        node.with_history(|history, index| Ok((history.signed(), Extract::plan(index, history, query)?)));
    let (size, mut extract) = planned.await?;
    let complete = move |index: &Index| {
        extract.add_signatures(index)?;
        Ok((extract.list(index)?, extract))
    };
    let ((count, list), mut extract) = node.with_index(complete).await?;
    let cursor_bytes =
        page(String::new(), extract.clone(), count, with_texts)?.next.map_or(0, |next| next.len());
    if cursor_bytes as u64 > node.engine.limit(Limit::ArgsBytes).max(CURSOR_BYTES_ALWAYS) {
        let why = "the list of its signatures is longer than args_bytes; export a shorter period";
        return Err(Error::new(Class::TooLarge, "args_bytes", why));
    }
    let export = records::Export { by: caller.label.clone(), filter, size, count, list };
    let seq = node.engine.change(|_| Ok(Act::note("export", &export, None))).await?.seq;

    covering(&node, seq + 1).await?;
    let (first, extract) =
        node.with_history(move |history, _| Ok((extract.start(seq, history, with_texts), extract))).await?;
    page(
        first.ok_or_else(|| unavailable("the members changed during the export; ask again"))?,
        extract,
        count,
        with_texts,
    )
}

pub(super) async fn next(
    node: Arc<Node>,
    _: Arc<Caller>,
    request: ContinueExportRequest,
) -> Result<ExtractPage, Error> {
    let cursor = hex::decode(request.next).ok().and_then(|bytes| postcard::from_bytes(&bytes).ok());
    let cursor = cursor
        .ok_or_else(|| Error::new(Class::Malformed, "malformed", "next is not what the last page gave"))?;
    let with_texts = matches!(cursor, Cursor::V2 { .. });
    let (Cursor::V1 { mut extract, count } | Cursor::V2 { mut extract, count }) = cursor;
    node.engine.catch_up().await?;
    let reader = node.clone();
    let texts = move |record: &Record| with_texts.then(|| reader.texts_of(record)).flatten();
    let (lines, extract) = node.with_index(move |index| Ok((extract.page(index, texts)?, extract))).await?;
    page(lines, extract, count, with_texts)
}

fn page(lines: String, extract: Extract, count: u64, with_texts: bool) -> Result<ExtractPage, Error> {
    let cursor =
        |extract| if with_texts { Cursor::V2 { extract, count } } else { Cursor::V1 { extract, count } };
    let next = (!extract.is_done()).then(|| postcard::to_stdvec(&cursor(extract)));
    Ok(ExtractPage { lines, next: next.transpose().map_err(unavailable)?.map(hex::encode), count })
}
