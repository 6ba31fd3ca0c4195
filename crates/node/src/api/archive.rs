//! The journal's archive.

use std::sync::Arc;
use std::time::Duration;

use mitr_client::api::{
    self, ArchiveStatus, RetireSegmentsRequest, RetiredSegments, ShowArchiveRequest, StartArchiveRequest,
};
use mitr_format::Caller;
use mitr_format::CallerKind::{Admin, Auditor};

use super::routes::Routes;
use super::shown::receipt;
use crate::error::{Error, malformed, unavailable};
use crate::node::Node;
use crate::workers::blocking;

pub(super) fn routes(routes: &mut Routes) {
    routes.add(&[Auditor, Admin], show);
    routes.add(&[Admin], start);
    routes.add(&[Admin], retire);
}

async fn show(node: Arc<Node>, _: Arc<Caller>, request: ShowArchiveRequest) -> Result<ArchiveStatus, Error> {
    blocking(move || {
        let archive = &node.archiver.archive;
        let (catalogue, retired) = (archive.source.catalogue(), archive.source.retired());
        let preface = (request.preface && retired.records > 0).then(|| archive.first_preface());
        let (preface, url) =
            (preface.transpose().map_err(unavailable)?, mitr_archive::url(&node.engine.state()));
        Ok(ArchiveStatus {
            url: url.as_deref().map(String::from),
            segments: catalogue.segments(),
            retired_segments: retired.segments,
            first: preface.as_ref().map_or(retired.records, |preface| preface.head.records),
            archived: catalogue.end().records,
            node: node.config.name.clone(),
            local_first: node.replica.store.written().0.start().records,
            trouble: node.archiver.trouble().and_then(|trouble| trouble.cause),
            preface: preface.map(|preface| preface.text()),
        })
    })
    .await
}

async fn start(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: StartArchiveRequest,
) -> Result<api::Receipt, Error> {
    Ok(receipt(node.archiver.start(&node.replica, &admin, &request.url).await?))
}

async fn retire(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: RetireSegmentsRequest,
) -> Result<RetiredSegments, Error> {
    // A field that was left out must not delete all.
    if request.older_than_s == 0 {
        return Err(malformed("older_than_s must be at least 1"));
    }
    let age = Duration::from_secs(request.older_than_s);
    let (receipt, retired) = node.archiver.retire(&node.replica, &admin, age).await?;
    Ok(RetiredSegments { seq: receipt.seq, segments: retired.segments, first: retired.records })
}
