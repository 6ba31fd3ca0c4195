//! Why a call needs what a tainted call needs.

use mitr_policy::{Origin, Traced, World, vouched_collection};
use mitr_screen::Injection;

use crate::judge::Subject;
use crate::screens::in_words;

const TARGETS_MAX: usize = 3;

/// `None` leaves the rule's general words.
pub(crate) fn message(subject: &Subject, flags: &[Injection], origins: &[Traced]) -> Option<String> {
    if let Some(found) = flags.first() {
        return Some(format!("{}.", in_words(found)));
    }
    let source = match subject.world.first_taint() {
        Some((decision, tool)) => format!(" from {tool} (decision {decision})"),
        None => subject.world.tainted().then(String::new)?,
    };
    let unknown: Vec<_> =
        origins.iter().filter(|it| it.origin == Origin::Unknown).take(TARGETS_MAX).collect();
    let mut message = format!("This session has read untrusted text{source}");
    let Some(first) = unknown.first() else { return Some(message + ".") };
    let named: Vec<_> = unknown.iter().map(|it| format!("the `{}` {:?}", it.arg, it.value)).collect();
    message += &format!(", and neither the user nor a tool that vouches for it gave {}.", named.join(" or "));
    let vouchers = subject.loaded.teachers(&vouched_collection(&first.kind));
    if !vouchers.is_empty() {
        message += &format!(
            " If the user meant it, look it up with {} in the user's own words.",
            vouchers.join(" or ")
        );
    }
    Some(message)
}
