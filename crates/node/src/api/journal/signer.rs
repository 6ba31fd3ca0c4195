//! What a signer may read of the journal.

use std::sync::Arc;
use std::time::Duration;

use mitr_client::api::{
    BudgetLeft, HoldBudgets, ListSignaturesRequest, ListSignaturesResponse, PastSignature,
    ShowHoldBudgetsRequest,
};
use mitr_format::record::{Settled, Spent};
use mitr_format::{Amount, Caller, HoldId};
use mitr_ledger::{Query, records};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::error::{Error, unavailable};
use crate::node::Node;

/// A page looks through this many acts on holds, whoever made them.
const PAGE_ACTS: usize = 1000;
const PAGE_SIGNATURES: usize = 20;

#[derive(Deserialize)]
struct Act {
    ts: String,
    by: String,
    event: String,
    hold: String,
    proof: Option<Proof>,
}

#[derive(Deserialize)]
struct Proof {
    key: String,
}

#[derive(Deserialize)]
struct Held {
    agent: String,
    tool: String,
    args: Box<RawValue>,
}

pub(super) async fn budgets(
    node: Arc<Node>,
    caller: Arc<Caller>,
    request: ShowHoldBudgetsRequest,
) -> Result<HoldBudgets, Error> {
    let id: HoldId = request.hold.parse().map_err(|_| mitr_gate::Error::NoSuchHold)?;
    node.engine.hold(&caller, id, Duration::ZERO).await?;
    let opening = node.with_index(move |index| index.line(id.0)).await?;
    let (settled, view): (Settled, _) =
        (records::read(opening.as_bytes()).map_err(unavailable)?, node.engine.peek());
    // A call is held only if signatures are all that it lacks. So they lift a budget that had no room for it then.
    let binding = settled.budgets.into_iter().filter(|it| it.used.0.saturating_add(it.spend.0) <= it.limit.0);
    let budgets = binding.map(|Spent { name, window, key, spend, limit, .. }| {
        let left = limit.0.saturating_sub(view.used(&key).0).max(0);
        let (name, window, fits) = (name.into(), window.into(), spend.0 <= left);
        let [limit, spend, left] = [limit, spend, Amount(left)].map(|amount| amount.to_string());
        BudgetLeft { name, window, limit, spend, left, fits }
    });
    Ok(HoldBudgets { budgets: budgets.collect() })
}

pub(super) async fn signatures(
    node: Arc<Node>,
    signer: Arc<Caller>,
    request: ListSignaturesRequest,
) -> Result<ListSignaturesResponse, Error> {
    let reader = node.clone();
    node.with_index(move |_| page(&reader, &signer, request.from)).await
}

fn page(node: &Node, signer: &Caller, from: Option<u64>) -> mitr_ledger::Result<ListSignaturesResponse> {
    let index = &node.index;
    let found =
        index.search(&Query { kind: Some("hold".into()), from, limit: PAGE_ACTS, ..Query::default() })?;
    let (mut signatures, mut next) = (Vec::new(), found.next);
    // What an earlier holder of the name signed is not this signer's to read.
    for record in found.records.iter().filter(|record| record.seq >= signer.since) {
        let (Act { ts, by, event, hold, proof }, id) = (record.read()?, record.hold());
        let Some(id) = id.filter(|_| event == "sign" && by == signer.label) else { continue };
        if signatures.len() == PAGE_SIGNATURES {
            next = Some(record.seq);
            break;
        }
        let Held { agent, tool, args } = node.readable(index.record(id.0)?).read()?;
        let (args, key) = (args.get().into(), proof.map(|proof| proof.key));
        signatures.push(PastSignature { seq: record.seq, time: ts, hold, agent, tool, args, key });
    }
    Ok(ListSignaturesResponse { signatures, next: next.filter(|next| *next >= signer.since) })
}
