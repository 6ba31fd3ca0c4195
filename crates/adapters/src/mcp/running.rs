//! A call that the gate let proceed, until its outcome is known.

use super::spans::Spans;
use crate::guard::{Call, Guard};
use crate::json::Object;
use crate::outcome::Outcome;

/// The codes with which the SDKs say that a connection closed, or a request timed out or was cancelled.
const OPEN_ERROR_CODES: [&str; 4] = ["-32000", "-32001", "-32800", "408"];

pub(super) struct Running {
    pub(super) guard: Guard,
    pub(super) call: Call,
    pub(super) masked: Option<String>,
    /// The name and arguments that the client sent, and will send again in a later round trip.
    pub(super) asked: String,
    /// The server has seen an earlier round trip.
    pub(super) has_begun: bool,
    /// Of the round trip that is under way.
    pub(super) spans: Spans,
}

pub(super) type Finished = (Running, Outcome);

impl Running {
    pub(super) fn round_key(asked: &str, state: &str) -> String {
        format!("{state:?}{asked}")
    }

    pub(super) fn bytes(&self) -> usize {
        self.call.bytes() + self.asked.len() + self.masked.as_ref().map_or(0, String::len)
    }

    /// `end` has the server's `result` or `error`.
    pub(super) fn ended(self, end: &Object, is_cancelled: bool) -> Finished {
        let is_open = end.object("error").raw("code").is_some_and(|code| OPEN_ERROR_CODES.contains(&code));
        let outcome = match (end.raw("result"), end.raw("error")) {
            (Some(result), None) => Outcome::of_tool_result(result),
            // Clients differ on which of the two counts.
            (Some(_), Some(_)) => Outcome::Unreadable,
            (None, Some(error)) if !is_open => Outcome::of_error(error.to_owned()),
            (None, _) => Outcome::Unknown,
        };
        (self, if is_cancelled { outcome.in_doubt() } else { outcome })
    }

    /// This round trip did not reach the tool. `outcome` says why.
    pub(super) fn stopped(self, outcome: Outcome) -> Finished {
        let outcome = if self.has_begun { Outcome::Unknown } else { outcome };
        (self, outcome)
    }
}

/// Do this before the client sees a result, so that its next call finds the facts.
pub(super) async fn report(finished: impl IntoIterator<Item = Finished>) {
    for (Running { guard, call, mut spans, .. }, outcome) in finished {
        spans.give_up();
        guard.finish(&call, outcome).await;
    }
}

/// For calls whose results may still reach their clients, but can no longer be told from others.
pub(super) fn lose_track_of(calls: impl IntoIterator<Item = Running>) {
    let lost: Vec<Finished> = calls.into_iter().map(|running| (running, Outcome::Unreadable)).collect();
    if !lost.is_empty() {
        tokio::spawn(report(lost));
    }
}
