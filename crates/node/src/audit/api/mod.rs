//! The RPCs of `audit.proto`.

mod explain;
mod exports;
mod proofs;
mod records;
mod seals;

use std::time::Duration;

use jiff::Timestamp;
use mitr_client::{Error, ErrorKind};
use mitr_state::CallerKind::{self, Admin, Auditor};

use crate::api::Routes;
use crate::node::Node;

const READERS: &[CallerKind] = &[Auditor, Admin];
const CATCH_UP_TIME: Duration = Duration::from_secs(1);

pub(crate) fn routes(routes: &mut Routes) {
    routes.add(READERS, records::search);
    routes.add(READERS, records::show);
    routes.add(READERS, records::match_args);
    routes.add(READERS, explain::explain);
    routes.add(READERS, proofs::show_checkpoint);
    routes.add(READERS, proofs::await_checkpoint);
    routes.add(READERS, proofs::inclusion);
    routes.add(READERS, proofs::consistency);
    routes.add(&[Admin], seals::seal);
    routes.add(READERS, seals::list);
    routes.add(READERS, seals::proof);
    routes.add(READERS, exports::start);
    routes.add(READERS, exports::next);
}

/// A read sees what was committed before it. Without a quorum it sees what this node has, since an outage is when
/// people want the journal.
async fn freshen(node: &Node) {
    let _ = tokio::time::timeout(CATCH_UP_TIME, node.catch_up()).await;
}

/// Microseconds since 1970, from RFC 3339 or a date in UTC.
fn time(name: &str, text: Option<&str>) -> Result<Option<i64>, Error> {
    let read = |text: &str| {
        let time = text.parse().or_else(|_| format!("{text}T00:00Z").parse());
        time.map(Timestamp::as_microsecond).map_err(|_: jiff::Error| {
            ErrorKind::Malformed
                .error("malformed", format!("{name} must be like 2026-01-15 or 2026-01-15T09:30:00Z"))
        })
    };
    text.map(read).transpose()
}

fn ts(micros: i64) -> String {
    crate::api::timestamp(mitr_state::Time(micros))
}
