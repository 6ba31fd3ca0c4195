//! A key in another case than the policy's is refused, since a server may take the one for the other.

use mitr_policy::{Bundle, Call, Policy, folded};
use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};
use serde_json::json;

use crate::{compile, failed, json, truth};

/// What the refusal says is wrong with the arguments.
fn fault(policy: &Policy, tool: &str, args: &str) -> Option<String> {
    let args = json(args);
    let judged = policy.judge(policy.tool(tool).unwrap(), Call::of(tool, &args));
    (judged.evaluator().failed().next() == Some(0)).then(|| judged.explain(0).violation.condition.unwrap())
}

#[test]
fn the_github_pack_takes_no_key_in_another_case() {
    let policy = compile(include_str!("../../../../policies/github.yaml"));
    let repo = r#""owner": "example-org", "repo": "app""#;
    for (tool, more, expected) in [
        ("pull_request_review_write", r#""Event": "APPROVE""#, "args.Event must be spelt `event`"),
        ("get_file_contents", r#""Repo": "other""#, "args.Repo must be spelt `repo`"),
        (
            "push_files",
            r#""branch": "agent/a", "files": [{"path": "a", "PATH": ".github/x"}]"#,
            "args.files.0.PATH must be spelt `path`",
        ),
        (
            "push_files",
            r#""branch": "agent/a", "files": [], "fileſ": []"#,
            "args.fileſ must be spelt `files`",
        ),
    ] {
        assert_eq!(fault(&policy, tool, &format!("{{{repo}, {more}}}")).as_deref(), Some(expected));
    }
    assert!(
        failed(&policy, "create_issue", &format!(r#"{{{repo}, "Title": "a", "form": {{"Repo": 1}}}}"#))
            .is_empty()
    );
}

#[test]
fn every_way_to_declare_or_read_a_name_guards_it() {
    for (keys, args) in [
        ("args: {a: {properties: {kind: {}}}}", r#"{"a": {"KEY": 1}}"#),
        ("args: {a: {anyOf: [{items: {not: {required: [kind]}}}]}}", r#"{"a": [{}, {"KEY": 1}]}"#),
        (
            "args: {a: {properties: {kind: {}, next: {$ref: '#'}}}}",
            r#"{"a": {"next": {"next": {"KEY": 1}}}}"#,
        ),
        (
            "args: {a: {additionalProperties: {dependentRequired: {x: [kind]}}}}",
            r#"{"a": {"b": {"KEY": 1}}}"#,
        ),
        ("rules: {r: '!has(args.a.kind)'}", r#"{"a": {"KEY": 1}}"#),
        ("rules: {r: \"!('kind' in args)\"}", r#"{"KEY": 1}"#),
        ("rules: {r: \"args.all(key, key != 'kind')\"}", r#"{"KEY": 1}"#),
        ("rules: {r: \"['kind'].all(key, !has(args[key]))\"}", r#"{"KEY": 1}"#),
        ("rules: {r: \"args.a != {'kind': 1}\"}", r#"{"a": {"KEY": 1}}"#),
        (
            "rules: {r: 'args.a.filter(x, true).flatten()[0].?kind.orValue(0) == 0'}",
            r#"{"a": [[{"KEY": 1}]]}"#,
        ),
        ("untrusted: 'args.a[args.b].kind == 1'", r#"{"a": {"any": {"KEY": 1}}}"#),
        ("remember: {into: c, each: args.a, key: item.kind, value: 1}", r#"{"a": [{"KEY": 1}]}"#),
        ("forget: {from: c, key: args.kind}, remember: {into: c, key: 1, value: 1}", r#"{"KEY": 1}"#),
        ("queue: {may_sign: signer.id != args.kind}", r#"{"KEY": 1}"#),
        ("redact: [kind]", r#"{"KEY": 1}"#),
    ] {
        let policy = compile(&format!("policy: p\ntools: {{t: {{tier: R0, {keys}}}}}"));
        let is_refused =
            |key| fault(&policy, "t", &args.replace("KEY", key)).is_some_and(|it| it.ends_with("`kind`"));
        assert_eq!(
            ["Kind", "\u{212a}ind", "kind", "kinds"].map(is_refused),
            [true, true, false, false],
            "{keys}"
        );
    }
}

#[test]
fn two_names_that_differ_only_in_case_are_both_taken() {
    let policy = compile(
        "policy: p\ntools: {t: {tier: R0, args: {id: {}}, other_args: true, rules: {r: args.ID == 1}}}",
    );
    assert_eq!(fault(&policy, "t", r#"{"id": 1, "ID": 1}"#), None);
    assert!(fault(&policy, "t", r#"{"id": 1, "Id": 1}"#).is_some());
}

#[test]
fn imported_schemas_and_the_context_are_guarded_too() {
    let schema =
        json!({"properties": {"to": {"$ref": "#/$defs/to"}}, "$defs": {"to": {"properties": {"счёт": {}}}}});
    let listing = json!([{"name": "get_a", "inputSchema": schema}]).to_string();
    let source = "policy: p\nschemas: [a.json]\ncontext: {env: {}}\ntools: {'get_*': {tier: R0}}";
    let policy = Policy::compile(&Bundle::gather("p.yaml", source, |_| Some(listing.clone()))).unwrap();
    assert_eq!(
        fault(&policy, "get_a", r#"{"to": {"СЧЁТ": 1}}"#).unwrap(),
        "args.to.СЧЁТ must be spelt `счёт`"
    );
    let passes =
        |context| truth(&policy, Call { context: &json(context), ..Call::of("get_a", &json!({})) }, "schema");
    assert_eq!([r#"{"env": 1, "other": 2}"#, r#"{"ENV": 1}"#].map(passes), [Some(true), Some(false)]);
}

#[test]
fn keys_fold_wherever_unicodes_simple_folding_does() {
    for character in '\0'..'\u{20000}' {
        let mut alike = ClassUnicode::new([ClassUnicodeRange::new(character, character)]);
        alike.case_fold_simple();
        let first = alike.ranges()[0].start();
        assert!(
            first == character || folded(&format!("a{first}")) == folded(&format!("a{character}")),
            "{character}"
        );
    }
}
