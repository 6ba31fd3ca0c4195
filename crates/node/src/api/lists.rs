//! Lists.

use std::sync::Arc;

use mitr_client::api::{
    self, DropListRequest, KeyList, LoadListRequest, LoadListResponse, ReadListRequest, ReadListResponse,
    ShowListsRequest, ShowListsResponse,
};
use mitr_engine::{ListPart, ListStanding};
use mitr_format::CallerKind::{Admin, Auditor};
use mitr_format::{Caller, ListEdit, Rows, Time};
use mitr_gate::Unusable;

use super::policy::BODY;
use super::routes::{Entry, Routes};
use super::shown::{receipt, timestamp};
use crate::error::{Error, malformed};
use crate::node::Node;

const READ_ROWS_MAX: usize = 1 << 17;

pub(super) fn routes(routes: &mut Routes) {
    routes.add(&[Auditor, Admin], show);
    routes.add(&[Admin], read);
    routes.add_as(Entry { body: BODY, ..Entry::of(&[Admin]) }, load);
    routes.add(&[Admin], remove);
}

async fn show(node: Arc<Node>, _: Arc<Caller>, _: ShowListsRequest) -> Result<ShowListsResponse, Error> {
    let (lists, now) = (node.engine.lists().await?, node.engine.now());
    Ok(ShowListsResponse { lists: lists.into_iter().map(|(name, list)| shown(name, &list, now)).collect() })
}

fn shown(name: String, list: &ListStanding, now: Time) -> KeyList {
    let (until, declared, stored) = (list.usable_until(now), list.declared.as_ref(), list.stored.as_ref());
    let state = match until {
        Some(Ok(_)) => "ready",
        Some(Err(Unusable::Missing)) => "missing",
        Some(Err(Unusable::TooOld)) => "too_old",
        Some(Err(Unusable::OtherKeys)) => "other_keys",
        None => "undeclared",
    };
    KeyList {
        name,
        state: state.into(),
        keys: declared.map(|it| it.keys.name().into()),
        column: declared.and_then(|it| it.column.clone()),
        version: stored.map(|it| it.version),
        loaded: stored.map(|it| timestamp(it.loaded)),
        hash: stored.map(|it| hex::encode(it.rows.sha256())),
        rows: stored.map_or(0, |it| it.rows.count),
        expires: until.and_then(Result::ok).filter(|until| *until != Time::NEVER).map(timestamp),
    }
}

async fn read(node: Arc<Node>, _: Arc<Caller>, request: ReadListRequest) -> Result<ReadListResponse, Error> {
    let rows = node.engine.peek().list(&request.name).map(|list| list.rows).unwrap_or_default();
    if request.buckets.is_empty() {
        let hash = |number| rows.buckets.get(&number).map_or([0; 32], |bucket| bucket.sha256);
        let hashes = (0..Rows::BUCKETS).map(hash).collect::<Vec<_>>().into_flattened();
        return Ok(ReadListResponse { hashes, rows: Vec::new() });
    }
    let mut found = Vec::new();
    for number in request.buckets {
        let number = u16::try_from(number).ok().filter(|number| *number < Rows::BUCKETS);
        found
            .extend_from_slice(rows.in_bucket(number.ok_or_else(|| malformed("buckets go from 0 to 4095"))?));
        if found.len() > READ_ROWS_MAX {
            return Err(malformed(format!(
                "these buckets hold more than {READ_ROWS_MAX} rows; ask for fewer"
            )));
        }
    }
    Ok(ReadListResponse { hashes: Vec::new(), rows: found.into_flattened() })
}

async fn load(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: LoadListRequest,
) -> Result<LoadListResponse, Error> {
    let LoadListRequest { name, keys, restart, add, remove, hash } = request;
    let edit = ListEdit { name, restart, add: add.into(), remove: remove.into() };
    let loaded = node.engine.load_list(&admin, ListPart { edit, keys, hash }).await?;
    Ok(LoadListResponse { version: loaded.map(|receipt| receipt.seq) })
}

async fn remove(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: DropListRequest,
) -> Result<api::Receipt, Error> {
    Ok(receipt(node.engine.drop_list(&admin, &request.name).await?))
}
