//! A list as one call sees it.

use std::sync::Arc;

use mitr_format::{Rows, Time};
use mitr_policy::{List, Unusable};
use mitr_state::View;

/// A list's version, and its rows.
pub(crate) type Read = Result<(u64, Arc<Rows>), Unusable>;

/// When a stored list goes out of date for a policy that declares it so, unless it is of no use `now`.
pub fn usable_until(
    declared: &List,
    stored: Option<&mitr_format::List>,
    now: Time,
) -> Result<Time, Unusable> {
    let stored = stored.ok_or(Unusable::Missing)?;
    if stored.keys != declared.keys.name() {
        return Err(Unusable::OtherKeys);
    }
    let until = declared.max_age.map_or(Time::NEVER, |age| stored.loaded.after(age));
    if now < until { Ok(until) } else { Err(Unusable::TooOld) }
}

/// Guards the version, and lets the proposal lapse when the list does.
pub(crate) fn read(view: &mut View, declared: &List) -> Read {
    let stored = view.list(&declared.name);
    let until = usable_until(declared, stored.as_ref(), view.now())?;
    view.valid_within(Time(i64::MIN), until);
    stored.map(|list| (list.version, list.rows)).ok_or(Unusable::Missing)
}
