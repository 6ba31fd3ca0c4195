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

#[test]
fn a_comparison_with_what_a_function_never_gives() {
    for (rule, message) in [
        ("string(date(now)) in ['2026-12-25']", "`string(date(now))` is never `'2026-12-25'`"),
        (
            "'2026-12-25T10:00:00Z' != string(date(now))",
            "`string(date(now))` is never `'2026-12-25T10:00:00Z'`",
        ),
        ("!['2026-12-25'].exists(d, d == string(now))", "`string(now)` is never `'2026-12-25'`"),
        ("string(now) in {'2026-12-25': 1}", "`string(now)` is never `'2026-12-25'`"),
        ("string(size(args.s)) == '01'", "`string(size(args.s))` is never `'01'`"),
        ("now.getMonth() in [11, 12]", "`now.getMonth()` is never `12`"),
        ("now.getDayOfWeek() != 7", "`now.getDayOfWeek()` is never `7`"),
        ("args.s.lowerAscii() == 'Bob'", "`args.s.lowerAscii()` is never `'Bob'`"),
        ("host(args.s) != 'https://a.example'", "`host(args.s)` is never `'https://a.example'`"),
    ] {
        let found = of_rule(rule);
        assert!(found.len() == 1 && found[0].replace('"', "'").ends_with(message), "{rule}: {found:?}");
    }
    for rule in [
        "date(now) in [timestamp('2026-12-25')]",
        "string(date(now)) == '2026-12-25T00:00:00Z'",
        "string(args.s) == '01'",
        "now.getDate() == 31 && (now - now).getHours() != 48",
        "args.s.lowerAscii() in ['bob', 'Боб']",
    ] {
        assert_eq!(of_rule(rule), [""; 0], "{rule}");
    }
}

#[test]
fn an_argument_that_masking_would_break() {
    let of = |argument: &str, keys: &str| {
        warnings(&format!("policy: p\ntools: {{t: {{args: {{{argument}}}, {keys}}}}}"))
    };
    for (name, schema, kind) in [
        ("recipient", "{type: string}", "email"),
        ("who", "{type: string, format: email}", "email"),
        ("to", "{type: array, items: {type: string}}", "email"),
        ("guests", "{type: array, items: {properties: {workEmail: {type: [string, 'null']}}}}", "email"),
        ("phone_number", "{anyOf: [{type: string}, {type: 'null'}]}", "phone"),
        ("payee_iban", "{type: string, pattern: '^[A-Z]{2}[0-9]+$'}", "iban"),
        ("card_number", "{type: string}", "card"),
        ("account_number", "{type: string}", "bank_account"),
        ("ssn", "{type: string}", "ssn"),
        ("snils", "{type: string}", "snils"),
        ("customer_name", "{type: string}", "name"),
        ("address", "{type: string}", "address"),
    ] {
        let argument = format!("{name}: {schema}");
        let expected = format!("t | `t` would run with `[{kind}]` in place of the value in `{name}`");
        assert_eq!(of(&argument, "tier: R4"), [expected.as_str()]);
        assert_eq!(of(&argument, "personal_data: mask"), [expected]);
        for keys in [
            "tier: R5".into(),
            format!("tier: R4, keep: [{name}]"),
            format!("tier: R4, targets: {{{name}: k}}"),
        ] {
            assert_eq!(of(&argument, &keys), [""; 0], "{argument}, {keys}");
        }
    }
    let harmless = "body: {type: string}, email_id: {type: string}, file_name: {type: string}, send_email: {type: boolean}";
    for argument in
        [harmless, "to: {type: string, pattern: '^[A-Z]{3}$'}", "to: {type: string, format: date}"]
    {
        assert_eq!(of(argument, "tier: R4"), [""; 0], "{argument}");
    }
}

#[test]
fn a_comment_with_a_reason_silences_one_kind_of_warning_in_its_entry() {
    let left = |above: &str, beside: &str| {
        let policy = compile(&format!(
            "policy: p\ntools:\n  {above}\n  a:\n    rules:\n      one: now.getMonth() != 12 {beside}\n\n      two: |-
        now.getHours() != 24\n  b: {{rules: {{three: now.getDate() != 0}}}}"
        ));
        let found = policy.diagnostics(policy.unsilenced(policy.warnings()));
        found.list().iter().map(|it| it.message.clone()).collect::<Vec<_>>()
    };
    let all = left("", "");
    assert_eq!(all.len(), 3);
    assert_eq!(left("", "# silence never_equal: it is meant"), all[1..]);
    assert_eq!(left("# silence never_equal: it is meant", ""), all[2..]);
    for (comment, fault) in [
        ("# silence never_equal", "this gives no reason, so it silences nothing"),
        ("# silence never_equal: ", "this gives no reason, so it silences nothing"),
        ("# silence no_budget: it is meant", "there is no `no_budget` warning to silence here"),
        ("# silence never_equl: it is meant", "unknown warning `never_equl`"),
    ] {
        assert_eq!(left(comment, ""), [&[fault.to_owned()], &all[..]].concat());
    }
}
