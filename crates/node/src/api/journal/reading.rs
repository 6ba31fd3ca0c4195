//! What the journal's RPCs share.

use std::time::Duration;

use crate::error::{Error, malformed};
use crate::node::Node;

const CATCH_UP_TIME: Duration = Duration::from_secs(1);

/// A read sees what was committed before it. Without a quorum it sees what this node has, since an outage is when
/// people want the journal.
pub(super) async fn freshen(node: &Node) {
    let _ = tokio::time::timeout(CATCH_UP_TIME, node.engine.catch_up()).await;
}

/// Microseconds since 1970, from RFC 3339 or a date in UTC.
pub(super) fn time(name: &str, text: Option<&str>) -> Result<Option<i64>, Error> {
    text.map(mitr_ledger::micros).transpose().map_err(|why| malformed(format!("{name} {why}")))
}

pub(super) fn ts(micros: i64) -> String {
    crate::api::shown::timestamp(mitr_format::Time(micros))
}
