//! The warnings that need no solver.

use crate::compile;

/// Each warning's text, and its message.
fn warnings(source: &str) -> Vec<String> {
    let policy = compile(source);
    let found = policy.diagnostics(policy.warnings());
    found.list().iter().map(|it| format!("{} | {}", found.text(it.span), it.message)).collect()
}

fn of_rule(rule: &str) -> Vec<String> {
    warnings(&format!(
        "policy: p
tools:
  screen: {{remember: [{{into: flagged, key: args.p, value: result}}, {{into: screened, key: args.p, value: true}}]}}
  get: {{remember: {{into: orders, key: args.id, value: result}}}}
  pay:
    rules:
      r: |-
        {rule}"
    ))
}

#[test]
fn a_rule_that_passes_because_a_fact_is_absent() {
    for rule in [
        "!(args.p in seen.flagged)",
        "seen.flagged[args.p] == null || signed() >= 1",
        "!has(seen.flagged[?args.p].reason) && seen.orders[args.id].open",
        "!(args.p in seen.flagged) || seen.flagged[args.p].cleared",
        "args.p in seen.flagged ? signed() >= 1 : true",
        "args.all.all(p, !(p in seen.flagged))",
        "!seen.flagged.exists(p, p == args.p)",
        "seen.flagged.all(p, fact, fact.score < args.most)",
        "size(seen.flagged.filter(p, p == args.p)) == 0",
        "!(args.p in seen.flagged.map(p, p.lowerAscii()))",
        "seen.flagged[?args.p].orValue(0) + args.n <= 5",
        "seen.flagged[?args.p].orValue('') != args.why",
    ] {
        assert_eq!(
            of_rule(rule),
            ["r | rule `r` passes when a fact is absent from `seen.flagged`"],
            "{rule}"
        );
    }
    for rule in [
        "args.p in seen.screened && !(args.p in seen.flagged)",
        "args.id in seen.orders || signed() >= 1",
        "!has(seen.orders[args.id].frozen)",
        "seen.orders[args.id].status != 'frozen'",
        "args.ids.all(id, seen.orders[id].total >= args.n)",
        "seen.orders[?args.id].owner.orValue('') == agent.id",
        "seen.orders[?args.id].orValue(0) > 0",
        "seen.orders.exists(id, order, order.total > args.n)",
    ] {
        assert_eq!(of_rule(rule), [""; 0], "{rule}");
    }
}

#[test]
fn a_class_that_cel_reads_as_ascii() {
    for (pattern, class) in [(r"^\d+$", r"\d"), (r"[a\w]", r"\w"), (r"a\b", r"\b"), (r"(\S)", r"\S")] {
        let message = format!(
            "r'{pattern}' | `{class}` in a pattern covers all of Unicode, and not only ASCII as in CEL"
        );
        assert_eq!(of_rule(&format!("args.s.matches(r'{pattern}')")), [message]);
    }
    for pattern in ["^[0-9]+$", r"\\d", r"(?u)\d", r"(?-u:\w)", r"\p{L}"] {
        assert_eq!(of_rule(&format!("args.s.matches(r'{pattern}')")), [""; 0], "{pattern}");
    }
}

#[test]
fn personal_data_in_the_policy_itself() {
    let source = "policy: p
# Ask ivan.petrov@example.com.
tables:
  staff: [anna@example.com, boris@example.com]
  homes: {anna: {address: 12 Baker Street}}
  limits: {clerk: 100000, treasurer: 5000000000}
  domains: [example.com]";
    let held = |kind| format!("holds personal data or a secret ({kind}), and the journal keeps it for good");
    assert_eq!(
        warnings(source),
        [
            format!("ivan.petrov@example.com | the policy's text {}", held("email")),
            format!("staff | table `staff` {}", held("email")),
            format!("homes | table `homes` {}", held("address")),
        ]
    );
}

#[test]
fn a_budget_that_would_show_a_redacted_value() {
    let source = "policy: p
tools:
  hire: {redact: [salary], remember: {into: pay, key: args.id, value: args.salary}}
  copy: {remember: {into: copies, key: args.id, value: 'seen.pay[args.id]'}}
  bonus: {}
budgets: {b: {tools: [bonus], window: day, limit: 'seen.copies[args.id]'}}";
    let expected = "b | budget `b` counts `seen.copies[args.id]`, which can come from a redacted argument";
    assert_eq!(warnings(source), [expected]);
    assert_eq!(warnings(&source.replace("redact: [salary]", "redact: [note]")), [""; 0]);
}
