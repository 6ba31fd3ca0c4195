//! A fact that was lost never reads as absent.

use mitr_format::{CallerKind, Change, Limit};
use mitr_gate::{Gate, Reported, ToolCall};
use serde_json::json;

use crate::{Desk, load};

/// Release 0.1 loads it.
const POLICY: &str = "
policy: p
tools:
  screen: {tier: R0, remember: [{into: flagged, each: result.hits, key: item.name, value: item.why}]}
  note: {tier: R0, remember: [{into: notes, key: args.id, value: result}]}
  pay: {rules: {clear: '!(args.payee in seen.flagged)'}}
  count: {rules: {few: 'size(seen.flagged) < 5'}}
  close: {rules: {done: 'seen.notes[args.id].done'}, forget: [{from: notes, key: args.key}]}
  echo: {tier: R0}
";
const HIT: &str = r#"[{"name": "X", "why": "sanctions"}]"#;

fn flagged() -> Desk {
    let mut desk = Desk::new(POLICY);
    desk.set(Limit::RoundsMax, 100);
    desk.learn("screen", "{}", &format!(r#"{{"hits": {HIT}}}"#));
    assert_eq!(passes(&mut desk), [false, true, true]);
    desk
}

/// Whether X may be paid, whether Y may, and whether the collection's size is known.
fn passes(desk: &mut Desk) -> [bool; 3] {
    let calls = [("pay", r#"{"payee": "X"}"#), ("pay", r#"{"payee": "Y"}"#), ("count", "{}")];
    calls.map(|(tool, args)| desk.call(tool, args).decided.proceed)
}

fn deep() -> String {
    "[".repeat(70) + &"]".repeat(70)
}

fn long() -> String {
    json!("x".repeat(9 << 20)).to_string()
}

/// Reports a screening, and gives the answer's code.
fn screen(desk: &mut Desk, result: String, result_too_large: bool) -> &'static str {
    let ToolCall { id, args, .. } = desk.call("screen", "{}").call;
    let (reported, bot) =
        (Reported { id, args, ok: true, result, result_too_large }, desk.sandbox.caller("bot").unwrap());
    desk.sandbox
        .run(async |engine| engine.report(&bot, reported).await)
        .map_or_else(|it| it.code().1, |_| "ok")
}

#[test]
fn a_part_of_a_result_that_is_not_read_loses_nothing() {
    for more in [deep(), long(), r#"{"a": 1, "a": 2}"#.into(), r#""\ud83d""#.into()] {
        let mut desk = Desk::new(POLICY);
        assert_eq!(screen(&mut desk, format!(r#"{{"more": {more}, "hits": {HIT}}}"#), false), "ok");
        assert_eq!(passes(&mut desk), [false, true, true]);
    }
}

#[test]
fn a_lost_result_leaves_its_collection_incomplete_for_the_sessions_life() {
    for (result, is_withheld, code) in [
        (format!(r#"{{"hits": [{{"name": {}}}]}}"#, deep()), false, "ok"),
        (format!(r#"{{"hits": [{{"name": {}}}]}}"#, long()), false, "result_bytes"),
        (r#"{"hits": [{"name": "Y", "name": "Z"}]}"#.into(), false, "ok"),
        (r#"{"hits": [{"why": "nameless"}]}"#.into(), false, "ok"),
        (r#"{"hits": [{"name": "Y""#.into(), false, "malformed"),
        (String::new(), true, "ok"),
    ] {
        let mut desk = flagged();
        assert_eq!(screen(&mut desk, result, is_withheld), code);
        assert_eq!(passes(&mut desk), [false; 3]);
        desk.learn("screen", "{}", r#"{"hits": []}"#);
        assert_eq!(passes(&mut desk), [false; 3]);
        desk.session = "s-2";
        assert_eq!(passes(&mut desk), [true; 3]);
    }
}

#[test]
fn a_key_whose_value_is_unknown_is_not_absent() {
    let mut desk = flagged();
    desk.learn("screen", "{}", r#"{"hits": [{"name": "X"}]}"#);
    assert_eq!(passes(&mut desk), [false, true, false]);
}

#[test]
fn a_fact_that_the_session_has_no_room_for_is_not_absent() {
    let mut desk = Desk::new(POLICY);
    desk.set(Limit::SessionFactsBytes, 1024);
    desk.learn("note", r#"{"id": 1}"#, &json!("x".repeat(970)).to_string());
    assert_eq!(screen(&mut desk, format!(r#"{{"hits": {HIT}}}"#), false), "session_facts_bytes");
    assert_eq!(passes(&mut desk), [false; 3]);
}

#[test]
fn a_names_new_holder_finds_neither_the_old_facts_nor_their_absence() {
    let mut desk = flagged();
    desk.learn("note", r#"{"id": 1}"#, r#"{"done": true}"#);
    desk.change(Change::RevokeCaller("bot".into()));
    desk.sandbox.admit("bot", CallerKind::Agent, "{}").unwrap();
    assert_eq!(passes(&mut desk), [false; 3]);
    assert_eq!(desk.call("close", r#"{"id": 1, "key": 1}"#).gist(), "deny done");
}

#[test]
fn a_call_that_cannot_say_what_it_uses_up_is_refused() {
    let mut desk = Desk::new(POLICY);
    desk.learn("note", r#"{"id": 1}"#, r#"{"done": true}"#);
    assert_eq!(desk.call("close", r#"{"id": 1, "key": 1e30}"#).gist(), "deny tool.forget");
    assert_eq!(desk.call("close", r#"{"id": 1, "key": 1}"#).gist(), "allow");
}

#[test]
fn what_reads_facts_or_loops_is_kept_off_the_threads_that_serve_calls() {
    let (gate, loaded, mut desk) = (Gate::new("n1", b"offline"), load(POLICY), Desk::new(POLICY));
    let is_light =
        |tool: &str| gate.is_light(&loaded, &ToolCall { tool: tool.into(), ..ToolCall::default() });
    assert_eq!(["echo", "screen", "pay", "close"].map(is_light), [true, true, false, false]);

    let copying = POLICY.replace("value: result}", "value: 'seen.notes[args.id]'}");
    let (id, bot) = (desk.call("note", "{}").call.id, desk.sandbox.caller("bot").unwrap());
    let view = desk.sandbox.run(async |engine| engine.peek());
    let is_light = |source: &str, bytes| {
        let reported = Reported { id: id.clone(), result: "1".repeat(bytes), ..Reported::default() };
        gate.is_light_report(&load(source), &view, &bot, &reported)
    };
    assert_eq!([is_light(POLICY, 1), is_light(POLICY, 1 << 20), is_light(&copying, 1)], [true, false, false]);
}
