//! What a policy would put into the journal in the clear.

use std::collections::BTreeSet;

use mitr_screen::{Kinds, mask_value, spans};

use crate::yaml::{self, Body, Field};
use crate::{Diagnostic, Policy, Span, Tool, Warning};

/// The journal records the policy's whole text, comments included.
pub(super) fn in_text(policy: &Policy) -> Vec<Diagnostic> {
    let source = &policy.bundle.source;
    let root = yaml::parse(source, &mut Vec::new());
    let tables = match root.as_ref().and_then(|root| root.field("tables")).map(|tables| &tables.value.body) {
        Some(Body::Map(tables)) => tables.as_slice(),
        _ => &[],
    };
    let mut warnings = Vec::new();
    let mut warn = |span, place: &str, kinds: Kinds| {
        let kinds: Vec<_> = kinds.iter().map(|kind| kind.name()).collect();
        warnings.push(Diagnostic::warning(
            Warning::PersonalData,
            span,
            format!(
                "{place} holds personal data or a secret ({}), and the journal keeps it for good",
                kinds.join(", ")
            ),
            "put it in a token's attributes or the context, or have a tool's result teach it",
        ));
    };
    let mut found = spans(source, None);
    for Field { name, span, value } in tables {
        let in_table =
            found.extract_if(.., |it| (span.start..value.span.end).contains(&it.start)).map(|it| it.kind);
        // Names and addresses show only by the keys that they stand under.
        let by_key = mask_value(&serde_json::json!({name: value.to_json()}), |_| Kinds::NONE);
        let kinds: Kinds = in_table.chain(by_key.iter().flat_map(|it| &it.found).map(|it| it.kind)).collect();
        if !kinds.is_empty() {
            warn(*span, &format!("table `{name}`"), kinds);
        }
    }
    let mut named = BTreeSet::new();
    for first in found.iter().filter(|it| named.insert(it.kind.name())) {
        warn(Span::from(first.start..first.end), "the policy's text", Kinds::NONE.with(first.kind));
    }
    warnings
}

/// A record shows each budget's spend and limit, so these cannot be withheld.
pub(super) fn in_budgets(policy: &Policy, tool: &Tool) -> Vec<Diagnostic> {
    let matrix = policy.matrix_of(tool);
    let warning = |(budget, terms): (&crate::Budget, &crate::matrix::Budget)| {
        let facts = [&terms.spend, &terms.limit].into_iter().flat_map(|term| matrix.facts_of(term));
        let fact =
            facts.filter_map(|index| matrix.facts.get(index)).find(|fact| policy.is_redacted(tool, fact))?;
        Some(Diagnostic::warning(
            Warning::RedactedBudget,
            budget.span,
            format!(
                "budget `{}` counts `{}`, which can come from a redacted argument",
                budget.name, fact.name
            ),
            "the journal shows each budget's spend and limit; compare the value in a rule instead",
        ))
    };
    tool.budgets.iter().zip(&matrix.budgets).filter_map(warning).collect()
}
