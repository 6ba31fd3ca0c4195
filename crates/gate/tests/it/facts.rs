//! What results teach.

use mitr_format::Limit;
use mitr_gate::{Error, Reported, ToolCall};
use serde_json::json;

use crate::Desk;

const POLICY: &str = "
policy: p
context: {user: {type: string}}
tools:
  get: {tier: R0, remember: [{into: orders, key: args.id, value: result.status, ttl: 1h}]}
  list:
    tier: R0
    remember: [{into: orders, each: result, when: item.user == context.user, key: item.id, value: item.status}]
  cancel:
    rules: {pending: \"seen.orders[args.id] == 'pending'\"}
    forget: [{from: orders, key: args.id}]
    remember: [{into: orders, key: args.id, value: result}]
  peek: {tier: R0, rules: {all_seen: 'args.ids.all(id, !(id in seen.orders))'}}
";
const ORDER: &str = r#"{"id": 7}"#;
const PENDING: &str = r#"{"status": "pending"}"#;

fn cancels(desk: &mut Desk) -> bool {
    desk.call("cancel", ORDER).decided.proceed
}

#[test]
fn a_fact_is_read_first_and_forgotten_with_the_allow() {
    let mut desk = Desk::new(POLICY);
    assert_eq!(
        desk.call("cancel", ORDER).repairs(),
        &json!([{"kind": "call_first", "tools": ["get", "list"]}])
    );
    desk.learn("get", ORDER, PENDING);
    desk.session = "s-2";
    assert!(!cancels(&mut desk));
    desk.session = "s-1";
    assert_eq!([(); 2].map(|()| cancels(&mut desk)), [true, false]);
}

#[test]
fn a_known_fact_that_fails_the_rule_is_shown_and_not_asked_for() {
    let mut desk = Desk::new(POLICY);
    desk.learn("get", ORDER, r#"{"status": "sent"}"#);
    let answer = desk.call("cancel", ORDER);
    assert_eq!(
        (&answer.retry_of["violated"][0]["actual"], answer.repairs()),
        (&json!({"seen.orders[args.id]": "sent"}), &json!([]))
    );
}

#[test]
fn a_slow_report_undoes_no_forget() {
    let mut desk = Desk::new(POLICY);
    desk.learn("get", ORDER, PENDING);
    let slow = desk.call("get", ORDER);
    assert!(cancels(&mut desk));
    desk.report(&slow, true, PENDING);
    assert!(!cancels(&mut desk));
}

#[test]
fn each_and_when_pick_items_by_the_calls_context() {
    let mut desk = Desk::new(POLICY);
    let listed = desk
        .send(ToolCall { tool: "list".into(), context: r#"{"user": "ann"}"#.into(), ..ToolCall::default() })
        .unwrap();
    desk.report(
        &listed,
        true,
        r#"[{"id": 7, "user": "ann", "status": "pending"}, {"id": 8, "user": "bob", "status": "pending"}]"#,
    );
    assert!(cancels(&mut desk));
    assert_eq!(desk.call("cancel", r#"{"id": 8}"#).gist(), "deny pending");
}

#[test]
fn what_cannot_be_taken_erases_the_old_fact() {
    let large = json!({"status": "a".repeat(2000)}).to_string();
    let deep = format!(r#"{{"status": {}{}}}"#, "[".repeat(65), "]".repeat(65));
    for result in ["{}", &large, &deep] {
        let mut desk = Desk::new(POLICY);
        desk.set(Limit::ResultBytes, 1000);
        desk.learn("get", ORDER, PENDING);
        desk.learn("get", ORDER, result);
        assert!(!cancels(&mut desk), "{result}");
    }
}

#[test]
fn a_failure_teaches_nothing_and_a_fact_expires() {
    let mut desk = Desk::new(POLICY);
    let failed = desk.call("get", ORDER);
    desk.report(&failed, false, PENDING);
    assert!(!cancels(&mut desk));
    desk.learn("get", ORDER, PENDING);
    desk.wait(60);
    assert!(!cancels(&mut desk));
}

#[test]
fn a_report_must_name_its_own_call() {
    let mut desk = Desk::new(POLICY);
    let id = desk.call("get", ORDER).call.id;
    let report = |id: &str, args: &str| {
        desk.sandbox.report("bot", &Reported { id: id.into(), args: args.into(), ..Reported::default() })
    };
    assert_eq!(report("other", ORDER), Err(Error::NoSuchCall.into()));
    assert_eq!(report(&id, r#"{"id": 8}"#), Err(Error::OtherArgs.into()));
    assert_eq!(report(&id, r#"{"id":7.0}"#), Ok(()));
}

#[test]
fn the_keys_that_one_call_reads_are_bounded_since_each_is_guarded() {
    let mut desk = Desk::new(POLICY);
    let ids = |count: usize| json!({"ids": (0..count).collect::<Vec<_>>()}).to_string();
    assert_eq!(desk.call("peek", &ids(1000)).gist(), "allow");
    assert_eq!(desk.call("peek", &ids(20_000)).gist(), "deny limit.eval_steps all_seen");
}
