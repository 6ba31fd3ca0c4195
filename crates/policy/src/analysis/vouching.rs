//! Finds values that are vouched for in vain, as after a slip in a kind's name.

use std::collections::BTreeSet;

use crate::expr::{Expr, Function, Kind};
use crate::lower::Recipe;
use crate::{Diagnostic, Policy, Warning, vouched_kind};

pub(super) fn warnings(policy: &Policy) -> Vec<Diagnostic> {
    let recipes = policy.tools.iter().flat_map(|tool| &tool.recipes);
    let computed = recipes.filter_map(|it| if let Recipe::Value(expr, _) = it { Some(expr) } else { None });
    let asked = computed.flat_map(Expr::walk).filter_map(|part| match &part.kind {
        Kind::Call(Function::Known, operands) => operands.get(1)?.as_text(),
        _ => None,
    });
    let targets = policy.tools.iter().flat_map(|tool| &tool.targets).map(|target| &*target.kind);
    let wanted: BTreeSet<_> = targets.chain(asked).collect();
    let mut warnings = Vec::new();
    for tool in &policy.tools {
        let kinds = tool.feeds().into_iter().filter_map(vouched_kind);
        warnings.extend(kinds.filter(|kind| !wanted.contains(kind)).map(|kind| {
            Diagnostic::warning(
                Warning::UnusedVouch,
                tool.span,
                format!("this tool vouches for the kind `{kind}`, which no target has"),
                "a value counts only for targets of its own kind, so check the spelling",
            )
        }));
    }
    warnings
}
