use mitr_gate::ToolCall;
use serde_json::json;

use crate::{Desk, load};

fn policy(keys: &str) -> String {
    let tools = "{pay: {tier: R1}, 'x_*': {tier: R1, let: {who: args.payer}}}";
    format!(
        "policy: p\nlet: {{who: args.who}}\ntools: {tools}\nbudgets: {{b: {{spend: args.sum, limit: 10, {keys}}}}}"
    )
}

fn pay(desk: &mut Desk, sum: i32) -> bool {
    desk.call("pay", &json!({"who": "ann", "sum": sum}).to_string()).decided.proceed
}

#[test]
fn each_window_opens_again_when_its_wait_says() {
    for (window, until) in [
        ("minute", "2026-03-02T09:01:00Z"),
        ("hour", "2026-03-02T10:00:00Z"),
        ("month", "2026-04-01T00:00:00Z"),
        ("1000s", "2026-03-02T09:16:41Z"),
    ] {
        let mut desk = Desk::new(&policy(&format!("window: {window}")));
        assert!(pay(&mut desk, 10));
        assert_eq!(desk.call("pay", r#"{"sum": 1}"#).repairs(), &json!([{"kind": "wait", "until": until}]));
        let until: jiff::Timestamp = until.parse().unwrap();
        desk.sandbox.advance_to(until.checked_sub(std::time::Duration::from_secs(1)).unwrap()).unwrap();
        assert!(!pay(&mut desk, 1), "{window}");
        desk.sandbox.advance_to(until).unwrap();
        assert!(pay(&mut desk, 10), "{window}");
    }
}

#[test]
fn only_a_session_budget_is_new_in_a_new_session() {
    for (window, is_new) in [("session", true), ("forever", false)] {
        let mut desk = Desk::new(&policy(&format!("window: {window}")));
        assert!(pay(&mut desk, 10));
        assert_eq!(desk.call("pay", r#"{"sum": 1}"#).repairs(), &json!([]));
        desk.session = "s-2";
        assert_eq!(pay(&mut desk, 1), is_new);
    }
}

#[test]
fn tools_share_a_budget_by_the_values_of_its_keys() {
    let mut desk = Desk::new(&policy("window: day, per: [who], tools: [pay, x_pay]"));
    assert!(pay(&mut desk, 10));
    assert_eq!(desk.call("x_pay", r#"{"payer": "ann", "sum": 1}"#).gist(), "deny budget.b");
    assert_eq!(desk.call("x_pay", r#"{"payer": "bob", "sum": 1}"#).gist(), "allow");
    let outside = desk.call("x_other", r#"{"payer": "ann", "sum": 1}"#);
    assert!(outside.decided.proceed && outside.record.get("budgets").is_none());
}

#[test]
fn an_unknown_key_and_a_negative_or_unknown_spend_are_refused() {
    let mut desk = Desk::new(&policy("window: day, per: [who]"));
    for args in [r#"{"sum": 1}"#, r#"{"who": "ann", "sum": -1}"#, r#"{"who": "ann"}"#] {
        assert_eq!(desk.call("pay", args).gist(), "deny budget.b", "{args}");
    }
    assert!(pay(&mut desk, 10));
}

#[test]
fn a_failure_is_refunded_only_where_the_budget_says_so() {
    for refunds in [true, false] {
        let mut desk = Desk::new(&policy(&format!("window: day, refund_failures: {refunds}")));
        let answer = desk.call("pay", r#"{"sum": 10}"#);
        desk.report(&answer, false, "");
        assert_eq!(pay(&mut desk, 10), refunds);
    }
}

#[test]
fn each_budget_says_which_failures_it_refunds() {
    let source = |when: &str| {
        let budget = |name, refund| format!("{name}: {{window: day, limit: 9, refund_failures: {refund}}}");
        let budgets = [budget("any", "true"), budget("some", when)].join(", ");
        format!("policy: p\ncontext: {{code: {{}}}}\ntools: {{pay: {{tier: R1}}}}\nbudgets: {{{budgets}}}")
    };
    let declined = source("result.code == context.code");
    for (result, then, refunds) in [
        (r#"{"code": 51}"#, &declined, 2),
        (r#"{"code": 52}"#, &declined, 1),
        (r#""timed out""#, &declined, 1),
        (r#"{"code": 51, "code": 52}"#, &declined, 1),
        (r#"{"code": 51"#, &declined, 1),
        (r#"{"code": 51}"#, &source("false"), 1),
        (r#"{"code": 51}"#, &declined.replace("pay:", "other:"), 1),
    ] {
        let mut desk = Desk::new(&declined);
        let call = ToolCall { tool: "pay".into(), context: r#"{"code": 51}"#.into(), ..ToolCall::default() };
        let answer = desk.send(call).unwrap();
        desk.sandbox.activate(load(then)).unwrap();
        desk.report(&answer, false, result);
        let given = crate::json(&desk.sandbox.last_record())["refunds"].take();
        assert_eq!(given.as_array().unwrap().len(), refunds, "{result}");
        assert_eq!(given[0]["key"], answer.record["budgets"][0]["key"]);
    }
}

#[test]
fn use_survives_a_new_policy_that_keeps_the_window() {
    let mut desk = Desk::new(&policy("window: day, per: [who]"));
    assert!(pay(&mut desk, 10));
    desk.sandbox
        .activate(load(&policy("window: day, per: [args.who]").replace("limit: 10", "limit: 11")))
        .unwrap();
    assert_eq!([2, 1].map(|sum| pay(&mut desk, sum)), [false, true]);
    desk.sandbox.activate(load(&policy("window: hour, per: [who]"))).unwrap();
    assert!(pay(&mut desk, 10));
}
