use mitr_gate::Reported;
use serde_json::json;

use crate::Desk;

const POLICY: &str = r#"
policy: ways
tools:
  get_case: {tier: R0, remember: [{into: cases, key: args.case, value: result.status}]}
  list_courts: {tier: R0, remember: [{into: courts, each: result.courts, key: item, value: true}]}
  verify: {tier: R0, remember: [{into: verified, key: args.user, when: result.ok, value: true}]}
  file:
    tier: R5
    rules:
      open: seen.cases[args.case] == 'open'
      lawyer: signed('lawyer') >= 1
      pages: args.?pages.orValue(1) <= 50
  appeal: {tier: R3, rules: {open: "seen.cases[args.case] == 'open'", court: args.court in seen.courts}}
  reset: {tier: R3, rules: {who: args.user in seen.verified}}
  pay:
    tier: R5
    args: {account: {type: string}, amount: {type: integer}}
    rules: {own: args.account in agent.accounts, cap: args.amount <= 900, two: args.amount <= 0 || signed() >= 2}
    adjust: [amount]
    instead: draft
  draft:
    tier: R3
    args: {account: {type: string}, title: {type: string}}
    rules: {own: args.account in agent.accounts, titled: size(args.title) > 0}
agent: {accounts: {type: array}}
"#;

fn ways(desk: &mut Desk, tool: &str, args: &str) -> Vec<String> {
    let answer = desk.call(tool, args);
    let lines = answer.text().lines().skip_while(|line| *line != "Ways out:");
    lines.filter_map(|line| Some(line.strip_prefix("- ")?.to_owned())).collect()
}

#[test]
fn a_way_out_covers_every_failed_rule() {
    let desk = &mut Desk::new(POLICY);
    assert_eq!(
        ways(desk, "file", r#"{"case": "C"}"#),
        ["First call get_case, then queue the call; it needs 1 lawyer signature."]
    );
    assert_eq!(
        ways(desk, "file", r#"{"case": "C", "pages": 99}"#),
        ["First call get_case, then send a call that also meets lawyer and pages."]
    );
    assert_eq!(
        ways(desk, "appeal", r#"{"case": "C", "court": "K"}"#),
        ["First call get_case, and list_courts, then try again."]
    );
}

#[test]
fn a_change_and_the_queue_are_offered_together() {
    let desk = &mut Desk::new(&POLICY.replace("args.amount <= 0 || ", ""));
    assert_eq!(
        ways(desk, "pay", r#"{"account": "A-1", "amount": 1000}"#)[0],
        "Send amount = 900 instead, if that still does what the user wants, then queue the call; it needs 2 signatures of any role."
    );
}

#[test]
fn another_tool_is_offered_only_if_it_would_pass() {
    let desk = &mut Desk::new(POLICY);
    let mut is_offered = |args| ways(desk, "pay", args).contains(&"Use draft instead.".to_owned());
    assert!(is_offered(r#"{"account": "A-1", "amount": 5}"#));
    assert!(!is_offered(r#"{"account": "Z-9", "amount": 5}"#));
}

#[test]
fn a_rule_with_no_message_gets_a_plain_sentence_first() {
    for (rule, sentence) in [
        (
            "args.n <= 5 || signed('owner') >= 1",
            "For this call, `n` must be at most 5, or the call needs 1 owner signature.",
        ),
        ("args.kind in ['a', 'b']", "For this call, `kind` must be one of ['a', 'b']."),
        ("!args.kind.startsWith('c')", "For this call, `kind` must not start with 'c'."),
        ("has(args.note)", "For this call, `note` must be given."),
        ("seen.cases[args.kind] == 'open'", "This session knows nothing of `c` among its cases."),
        ("args.n + args.n == 3", "The call breaks the rule `r`."),
    ] {
        let source =
            POLICY.replace("  reset:", &format!("  t: {{tier: R1, rules: {{r: {rule:?}}}}}\n  reset:"));
        let answer = Desk::new(&source).call("t", r#"{"n": 9, "kind": "c"}"#);
        assert_eq!(answer.text().lines().next().unwrap(), format!("Refused: {sentence}"));
    }
}

#[test]
fn a_hold_names_no_condition_and_no_step_that_an_adapter_may_lack() {
    let answer = Desk::new(POLICY).queue("pay", r#"{"account": "A-1", "amount": 5}"#);
    let text = answer.text();
    assert!(
        text.starts_with(&format!("Held as {}: ", answer.hold())) && text.contains("2 signatures"),
        "{text}"
    );
    assert!(["Refused", "Required", "resume"].iter().all(|word| !text.contains(word)), "{text}");
}

#[test]
fn a_call_that_taught_nothing_is_not_suggested_again() {
    let mut desk = Desk::new(POLICY);
    desk.set(mitr_format::Limit::RoundsMax, 1000);
    desk.learn("list_courts", "{}", r#"{"courts": ["K"]}"#);
    let call = desk.call("get_case", r#"{"case": "C"}"#).call;
    let reported = Reported {
        id: call.id,
        args: call.args,
        ok: true,
        result: r#"{"state": 1}"#.into(),
        ..Reported::default()
    };
    let bot = desk.sandbox.caller("bot").unwrap();
    let (_, notice) = desk.sandbox.run(async |engine| engine.report(&bot, reported).await).unwrap();
    let notice = notice.unwrap();
    assert!(
        notice.ends_with("taught nothing to `seen.cases`: `result.status` is missing, or cannot be read."),
        "{notice}"
    );

    let (same, other) = (r#"{"case": "C", "court": "K"}"#, r#"{"case": "D", "court": "K"}"#);
    let refused = desk.call("appeal", same);
    assert!(refused.text().contains(&notice) && refused.repairs() == &json!([]), "{}", refused.text());
    assert_eq!(ways(&mut desk, "appeal", other), ["First call get_case, then try again."]);
    desk.learn("get_case", r#"{"case": "C"}"#, r#"{"status": "open"}"#);
    assert_eq!(desk.call("appeal", same).gist(), "allow");
}

#[test]
fn a_result_that_says_no_is_explained_and_other_arguments_are_suggested() {
    let desk = &mut Desk::new(POLICY);
    desk.learn("verify", r#"{"user": "u"}"#, r#"{"ok": false}"#);
    assert!(desk.call("reset", r#"{"user": "u"}"#).text().contains("`result.ok` is not true"));
    assert_eq!(
        ways(desk, "reset", r#"{"user": "u"}"#),
        ["First call verify with other arguments, then try again."]
    );

    desk.learn("list_courts", "{}", r#"{"items": ["K"]}"#);
    assert!(
        desk.call("appeal", r#"{"case": "C", "court": "K"}"#).text().contains("`result.courts` is missing")
    );
    desk.learn("list_courts", "{}", r#"{"courts": ["L"]}"#);
    assert!(!desk.call("appeal", r#"{"case": "C", "court": "K"}"#).text().contains("taught nothing"));
}
