//! What the journal's RPCs share.

use std::time::Duration;

use jiff::Timestamp;

use crate::error::{Class, Error};
use crate::node::Node;

const CATCH_UP_TIME: Duration = Duration::from_secs(1);

/// A read sees what was committed before it. Without a quorum it sees what this node has, since an outage is when
/// people want the journal.
pub(super) async fn freshen(node: &Node) {
    let _ = tokio::time::timeout(CATCH_UP_TIME, node.engine.catch_up()).await;
}

/// Microseconds since 1970, from RFC 3339 or a date in UTC.
pub(super) fn time(name: &str, text: Option<&str>) -> Result<Option<i64>, Error> {
    let read = |text: &str| {
        let time = text.parse().or_else(|_| format!("{text}T00:00Z").parse());
        time.map(Timestamp::as_microsecond).map_err(|_: jiff::Error| {
            Error::new(
                Class::Malformed,
                "malformed",
                format!("{name} must be like 2026-01-15 or 2026-01-15T09:30:00Z"),
            )
        })
    };
    text.map(read).transpose()
}

pub(super) fn ts(micros: i64) -> String {
    crate::api::shown::timestamp(mitr_format::Time(micros))
}
