//! The analysis against trying every call, on generated policies over small domains.

use std::collections::BTreeMap;

use mitr_policy::Policy;
use mitr_policy::analysis::Sketch;
use mitr_policy::matrix::Value;
use mitr_solver::{Change, Outcome, diff, guarantees, warnings};

use crate::generate::{Draft, Generator, TOOL};
use crate::{compile, seeds};

/// The tier of an allowed call.
fn allowed(policy: &Policy, call: &Sketch) -> Option<mitr_format::Tier> {
    let judged = policy.judge(policy.tool(TOOL).unwrap(), call.call());
    judged.evaluator().passes().then(|| judged.tier())
}

fn breaks_promise(policy: &Policy, call: &Sketch) -> bool {
    let judged = policy.judge_fully(policy.tool(TOOL).unwrap(), call.call());
    judged.evaluator().passes()
        && judged.evaluator().value(&judged.matrix().guarantees[0].never) != Value::Bool(false)
}

/// A refusal is stricter than any tier.
fn is_laxer(lax: &Policy, strict: &Policy, call: &Sketch) -> bool {
    allowed(lax, call).is_some_and(|tier| allowed(strict, call).is_none_or(|other| tier < other))
}

fn is_opaque(seed: u64) -> bool {
    seed % 3 == 2
}

#[test]
fn guarantees_agree_with_trying_every_call() {
    let mut counts = BTreeMap::<_, u32>::new();
    for seed in seeds(240) {
        let mut generator = Generator::mixed(seed, 3, is_opaque(seed));
        let mut draft = generator.draft();
        draft.never = Some(generator.never(&draft));
        let (source, policy) = (draft.yaml(), compile(&draft.yaml()));
        let broken_by = draft.every_call().into_iter().find(|call| breaks_promise(&policy, call));
        let outcome = guarantees(&policy).remove(0).outcome;
        let (name, is_right) = match &outcome {
            Outcome::Proved => ("proved", broken_by.is_none()),
            Outcome::Refuted { example } => {
                ("refuted", broken_by.is_some() && breaks_promise(&policy, example))
            }
            Outcome::Undecided { facts } => ("undecided", is_opaque(seed) && !facts.is_empty()),
        };
        assert!(is_right, "seed {seed}: {outcome}, but trying gives {broken_by:?}\n{source}");
        *counts.entry(name).or_default() += 1;
    }
    println!("{counts:?}");
    assert!(counts["proved"] > 40 && counts["refuted"] > 40, "{counts:?}");
}

#[test]
fn diff_agrees_with_trying_every_call() {
    let mut counts = BTreeMap::<_, u32>::new();
    for seed in seeds(240) {
        let mut generator = Generator::mixed(seed, 3, is_opaque(seed));
        let draft = generator.draft();
        let edited = generator.edited(&draft);
        let (old, new) = (compile(&draft.yaml()), compile(&edited.yaml()));
        let (found, calls) = (diff(&old, &new), draft.every_call());
        let story = format!("seed {seed}: {found}\n{}\n{}", draft.yaml(), edited.yaml());
        let findings = &found.tools[0].findings;
        for (lax, strict, sure, unsure) in [
            (&new, &old, Change::Looser, Change::Undecided),
            (&old, &new, Change::Stricter, Change::SameOrStricter),
        ] {
            let mut examples =
                findings.iter().filter(|it| it.change == sure).map(|it| it.example.as_ref().unwrap());
            let is_said = examples.clone().next().is_some();
            assert!(examples.all(|call| is_laxer(lax, strict, call)), "{story}");
            if findings.iter().any(|it| it.change == unsure) {
                assert!(is_opaque(seed), "{story}");
            } else {
                assert_eq!(is_said, calls.iter().any(|call| is_laxer(lax, strict, call)), "{story}");
            }
        }
        *counts.entry(found.change).or_default() += 1;
    }
    println!("{counts:?}");
    assert!(
        [Change::Same, Change::Stricter, Change::Looser].iter().all(|change| counts[change] > 20),
        "{counts:?}"
    );
}

#[test]
fn a_policy_rewritten_to_an_equal_form_is_the_same() {
    for seed in seeds(150) {
        let draft = Generator::mixed(seed, 5, false).draft();
        let (old, new) = (draft.yaml(), draft.rewritten().yaml());
        let found = diff(&compile(&old), &compile(&new));
        assert_eq!(found.change, Change::Same, "seed {seed}: {found}\n{old}\n{new}");
    }
}

#[test]
fn warnings_of_idle_rules_agree_with_trying_every_call() {
    let mut counts = [0; 3];
    for seed in seeds(150) {
        let draft: Draft = Generator::mixed(seed, 3, false).draft();
        let policy = compile(&draft.yaml());
        let tool = policy.tool(TOOL).unwrap();
        let names: Vec<_> = policy.matrix_of(tool).rules.iter().map(|rule| rule.name.as_str()).collect();
        let failed = |call: &Sketch| {
            policy.judge(tool, call.call()).evaluator().failed().map(|index| names[index]).collect::<Vec<_>>()
        };
        let valid: Vec<_> =
            draft.every_call().iter().map(failed).filter(|failed| !failed.contains(&"schema")).collect();
        let messages: Vec<_> = warnings(&policy).into_iter().map(|warning| warning.message).collect();
        let says = |message: String| messages.contains(&message);
        let story = format!("seed {seed}: {messages:?}\n{}", draft.yaml());

        let is_shut = valid.iter().all(|failed| !failed.is_empty());
        assert_eq!(says(format!("tool `{TOOL}` can never be allowed")), is_shut, "{story}");
        counts[0] += u32::from(is_shut);
        for rule in names.iter().filter(|name| name.starts_with("rule") && !is_shut) {
            let failing: Vec<_> = valid.iter().filter(|failed| failed.contains(rule)).collect();
            assert_eq!(says(format!("rule `{rule}` can never fail")), failing.is_empty(), "{story}");
            counts[1] += u32::from(failing.is_empty());
            for other in names.iter().filter(|other| says(format!("rule `{rule}` is implied by `{other}`"))) {
                assert!(failing.iter().all(|failed| failed.contains(other)), "{story}");
                counts[2] += 1;
            }
        }
    }
    assert!(counts.iter().all(|count| *count >= 5), "{counts:?}");
}
