//! Keys that a caller can spell in several ways, each of which gets a total of its own.

use std::collections::BTreeMap;

use mitr_policy::analysis::{Form, Key, Sketch};
use mitr_policy::{Diagnostic, Policy, Span, Tool, Warning};
use serde_json::Value as Json;
use z3::ast::Bool;

use crate::analysis::QUESTION_LIMIT;
use crate::analysis::sequence::{Scene, with_cast};
use crate::engine::Engine;
use crate::formula::both;

/// Of the tools that share a key, this many are tried.
const TOOLS_MAX: usize = 32;

/// Of guarantees over sequences, and of the budgets of tools from R4 up.
pub(super) fn find(policy: &Policy) -> Vec<Diagnostic> {
    let is_outward = |tool: &Tool| policy.matrix_of(tool).highest_tier().is_outward();
    let budgets = policy
        .tools()
        .iter()
        .filter(|tool| is_outward(tool))
        .flat_map(|tool| &policy.matrix_of(tool).budgets);
    if policy.sequence_guarantees().is_empty()
        && !budgets.flat_map(|it| &it.per).any(|key| key.contains("args"))
    {
        return Vec::new();
    }
    let found = with_cast(policy, |cast| {
        let (mut engine, mut found) = (Engine::new(QUESTION_LIMIT), BTreeMap::new());
        let mut tries = BTreeMap::<_, usize>::new();
        for tool in cast.policy.tools() {
            let totals = tool.measures.claims.iter().filter_map(|claim| match &claim.form {
                Form::Total(total) => {
                    Some(("guarantee", &claim.name, claim.span, Some(&total.sum.when), &total.per))
                }
                Form::After(_) => None,
            });
            let budgets = tool.budgets.iter().zip(&tool.measures.budget_keys).filter(|_| is_outward(tool));
            let budgets = budgets.map(|(budget, keys)| ("budget", &budget.name, budget.span, None, keys));
            let mut named = Vec::new();
            for (kind, name, span, when, keys) in totals.chain(budgets) {
                for key in keys.iter().filter(|key| key.reads.iter().any(|read| read.starts_with("args"))) {
                    // A guarantee speaks for the budget that keeps it.
                    let is_named = when.is_none() && named.contains(&&key.text);
                    named.extend(when.map(|_| &key.text));
                    let place: (Span, &str) = (span, &key.name);
                    let tried = tries.entry(place).and_modify(|tried| *tried += 1).or_default();
                    if is_named || found.contains_key(&place) || *tried >= TOOLS_MAX {
                        continue;
                    }
                    let Some(scene) = cast.scene(tool) else { continue };
                    let counts = when.map_or(Bool::from_bool(true), |when| scene.may_hold(when));
                    let spellings =
                        two_spellings(&mut engine, &scene, &both(&counts, &scene.is_ordinary(keys)), key);
                    found.extend(spellings.map(|[one, other]| {
                        let message = format!("{kind} `{name}` is keyed by a free text, `{}`: {one:?} and {other:?} count apart", key.name);
                        let help = "allow one spelling, with an `enum` or a `pattern` such as '^[A-Z0-9-]+$', \
                            or key by `….trim().upperAscii()`";
                        (place, Diagnostic::warning(Warning::FreeText, span, message, help))
                    }));
                }
            }
        }
        found.into_values().collect()
    });
    found.unwrap_or_default()
}

/// The key's values in two allowed calls that differ only in the case or the padding of a text.
fn two_spellings(engine: &mut Engine, scene: &Scene<'_>, formula: &Bool, key: &Key) -> Option<[String; 2]> {
    let value = |call: &Sketch| scene.side.judge(call).filter(|it| it.evaluator().passes())?.key(key);
    let call = scene.example(engine, formula, |call| value(call).is_some())?;
    let first = value(&call)?;
    let edits: [fn(&str) -> String; 4] =
        [str::to_uppercase, str::to_lowercase, |text| format!("{text} "), |text| format!(" {text}")];
    let names = call.args.as_object()?.keys();
    let names = names.filter(|name| {
        key.reads.iter().any(|read| read == "args" || read.strip_prefix("args.") == Some(name))
    });
    let other = names.flat_map(|name| edits.map(|edit| (name, edit))).find_map(|(name, edit)| {
        let mut other = call.clone();
        respell(other.args.get_mut(name)?, edit);
        // An agent can look a thing up under either spelling.
        for facts in other
            .seen
            .as_object_mut()
            .into_iter()
            .flat_map(|seen| seen.values_mut())
            .filter_map(Json::as_object_mut)
        {
            facts.extend(facts.clone().into_iter().map(|(key, value)| (edit(&key), value)));
        }
        value(&other).filter(|other| *other != first)
    })?;
    Some([first, other])
}

fn respell(value: &mut Json, edit: fn(&str) -> String) {
    match value {
        Json::String(text) => *text = edit(text),
        Json::Array(items) => items.iter_mut().for_each(|item| respell(item, edit)),
        Json::Object(fields) => fields.values_mut().for_each(|field| respell(field, edit)),
        _ => {}
    }
}
