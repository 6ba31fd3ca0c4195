//! The part of a `decision` record that the deciding node writes. No personal data that the screen finds enters it.

use std::borrow::Cow;

use mitr_format::record::{self, Detached, FactValue, Fields};
use mitr_format::{Amount, Confirmation, Decision};
use mitr_policy::matrix::{Fact, Number, Root, Source, Term, Value};
use mitr_policy::{Charge, Judgement, Policy, Tool, Violation};
use mitr_screen::{Found, Kinds, mask_value, number_kind};
use serde_json::Value as Json;
use serde_json::value::{RawValue, to_raw_value};

use crate::judge::{Findings, Subject};
use crate::keys::Purpose;
use crate::request::{DEPTH_MAX, value};
use crate::screens::{Screened, rule_name};
use crate::{Error, Gate, Texts};

const ARGS_BYTES_MAX: usize = 1024;

/// What a record may show of a call.
pub(crate) struct Shown {
    args: Box<RawValue>,
    /// The personal data that was masked in them.
    found: Vec<Found>,
    facts: Option<Vec<FactValue>>,
    flags: Vec<Cow<'static, str>>,
    masked: Kinds,
    is_detached: bool,
    pub(crate) confirmation: Option<Confirmation>,
}

/// JSON that is fit for a record: compact, and with its personal data masked.
pub fn screened(json: &str) -> Result<Box<RawValue>, Error> {
    Ok(readable(&masked(value("the JSON", json, DEPTH_MAX)?), usize::MAX))
}

/// A person's words, fit for a record.
pub fn screened_text(text: &str) -> String {
    masked(text.into()).as_str().unwrap_or_default().to_owned()
}

fn masked(value: Json) -> Json {
    mask_value(&value, |_| Kinds::NONE).map_or(value, |masked| masked.value)
}

impl Shown {
    pub(crate) fn of(sent: &Json, redact: &[String], is_detached: bool) -> Self {
        let mut args = Cow::Borrowed(sent);
        for name in redact.iter().filter(|name| sent.get(name).is_some()) {
            args.to_mut().get_mut(name).into_iter().for_each(|value| *value = "[redacted]".into());
        }
        let (args, found) = mask_value(&args, |_| Kinds::NONE)
            .map_or((args, Vec::new()), |masked| (Cow::Owned(masked.value), masked.found));
        Self {
            args: readable(&args, ARGS_BYTES_MAX),
            found,
            facts: None,
            flags: Vec::new(),
            masked: Kinds::NONE,
            is_detached,
            confirmation: None,
        }
    }

    pub(crate) fn add_judgement(
        &mut self,
        gate: &Gate,
        policy: &Policy,
        tool: &Tool,
        judgement: &Judgement<'_>,
        screened: &Screened,
    ) {
        let facts = judgement.matrix().facts.iter().zip(judgement.facts()).enumerate();
        let facts = facts.map(|(index, (fact, value))| match *value {
            Value::Unknown => FactValue::Unknown,
            Value::Bool(value) => FactValue::Bool(value),
            Value::Number(number) if self.withholds(policy, tool, fact, number) => {
                predicate_results(judgement, index)
            }
            Value::Number(number) => FactValue::Number(Amount(number.scaled())),
            Value::Text(number) => judgement.other_text(number).map_or(FactValue::Text(number), |text| {
                let hash = gate.digest(Purpose::Text, &[text.as_bytes()]).0;
                FactValue::OtherText((u128::from_be_bytes(hash) >> 64) as u64)
            }),
        });
        self.facts = Some(facts.collect());
        self.flags = screened.flags.iter().map(|found| rule_name(found.check).into()).collect();
        self.masked =
            screened.masked.iter().flat_map(|masked| &masked.found).map(|found| found.kind).collect();
    }

    /// Gives the decision its part of the record, and the texts that are kept apart from that.
    pub(crate) fn record(
        &mut self,
        subject: &Subject,
        decision: &mut Decision,
        found: Option<&Findings>,
        outside: &[Violation],
    ) {
        let detached = self.is_detached.then(|| self.detach());
        decision.receipt = self.receipt(subject, decision, found, outside);
        if let Some((texts, hash)) = detached {
            (decision.receipt, decision.texts) =
                (std::mem::take(&mut decision.receipt).and(&hash), Some(texts));
        }
    }

    fn detach(&mut self) -> (String, Detached) {
        let has_texts =
            |facts: &&[FactValue]| facts.iter().any(|fact| matches!(fact, FactValue::OtherText(_)));
        let facts = self.facts.as_deref().filter(has_texts);
        let detached = Texts { args: Some(&self.args), facts, reason: None }.detach();
        self.facts = self.facts.as_deref().map(FactValue::without_hashes);
        self.args = to_raw_value(Detached::MARK).unwrap_or_default();
        detached
    }

    fn receipt(
        &mut self,
        subject: &Subject,
        decision: &Decision,
        found: Option<&Findings>,
        outside: &[Violation],
    ) -> Fields {
        let (gate, policy, request) = (&subject.gate, subject.loaded.policy(), &subject.request);
        let rules = found.into_iter().flat_map(|found| {
            found
                .failed
                .iter()
                .filter_map(|rule| Some(&policy.matrix().tools.get(found.tool)?.rules.get(*rule)?.name))
        });
        Fields::of(&record::Judged {
            id: gate.label(&request.call.id),
            node: gate.node.as_str().into(),
            agent: request.agent.label.as_str().into(),
            session: decision.session.name.as_str().into(),
            tool: decision.tool.as_str().into(),
            tier: decision.tier,
            policy: policy.hash(),
            fingerprint: decision.identity.fingerprint,
            tool_tier: found.map(|found| found.tier).filter(|tier| *tier != decision.tier),
            matrix: found.map(|found| found.tool),
            facts: self.facts.take(),
            flags: std::mem::take(&mut self.flags),
            masked: self.masked.iter().map(|kind| kind.name().into()).collect(),
            confirmation: self.confirmation,
            failed: rules.chain(outside.iter().map(|it| &it.rule)).map(|name| name.as_str().into()).collect(),
            proof: decision.proof.into(),
            args: &self.args,
        })
        .and(&subject.world.lists_read())
    }

    fn withholds(&self, policy: &Policy, tool: &Tool, fact: &Fact, number: Number) -> bool {
        policy.is_redacted(tool, fact)
            || self.found.iter().any(|found| fact.reads_argument(&found.argument))
            || !matches!(&fact.source, Source::Path(path) if path.root == Root::Args)
                && is_personal(policy, fact, number)
    }
}

fn is_personal(policy: &Policy, fact: &Fact, number: Number) -> bool {
    let field = fact.name.rsplit('.').next().map(|field| field.trim_end_matches(')'));
    let mut fields = policy.remembered_fields(fact).map(Some).chain([field]);
    matches!(fact.source, Source::Path(_) | Source::Opaque { .. })
        && fields.any(|field| number_kind(&number.to_string(), field).is_some())
}

/// Whether a budget's spend or limit is computed from a number that is personal data.
pub(crate) fn is_personal_charge(policy: &Policy, judgement: &Judgement<'_>, charge: &Charge<'_>) -> bool {
    let matrix = judgement.matrix();
    let terms =
        matrix.budgets.get(charge.index).into_iter().flat_map(|budget| [&budget.spend, &budget.limit]);
    terms.flat_map(|term| matrix.facts_of(term)).any(|index| {
        match (matrix.facts.get(index), judgement.facts().get(index)) {
            (Some(fact), Some(Value::Number(number))) => is_personal(policy, fact, *number),
            _ => false,
        }
    })
}

/// What stands for a withheld number: the result of each predicate that reads it.
fn predicate_results(judgement: &Judgement<'_>, fact: usize) -> FactValue {
    let (matrix, evaluator) = (judgement.matrix(), judgement.evaluator());
    let readers = (0..matrix.predicates.len())
        .filter(|index| matrix.facts_of(&Term::Predicate(*index)).contains(&fact));
    FactValue::Withheld(
        readers.map(|index| (index, evaluator.value(&Term::Predicate(index)).as_bool())).collect(),
    )
}

/// The value's JSON, or else a string with the start of that text.
fn readable(value: &Json, bytes_max: usize) -> Box<RawValue> {
    let whole = to_raw_value(value).unwrap_or_default();
    let text = whole.get();
    if text.len() > bytes_max {
        let (start, _) = text.split_at(text.floor_char_boundary(bytes_max));
        to_raw_value(&format!("{start}…")).unwrap_or_default()
    // serde_json gives keys that start so a meaning of its own, and could not read the record back.
    } else if text.contains("\"$serde_json::") {
        to_raw_value(text).unwrap_or_default()
    } else {
        whole
    }
}
