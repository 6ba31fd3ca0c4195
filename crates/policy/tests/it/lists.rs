//! `value in lists.NAME`.

use mitr_policy::analysis::Sketch;
use mitr_policy::{Bundle, Policy};
use serde_json::json;

fn compiled(top: &str, rule: &str) -> Result<Policy, String> {
    let source = format!("policy: p\n{top}\ntools: {{t: {{tier: R0, rules: {{r: \"{rule}\"}}}}}}");
    Policy::compile(&Bundle::new("p.yaml", &source)).map_err(|errors| errors.to_string())
}

const LISTS: &str = "lists: {blocked: {keys: alphanumeric}}";

#[test]
fn a_look_up_is_unknown_for_a_list_that_is_not_loaded_and_for_what_is_no_key() {
    for (rule, value, is_loaded, passes) in [
        ("!(args.x in lists.blocked)", json!("p 8"), true, true),
        ("!(args.x in lists.blocked)", json!("p 9"), true, false),
        ("!(args.x in lists.blocked)", json!("p 8"), false, false),
        ("!(args.x in lists.blocked)", json!(7), true, false),
        ("!(args.x in lists.blocked)", json!(" - "), true, false),
        ("!(args.x in lists.blocked)", json!(["p 8"]), true, false),
        ("!(args.x in lists.blocked)", json!(null), true, false),
        // A constant is looked up at each call too.
        ("'p-9' in lists['blocked']", json!(null), true, true),
        ("!('p-9' in lists.blocked)", json!(null), true, false),
        ("args.x.all(it, it in lists.blocked)", json!(["P9", 7]), true, true),
    ] {
        let policy = compiled(LISTS, rule).unwrap();
        let lists = [("blocked".into(), is_loaded.then(|| ["P9".into(), "7".into()].into()))].into();
        let (agent, context) = (json!({}), json!({}));
        let sketch = Sketch {
            tool: "t".into(),
            args: json!({"x": value}),
            agent,
            context,
            lists,
            ..Sketch::default()
        };
        let failed = policy.judge(policy.tool("t").unwrap(), sketch.call()).evaluator().failed().count();
        assert_eq!(failed == 0, passes, "{rule} on {value}");
        assert_eq!(policy.language(), 2);
    }
}

#[test]
fn a_rule_cannot_reach_a_lists_rows_and_a_mistake_is_named() {
    for (top, rule, words) in [
        (LISTS, "size(lists.blocked) > 0", "only ask whether a value is on a list"),
        (LISTS, "lists.blocked.exists(it, it == args.x)", "only ask whether a value is on a list"),
        (LISTS, "args.x in lists[args.y]", "must be constant"),
        (LISTS, "args.x in lists.bloked", "did you mean `blocked`?"),
        (LISTS, "[args.x] in lists.blocked", "values.exists("),
        ("", "args.x in lists.blocked", "declare it"),
        ("lists: {blocked: {max_age: 1d}}", "true", "`keys` is missing"),
        ("lists: {a-b: {keys: exact}}", "true", "cannot name a list"),
    ] {
        let errors = compiled(top, rule).err().unwrap_or_default();
        assert!(errors.contains(words), "{rule}: {errors}");
    }
}

#[test]
fn a_policy_that_has_its_own_name_lists_keeps_its_meaning() {
    let policy =
        compiled("tables: {all: {blocked: [a]}}\nlet: {lists: tables.all}", "args.x in lists.blocked");
    assert_eq!(policy.unwrap().language(), 1);
}
