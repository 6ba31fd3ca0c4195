//! What rules make of remembered facts, and of those that were lost.

use std::sync::Arc;

use mitr_policy::matrix::Number;
use mitr_policy::{Budget, Call, Collection, Policy, Remembered, World};
use serde_json::{Value as Json, json};

use crate::{compile, json, truth};

/// Has one collection, under any name.
struct Session(Vec<(&'static str, Option<Arc<str>>)>, bool);

impl World for Session {
    fn tainted(&self) -> bool {
        false
    }

    fn remembered(&self, _: &str, key: &str) -> Remembered {
        match self.0.iter().find(|(own, _)| *own == key) {
            Some((_, Some(text))) => Remembered::Value(text.clone()),
            None if !self.1 => Remembered::Absent,
            _ => Remembered::Unknown,
        }
    }

    fn collection(&self, _: &str) -> Collection {
        let facts = self.0.iter().map(|(key, text)| ((*key).to_owned(), text.clone())).collect();
        Collection { facts, incomplete: self.1 }
    }

    fn used(&self, _: &Budget, _: &str) -> Number {
        Number::ZERO
    }
}

fn policy(keys: &str) -> Policy {
    compile(&format!(
        "policy: p\ntools: {{t: {{tier: R0, remember: {{into: c, key: 1, value: 1}}, {keys}}}}}"
    ))
}

fn value(rule: &str, session: &Session) -> Option<bool> {
    let policy = policy(&format!("rules: {{r: {}}}", Json::from(rule)));
    truth(&policy, Call { world: session, ..Call::of("t", &json!({"key": "a", "at": 1})) }, "r")
}

#[test]
fn what_was_lost_is_unknown_and_never_absent() {
    let one = || ("a", Some("1".into()));
    let sessions =
        [Session(vec![one()], false), Session(vec![one(), ("b", None)], false), Session(vec![one()], true)];
    let (yes, no) = (Some(true), Some(false));
    // In a whole collection, in one whose key `b` is unknown, and in an incomplete one.
    for (rule, expected) in [
        ("seen.c.a == 1 && 'a' in seen.c", [yes, yes, yes]),
        ("!('z' in seen.c)", [yes, yes, None]),
        ("!('b' in seen.c)", [yes, None, None]),
        ("seen.c.b == null", [yes, None, None]),
        ("!has(seen.c.?b.field)", [yes, None, None]),
        ("seen.c.?b.orValue(0) == 0", [yes, None, None]),
        ("size(seen.c) == 1", [yes, None, None]),
        ("seen.c == {'a': 1}", [yes, None, None]),
        ("!('b' in [seen.c][0])", [yes, None, None]),
        ("seen.c.all(k, k == 'a')", [yes, None, None]),
        ("seen.c.exists(k, k == 'b')", [no, None, None]),
        ("seen.c.exists_one(k, true)", [yes, None, None]),
        ("seen.c.filter(k, k == 'b') == []", [yes, None, None]),
        ("seen.c.exists(k, v, v == 1)", [yes, yes, None]),
        ("seen.c.all(k, v, v == 2)", [no, no, None]),
    ] {
        assert_eq!(sessions.each_ref().map(|session| value(rule, session)), expected, "{rule}");
    }
}

#[test]
fn a_long_fact_reads_as_a_short_one_does() {
    let fact = json(
        r#"{"id": 7, "nil": null, "tags": ["a", "b"], "by": {"a": {"n": 1, "m": [2]}, "7": {"n": 3}, "z": null},
        "lines": [{"n": 1, "in": [[1], 2]}, {"n": 2, "in": []}], "nested": [[{"n": 5}], {"n": 6}]}"#,
    );
    let mut long = fact.clone();
    long["padding"] = "x".repeat(20_000).into();
    for rule in [
        "F.id == 7 && !has(F.nil) && !has(F.gone) && F.?gone.deeper.orValue(F.id) == 7",
        "has(F.tags) && has(F.by)",
        "size(F.tags) == 2 && size(F.by) == 2 && size(F.tags[0]) == 1",
        "'b' in F.tags && args.key in F.by && !('z' in F.by) && 7 in F.by",
        "F.by[args.key].n == 1 && F.by[7].n == 3 && F.by.a.m[0] == 2",
        "F.lines[1].n == 2 && F.lines[args.at].in == [] && !has(F.lines[2])",
        "F.lines.filter(l, l.n == 1)[0].in[0][0] == 1",
        "F.lines.map(l, {'x': l, 'y': l.in})[0].x.n == 1 && size(F.lines.map(l, l)) == 2",
        "F.by.transformList(k, v, v)[0].n == 3 && F.by.exists(k, k == 'a')",
        "F.nested.flatten().map(x, x.n) == [5, 6]",
        "(F.lines + F.nested)[3].n == 6 && (args.at == 1 ? F.by : F.lines).a.n == 1",
        "size(F.lines.distinct()) == 2 && F.tags.sort()[1] == 'b' && F.by.a.m.sum() == 2",
        "F.by.a == {'n': 1, 'm': [2]} && F.lines[0] != F.lines[1] && {F.by.a: 1}['{\"m\":[2],\"n\":1}'] == 1",
        "[F.by, F.lines][0].a.n == 1 && F.lines.all(a, F.lines.exists(b, has(a) && b.n >= a.n))",
        "seen.c.all(k, fact, fact.lines[0].n == 1) && size(seen.c) == 1 && 'a' in seen.c",
    ] {
        // Each part is a policy of its own, so that none reads for another.
        let parts = if rule.contains("all(a,") { vec![rule] } else { rule.split(" && ").collect() };
        for rule in parts.iter().map(|part| part.replace('F', "seen.c[args.key]")) {
            let values = [&fact, &long]
                .map(|it| value(&rule, &Session(vec![("a", Some(it.to_string().into()))], false)));
            assert_eq!(values, [Some(true); 2], "{rule}");
        }
    }
}

#[test]
fn a_long_fact_is_read_once_and_let_go_when_it_is_replaced() {
    let policy = policy("rules: {r: seen.c.a.n == 1}");
    let text = |n: u32| Arc::<str>::from(json!({"padding": "x".repeat(20_000), "n": n}).to_string());
    let passes = |text: &Arc<str>| {
        let session = Session(vec![("a", Some(text.clone()))], false);
        truth(&policy, Call { world: &session, ..Call::of("t", &json!({})) }, "r")
    };
    let (old, new) = (text(1), text(2));
    assert_eq!([passes(&old), passes(&old)], [Some(true); 2]);
    assert_eq!(Arc::strong_count(&old), 2, "what was read of it is kept, once");
    let gone = Arc::downgrade(&old);
    drop(old);
    assert_eq!(passes(&new), Some(false));
    assert!(gone.upgrade().is_none());
}

#[test]
fn a_call_that_cannot_say_what_it_forgets_fails_only_if_there_is_something_to_forget() {
    let policy = policy("rules: {r: size(seen.c) < 9}, forget: {from: c, key: args.order.?id}");
    let fails = |args: &str, facts: Vec<_>| {
        let (args, session) = (json(args), Session(facts, false));
        let judged = policy.judge(&policy.tools()[0], Call { world: &session, ..Call::of("t", &args) });
        judged.unknown_forget().map(|violation| violation.rule)
    };
    let fact = || vec![("a", Some("1".into()))];
    assert_eq!(fails(r#"{"order": {"id": 1e30}}"#, fact()).as_deref(), Some("tool.forget"));
    assert_eq!(fails(r#"{"order": "a"}"#, fact()).as_deref(), Some("tool.forget"));
    assert_eq!(fails(r#"{"order": "a"}"#, Vec::new()), None);
    assert_eq!(fails(r#"{"order": {}}"#, fact()), None);
    assert_eq!(fails(r#"{"order": {"id": "b"}}"#, fact()), None);
}

#[test]
fn only_a_small_tool_with_no_loop_and_no_memory_is_light() {
    let many =
        |count, rule: &str| (0..count).map(|n| format!("r{n}: {rule}{n}")).collect::<Vec<_>>().join(", ");
    for (keys, is_light) in [
        ("rules: {r: \"args.a < 5 && args.s.matches('^a') && args.s in ['a']\"}".to_owned(), true),
        ("rules: {r: \"args.l.all(x, x > 0)\"}".to_owned(), false),
        ("rules: {r: seen.c.a == 1}".to_owned(), false),
        ("untrusted: size(seen.c) > 0".to_owned(), false),
        ("rules: {r: args.s.matches(args.pattern)}".to_owned(), false),
        (format!("rules: {{{}}}", many(20, "args.a != ")), true),
        (format!("rules: {{{}}}", many(40, "args.a != ")), false),
        (format!("rules: {{r: 'size([{}]) > 0'}}", "args.a, ".repeat(200)), false),
    ] {
        assert_eq!(policy(&keys).tools()[0].is_light(), is_light, "{keys}");
    }
}
