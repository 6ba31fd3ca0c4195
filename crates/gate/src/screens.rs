//! The checks on a call's arguments that lie outside the matrix.

use mitr_format::Tier;
use mitr_policy::{Call, PersonalData, Policy, Tool, Violation, cut};
use mitr_screen::{Check, Injection, Kinds, Masked, Use, injections, mask_value_for};

const MESSAGE_CHARS_MAX: usize = 300;
const LINKS: [Check; 2] = [Check::DataImage, Check::DataLink];

#[derive(Default)]
pub(crate) struct Screened {
    /// The arguments to judge and to run, if they are not the ones sent.
    pub(crate) masked: Option<Masked>,
    /// What makes the call need all that a tainted one needs: an instruction phrase, or a link that a person approved.
    pub(crate) flags: Vec<Injection>,
    pub(crate) failed: Vec<Violation>,
}

impl Screened {
    pub(crate) fn of(policy: &Policy, tool: &Tool, call: Call<'_>) -> Self {
        let mut this = Self::default();
        let mut tier = policy.tier(tool, call);
        match (tool.personal_data_at(tier), personal_data(policy, tool, tier, call)) {
            (PersonalData::Deny, Some(masked)) => this.failed.push(refusal(&masked)),
            (_, Some(masked)) => {
                // A tier may hang on an argument, and the masked ones are those that run.
                tier = tier.max(policy.tier(tool, Call { args: &masked.value, ..call }));
                this.masked = Some(masked);
            }
            (_, None) => {}
        }
        if tier.is_outward() {
            // A link needs a person even where `when_tainted` asks for none.
            let is_approved = call.confirmed || !call.signers.is_empty();
            let is_flag =
                |found: &Injection| !found.check.is_strong() || is_approved && LINKS.contains(&found.check);
            let (flags, refused): (Vec<_>, Vec<_>) = injections(call.args).into_iter().partition(is_flag);
            this.failed.extend(refused.iter().map(injection));
            this.flags = flags;
        }
        this
    }

    /// The call as its rules see it.
    pub(crate) fn call<'a>(&'a self, sent: Call<'a>) -> Call<'a> {
        Call {
            args: self.masked.as_ref().map_or(sent.args, |masked| &masked.value),
            flagged: !self.flags.is_empty(),
            ..sent
        }
    }
}

/// The arguments less their personal data, if the tool does not allow what they hold.
pub fn personal_data(policy: &Policy, tool: &Tool, tier: Tier, call: Call<'_>) -> Option<Masked> {
    if tool.personal_data_at(tier) == PersonalData::Allow {
        return None;
    }
    let targets = policy.kept_for_targets(tool, call.tool, call.args);
    mask_value_for(Use::Call, call.args, |argument| {
        let own = tool.keep.get(argument).copied().unwrap_or(Kinds::NONE);
        let target = targets.iter().find(|(name, _)| *name == argument);
        target.map_or(own, |(_, kinds)| own.iter().chain(kinds.iter()).collect())
    })
}

/// Whether a person's approval ends this failure of a screen.
pub(crate) fn is_suspect_link(violation: &Violation) -> bool {
    LINKS.iter().any(|check| violation.rule == rule_name(*check))
}

pub(crate) fn rule_name(check: Check) -> String {
    format!("injection.{}", check.name())
}

fn refusal(masked: &Masked) -> Violation {
    let places: Vec<_> =
        masked.found.iter().map(|found| format!("{} in `{}`", found.kind.name(), found.argument)).collect();
    let places = cut(&places.join(", "), MESSAGE_CHARS_MAX);
    Violation::built_in("personal_data", format!("This tool takes no personal data. Remove: {places}."))
}

fn injection(found: &Injection) -> Violation {
    let way = if LINKS.contains(&found.check) { ", or have a person approve the call" } else { "" };
    Violation::built_in(rule_name(found.check), format!("{}. Remove that part{way}.", in_words(found)))
}

pub(crate) fn in_words(found: &Injection) -> String {
    let what = match found.check {
        Check::HiddenCharacters => "characters that a reader cannot see",
        Check::DirectionOverride => "characters that change the direction of text",
        Check::DataImage => "an image whose address carries data",
        Check::DataLink => "a link whose address carries data",
        Check::Phrase => "words that give orders to a model",
    };
    format!("`{}` holds {what}", cut(&found.argument, MESSAGE_CHARS_MAX))
}
