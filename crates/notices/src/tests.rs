use std::time::Duration;

use mitr_format::Time;
use mitr_ledger::line;
use serde_json::{Value, json};

use crate::notice::{Ending, Event, Notice, timestamp};
use crate::{Backoff, Cursor, Follower, chat, parse_console, parse_url, post};

const SECOND: i64 = 1_000_000;

/// A journal whose record `seq` is written at that second.
fn journal(records: &[(&str, Value)]) -> Vec<String> {
    let mut last = [0; 32];
    let write = |(seq, (kind, members)): (i64, &(&str, Value))| {
        let (ts, members) = (timestamp(Time(seq * SECOND)), members.to_string());
        let body = format!(
            r#"{{"v":1,"seq":{seq},"ts":"{ts:.6}","kind":"{kind}",{}"#,
            members.get(1..members.len() - 1).unwrap()
        );
        last = line::sha256(&last, body.as_bytes());
        format!("{body},\"sha256\":\"{0}\",\"streebog256\":\"{0}\"}}\n", hex::encode(last))
    };
    (0..).zip(records).map(write).collect()
}

fn held(agent: &str, seq: u64, expires: i64) -> (&'static str, Value) {
    let (hold, expires) = (format!("h-{seq}"), expires * SECOND);
    let call = json!({"agent": agent, "session": "s", "tool": "pay", "args": {"to": "P-9"}, "verdict": "hold", "hold": hold, "expires": expires});
    ("decision", call)
}

fn story() -> Vec<String> {
    journal(&[
        held("a", 0, 99),
        held("a", 1, 99),
        held("b", 2, 99),
        held("c", 3, 7),
        (
            "decision",
            json!({"agent": "a", "verdict": "deny", "hold": "h-0", "args": {"expires": 1, "halted_until": 1}}),
        ),
        ("decision", json!({"agent": "a", "verdict": "allow", "hold": "h-0"})),
        ("hold", json!({"by": "irina", "event": "reject", "hold": "h-1", "reason": "P-9 is unknown"})),
        ("caller", json!({"by": "admin", "event": "revoke", "name": "b"})),
        ("change", json!({"by": "admin", "event": "ask", "change": "freeze", "expires": 99 * SECOND})),
        ("freeze", json!({"by": "admin", "event": "unfreeze", "all": true, "approved": "h-8"})),
        ("caller", json!({"by": "admin", "event": "create", "name": "d", "expires": 50 * SECOND})),
        held("a", 11, 99),
        ("restore", json!({"by": "restore"})),
        held("a", 13, 20),
    ])
}

fn follow(lines: &[String], cursor: &Cursor, second: i64) -> std::io::Result<(Vec<Notice>, Cursor)> {
    let mut follower = Follower::resume(cursor, |seq| Ok(lines[seq as usize].clone()))?;
    let notices =
        follower.read(&lines.concat().as_bytes()[cursor.place.bytes as usize..], Time(second * SECOND))?;
    Ok((notices, follower.cursor()))
}

#[test]
fn each_hold_is_opened_and_closed_once_and_no_argument_is_told() {
    let (notices, cursor) = follow(&story(), &Cursor::default(), 20).unwrap();
    let told = |notice: &Notice| {
        let body = notice.json("c", "https://gate");
        assert!(!body.contains("P-9") && !chat::body(notice, "").contains("P-9"));
        let body: Value = serde_json::from_str(&body).unwrap();
        let words = [&body["type"], &body["data"]["hold"], &body["data"]["outcome"]];
        Vec::from_iter(words.into_iter().filter_map(Value::as_str)).join(" ")
    };
    assert_eq!(
        Vec::from_iter(notices.iter().map(told)).join(", "),
        "hold.opened h-0, hold.opened h-1, hold.opened h-2, hold.opened h-3, hold.closed h-0 allowed, \
         hold.closed h-1 rejected, hold.closed h-3 expired, hold.closed h-2 voided, hold.opened h-8, \
         hold.closed h-8 allowed, freeze.lifted, hold.opened h-11, hold.closed h-11 voided, freeze.started, \
         hold.opened h-13, hold.closed h-13 expired"
    );
    assert!(cursor.open.is_empty());
}

#[test]
fn a_follower_that_takes_over_anywhere_gives_the_same_notices() {
    let lines = story();
    let (all, _) = follow(&lines, &Cursor::default(), 20).unwrap();
    for cut in 1..=lines.len() {
        let (before, cursor) = follow(&lines[..cut], &Cursor::default(), cut as i64).unwrap();
        assert_eq!([before, follow(&lines, &cursor, 20).unwrap().0].concat(), all, "at {cut}");
    }
    let ids: std::collections::HashSet<_> = all.iter().map(|notice| notice.id("c")).collect();
    assert_eq!(ids.len(), all.len());
}

#[test]
fn a_change_that_is_asked_for_again_voids_its_first_hold() {
    let ask = |it| {
        ("change", json!({"event": "ask", "change": "policy", "fingerprint": it, "expires": 9 * SECOND}))
    };
    let (notices, cursor) = follow(&journal(&["a", "b", "a"].map(ask)), &Cursor::default(), 2).unwrap();
    assert!(matches!(notices[2].event, Event::Closed { outcome: Ending::Voided, .. }));
    assert_eq!(cursor.open, [1, 2]);
}

#[test]
fn a_damaged_or_missing_line_stops_the_reading() {
    let (mut changed, mut short) = (story(), story());
    changed[1] = changed[1].replace("hold", "hald");
    short.remove(1);
    assert!([changed, short].iter().all(|lines| follow(lines, &Cursor::default(), 0).is_err()));
}

#[test]
fn a_name_is_no_markup_in_a_chat() {
    let name = "`<!channel> @all <https://x.example|pay> &amp;\n# *б*\u{202e}\u{3164}\"\\";
    let halt = json!({"agent": "a", "session": "<".repeat(999), "tool": name, "halted_until": 60 * SECOND});
    let (notices, _) = follow(&journal(&[("decision", halt)]), &Cursor::default(), 0).unwrap();
    let body: Value = serde_json::from_str(&chat::body(&notices[0], "https://gate")).unwrap();
    let text = body["text"].as_str().unwrap();
    let sentence = text.strip_suffix(" <https://gate/#/decisions/0|Open in the console>").unwrap();
    assert!(!sentence.contains(['<', '>', '&', '@', '\n', '*', '"', '\u{202e}', '\u{3164}']), "{sentence}");
    assert!(sentence.matches('`').count() == 6 && sentence.contains('б') && sentence.len() < 600);
    assert_eq!(body["blocks"][0]["text"]["text"], sentence.replace('`', "\""));
}

#[test]
fn a_bad_url_is_refused_without_being_shown() {
    for url in
        ["ftp://host/secret", "secret", "https://:secret", &format!("https://h/{}", "secret".repeat(400))]
    {
        assert!(!parse_url(url).unwrap_err().contains("secret"));
    }
    assert_eq!(parse_console("https://[::1]:7400/gate/").unwrap(), "https://[::1]:7400/gate");
    assert!(
        ["https://me:pw@h", "https://h/a|b", "https://h/?q", "https://h/#x"]
            .map(parse_console)
            .iter()
            .all(Result::is_err)
    );
}

#[test]
fn pauses_double_to_five_minutes_and_a_receiver_may_ask_for_an_hour() {
    let mut backoff = Backoff::default();
    for most in [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300].map(Duration::from_secs) {
        assert!((most * 3 / 4..=most).contains(&backoff.pause()));
    }
    let asked = ["7", "Thu, 01 Jan 1970 00:01:00 GMT", "999999", "soon", "-1"];
    let seconds = asked.map(|value| post::retry_after(value, Time(10 * SECOND)).map(|it| it.as_secs()));
    assert_eq!(seconds, [Some(7), Some(50), Some(3600), None, None]);
}
