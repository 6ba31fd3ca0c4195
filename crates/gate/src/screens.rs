//! The checks on a call's arguments that lie outside the matrix.

use mitr_format::Tier;
use mitr_policy::{Call, PersonalData, Policy, Tool, Violation, cut};
use mitr_screen::{Check, Injection, Kinds, Masked, injections, mask_value};
use serde_json::Value as Json;

const MESSAGE_CHARS_MAX: usize = 300;

#[derive(Default)]
pub(crate) struct Screened {
    /// The arguments to judge and to run, if they are not the ones sent.
    pub(crate) masked: Option<Masked>,
    /// Whether they hold an instruction phrase.
    pub(crate) flagged: bool,
    pub(crate) failed: Vec<Violation>,
}

impl Screened {
    pub(crate) fn of(policy: &Policy, tool: &Tool, call: Call<'_>) -> Self {
        let mut this = Self::default();
        let mut tier = policy.tier(tool, call);
        match (tool.personal_data_at(tier), personal_data(tool, tier, call.args)) {
            (PersonalData::Deny, Some(masked)) => this.failed.push(refusal(&masked)),
            (_, Some(masked)) => {
                // A tier may hang on an argument, and the masked ones are those that run.
                tier = tier.max(policy.tier(tool, Call { args: &masked.value, ..call }));
                this.masked = Some(masked);
            }
            (_, None) => {}
        }
        if tier.is_outward() {
            let (strong, weak): (Vec<_>, Vec<_>) =
                injections(call.args).into_iter().partition(|found| found.check.is_strong());
            this.failed.extend(strong.iter().map(injection));
            this.flagged = !weak.is_empty();
        }
        this
    }

    /// The call as its rules see it.
    pub(crate) fn call<'a>(&'a self, sent: Call<'a>) -> Call<'a> {
        Call {
            args: self.masked.as_ref().map_or(sent.args, |masked| &masked.value),
            flagged: self.flagged,
            ..sent
        }
    }
}

/// The arguments less their personal data, if the tool does not allow what they hold.
pub(crate) fn personal_data(tool: &Tool, tier: Tier, args: &Json) -> Option<Masked> {
    if tool.personal_data_at(tier) == PersonalData::Allow {
        return None;
    }
    mask_value(args, |argument| tool.keep.get(argument).copied().unwrap_or(Kinds::NONE))
}

fn refusal(masked: &Masked) -> Violation {
    let places: Vec<_> =
        masked.found.iter().map(|found| format!("{} in `{}`", found.kind.name(), found.argument)).collect();
    let places = cut(&places.join(", "), MESSAGE_CHARS_MAX);
    Violation::built_in("personal_data", format!("This tool takes no personal data. Remove: {places}."))
}

fn injection(found: &Injection) -> Violation {
    let what = match found.check {
        Check::HiddenCharacters => "characters that a reader cannot see",
        Check::DirectionOverride => "characters that change the direction of text",
        Check::DataImage => "an image whose address carries data",
        Check::DataLink => "a link whose address carries data",
        Check::Phrase => "words that give orders to a model",
    };
    let argument = cut(&found.argument, MESSAGE_CHARS_MAX);
    Violation::built_in(
        format!("injection.{}", found.check.name()),
        format!("`{argument}` holds {what}. Remove that part."),
    )
}
