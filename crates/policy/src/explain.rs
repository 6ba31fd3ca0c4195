//! Why a rule failed, in the author's words and the call's values.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value as Json};

use crate::expr::{Eval, Expr, Function, Kind, Name, Plain, Style, Val, print, show};
use crate::matrix::{Root, RuleKind};
use crate::{Judgement, json, sentence};

const CONDITION_CHARS_MAX: usize = 600;
const VALUE_CHARS_MAX: usize = 200;
const VALUES_MAX: usize = 8;
const ITEMS_MAX: usize = 20;
/// Stands for a `because` that is unknown.
const NO_REASON: &str = "A value that this rule needs is missing, or cannot be read";

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Violation {
    pub rule: String,
    /// The failing part, with limits and table values filled in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// What the condition read. Null is missing or unknown.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub actual: Map<String, Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Debug, Default)]
pub struct Explanation {
    pub violation: Violation,
    /// Arguments that are missing or malformed.
    pub supply: Vec<String>,
    /// Collections that lacked what the rule looked for, each with those keys.
    pub unseen: BTreeMap<String, Vec<String>>,
    /// The failure in plain words, if the violation has no message.
    pub sentence: Option<String>,
}

impl Violation {
    /// A failed check that has only words.
    pub fn built_in(rule: impl Into<String>, message: impl Into<String>) -> Self {
        Self { rule: rule.into(), message: Some(message.into()), ..Self::default() }
    }

    fn note(&mut self, name: String, value: Json) {
        let text = value.to_string();
        let is_long = text.chars().nth(VALUE_CHARS_MAX).is_some();
        let value =
            if is_long { cut(value.as_str().unwrap_or(&text), VALUE_CHARS_MAX).into() } else { value };
        if self.actual.len() < VALUES_MAX {
            self.actual.insert(cut(&name, VALUE_CHARS_MAX), value);
        }
    }
}

impl Judgement<'_> {
    /// Explains the failure of the matrix's rule with this index.
    pub fn explain(&self, index: usize) -> Explanation {
        let mut out = Explanation::default();
        let Some((rule, written)) = self.matrix().rules.get(index).zip(self.tool.rules.get(index)) else {
            return out;
        };
        (out.violation.rule, out.violation.message) = (rule.name.clone(), written.message.clone());
        match (rule.kind, &written.require) {
            _ if rule.secret => {}
            (RuleKind::Schema, _) => self.explain_schema(&mut out),
            (RuleKind::Budget, Some(spend)) => self.explain_budget(&rule.name, spend, &mut out),
            (_, Some(require)) => self.explain_expression(require, written.because.as_ref(), &mut out),
            (_, None) => {}
        }
        // The rule's own words would say that the value is on the list, or is not.
        out.violation.message = self.list_doubt(index).or(out.violation.message);
        let broken = || format!("The call breaks the rule `{}`.", rule.name);
        out.sentence = out.violation.message.is_none().then(|| out.sentence.take().unwrap_or_else(broken));
        out
    }

    /// Why a list gave no answer, if that leaves the rule unknown.
    fn list_doubt(&self, index: usize) -> Option<String> {
        let (rule, written) = self.matrix().rules.get(index).zip(self.tool.rules.get(index))?;
        if self.policy.lists.is_empty()
            || rule.secret
            || self.evaluator().value(&rule.term).as_bool().is_some()
        {
            return None;
        }
        let eval = self.fresh_eval();
        eval.truth(written.require.as_ref()?);
        eval.list_doubt.take()
    }

    fn explain_schema(&self, out: &mut Explanation) {
        let call = &self.eval.call;
        let shapes = [
            (Root::Args, self.tool.shape(call.tool)),
            (Root::Context, Some(&self.policy.context)),
            (Root::Agent, Some(&self.policy.agent)),
        ];
        let mut conditions = Vec::new();
        for (root, shape) in shapes {
            let sent = call.root(root);
            let mut faults = match shape.filter(|_| !json::has_wild_number(sent)) {
                Some(shape) => shape.faults(sent),
                None => crate::Fault::wild_numbers(sent),
            };
            if let Some(misspelt) = self.misspelling(root).map(crate::Fault::misspelt) {
                faults.retain(|fault| fault.field != misspelt.field);
                faults.insert(0, misspelt);
            }
            for fault in faults.into_iter().take(VALUES_MAX) {
                let name = [root.name(), &fault.field].join(if fault.field.is_empty() { "" } else { "." });
                conditions.push(format!("{}{}", cut(&name, VALUE_CHARS_MAX), fault.problem));
                if let Some(value) = sent.get(&fault.field) {
                    out.violation.note(name, value.clone());
                }
                if root == Root::Args && fault.can_be_supplied {
                    out.supply.push(cut(&fault.field, VALUE_CHARS_MAX));
                }
            }
        }
        out.violation.condition = Some(cut(&conditions.join("; "), CONDITION_CHARS_MAX));
        out.sentence = Some("The call does not fit this tool's schema.".into());
    }

    fn explain_budget(&self, rule: &str, mut spend: &Expr, out: &mut Explanation) {
        let is_it = |name: &str| rule.strip_prefix("budget.") == Some(name);
        let eval = self.fresh_eval();
        while let Kind::If(condition, then, otherwise) = &spend.kind
            && let Some(holds) = eval.truth(condition)
        {
            spend = if holds { then } else { otherwise };
        }
        let spent = match print(spend, &mut Filled(&eval)) {
            choice if matches!(spend.kind, Kind::If(..)) => format!("({choice})"),
            spent => spent,
        };
        let Some(charge) = self.charges().find(|charge| is_it(&charge.budget.name)) else {
            let keys =
                self.tool.budgets.iter().filter(|budget| is_it(&budget.name)).flat_map(|budget| &budget.per);
            keys.chain([spend]).for_each(|expr| self.note_values(&eval, expr, out));
            out.violation.condition = Some(cut(&format!("{spent} >= 0"), CONDITION_CHARS_MAX));
            out.violation.message =
                Some("The budget's key, spend or limit is unknown, or the spend is negative.".into());
            out.unseen = unseen(&eval);
            return;
        };
        let number = |number| eval.json(&Val::Number(number), false).unwrap_or_default();
        let left = charge.limit.checked_sub(charge.used).unwrap_or_default().max(0.into());
        out.violation.condition =
            Some(cut(&format!("used + {spent} <= {}", charge.limit), CONDITION_CHARS_MAX));
        out.violation.note("used".into(), number(charge.used));
        self.note_values(&eval, spend, out);
        let window = charge.budget.window;
        out.violation.message =
            Some(format!("{left} of {} is left in this budget (window: {window}).", charge.limit));
    }

    fn explain_expression(&self, require: &Expr, because: Option<&Expr>, out: &mut Explanation) {
        let eval = self.fresh_eval();
        let part = failing_part(&eval, require);
        // Only the failing part says what is worth reading first.
        eval.unseen.take();
        eval.truth(&part);
        out.unseen = unseen(&eval);
        let Some(because) = because else {
            let lacking = out.unseen.iter().find_map(|(name, keys)| Some((name, keys.first()?)));
            let is_too_fine = |field: &&Expr| {
                matches!(field.kind, Kind::Select { .. })
                    && field.is_closed()
                    && matches!(eval.value(field), Val::OutOfRange(_))
            };
            out.sentence =
                match (lacking, part.walk().find(is_too_fine).filter(|_| eval.truth(&part).is_none())) {
                    (Some((name, key)), _) => {
                        Some(format!("This session knows nothing of `{key}` among its {name}"))
                    }
                    (None, Some(number)) => Some(format!(
                        "`{}` has more than 18 digits after its point, or 20 before, so it cannot be judged",
                        print(number, &mut Plain)
                    )),
                    (None, None) => sentence::demand(&part, &mut Filled(&eval))
                        .map(|demand| format!("For this call, {demand}")),
                }
                .map(|sentence| cut(&sentence, CONDITION_CHARS_MAX) + ".");
            out.violation.condition = Some(cut(&print(&part, &mut Filled(&eval)), CONDITION_CHARS_MAX));
            return self.note_values(&eval, &part, out);
        };
        let because = eval.value(because);
        let sentence =
            cut(because.as_text().unwrap_or(NO_REASON).trim_end_matches('.'), CONDITION_CHARS_MAX) + ".";
        let sentences: Vec<_> = [sentence].into_iter().chain(out.violation.message.take()).collect();
        out.violation.message = Some(sentences.join(" "));
    }

    fn fresh_eval(&self) -> Eval<'_, '_> {
        self.policy.eval(self.eval.call, self.tier())
    }

    /// Notes the fields and aggregates in `expr`, and what an unknown one was computed from.
    fn note_values(&self, eval: &Eval<'_, '_>, expr: &Expr, out: &mut Explanation) {
        let is_field = matches!(expr.chain().0.kind, Kind::Name(_) | Kind::Collection(_));
        let is_aggregate =
            matches!(expr.kind, Kind::Call(..) | Kind::Loop(_)) && expr.ty != crate::expr::Type::Bool;
        if matches!(
            expr.kind,
            Kind::Call(Function::Signed, _) | Kind::Name(Name::Confirmed) | Kind::Collection(_)
        ) || Filled(eval).fill(expr).is_some()
        {
            return;
        }
        if (is_field || is_aggregate) && expr.is_closed() {
            let value = eval.known(expr).and_then(|value| eval.json(&value, true));
            let is_known = value.is_some();
            out.violation.note(print(expr, &mut Plain), value.unwrap_or_default());
            if let (false, (Expr { kind: Kind::Name(Name::Args), .. }, [key])) =
                (is_known, (expr.chain().0, expr.chain().1.as_slice()))
            {
                let shape = self.tool.shape(eval.call.tool);
                out.supply.extend(
                    key.as_text().filter(|name| shape.is_none_or(|shape| shape.has(name))).map(str::to_owned),
                );
            }
            if is_known {
                return;
            }
        }
        let parts = if is_field { expr.chain().1 } else { expr.operands() };
        parts.into_iter().for_each(|part| self.note_values(eval, part, out));
    }
}

fn unseen(eval: &Eval<'_, '_>) -> BTreeMap<String, Vec<String>> {
    eval.unseen.take().iter().map(|name| (name.to_string(), eval.sought_in(name))).collect()
}

/// The expression less its conjuncts that hold and its branches that are not taken.
fn failing_part(eval: &Eval<'_, '_>, expr: &Expr) -> Expr {
    match &expr.kind {
        Kind::And(all) => {
            let failing = all.iter().filter(|part| eval.truth(part) != Some(true));
            match <[Expr; 1]>::try_from(failing.map(|part| failing_part(eval, part)).collect::<Vec<_>>()) {
                Ok([only]) => only,
                Err(parts) if parts.is_empty() => expr.clone(),
                Err(parts) => Expr::new(Kind::And(parts), expr.ty.clone()),
            }
        }
        Kind::If(condition, then, otherwise) => {
            match eval.truth(condition).map(|holds| if holds { then } else { otherwise }) {
                Some(taken) if taken.as_const().is_none() => failing_part(eval, taken),
                _ => expr.clone(),
            }
        }
        _ => expr.clone(),
    }
}

/// Writes table values, and limits that come from the agent or the context, as what they are for this call.
struct Filled<'e, 'a, 'z>(&'e Eval<'a, 'z>);

impl Filled<'_, '_, '_> {
    fn fill(&self, expr: &Expr) -> Option<String> {
        let is_lookup = expr.chain().0.as_const().is_some();
        let is_limit = || {
            !expr.any(&|part| match &part.kind {
                Kind::Name(name) => !matches!(name, Name::Agent | Name::AgentId | Name::Context | Name::Tool),
                Kind::Call(function, _) => function.varies(),
                kind => matches!(kind, Kind::Collection(_)),
            })
        };
        if !(is_lookup || is_limit()) || !expr.is_closed() {
            return None;
        }
        match self.0.known(expr)? {
            Val::Map(_) => None,
            value @ (Val::Number(_) | Val::Double(_) | Val::Duration(_)) => Some(show(&value, ITEMS_MAX)),
            value => is_lookup.then(|| show(&value, ITEMS_MAX)),
        }
    }
}

impl Style for Filled<'_, '_, '_> {
    fn replace(&mut self, expr: &Expr) -> Option<String> {
        self.fill(expr).or_else(|| Plain.replace(expr))
    }
}

/// The text, or its start and `…`.
pub fn cut(text: &str, chars_max: usize) -> String {
    match text.char_indices().nth(chars_max) {
        Some((at, _)) => format!("{}…", text.split_at(at).0),
        None => text.to_owned(),
    }
}
