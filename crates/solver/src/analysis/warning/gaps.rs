//! Protection that a tool seems to need and lacks.

use std::collections::BTreeSet;

use mitr_format::Tier;
use mitr_policy::matrix::{Fact, Number, Root, RuleKind, Sort, Source, Term, ToolMatrix};
use mitr_policy::{Diagnostic, Warning};

use crate::analysis::side::Side;

/// From this tier up, a tool needs a schema.
const TYPED_TIER: Tier = Tier::R2;
/// From this tier up, calling twice does twice the harm.
const LIMITED_TIER: Tier = Tier::R3;

pub(super) fn find(side: &Side<'_>) -> Vec<Diagnostic> {
    let (tool, name, tier) = (side.tool, &side.matrix.name, side.matrix.highest_tier());
    let mut warnings = Vec::new();
    if tier >= TYPED_TIER && tool.args.is_none() && tool.imported_names().next().is_none() {
        let help = "write its `args`, or name a `tools/list` result under `schemas`";
        warnings.push(Diagnostic::warning(
            Warning::NoSchema,
            tool.span,
            format!("tool `{name}` is {tier} and has no schema"),
            help,
        ));
    }
    for (terms, budget) in side.matrix.budgets.iter().zip(&tool.budgets) {
        if tier == Tier::R5 && terms.refund_failures && terms.refund_when.is_none() {
            warnings.push(Diagnostic::warning(Warning::RefundsAll,
                budget.span,
                format!("budget `{}` refunds every failure of an R5 tool", budget.name),
                "a call that failed may still have run; say when nothing happened: `refund_failures: result.status == 'declined'`",
            ));
        }
    }
    if tier < LIMITED_TIER {
        return warnings;
    }
    let forgotten: Vec<_> =
        side.subject.policy.expressions(tool).forget.into_iter().map(|(from, _)| from).collect();
    let mut named = BTreeSet::new();
    for (index, rule) in side.matrix.rules.iter().enumerate() {
        if !matches!(rule.kind, RuleKind::Own | RuleKind::Shared) {
            continue;
        }
        let mut warn = |warning, message, help| {
            warnings.push(Diagnostic::warning(warning, tool.rule_span(index), message, help))
        };
        let mut limited = Vec::new();
        upper_limits(side.matrix, &rule.term, true, &mut limited);
        for amount in
            limited.into_iter().filter(|fact| !is_budgeted(side.matrix, fact) && named.insert(written(fact)))
        {
            let amount = written(amount);
            warn(
                Warning::NoBudget,
                format!(
                    "rule `{}` limits `{}` in one call of `{name}`, and no budget limits the total",
                    rule.name, amount
                ),
                format!("several smaller calls get round it; add a budget with `spend: {amount}`"),
            );
        }
        let recalled: Vec<_> = facts(side.matrix, &rule.term).flat_map(recalled).collect();
        let is_used_up =
            !side.matrix.budgets.is_empty() || recalled.iter().any(|(from, _)| forgotten.contains(from));
        let is_new = |(from, _): &&(&str, Sort)| {
            !is_used_up && rule.kind == RuleKind::Own && named.insert((*from).to_owned())
        };
        if let Some((collection, _)) = recalled.first().filter(is_new) {
            // A yes or no, such as "the customer is identified", stays true after the call. A status or a sum may not.
            let help = match recalled.iter().find(|(_, sort)| *sort != Sort::Bool) {
                Some((from, _)) => {
                    format!("add a budget, or `forget` from `{from}` if the call changes what it holds")
                }
                None => "add a budget".to_owned(),
            };
            warn(
                Warning::NeverUsedUp,
                format!(
                    "rule `{}` relies on `seen.{collection}`, and nothing limits the calls of `{name}`",
                    rule.name
                ),
                format!("one fact lets any number of calls through; {help}"),
            );
        }
    }
    warnings
}

/// The collections in which a fact looks up something that the call names. Any other look-up is about the session.
fn recalled(fact: &Fact) -> impl Iterator<Item = (&str, Sort)> {
    let is_about_call = reads(fact).any(|read| read.starts_with("args"));
    reads(fact)
        .filter(move |_| is_about_call)
        .filter_map(|read| Some((read.strip_prefix("seen.")?, fact.sort)))
}

/// Gathers the amounts that must be small enough for a term to be `wanted`.
fn upper_limits<'t>(tool: &'t ToolMatrix, term: &'t Term, wanted: bool, found: &mut Vec<&'t Fact>) {
    match term {
        Term::Predicate(index) => {
            tool.predicates.get(*index).into_iter().for_each(|body| upper_limits(tool, body, wanted, found))
        }
        Term::Not(a) => upper_limits(tool, a, !wanted, found),
        Term::And(all) | Term::Or(all) => all.iter().for_each(|part| upper_limits(tool, part, wanted, found)),
        Term::If(condition, a, b) => {
            // `amount > 100 ? signed() >= 1 : true` is a limit too.
            for (branch, taken) in [(a, true), (b, false)] {
                upper_limits(tool, branch, wanted, found);
                if **branch == Term::Const(Some(wanted).into()) {
                    upper_limits(tool, condition, taken, found);
                }
            }
        }
        Term::Lt(a, b) | Term::Le(a, b) => {
            let (mut lesser, mut greater) = (Vec::new(), Vec::new());
            addends(tool, a, wanted, &mut lesser, &mut greater);
            addends(tool, b, !wanted, &mut lesser, &mut greater);
            // One argument that is below another has no limit.
            found.extend(lesser.into_iter().filter(|_| greater.is_empty()));
        }
        _ => {}
    }
}

/// Sorts the amounts in a sum by their sign.
fn addends<'t>(
    tool: &'t ToolMatrix,
    term: &Term,
    is_added: bool,
    added: &mut Vec<&'t Fact>,
    taken: &mut Vec<&'t Fact>,
) {
    match term {
        Term::Fact(index) => {
            if is_added { added } else { taken }.extend(tool.facts.get(*index).filter(|fact| is_amount(fact)))
        }
        Term::Mul(factor, a) | Term::Div(factor, a) => {
            addends(tool, a, is_added == (*factor > Number::ZERO), added, taken)
        }
        Term::Abs(a) | Term::Round(.., a) => addends(tool, a, is_added, added, taken),
        Term::Add(a, b) | Term::Sub(a, b) | Term::If(_, a, b) => {
            addends(tool, a, is_added, added, taken);
            addends(tool, b, is_added != matches!(term, Term::Sub(..)), added, taken);
        }
        _ => {}
    }
}

/// A number among the arguments, or a sum or product of them alone. A size or a time is none.
fn is_amount(fact: &Fact) -> bool {
    fact.sort == Sort::Number
        && match &fact.source {
            Source::Path(path) => path.root == Root::Args,
            Source::Opaque { text, reads } => {
                let is_total =
                    text.ends_with(".sum()") || text.contains(" * ") || text.starts_with("number(");
                is_total && reads.iter().all(|read| read.starts_with("args."))
            }
            _ => false,
        }
}

/// An amount, as a policy would read it.
fn written(amount: &Fact) -> String {
    match &amount.source {
        Source::Path(path) if path.rounded.is_some() => format!("double(args.{})", path.keys.join(".")),
        _ => amount.name.clone(),
    }
}

/// A budget that counts calls bounds the total too.
fn is_budgeted(tool: &ToolMatrix, amount: &Fact) -> bool {
    let arguments = match &amount.source {
        Source::Path(path) => path.keys.iter().take(1).map(String::as_str).collect(),
        _ => reads(amount).filter_map(|read| read.strip_prefix("args.")).collect::<Vec<_>>(),
    };
    tool.budgets.iter().any(|budget| {
        matches!(budget.spend, Term::Const(_))
            || facts(tool, &budget.spend).any(|fact| arguments.iter().any(|name| fact.reads_argument(name)))
    })
}

fn facts<'t>(tool: &'t ToolMatrix, term: &Term) -> impl Iterator<Item = &'t Fact> + use<'t> {
    tool.facts_of(term).into_iter().filter_map(|index| tool.facts.get(index))
}

fn reads(fact: &Fact) -> impl Iterator<Item = &str> {
    let reads = if let Source::Opaque { reads, .. } = &fact.source { reads.as_slice() } else { &[] };
    reads.iter().map(String::as_str)
}
