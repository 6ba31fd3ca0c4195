//! Commands that administer a running cluster.

pub mod cluster;
pub mod key;
pub mod queue;
pub mod settings;
pub mod stops;
pub mod token;
pub mod usage;

use jiff::{Span, SpanRelativeTo};
use mitr_client::api::Receipt;

use crate::output::{self, Exit};

/// Says what was done, or prints the record's place as JSON.
pub fn done(json: bool, what: impl std::fmt::Display, receipt: &Receipt) -> anyhow::Result<Exit> {
    if json {
        output::json(receipt)?;
    } else {
        output::say(output::visible(&format!("{what} (record {})", receipt.seq)))?;
    }
    Ok(Exit::Yes)
}

/// Reads a flag's span of time.
pub fn seconds<T: TryFrom<i64>>(text: &str) -> Result<T, &'static str> {
    let span = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let whole =
        span.ok().filter(|span| span.subsec_nanos() == 0).and_then(|span| span.as_secs().try_into().ok());
    whole.ok_or("give weeks, days, hours, minutes or seconds, such as 90d or 1h30m")
}

/// For a command that hands something out even if its change waits. Gives the record, unless it does wait.
pub fn made_or_waiting(
    answer: Result<Receipt, mitr_client::Error>,
) -> Result<Option<u64>, mitr_client::Error> {
    match answer {
        Err(error) if error.code == "waits" => output::note(error.message),
        answer => return answer.map(|receipt| Some(receipt.seq)),
    }
    Ok(None)
}
