//! The acceptance policy, unchanged.

use mitr_format::Proof;
use mitr_format::Tier;
use serde_json::json;

use crate::Desk;

fn desk() -> Desk {
    let data = std::env::var("MITR_TESTDATA").unwrap();
    Desk::new(&std::fs::read_to_string(format!("{data}/acceptance/treasury.yaml")).unwrap())
}

fn transfer(amount: &str) -> String {
    format!(r#"{{"account": "A-1", "payee": "P-9", "amount": {amount}}}"#)
}

#[test]
#[ignore = "needs MITR_TESTDATA"]
fn each_tool_gets_its_tier_proof_and_verdict() {
    let mut desk = desk();
    desk.learn("back_up_case", r#"{"case_id": "C-1"}"#, r#"{"backup_id": "B-1"}"#);
    for (tool, args, tier, proof, gist) in [
        ("get_balance", r#"{"account": "A-1"}"#, Tier::R0, Proof::Matrix, "allow"),
        ("get_balance", r#"{"account": "A-9"}"#, Tier::R0, Proof::Matrix, "deny own_account"),
        ("estimate_fee", r#"{"claim": 1000000000}"#, Tier::R2, Proof::Matrix, "allow"),
        ("estimate_fee", r#"{"claim": -1}"#, Tier::R2, Proof::Matrix, "deny schema"),
        ("draft_payment", r#"{"account": "A-1", "amount": 5000000}"#, Tier::R3, Proof::Unsat, "allow"),
        (
            "draft_payment",
            r#"{"account": "A-1", "amount": 5000000.01}"#,
            Tier::R3,
            Proof::Sat,
            "deny draft_limit",
        ),
        ("send_notice", r#"{"to": "a@example.net", "text": "Hello"}"#, Tier::R4, Proof::Unsat, "allow"),
        ("wire_transfer", &transfer("500000"), Tier::R5, Proof::Unsat, "allow"),
        ("wire_transfer", &transfer("500000"), Tier::R5, Proof::Unsat, "allow"),
        ("delete_case", r#"{"case_id": "C-2", "backup_id": "B-1"}"#, Tier::R5, Proof::Sat, "deny backed_up"),
        ("delete_case", r#"{"case_id": "C-1", "backup_id": "B-1"}"#, Tier::R5, Proof::Unsat, "allow"),
        ("format_disk", "", Tier::R5, Proof::Matrix, "deny tool.unknown"),
        ("read_inbox", "", Tier::R0, Proof::Matrix, "allow"),
        (
            "send_notice",
            r#"{"to": "a@example.net", "text": "Hello"}"#,
            Tier::R4,
            Proof::Sat,
            "deny injection.tainted",
        ),
        ("send_notice", r#"{"to": "a@example.org", "text": "Hello"}"#, Tier::R4, Proof::Unsat, "allow"),
        ("wire_transfer", &transfer("1"), Tier::R5, Proof::Sat, "deny injection.tainted"),
    ] {
        let answer = desk.call(tool, args);
        assert_eq!(
            (answer.decided.tier, answer.decided.proof, answer.gist().as_str()),
            (tier, proof, gist),
            "{tool} {args}"
        );
    }
}

#[test]
#[ignore = "needs MITR_TESTDATA"]
fn a_large_transfer_is_told_its_threshold_and_the_ways_out() {
    let mut desk = desk();
    let answer = desk.call("wire_transfer", &transfer("750000"));
    let seq = answer.decided.receipt.seq;
    let text = format!(
        "Refused: Above your own limit a director must sign.
- single_signature: Required: args.amount <= 500000 || signed('director') >= 1. Found: args.amount = 750000.
Ways out:
- The same call can run with 1 director signature, through the queue.
- Send amount = 500000 instead, if that still does what the user wants.
- Use draft_payment instead.
(Decision {seq}, round 1 of 3.)"
    );
    let expected = json!({"decision": seq, "round": 1, "rounds_max": 3,
        "violated": [{"rule": "single_signature", "condition": "args.amount <= 500000 || signed('director') >= 1",
            "actual": {"args.amount": 750000}, "message": "Above your own limit a director must sign."}],
        "core": ["single_signature"],
        "repairs": [{"kind": "queue", "needs": {"director": 1}}, {"kind": "change", "args": {"amount": 500000}},
            {"kind": "use", "tool": "draft_payment"}],
        "text": text});
    assert_eq!(answer.retry_of, expected);
}

#[test]
#[ignore = "needs MITR_TESTDATA"]
fn a_bad_amount_is_refused_and_spends_nothing() {
    let mut desk = desk();
    let (long, deep) = ("9".repeat(500_000), format!("{}1{}", "[".repeat(63), "]".repeat(63)));
    for amount in [
        "null",
        "-1",
        "0",
        "\"5\"",
        "true",
        "0.001",
        "1e21",
        "1e999999999999999999999",
        "1e-999999999",
        &long,
        &deep,
    ] {
        let answer = desk.queue("wire_transfer", &transfer(amount));
        assert!(!answer.decided.proceed && answer.decided.hold.is_none(), "{}", answer.record);
        assert!(answer.retry_of.to_string().len() < 8192);
    }
    desk.session = "s-2";
    assert_eq!(desk.call("wire_transfer", &transfer("1")).record["budgets"][0]["used"], "0");
}

#[test]
#[ignore = "needs MITR_TESTDATA"]
fn the_last_refusal_offers_what_the_budget_has_left() {
    let mut desk = desk();
    for _ in 0..66 {
        assert_eq!(desk.call("wire_transfer", &transfer("30000")).gist(), "allow");
    }
    let answer = desk.call("wire_transfer", &transfer("30000"));
    assert_eq!(answer.gist(), "deny budget.daily_payouts");
    let repairs = json!([{"kind": "change", "args": {"amount": 20000}}, {"kind": "wait", "until": "2026-03-02T21:00:00Z"},
        {"kind": "use", "tool": "draft_payment"}]);
    assert_eq!(answer.repairs(), &repairs);
}
