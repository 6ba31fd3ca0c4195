//! Seals: one for each UTC day, and those that an administrator asks for.

use std::sync::Arc;
use std::time::Duration;

use jiff::civil::Date;
use jiff::tz::Offset;
use mitr_engine::Error::Overtaken;
use mitr_engine::act::Act;
use mitr_format::Time;
use mitr_ledger::checkpoint::Note;
use mitr_ledger::{Record, records};
use mitr_state::View;

use super::checkpoints::{self, covering};
use crate::error::{Error, unavailable};
use crate::node::Node;

/// Replicated notes: the last day that was sealed, and the name of the last seal that was asked for.
const LAST_DAY: &str = "audit.sealed_day";
const LAST_ASKED: &str = "audit.asked_seal";
const TICK: Duration = Duration::from_millis(500);

pub(super) async fn run(node: &Arc<Node>) {
    let mut first_day = None;
    loop {
        tokio::time::sleep(TICK).await;
        if node.is_leader()
            && let Err(error) = seal_past_days(node, &mut first_day).await
        {
            tracing::debug!(%error, "cannot seal yet");
        }
    }
}

/// The state's own time is used, which probes move on. Once that is past midnight, the day has all its records.
async fn seal_past_days(node: &Arc<Node>, first_day: &mut Option<Date>) -> Result<(), Error> {
    let (today, size, mut last) = {
        let state = node.engine.state();
        (day_of(state.time()), state.size(), state.note(LAST_DAY).map(|day| day.to_string()))
    };
    let mut day = match (&last, *first_day) {
        (Some(last), _) => last.parse().and_then(Date::tomorrow).map_err(unavailable)?,
        (None, Some(day)) => day,
        (None, None) => {
            let founded =
                node.with_index(|index| Ok(Record { seq: 0, line: index.line(0)? }.start()?.ts_micros));
            *first_day.insert(day_of(Time(founded.await?)))
        }
    };
    while day < today {
        covering(node, size).await?;
        let committed = node.engine.change(|view| {
            if view.note(LAST_DAY).as_deref() != last.as_deref() {
                return Err(Overtaken("another leader sealed the day"));
            }
            let seal = records::Seal {
                by: node.config.name.clone(),
                name: day.to_string(),
                note: last_checkpoint(view)?,
            };
            Ok(Act::note("seal", &seal, Some((LAST_DAY, Some(day.to_string())))))
        });
        committed.await?;
        tracing::info!(%day, "sealed");
        (last, day) = (Some(day.to_string()), day.tomorrow().map_err(unavailable)?);
    }
    Ok(())
}

/// Seals all that is committed, and gives the seal's name. Two who ask at once share a seal.
pub(crate) async fn seal_now(node: &Arc<Node>, by: &str) -> Result<String, Error> {
    node.engine.catch_up().await?;
    let size = node.engine.state().size();
    covering(node, size).await?;
    let mut name = String::new();
    let committed = node.engine.change(|view| {
        let note = last_checkpoint(view)?;
        let ending = format!("-at-{}", note.checkpoint.size);
        if let Some(last) = view.note(LAST_ASKED).filter(|last| last.ends_with(&ending)) {
            name = last.to_string();
            return Err(Overtaken("this checkpoint is sealed already"));
        }
        name = format!("{}{ending}", day_of(view.now()));
        Ok(Act::note(
            "seal",
            &records::Seal { by: by.into(), name: name.clone(), note },
            Some((LAST_ASKED, Some(name.clone()))),
        ))
    });
    match committed.await {
        Ok(_) | Err(Overtaken(_)) => Ok(name),
        Err(error) => Err(error.into()),
    }
}

fn last_checkpoint(view: &mut View) -> Result<Note, mitr_engine::Error> {
    view.note(checkpoints::LAST)
        .unwrap_or_default()
        .parse()
        .map_err(|_| mitr_engine::Error::Internal("no checkpoint is stored".into()))
}

fn day_of(time: Time) -> Date {
    Offset::UTC.to_datetime(mitr_gate::timestamp(time)).date()
}
