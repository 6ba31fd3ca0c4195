//! What must be true of a run's journal, and of all that its clients heard.

use std::collections::{BTreeMap, BTreeSet};

use mitr_audit::Replay;
use mitr_ledger::line::{Line, Start};
use mitr_ledger::verify::Replay as _;
use serde_json::Value;

use crate::workload::Workload;

/// How far the cluster's clock may be ahead of the true time: the largest step that clocks agree across.
const CLOCK_ERROR_MICROS_MAX: i64 = 10_000_000;

pub fn check(journal: &[u8], workload: &Workload) {
    let lines: Vec<&[u8]> = journal.trim_ascii_end().split(|byte| *byte == b'\n').collect();
    let records: Vec<Value> = lines.iter().map(|line| serde_json::from_slice(line).unwrap()).collect();
    every_answer_is_recorded(&lines, &records, workload);
    one_id_has_one_decision(&records);
    facts_and_taint_hold_across_nodes(&records);
    // Budgets, holds, signatures, freezes and rounds.
    let mut replay = Replay::default();
    for line in &lines {
        let start = Start::read(line).unwrap();
        replay.record(&start, line).unwrap_or_else(|why| panic!("Violation: record {}: {why}", start.seq));
        assert!(start.ts_micros < workload.world.now() + CLOCK_ERROR_MICROS_MAX, "Violation: time ran ahead");
    }
    for record in &records {
        let detail =
            record.get("verdict").or(record.get("event")).and_then(Value::as_str).unwrap_or_default();
        workload.world.count(format!("records: {} {detail}", text(record, "kind")));
    }
}

fn text<'a>(record: &'a Value, member: &str) -> &'a str {
    record[member].as_str().unwrap_or_default()
}

fn every_answer_is_recorded(lines: &[&[u8]], records: &[Value], workload: &Workload) {
    for (agent, call, decided) in workload.answers.lock().iter() {
        let seq = decided.receipt.seq as usize;
        let is_there =
            lines.get(seq).is_some_and(|line| Line::split(line).unwrap().sha256 == decided.receipt.sha256);
        assert!(is_there, "Violation: the answer to {} is not in the journal", call.id);
        let record = &records[seq];
        let said = [*agent, &call.id, decided.verdict.name()];
        assert_eq!(
            ["agent", "id", "verdict"].map(|name| text(record, name)),
            said,
            "Violation: an answer is another's"
        );
        assert!(!decided.proceed || record["proceed"] == true, "Violation: {} ran on a refusal", call.id);
    }
}

fn one_id_has_one_decision(records: &[Value]) {
    let mut ids = BTreeSet::new();
    for record in records.iter().filter(|record| record["kind"] == "decision") {
        assert!(ids.insert(text(record, "id")), "Violation: {} was decided twice", record["id"]);
    }
}

/// A model of the workload's policy, which shares no code with the product.
fn facts_and_taint_hold_across_nodes(records: &[Value]) {
    #[derive(Default)]
    struct Session {
        tainted: bool,
        /// The decision that last spoke of the order, and whether it is known to be paid.
        order: (u64, bool),
        /// It was told that the order is flagged, whether or not it could keep that.
        flagged: bool,
    }
    let mut sessions = BTreeMap::<(&str, &str), Session>::new();
    let mut version = 0;
    for (seq, record) in (0..).zip(records) {
        version = record["settings"]["version_min"].as_u64().unwrap_or(version);
        for ((agent, name), session) in
            sessions.iter_mut().filter(|_| record.get("by").is_some() && version > 1)
        {
            let is_revoked =
                record["kind"] == "caller" && record["event"] == "revoke" && record["name"] == *agent;
            let freed = record["sessions"].as_array().filter(|_| record["agent"] == *agent);
            if is_revoked || freed.is_some_and(|names| names.iter().any(|freed| freed == name)) {
                session.order.1 = false;
            }
        }
        let session = sessions.entry((text(record, "agent"), text(record, "session"))).or_default();
        match (text(record, "kind"), text(record, "tool"), record["proceed"] == true || record["ok"] == true)
        {
            ("decision", "read_mail", true) => session.tainted = true,
            ("decision", "notify", true) => {
                assert!(!session.tainted, "Violation: record {seq} ignores a taint")
            }
            ("outcome", "get_order", true) => {
                session.order = session.order.max((record["decision"].as_u64().unwrap(), true));
            }
            ("outcome", "flag", true) => session.flagged |= version > 1,
            ("decision", "ship", true) => {
                assert!(!session.flagged, "Violation: record {seq} takes a lost fact for absent")
            }
            ("decision", "refund", true) => {
                assert!(session.order.1, "Violation: record {seq} uses a fact that is gone");
                session.order = (seq, false);
            }
            _ => {}
        }
    }
}
