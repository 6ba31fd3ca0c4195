//! `programs`, `shell()`, `touches()`, `absolute()` and `because`. No command is ever run.

use mitr_policy::{Bundle, Call, Policy};
use serde_json::json;

use crate::{compile, failed};

const PROGRAMS: &str = "programs: |\n  cat: <read>...\n  mytool: run\n";

fn source(keys: &str) -> String {
    format!(
        "policy: p\nlet: {{c: \"shell(args.c, '/app/src', '/app', '/home/me')\"}}\ntools: {{t: {{{keys}}}}}\n{PROGRAMS}"
    )
}

fn value(expression: &str, args: &str) -> Option<bool> {
    let policy = compile(&source(&format!("rules: {{yes: \"{expression}\", no: \"!({expression})\"}}")));
    match failed(&policy, "t", args).as_slice() {
        [only] => Some(only == "no"),
        _ => None,
    }
}

#[test]
fn rules_read_a_commands_effects() {
    let args = r#"{"c": "cat a ~/b > ../c; mytool"}"#;
    for expression in [
        "[c.tier, c.effect] == ['R1', 'run']",
        "c.parts.map(x, x.program) == ['cat', 'mytool']",
        "c.parts[0].reads == ['/app/src/a', '/home/me/b'] && c.parts[0].writes == ['/app/c']",
        "shell('other', '/', '/', '/').tier == 'R5' && c.tier == 'R1'",
    ] {
        assert_eq!(value(expression, args), Some(true), "{expression}");
    }
    assert_eq!(value("c.tier == 'R0'", r#"{"c": ["cat"]}"#), None);
}

#[test]
fn a_path_is_made_absolute_or_is_unknown() {
    for (path, home, expected) in [
        ("a/./b/../c/", "/h", Some("/app/a/c")),
        ("/../x", "/h", Some("/x")),
        ("~", "/h", Some("/h")),
        ("~/../x", "/h", Some("/x")),
        ("~/x", "", None),
        ("~root/x", "/h", None),
        ("a\0b", "/h", None),
    ] {
        let args = json!({"p": path, "home": home, "is": expected.unwrap_or("")}).to_string();
        assert_eq!(
            value("absolute(args.p, '/app', args.home) == args.is", &args),
            expected.map(|_| true),
            "{path}"
        );
    }
    assert_eq!(value("touches(args.p, ['.env'])", r#"{"p": "/app/.e*"}"#), Some(true));
    assert_eq!(value("touches('/a', args.l)", r#"{"l": ["b", 1]}"#), None);
}

#[test]
fn a_line_adds_a_program_and_changes_what_the_analysis_takes_for_the_same() {
    let source = source("rules: {r: c.tier != 'R5'}");
    let [before, commented, after] =
        ["", "\n  # ours\n", "  other: look\n"].map(|more| compile(&format!("{source}{more}")));
    let args = json!({"c": "other | cat"});
    let unknown =
        |policy: &Policy| Vec::from_iter(policy.unknown_programs(&policy.tools()[0], Call::of("t", &args)));
    assert_eq!((unknown(&before), unknown(&after)), (vec!["other: run".to_owned()], vec![]));
    assert!(before.matrix() == commented.matrix() && before.matrix() != after.matrix());
}

#[test]
fn reading_many_costly_commands_runs_out_of_steps() {
    let policy = compile(&source("rules: {r: \"args.all.all(c, shell(c, '/', '/', '/').tier != '')\"}"));
    let args = json!({"all": Vec::from_iter((0..1000).map(|n| format!("cat {n}{}", "{a,b}".repeat(40))))});
    assert!(policy.judge(&policy.tools()[0], Call::of("t", &args)).is_exhausted());
    assert!(!policy.tools()[0].is_light());
}

#[test]
fn because_takes_the_conditions_place() {
    let refusal = |more: &str, args: serde_json::Value| {
        let policy =
            compile(&source(&format!("rules: {{r: {{require: args.n < 5, because: args.why{more}}}}}")));
        let violation = policy.judge(&policy.tools()[0], Call::of("t", &args)).explain(1).violation;
        [violation.message, violation.condition].map(Option::unwrap_or_default)
    };
    assert_eq!(refusal(", message: Ask.", json!({"n": 9, "why": "Too many"})), ["Too many. Ask.", ""]);
    assert_eq!(
        refusal(", message: Ask.", json!({"n": 9})),
        ["A value that this rule needs is missing, or cannot be read. Ask.", ""]
    );
    assert_eq!(refusal(", secret: true", json!({"n": 9, "why": "Too many"})), ["", ""]);
}

#[test]
fn a_mistake_is_shown_where_it_stands() {
    let mistake = |source: String| {
        let errors = Policy::compile(&Bundle::new("p.yaml", &source)).err().unwrap();
        let [error] = errors.list() else { panic!("{errors}") };
        source.get(error.span.start..error.span.end).unwrap().to_owned()
    };
    let good = source("rules: {r: c.tier != 'R5'}");
    assert_eq!(mistake(good.clone() + "\n  # x\n  other: lok\n  more: look\n"), "other: lok");
    assert_eq!(mistake(good.replace(PROGRAMS, "")), "shell");
    assert_eq!(mistake(good.replace("c.tier", "c.teir")), "teir");
}

#[test]
fn each_of_these_needs_version_2() {
    for (text, feature) in [
        (source("rules: {r: c.tier != 'R5'}"), "the function `shell`"),
        (source("tier: R0"), "the key `programs`"),
        (source("rules: {r: \"touches(args.p, ['a'])\"}"), "the function `touches`"),
        (source("rules: {r: \"absolute('a', '/', '') == args.p\"}"), "the function `absolute`"),
        (source("rules: {r: {require: args.b, because: args.why}}"), "a rule's `because`"),
    ] {
        assert_eq!(compile(&text).first_new_feature(), Some(feature));
    }
}
