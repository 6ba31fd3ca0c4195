//! The queue.

use mitr_engine::Error as Failure;
use mitr_format::Tier;
use mitr_format::{CallerKind, Change};
use mitr_gate::{Error, ToolCall};
use serde_json::json;

use crate::{Desk, load};

const POLICY: &str = "
policy: p
tools:
  inbox: {tier: R0, untrusted: true}
  get: {tier: R0, remember: [{into: orders, key: args.id, value: result}]}
  pay:
    rules: {signed_for: args.amount <= 100 || signed('director') >= 1 && signed() >= 2}
    queue: {expires: 1h, may_sign: signer.id != args.payee}
  cancel:
    rules: {pending: \"seen.orders[args.id] == 'pending'\", signed_for: signed() >= 1}
    forget: [{from: orders, key: args.id}]
    when_tainted: false
    queue: {auto: true}
budgets:
  daily: {tools: [pay], window: day, spend: args.amount, limit: 1000}
";
const LARGE: &str = r#"{"amount": 950, "payee": "eve"}"#;
const ORDER: &str = r#"{"id": 7}"#;
const GONE: Option<Failure> = Some(Failure::Request(Error::NoSuchHold));

fn signed(desk: &mut Desk) -> mitr_format::HoldId {
    let hold = desk.queue("pay", LARGE).hold();
    desk.sign(hold, "ann", "director").unwrap();
    desk.sign(hold, "bob", "clerk").unwrap();
    hold
}

#[test]
fn a_hold_counts_distinct_valid_signers_and_runs_once() {
    let mut desk = Desk::new(POLICY);
    let held = desk.queue("pay", LARGE);
    assert_eq!(
        (held.decided.tier, held.decided.proceed, &held.record["tool_tier"]),
        (Tier::R3, false, &json!("R5"))
    );
    assert_eq!(held.repairs(), &json!([{"kind": "queue", "needs": {"*": 1, "director": 1}}]));
    let hold = held.hold();
    assert_eq!(desk.sign(hold, "eve", "director"), Err(Failure::MayNotSign));
    for signer in ["ann", "ann", "bob"] {
        assert_eq!(desk.call("pay", LARGE).hold(), hold);
        desk.sign(hold, signer, "director").unwrap();
    }
    desk.change(Change::RevokeCaller("bob".into()));
    assert_eq!(desk.resume(hold).unwrap().repairs(), &json!([{"kind": "queue", "needs": {"*": 1}}]));
    desk.sign(hold, "cat", "clerk").unwrap();

    let run = desk.resume(hold).unwrap();
    assert_eq!((run.gist().as_str(), run.decided.tier), ("allow", Tier::R5));
    assert_eq!(run.decided.args.as_deref(), Some(r#"{"amount":950,"payee":"eve"}"#));
    assert!(desk.send(run.call).unwrap().decided.repeated);
    assert_eq!(desk.resume(hold).err(), GONE);
    assert_eq!(desk.call("pay", LARGE).gist(), "deny signed_for budget.daily");
}

#[test]
fn a_hold_is_ready_exactly_when_the_gate_lets_it_run() {
    for (roles, is_enough) in [
        (&["director"][..], false),
        (&["clerk", "clerk"], false),
        (&["clerk", "director"], true),
        (&["director", "director"], true),
    ] {
        let mut desk = Desk::new(POLICY);
        let hold = desk.queue("pay", LARGE).hold();
        let mut is_ready = false;
        for (name, role) in ["ann", "bob"].into_iter().zip(roles) {
            desk.sandbox.admit(name, CallerKind::Signer, &json!({"role": role}).to_string()).unwrap();
            let signer = desk.sandbox.caller(name).unwrap();
            is_ready = desk.sandbox.run(async |engine| engine.sign(&signer, hold).await).unwrap().is_ready();
        }
        assert_eq!(
            (is_ready, desk.resume(hold).unwrap().decided.proceed),
            (is_enough, is_enough),
            "{roles:?}"
        );
    }
}

#[test]
fn signatures_cover_only_that_agents_very_call() {
    let mut desk = Desk::new(POLICY);
    let hold = signed(&mut desk);
    assert_eq!(desk.call("pay", r#"{"amount": 950, "payee": "mallory"}"#).gist(), "deny signed_for");
    let elsewhere = ToolCall {
        tool: "pay".into(),
        args: LARGE.into(),
        context: r#"{"tenant": 2}"#.into(),
        ..ToolCall::default()
    };
    assert_eq!(desk.send(elsewhere).unwrap().gist(), "deny signed_for");
    let resume = ToolCall { hold: Some(hold.to_string()), ..ToolCall::default() };
    let swapped = desk.send(ToolCall { args: r#"{"amount": 999}"#.into(), ..resume.clone() });
    assert!(matches!(swapped, Err(Failure::Request(Error::Malformed(_)))));
    desk.sandbox.admit("other", CallerKind::Agent, "{}").unwrap();
    assert_eq!(
        desk.sandbox.decide("other", &ToolCall { id: "1".into(), session: "s-1".into(), ..resume }).err(),
        GONE
    );
    desk.session = "s-2";
    assert_eq!(desk.call("pay", r#"{"payee": "eve", "amount": 9.5e2}"#).gist(), "allow");
}

#[test]
fn only_a_call_that_lacks_nothing_else_is_held() {
    assert_eq!(Desk::new(POLICY).queue("pay", r#"{"amount": 1001}"#).gist(), "deny signed_for budget.daily");
}

#[test]
fn a_signed_call_meets_todays_budget_and_policy() {
    let mut desk = Desk::new(POLICY);
    let hold = desk.queue("pay", LARGE).hold();
    desk.call("pay", r#"{"amount": 100}"#);
    assert_eq!(desk.call("pay", LARGE).gist(), "hold signed_for budget.daily");
    signed(&mut desk);
    assert_eq!(desk.call("pay", LARGE).gist(), "deny budget.daily");
    desk.sandbox
        .activate(load(&POLICY.replace("limit: 1000", "limit: 2000").replace(">= 2", ">= 3")))
        .unwrap();
    assert_eq!(desk.call("pay", LARGE).gist(), "hold signed_for");
    desk.wait(60);
    assert_eq!(desk.resume(hold).err(), GONE);
}

#[test]
fn a_hold_keeps_its_sessions_facts_and_forgets_there() {
    let mut desk = Desk::new(POLICY);
    desk.learn("get", ORDER, r#""pending""#);
    let hold = desk.call("cancel", ORDER).hold();
    desk.sign(hold, "ann", "clerk").unwrap();
    desk.wait(48 * 60);
    desk.session = "s-2";
    assert_eq!(desk.resume(hold).unwrap().gist(), "allow");
    desk.session = "s-1";
    assert_eq!(desk.call("cancel", ORDER).gist(), "deny pending signed_for");
}

#[test]
fn the_taint_of_either_session_counts() {
    for tainted in ["s-1", "s-2"] {
        let mut desk = Desk::new(POLICY);
        desk.learn("get", ORDER, r#""pending""#);
        let hold = desk.call("cancel", ORDER).hold();
        desk.sign(hold, "ann", "clerk").unwrap();
        desk.session = tainted;
        desk.call("inbox", "");
        desk.session = "s-2";
        assert_eq!(desk.resume(hold).unwrap().gist(), "deny injection.tainted");
    }
}

#[test]
fn a_halted_tool_is_still_open_through_the_queue() {
    let mut desk = Desk::new(POLICY);
    let verdicts = [(); 4].map(|()| desk.call("pay", LARGE).decided.verdict.name());
    assert_eq!(verdicts, ["deny", "deny", "deny", "halt"]);
    signed(&mut desk);
    assert_eq!(desk.call("pay", LARGE).gist(), "allow");
    assert_eq!(desk.queue("pay", r#"{"amount": 1}"#).gist(), "halt halted");
}
