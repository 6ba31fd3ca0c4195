//! What follows from all that the compiled tools read.

use crate::Tool;
use crate::expr::{Expr, Function, Kind};
use crate::lower::Recipe;
use crate::matrix::{Root, ToolMatrix};
use crate::memory::Memory;
use crate::parts::{Parts, Reads};
use crate::spelling::Spellings;

/// The most facts, predicates and rules that a light tool has.
const LIGHT_PARTS_MAX: usize = 64;
/// The most terms in the expressions of its facts.
const LIGHT_TERMS_MAX: usize = 512;

/// Completes each tool, and gives the reader of their remembered facts.
pub(super) fn survey(tools: &mut [Tool], matrices: &[ToolMatrix]) -> Memory {
    let mut seen = Parts::default();
    for (tool, matrix) in tools.iter_mut().zip(matrices) {
        let reads = reads(tool);
        seen.add(&reads.seen);
        (tool.argument_names, tool.context_names) =
            (Spellings::of_parts(&reads.args), Spellings::of_parts(&reads.context));
        let parts = matrix.inputs + matrix.predicates.len() + matrix.rules.len();
        tool.is_light = parts <= LIGHT_PARTS_MAX && are_quick(judged(tool));
        tool.has_light_reports = are_quick(tool.over_results());
    }
    let memory = Memory::new(seen);
    for tool in tools {
        let [mut remembered, mut ruled] = [(); 2].map(|()| Reads::default());
        for entry in &tool.remember {
            entry.note(&mut remembered, Parts::WHOLE);
            entry.note(&mut ruled, &memory.parts_of(&entry.into).unwrap_or_default());
        }
        tool.result_parts = [remembered.result, ruled.result];
    }
    memory
}

fn reads(tool: &Tool) -> Reads {
    let refunds = tool.budgets.iter().map(|budget| &budget.refund_when);
    let mut reads = Reads::of(judged(tool).chain(&tool.may_sign).chain(refunds));
    tool.remember.iter().for_each(|entry| entry.note(&mut reads, Parts::WHOLE));
    for recipe in &tool.recipes {
        let (top, keys) = match recipe {
            Recipe::Present(Root::Args, keys) => (&mut reads.args, keys),
            Recipe::Present(Root::Context, keys) => (&mut reads.context, keys),
            _ => continue,
        };
        keys.iter().fold(top, |parts, key| parts.name(key));
    }
    for name in tool.keep.keys().chain(&tool.redact).chain(&tool.adjust) {
        reads.args.name(name);
    }
    reads
}

/// The expressions that are computed natively for a call.
fn judged(tool: &Tool) -> impl Iterator<Item = &Expr> {
    let facts =
        tool.recipes.iter().filter_map(|it| if let Recipe::Value(expr, _) = it { Some(expr) } else { None });
    let keys =
        tool.budgets.iter().flat_map(|budget| &budget.per).chain(tool.forget.iter().map(|(_, key)| key));
    facts
        .chain(keys)
        .chain(&tool.untrusted)
        .chain(&tool.targets_are_known)
        .chain(tool.rules.iter().flat_map(|rule| &rule.because))
}

fn are_quick<'a>(expressions: impl Iterator<Item = &'a Expr>) -> bool {
    let is_quick = |(count, part): (usize, &Expr)| match &part.kind {
        Kind::Loop(_)
        | Kind::Collection(_)
        | Kind::Call(Function::Shell | Function::Touches | Function::Known, _) => false,
        // Any other pattern may have to be compiled.
        Kind::Matches(_, pattern, _) if pattern.origin(|_| None).is_none() => false,
        _ => count < LIGHT_TERMS_MAX,
    };
    expressions.flat_map(Expr::walk).enumerate().all(is_quick)
}
