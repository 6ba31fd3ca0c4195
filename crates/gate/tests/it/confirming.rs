use mitr_format::CallerKind;
use mitr_gate::ToolCall;

use crate::{Answer, Desk, json};

const POLICY: &str = "
policy: p
tools:
  pay:
    tier: R5
    queue: {auto: true, expires: 1h}
    rules:
      small: args.n <= 1 || confirmed() || signed() >= 1
      bounded: args.n < 9
  wire: {tier: R5, rules: {signed_off: signed() >= 1}}
  read: {tier: R0, halts: false, rules: {inside: args.n <= 1}}
";

fn send(desk: &mut Desk, tool: &str, n: u32, word: &str) -> Answer {
    let (args, confirmation) = (format!(r#"{{"n": {n}}}"#), Some(word.into()));
    desk.send(ToolCall { tool: tool.into(), args, confirmation, ..ToolCall::default() }).unwrap()
}

#[test]
fn a_call_that_lacks_only_a_confirmation_is_neither_held_nor_counted() {
    let mut desk = Desk::new(POLICY);
    for _ in 0..5 {
        let answer = send(&mut desk, "pay", 5, "possible");
        assert_eq!(
            (answer.gist(), &answer.repairs()[0]["kind"]),
            ("deny small".into(), &json(r#""confirm""#))
        );
    }
    assert_eq!(send(&mut desk, "pay", 9, "possible").repairs(), &json("[]"));
    assert_eq!(send(&mut desk, "pay", 9, "approved").gist(), "deny bounded");
    assert_eq!(send(&mut desk, "pay", 5, "asked").record["confirmation"], "asked");
    assert_eq!(send(&mut desk, "wire", 5, "approved").gist(), "deny signed_off");
}

#[test]
fn a_confirmation_is_part_of_its_id_and_opens_no_halted_tool() {
    let mut desk = Desk::new(POLICY);
    let asking = send(&mut desk, "pay", 5, "possible").call;
    let reused = desk.send(ToolCall { confirmation: Some("approved".into()), ..asking.clone() });
    assert_eq!(reused.err().unwrap().code().1, "id_reused");
    let misspelt = desk.send(ToolCall { confirmation: Some("yes".into()), ..asking });
    assert!(misspelt.err().unwrap().to_string().contains("possible, asked or approved"));
    (0..4).for_each(|_| _ = send(&mut desk, "pay", 9, "possible"));
    assert_eq!(send(&mut desk, "pay", 5, "approved").gist(), "hold small");
}

#[test]
fn a_rejection_stands_until_the_call_is_queued_on_request_or_its_hold_would_have_ended() {
    let mut desk = Desk::new(POLICY);
    desk.sandbox.admit("boss", CallerKind::Signer, "{}").unwrap();
    for n in [5, 6] {
        let (hold, boss) =
            (desk.call("pay", &format!(r#"{{"n": {n}}}"#)).hold(), desk.sandbox.caller("boss").unwrap());
        desk.sandbox.run(async |engine| engine.reject(&boss, hold, Some("Ask b@example.com")).await).unwrap();
    }
    for word in ["possible", "approved"] {
        let answer = send(&mut desk, "pay", 5, word);
        assert_eq!((answer.gist(), answer.repairs()), ("deny rejected small".into(), &json("[]")));
        assert!(answer.retry_of["text"].as_str().unwrap().contains("Their reason: Ask [email]"));
    }
    let queued = desk.queue("pay", r#"{"n": 5}"#);
    assert_eq!(queued.gist(), "hold rejected small");
    desk.sign(queued.hold(), "boss", "any").unwrap();
    assert_eq!(desk.call("pay", r#"{"n": 5}"#).gist(), "allow");
    assert_eq!(desk.call("pay", r#"{"n": 5}"#).gist(), "hold small");
    desk.wait(61);
    assert_eq!(desk.call("pay", r#"{"n": 6}"#).gist(), "hold small");
}

#[test]
fn refusals_never_close_a_tool_that_does_not_halt() {
    let mut desk = Desk::new(POLICY);
    (0..6).for_each(|_| assert_eq!(desk.call("read", r#"{"n": 5}"#).gist(), "deny inside"));
    assert_eq!(desk.call("read", r#"{"n": 1}"#).gist(), "allow");
}
