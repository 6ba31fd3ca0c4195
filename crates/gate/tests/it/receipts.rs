//! What a record holds, and what it never does.

use mitr_gate::{Gate, ToolCall};
use serde_json::{Value as Json, json};

use crate::Desk;

const POLICY: &str = "
policy: p
context: {card: {}}
tools:
  pay:
    tier: R1
    rules: {r: \"args.kind == 'rent' && args.payee != 'x' && args.age > 17 && args.sum > 0 && context.?card.orValue(1) > 0\"}
    redact: [age]
  '*': {tier: R0}
budgets:
  b: {tools: [pay], window: day, spend: args.sum, limit: 100}
";

#[test]
fn facts_are_constants_hashes_numbers_or_results() {
    let mut desk = Desk::new(POLICY);
    let args = r#"{"kind": "rent", "payee": "landlord", "age": 43, "sum": 2.50}"#;
    let record = desk.call("pay", args).record;
    let hash = record["facts"][2].as_str().unwrap();
    assert!(hash.starts_with('#') && hash.len() == 17);
    assert_eq!(record["facts"], json!([true, 0, hash, {"2": true}, "2.5", false, null, "0"]));
    assert_eq!(
        record["args"].to_string(),
        r#"{"kind":"rent","payee":"landlord","age":"[redacted]","sum":2.50}"#
    );
    assert_eq!(
        record["fingerprint"],
        Gate::new("n2", b"offline").fingerprint("pay", args).unwrap().to_string()
    );
    assert_ne!(
        record["fingerprint"],
        Gate::new("n2", b"another key").fingerprint("pay", args).unwrap().to_string()
    );
}

#[test]
fn personal_data_enters_no_field() {
    let mut desk = Desk::new(POLICY);
    let (email, card) = ("ann@example.com", "4111111111111111");
    let args = format!(r#"{{"payee": "{email}", "{email}": 1, "sum": {card}, "age": 1}}"#);
    for tool in ["pay", email] {
        let (id, session) = (format!("{tool} {card}"), email.into());
        let context = format!(r#"{{"card": {card}}}"#);
        let answer = desk
            .send(ToolCall {
                id,
                session,
                tool: tool.into(),
                args: args.clone(),
                context,
                ..ToolCall::default()
            })
            .unwrap();
        if answer.decided.proceed {
            desk.report(&answer, true, "");
        }
        let records = format!("{} {}", answer.record, desk.sandbox.last_record());
        assert!(!records.contains(email) && !records.contains(card), "{records}");
    }
}

#[test]
fn masked_names_stay_distinct() {
    let gate = Gate::new("n1", b"key");
    let [ann, bob] = ["ann@example.com", "bob@example.com"].map(|name| gate.label(name));
    assert!(ann.starts_with("[email]#") && ann != bob);
    assert_eq!(gate.label("сессия-1"), "сессия-1");
}

#[test]
fn any_arguments_leave_a_short_record_that_reads_back() {
    let mut desk = Desk::new(POLICY);
    let long = desk.call("t\"\n", &json!({"text": "я".repeat(100_000)}).to_string()).record;
    assert!(long["args"].as_str().unwrap().ends_with("я…") && long.to_string().len() < 1600);
    desk.call("t", r#"{"$serde_json::private::Number": "x"}"#);
    assert!(serde_json::from_str::<Json>(&desk.sandbox.last_record()).is_ok());
}

#[test]
fn a_remembered_number_is_withheld_wherever_its_source_is() {
    let mut desk = Desk::new(
        "
policy: p
tools:
  hire: {tier: R1, redact: [salary], remember: [{into: pay, key: args.who, value: args.salary}]}
  login: {tier: R1, remember: [{into: codes, key: args.who, value: result.pin}]}
  lend: {tier: R1, rules: {r: 'seen.pay[args.who] > 50000 && seen.codes[args.who] > 0'}}
",
    );
    desk.learn("hire", r#"{"who": "ann", "salary": 91234}"#, "");
    desk.learn("login", r#"{"who": "ann"}"#, r#"{"pin": 4821}"#);
    let answer = desk.call("lend", r#"{"who": "ann"}"#);
    assert_eq!(answer.gist(), "allow");
    assert_eq!(answer.record["facts"], json!([true, {"0": true}, {"1": true}]));
}
