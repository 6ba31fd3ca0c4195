//! The part of a `decision` record that the deciding node writes. No personal data that the screen finds enters it.
//!
//! | Field | When | Meaning |
//! |---|---|---|
//! | `id`, `node`, `agent`, `session`, `tool` | always | names, as [`Gate::label`] gives them |
//! | `tier` | always | `R3` for a hold, whose tool's tier is then `tool_tier` |
//! | `policy`, `fingerprint`, `proof` | always | |
//! | `matrix`, `facts` | the policy names the tool | see `docs/matrix.md` |
//! | `failed` | any check failed | the matrix's rules in order, then the checks outside it |
//! | `flags` | a weak check failed | `injection.phrase` |
//! | `masked` | the rules judged masked arguments | the kinds of data |
//! | `args` | always | an object; past [`ARGS_BYTES_MAX`], the start of its text as a string |

use std::borrow::Cow;
use std::fmt::Write;

use mitr_format::Tier;
use mitr_policy::matrix::{Fact, Number, Root, Source, Term, Value};
use mitr_policy::{Charge, Judgement, Tool, Violation};
use mitr_screen::{Found, Kinds, mask_value, number_kind};
use mitr_state::Decision;
use serde_json::Value as Json;

use crate::keys::Purpose;
use crate::request::{DEPTH_MAX, Request, value};
use crate::screens::Screened;
use crate::{Error, Gate, Loaded, proof_parts};

const ARGS_BYTES_MAX: usize = 1024;

pub(crate) struct Receipt<'a> {
    gate: &'a Gate,
    loaded: &'a Loaded,
    request: &'a Request<'a>,
    redact: &'a [String],
    /// The arguments as they are shown, and what was found in them.
    args: Cow<'a, Json>,
    found: Vec<Found>,
}

/// The tool, its judgement, its screens and the indices of its failed rules.
type Judged<'a, 'j> = (&'a Tool, &'a Judgement<'j>, &'a Screened, &'a [usize]);

/// JSON text that is fit for a record: compact, and with its personal data masked.
pub fn screened(json: &str) -> Result<String, Error> {
    let value = value("the JSON", json, DEPTH_MAX)?;
    Ok(readable(&mask_value(&value, |_| Kinds::NONE).map_or(value, |masked| masked.value), usize::MAX))
}

impl<'a> Receipt<'a> {
    pub(crate) fn new(
        gate: &'a Gate,
        loaded: &'a Loaded,
        request: &'a Request<'a>,
        redact: &'a [String],
    ) -> Self {
        let mut args = Cow::Borrowed(&request.args);
        for name in redact.iter().filter(|name| request.args.get(name).is_some()) {
            args.to_mut().get_mut(name).into_iter().for_each(|value| *value = "[redacted]".into());
        }
        let (args, found) = mask_value(&args, |_| Kinds::NONE)
            .map_or((args, Vec::new()), |masked| (Cow::Owned(masked.value), masked.found));
        Self { gate, loaded, request, redact, args, found }
    }

    pub(crate) fn write(
        &self,
        decision: &Decision,
        outside: &[Violation],
        judged: Option<Judged<'_, '_>>,
    ) -> String {
        let mut out = String::with_capacity(640);
        for (key, text) in [
            (r#""id":"#, &*self.gate.label(&self.request.call.id)),
            (r#","node":"#, &self.gate.node),
            (r#","agent":"#, &self.request.agent.label),
            (r#","session":"#, &decision.session.name),
            (r#","tool":"#, &decision.tool),
        ] {
            out.push_str(key);
            push_text(&mut out, text);
        }
        push_tier(&mut out, "tier", decision.tier);
        out.extend([r#","policy":""#, self.loaded.policy().hash(), r#"","fingerprint":""#]);
        push_hex(&mut out, &decision.identity.fingerprint.0);
        out.push('"');
        let mut failed = Vec::new();
        if let Some((tool, judgement, screened, rules)) = judged {
            if judgement.tier() != decision.tier {
                push_tier(&mut out, "tool_tier", judgement.tier());
            }
            let _ = write!(out, r#","matrix":{},"facts":["#, tool.index);
            self.push_facts(&mut out, judgement);
            out.push(']');
            push_names(&mut out, "flags", screened.flagged.then_some("injection.phrase"));
            let kinds: Kinds =
                screened.masked.iter().flat_map(|masked| &masked.found).map(|found| found.kind).collect();
            push_names(&mut out, "masked", kinds.iter().map(|kind| kind.name()));
            failed.extend(
                rules.iter().filter_map(|index| Some(judgement.matrix().rules.get(*index)?.name.as_str())),
            );
        }
        push_names(
            &mut out,
            "failed",
            failed.into_iter().chain(outside.iter().map(|violation| violation.rule.as_str())),
        );
        let (by, result, from) = proof_parts(decision.proof);
        out.extend([r#","proof":{"by":""#, by, "\""]);
        out.extend(result.into_iter().flat_map(|result| [r#","result":""#, result, "\""]));
        if let Some(seq) = from {
            let _ = write!(out, r#","from":{seq}"#);
        }
        out.extend([r#"},"args":"#, &readable(&self.args, ARGS_BYTES_MAX)]);
        out
    }

    fn push_facts(&self, out: &mut String, judgement: &Judgement<'_>) {
        for (index, (fact, value)) in judgement.matrix().facts.iter().zip(judgement.facts()).enumerate() {
            out.push_str(if index == 0 { "" } else { "," });
            match value {
                Value::Unknown => out.push_str("null"),
                Value::Bool(value) => out.push_str(if *value { "true" } else { "false" }),
                Value::Number(number) if self.withholds(fact, *number) => {
                    out.push_str(&predicate_results(judgement, index).to_string())
                }
                Value::Number(number) => drop(write!(out, r#""{number}""#)),
                Value::Text(number) => match judgement.other_text(*number) {
                    Some(text) => {
                        out.push_str("\"#");
                        push_hex(out, self.gate.digest(Purpose::Text, &[text.as_bytes()]).0.split_at(8).0);
                        out.push('"');
                    }
                    None => drop(write!(out, "{number}")),
                },
            }
        }
    }

    fn withholds(&self, fact: &Fact, number: Number) -> bool {
        self.redact.iter().any(|name| fact.reads_argument(name))
            || self.found.iter().any(|found| fact.reads_argument(&found.argument))
            || !matches!(&fact.source, Source::Path(path) if path.root == Root::Args)
                && is_personal(fact, number)
    }
}

fn is_personal(fact: &Fact, number: Number) -> bool {
    let field = fact.name.rsplit('.').next().map(|field| field.trim_end_matches(')'));
    matches!(fact.source, Source::Path(_) | Source::Opaque { .. })
        && number_kind(&number.to_string(), field).is_some()
}

/// Whether a budget's spend or limit is computed from a number that is personal data.
pub(crate) fn is_personal_charge(judgement: &Judgement<'_>, charge: &Charge<'_>) -> bool {
    let matrix = judgement.matrix();
    let terms =
        matrix.budgets.get(charge.index).into_iter().flat_map(|budget| [&budget.spend, &budget.limit]);
    terms.flat_map(|term| matrix.facts_of(term)).any(|index| {
        match (matrix.facts.get(index), judgement.facts().get(index)) {
            (Some(fact), Some(Value::Number(number))) => is_personal(fact, *number),
            _ => false,
        }
    })
}

/// What stands for a withheld number: the result of each predicate that reads it.
fn predicate_results(judgement: &Judgement<'_>, fact: usize) -> Json {
    let (matrix, evaluator) = (judgement.matrix(), judgement.evaluator());
    let readers = (0..matrix.predicates.len())
        .filter(|index| matrix.facts_of(&Term::Predicate(*index)).contains(&fact));
    readers.map(|index| (index.to_string(), Json::from(evaluator.value(&Term::Predicate(index))))).collect()
}

/// The value's JSON, or else a string with the start of that text.
fn readable(value: &Json, bytes_max: usize) -> String {
    let mut text = serde_json::to_string(value).unwrap_or_default();
    if text.len() > bytes_max {
        text.truncate((0..=bytes_max).rfind(|end| text.is_char_boundary(*end)).unwrap_or(0));
        text.push('…');
    // serde_json gives keys that start so a meaning of its own, and could not read the record back.
    } else if !text.contains("\"$serde_json::") {
        return text;
    }
    Json::from(text).to_string()
}

pub(crate) fn push_text(out: &mut String, text: &str) {
    if text.bytes().all(|byte| byte >= b' ' && byte != b'"' && byte != b'\\') {
        out.extend(["\"", text, "\""]);
    } else {
        out.push_str(&Json::from(text).to_string());
    }
}

fn push_tier(out: &mut String, key: &str, tier: Tier) {
    out.extend([",\"", key, "\":\"R"]);
    out.extend([char::from(b'0' + tier.number()), '"']);
}

fn push_hex(out: &mut String, bytes: &[u8]) {
    out.extend(
        bytes
            .iter()
            .flat_map(|byte| [byte >> 4, byte & 15])
            .filter_map(|digit| char::from_digit(digit.into(), 16)),
    );
}

/// Writes nothing if there are none.
fn push_names<'n>(out: &mut String, key: &str, names: impl IntoIterator<Item = &'n str>) {
    let mut is_first = true;
    for name in names {
        out.extend(if std::mem::take(&mut is_first) { [",\"", key, "\":["] } else { [",", "", ""] });
        push_text(out, name);
    }
    out.push_str(if is_first { "" } else { "]" });
}
