//! Where a call acts, and where those values came from.
//!
//! A vouched value is a remembered fact, in a collection for its kind that no rule can name.

use mitr_screen::{Kinds, Use, mask_value_for};
use serde::Serialize;
use serde_json::Value as Json;

use crate::expr::{Eval, Expr, Val};
use crate::words::Words;
use crate::{Call, Judgement, Policy, Remembered, Tool, cut};

const VOUCHED_PREFIX: &str = "\0vouched ";
const BYTES_IN_A_STEP: usize = 64;
/// A hold keeps the origins of so many values, the unknown ones first.
const ORIGINS_MAX: usize = 100;
const VALUE_CHARS_MAX: usize = 200;

pub(crate) struct Target {
    pub(crate) argument: String,
    pub(crate) kind: String,
    /// It reads only the arguments. If it is false, the argument is no target of this call.
    pub(crate) when: Option<Expr>,
    /// One value, or a list of them.
    pub(crate) value: Expr,
    /// Whether the values are picked out of the argument.
    pub(crate) is_inside: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    Unknown,
    User,
    Vouched,
}

/// One value of one target.
#[derive(Debug, Serialize)]
pub struct Traced {
    pub arg: String,
    pub kind: String,
    pub value: String,
    pub origin: Origin,
}

/// The collection that holds the vouched values of a kind.
pub fn vouched_collection(kind: &str) -> String {
    [VOUCHED_PREFIX, kind].concat()
}

/// The kind whose values a collection holds, if it is of that sort.
pub fn vouched_kind(collection: &str) -> Option<&str> {
    collection.strip_prefix(VOUCHED_PREFIX)
}

impl<'a> Eval<'a, '_> {
    /// `known(value, kind)`. With no kind, only the user's words count.
    pub(crate) fn is_known(&self, value: &Val<'a>, kind: Option<&str>) -> Option<bool> {
        let values = each(value);
        for value in &values {
            if self.origin(value, kind)? == Origin::Unknown {
                return Some(false);
            }
        }
        Some(!values.is_empty())
    }

    fn origin(&self, value: &Val<'a>, kind: Option<&str>) -> Option<Origin> {
        if !matches!(value, Val::Text(_) | Val::Number(_)) {
            return Some(Origin::Unknown);
        }
        let (text, words) = (self.key(value)?, self.words.get_or_init(|| Words::of(self.call.request)));
        if words.hold(&text, |bytes| self.spend(1 + (bytes / BYTES_IN_A_STEP) as u64))? {
            return Some(Origin::User);
        }
        let Some(kind) = kind.filter(|_| !text.is_empty()) else { return Some(Origin::Unknown) };
        self.spend_on_recall(&text)?;
        Some(match self.call.world.remembered(&vouched_collection(kind), &text) {
            Remembered::Value(_) => Origin::Vouched,
            Remembered::Absent | Remembered::Unknown => Origin::Unknown,
        })
    }

    fn applies(&self, target: &Target) -> bool {
        target.when.as_ref().is_none_or(|when| self.truth(when) != Some(false))
    }
}

fn each<'a>(value: &Val<'a>) -> Vec<Val<'a>> {
    match value {
        Val::List(items) => items.iter().collect(),
        one => vec![one.clone()],
    }
}

impl Policy {
    /// The kinds of data that must stay in each argument, so that the call's targets run as they were sent.
    pub fn kept_for_targets<'t>(&self, tool: &'t Tool, name: &str, args: &Json) -> Vec<(&'t str, Kinds)> {
        let applies = |target: &&Target| Eval::new(Call::of(name, args), &self.zone).applies(target);
        let kept = |target: &'t Target| match target.is_inside {
            true => (&*target.argument, self.kept_inside(target, name, args)),
            false => (&*target.argument, Kinds::ALL),
        };
        tool.targets.iter().filter(applies).map(kept).collect()
    }

    /// For values that lie inside an argument: the kinds whose masking would change them.
    fn kept_inside(&self, target: &Target, name: &str, args: &Json) -> Kinds {
        let values = |args: &Json| {
            let eval = Eval::new(Call::of(name, args), &self.zone);
            eval.known(&target.value).and_then(|values| eval.json(&values, true))
        };
        let masked = |kept| {
            mask_value_for(Use::Call, args, |it| if it == target.argument { kept } else { Kinds::ALL })
        };
        let sent = values(args);
        let changes = |kept| masked(kept).is_some_and(|masked| values(&masked.value) != sent);
        let found = masked(Kinds::NONE).into_iter().flat_map(|masked| masked.found).map(|found| found.kind);
        let kept =
            found.filter(|kind| changes(Kinds::ALL.iter().filter(|other| other != kind).collect())).collect();
        if changes(kept) { Kinds::ALL } else { kept }
    }
}

impl Tool {
    pub fn has_targets(&self) -> bool {
        !self.targets.is_empty()
    }

    /// Whether the argument is a target in any call.
    pub fn is_target(&self, argument: &str) -> bool {
        self.targets.iter().any(|target| target.argument == argument)
    }
}

impl Judgement<'_> {
    /// Whether no outsider can have chosen what the call asks for, so that its result may vouch.
    pub fn may_vouch(&self) -> bool {
        let are_known = |known| self.eval.truth(known) == Some(true);
        self.tool.remember.iter().any(|entry| vouched_kind(&entry.into).is_some())
            && (self.tool.targets_are_known.as_ref().is_some_and(are_known)
                || !self.eval.call.world.tainted())
    }

    /// The values of the call's targets.
    pub fn origins(&self) -> Vec<Traced> {
        let (eval, mut traced) = (self.policy.eval(self.eval.call, self.tier()), Vec::new());
        for target in self.tool.targets.iter().filter(|target| eval.applies(target)) {
            let Some(sent) = eval.call.args.get(&target.argument).filter(|sent| !sent.is_null()) else {
                continue;
            };
            for value in each(&eval.value(&target.value)).iter().filter(|value| value.as_text() != Some("")) {
                let text = eval.key(value).unwrap_or_else(|| sent.to_string().into());
                traced.push(Traced {
                    arg: target.argument.clone(),
                    kind: target.kind.clone(),
                    value: cut(&text, VALUE_CHARS_MAX),
                    origin: eval.origin(value, Some(&target.kind)).unwrap_or(Origin::Unknown),
                });
                if eval.is_exhausted() {
                    break;
                }
            }
        }
        traced.sort_by_key(|it| it.origin != Origin::Unknown);
        traced.truncate(ORIGINS_MAX);
        traced
    }
}
