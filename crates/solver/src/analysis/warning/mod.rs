//! What loads, but is probably not what its author meant.

mod gaps;
mod idle;
mod spelling;

use std::collections::HashMap;

use mitr_policy::matrix::RuleKind;
use mitr_policy::{Diagnostic, Policy};

use super::names::Name;
use super::side::{Side, Subject};
use super::space::Space;
use super::texts::Constants;
use super::{for_each, threads_for};

/// Those that are not silenced, in the order of the policy's text.
pub fn warnings(policy: &Policy) -> Vec<Diagnostic> {
    let mut constants = Constants::default();
    let subject = Subject::new(policy, &mut constants);
    // Threads share a large tool's rules.
    let parts = policy.tools().iter().flat_map(|tool| {
        let count = policy.matrix_of(tool).rules.len();
        let size = count.div_ceil(threads_for(count));
        (0..count).step_by(size).map(move |start| (tool, start..start + size))
    });
    let parts: Vec<_> = parts.collect();
    let found =
        for_each(&parts, parts.iter().map(|(_, rules)| rules.len()).sum(), |engine, (tool, rules)| {
            let (side, name) = (Side::new(&subject, tool, None), Name::of(policy, tool));
            let (space, [mut encoder]) = Space::new([&side], &name, &constants);
            let gaps = if rules.start == 0 { gaps::find(&side) } else { Vec::new() };
            (gaps, idle::find(engine, &space, &side, &encoder.rules(), rules.clone()))
        });

    // A shared rule is idle only if it is so, and for one reason, in every tool that it covers.
    let mut uses = HashMap::<_, usize>::new();
    for tool in policy.tools() {
        let shared =
            policy.matrix_of(tool).rules.iter().enumerate().filter(|(_, rule)| rule.kind == RuleKind::Shared);
        shared.for_each(|(index, _)| *uses.entry(tool.rule_span(index)).or_default() += 1);
    }
    let (gaps, idle): (Vec<_>, Vec<_>) = found.into_iter().unzip();
    let mut idle: Vec<_> = idle.into_iter().flatten().collect();
    idle.sort();
    let everywhere = idle.chunk_by(|a, b| a == b).filter_map(|same| {
        same.first().filter(|warning| uses.get(&warning.span).is_none_or(|uses| *uses == same.len())).cloned()
    });
    let mut warnings = policy.unsilenced(
        gaps.into_iter()
            .flatten()
            .chain(everywhere)
            .chain(policy.warnings())
            .chain(spelling::find(policy))
            .collect(),
    );
    warnings.sort();
    warnings.dedup();
    warnings
}
