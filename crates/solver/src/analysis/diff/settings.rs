//! The differences that show only over several calls, or outside the verdict.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use mitr_policy::analysis::{Expressions, Remembering};
use mitr_policy::{Policy, Window, vouched_kind};

use super::{Change, Finding};
use crate::analysis::side::Side;

/// The collections that both policies read, each with whether losing a fact can only refuse more calls.
///
/// Calls are compared over every content of the others, so how those are filled cannot matter.
pub(super) struct Memory<'a>(BTreeMap<&'a str, bool>);

impl<'a> Memory<'a> {
    pub(super) fn of(old: &'a Policy, new: &'a Policy) -> Self {
        let new = new.recalled();
        Self(
            old.recalled()
                .into_iter()
                .filter_map(|(name, is_plain)| Some((name, *new.get(name)? && is_plain)))
                .collect(),
        )
    }

    /// What it means that a collection will hold more facts, or fewer.
    fn finding(&self, collection: &str, holds_more: Option<bool>, reason: String) -> Option<Finding> {
        let change = match (self.0.get(collection)?, holds_more) {
            (_, Some(true)) => Change::Looser,
            (true, Some(false)) => Change::Stricter,
            _ => Change::Undecided,
        };
        Some(Finding::new(change, reason))
    }
}

pub(super) fn compare(old: &Side<'_>, new: &Side<'_>, memory: &Memory<'_>) -> Vec<Finding> {
    let [was, is] = [old, new].map(|side| side.subject.policy.expressions(side.tool));
    let mut findings = budgets(old, new);
    findings.extend(condition("untrusted", &was.untrusted, &is.untrusted, "false"));
    findings.extend(condition("queue.may_sign", &was.may_sign, &is.may_sign, "true"));
    match (old.matrix.never_halts, new.matrix.never_halts) {
        (false, true) => findings.push(Finding::new(Change::Looser, "its refusals no longer end in a halt")),
        (true, false) => findings.push(Finding::new(Change::Stricter, "its refusals now end in a halt")),
        _ => {}
    }
    if old.tool.hold_expires != new.tool.hold_expires {
        let (change, word) = if new.tool.hold_expires > old.tool.hold_expires {
            (Change::Looser, "later")
        } else {
            (Change::Stricter, "sooner")
        };
        findings.push(Finding::new(change, format!("its holds expire {word}")));
    }
    for (from, to, change, word) in
        [(old, new, Change::Looser, "no longer"), (new, old, Change::Stricter, "now")]
    {
        let names = from.tool.redact.iter().filter(|name| !to.tool.redact.contains(name));
        findings.extend(names.map(|name| Finding::new(change, format!("`{name}` is {word} redacted"))));
    }
    for (from, to, holds_more, word) in [(&was, &is, true, "no longer"), (&is, &was, false, "now")] {
        let entries = from.forget.iter().filter(|entry| !to.forget.contains(entry));
        findings.extend(entries.filter_map(|(name, key)| {
            memory.finding(name, Some(holds_more), format!("it {word} forgets `seen.{name}[{key}]`"))
        }));
    }
    findings.extend(origins(&was, &is));
    findings.extend(memory.0.keys().filter_map(|collection| remembered(collection, &was, &is, memory)));
    findings
}

/// A target is never masked, and lets its tool vouch in a tainted session. So any change but their removal is looser.
fn origins(was: &Expressions<'_>, is: &Expressions<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    if was.targets != is.targets {
        findings.push(match (was.targets.is_empty(), is.targets.is_empty()) {
            (_, true) => Finding::new(Change::Stricter, "it no longer has `targets`"),
            (true, _) => Finding::new(Change::Looser, "it now has `targets`"),
            _ => Finding::new(Change::Looser, "it has other `targets`"),
        });
    }
    let [was, is] = [was, is].map(|side| {
        let entries = side.remember.iter().filter_map(|entry| Some((vouched_kind(entry.into)?, &entry.what)));
        entries.collect::<BTreeMap<_, _>>()
    });
    for (kind, _) in is.iter().filter(|(kind, values)| was.get(*kind) != Some(values)) {
        let how = if was.contains_key(kind) { "vouches for other" } else { "now vouches for" };
        findings.push(Finding::new(Change::Looser, format!("it {how} values of the kind `{kind}`")));
    }
    for kind in was.keys().filter(|kind| !is.contains_key(*kind)) {
        findings.push(Finding::new(
            Change::Stricter,
            format!("it no longer vouches for values of the kind `{kind}`"),
        ));
    }
    findings
}

/// Whether its calls bear on those of other tools.
pub(super) fn has_effects(side: &Side<'_>) -> bool {
    let expressions = side.subject.policy.expressions(side.tool);
    expressions.untrusted != "false"
        || !expressions.forget.is_empty()
        || side.tool.teaches()
        || !side.tool.budgets.is_empty()
}

/// A budget that comes or goes, and its limit and spend, show on single calls.
fn budgets(old: &Side<'_>, new: &Side<'_>) -> Vec<Finding> {
    let olds: HashMap<_, _> = old.matrix.budgets.iter().map(|budget| (&budget.name, budget)).collect();
    let zones_differ = old.subject.policy.zone().iana_name() != new.subject.policy.zone().iana_name();
    let mut findings = Vec::new();
    for (is, budget) in new.matrix.budgets.iter().zip(&new.tool.budgets) {
        let Some(was) = olds.get(&is.name) else { continue };
        let mut note =
            |change, what: &str| findings.push(Finding::new(change, format!("budget `{}` {what}", is.name)));
        if was.per != is.per || was.window != is.window {
            note(Change::Looser, "has other keys or another window, so its use starts again from zero");
        } else if zones_differ
            && matches!(
                budget.window,
                Window::Hour | Window::Day | Window::Week | Window::Month | Window::Year
            )
        {
            note(Change::Looser, "is in another time zone, which can cut one window short");
        }
        match (was.refund_failures, is.refund_failures) {
            (false, true) => note(Change::Looser, "now refunds failures"),
            (true, false) => note(Change::Stricter, "no longer refunds failures"),
            _ => {}
        }
        match (&was.refund_when, &is.refund_when) {
            (was, is) if was == is => {}
            _ if was.refund_failures != is.refund_failures => {}
            (_, None) => note(Change::Looser, "now refunds every failure"),
            (None, _) => note(Change::Stricter, "no longer refunds every failure"),
            _ => note(Change::Undecided, "refunds other failures"),
        }
    }
    findings
}

/// Two conditions that are outside the matrix can be ordered only if one is a constant.
fn condition(key: &str, was: &str, is: &str, laxest: &str) -> Option<Finding> {
    let strictness =
        |text: &str| if text == laxest { 0 } else { 1 + u8::from(matches!(text, "true" | "false")) };
    let change = match strictness(is).cmp(&strictness(was)) {
        _ if was == is => return None,
        std::cmp::Ordering::Less => Change::Looser,
        std::cmp::Ordering::Equal => Change::Undecided,
        std::cmp::Ordering::Greater => Change::Stricter,
    };
    Some(Finding::new(change, format!("`{key}` goes from `{was}` to `{is}`")))
}

/// An entry that teaches less is not surely stricter: it may have replaced a fact that is out of date.
fn remembered(
    collection: &str,
    was: &Expressions<'_>,
    is: &Expressions<'_>,
    memory: &Memory<'_>,
) -> Option<Finding> {
    let was: Vec<_> = was.remember.iter().filter(|entry| entry.into == collection).collect();
    let is: Vec<_> = is.remember.iter().filter(|entry| entry.into == collection).collect();
    let ttl = |entry: &Remembering<'_>| entry.ttl.unwrap_or(Duration::MAX);
    let any = |test: &dyn Fn(&Remembering<'_>, &Remembering<'_>) -> bool| {
        was.iter().zip(&is).any(|(was, is)| test(was, is))
    };
    let (holds_more, what) =
        if is.len() > was.len() || any(&|was, is| was.when != is.when && is.when == "true") {
            (Some(true), "remembers more")
        } else if any(&|was, is| ttl(is) > ttl(was)) {
            (Some(true), "remembers for longer")
        } else if is.len() < was.len() || any(&|was, is| was.what != is.what || was.when != is.when) {
            (None, "remembers other facts")
        } else if any(&|was, is| ttl(is) < ttl(was)) {
            (Some(false), "remembers for less time")
        } else {
            return None;
        };
    memory.finding(collection, holds_more, format!("it {what} in `seen.{collection}`"))
}
