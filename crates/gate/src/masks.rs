//! Tells a model what was masked in a call that runs, so that it does not report the data as sent.

use mitr_policy::{cut, printable};
use mitr_screen::Kind;
use serde_json::Value as Json;

use crate::request::{DEPTH_MAX, object};

const PLACES_CHARS_MAX: usize = 300;

/// Both are JSON. `runs` is empty if the arguments run as sent, and `sent` if a hold was resumed by its id.
pub fn mask_notice(sent: &str, runs: &str) -> Option<String> {
    let runs = object("args", Some(runs).filter(|runs| !runs.is_empty())?, DEPTH_MAX).ok()?;
    let sent = object("args", sent, DEPTH_MAX).ok()?;
    let mut places = Vec::new();
    for (name, value) in runs.as_object()?.iter().filter(|(name, value)| sent.get(name) != Some(value)) {
        let (before, after) =
            (sent.get(name).map(Json::to_string).unwrap_or_default(), format!("{name}{value}"));
        let marks = Kind::ALL.iter().map(|kind| format!("[{}]", kind.name()));
        let added: Vec<_> =
            marks.filter(|mark| after.matches(mark).count() > before.matches(mark).count()).collect();
        places.extend((!added.is_empty()).then(|| format!("{} in `{name}`", added.join(" and "))));
    }
    let places = Some(cut(&places.join(", "), PLACES_CHARS_MAX)).filter(|places| !places.is_empty())?;
    Some(format!(
        "The gate masked personal data in this call, so the tool got {} in place of the real values. Tell the user that they were not sent.",
        printable(&places)
    ))
}
