//! A record as an event of OCSF 1.8.0: the class API Activity, and for a decision the profile `security_control`.

use mitr_client::api::JournalRecord;
use serde_json::{Value, json};

use super::read::Members;

const VERSION: &str = "1.8.0";
const APPLICATION_ACTIVITY: u32 = 6;
const API_ACTIVITY: u32 = 6003;
const READ: u32 = 2;
const OTHER: u32 = 99;

pub(super) fn event(JournalRecord { seq, record: line, .. }: &JournalRecord) -> anyhow::Result<Value> {
    let record = Members::of(line)?;
    let text = |name: &str| record.text(name).unwrap_or_default();
    let (kind, time) = (text("kind"), text("ts").parse::<jiff::Timestamp>()?);
    let is_decision = kind == "decision";
    // In an administrative record, `agent` and `tool` say what it is about, and not who acted.
    let is_call = is_decision || kind == "outcome";
    let who = record.text(if is_call { "agent" } else { "by" }).unwrap_or_else(|| "mitr".into());
    let act = record.text("event").map_or_else(|| kind.clone(), |event| format!("{kind}.{event}"));
    let reads = is_decision && text("tier") == "R0";
    let (activity_id, activity_name) = if reads { (READ, "Read") } else { (OTHER, act.as_str()) };
    let mut event = json!({
        "category_uid": APPLICATION_ACTIVITY,
        "class_uid": API_ACTIVITY,
        "activity_id": activity_id,
        "activity_name": activity_name,
        "type_uid": API_ACTIVITY * 100 + activity_id,
        "time": time.as_millisecond(),
        "severity_id": 1,
        "metadata": {
            "version": VERSION,
            "product": {"name": "MITR", "vendor_name": "MITR", "version": env!("CARGO_PKG_VERSION")},
            "event_code": act,
            "uid": text("sha256"),
            "sequence": seq,
        },
        "actor": {"user": {"name": who}},
        "src_endpoint": {"name": who},
        "api": {"operation": act},
        "raw_data": line,
    });
    if is_call {
        let api = json!({"operation": text("tool"), "request": {"uid": text("id")}});
        add(&mut event, json!({"api": api, "actor": {"session": {"uid": text("session")}}}));
    }
    if is_decision {
        add(&mut event, verdict(&record));
    } else if is_call {
        add(&mut event, json!({"status_id": if text("ok") == "true" { 1 } else { 2 }}));
    }
    Ok(event)
}

fn verdict(record: &Members<'_>) -> Value {
    let text = |name: &str| record.text(name).unwrap_or_default();
    let (verdict, is_masked) = (text("verdict"), record.text("masked").is_some());
    let (action_id, action, disposition_id, disposition, severity_id) = match verdict.as_str() {
        "allow" if is_masked => (4, "Modified", 1, "Allowed", 1),
        "allow" => (1, "Allowed", 1, "Allowed", 1),
        _ if text("proceed") == "true" => (3, "Observed", 17, "Logged", 2),
        "hold" => (2, "Denied", 14, "Delayed", 2),
        "halt" => (2, "Denied", 2, "Blocked", 4),
        _ => (2, "Denied", 2, "Blocked", 3),
    };
    let tier = text(record.tier_name());
    let failed = record.text("failed").map(|rules| format!(", by {rules}")).unwrap_or_default();
    json!({
        "metadata": {"profiles": ["security_control"]},
        "action_id": action_id,
        "action": action,
        "disposition_id": disposition_id,
        "disposition": disposition,
        "severity_id": severity_id,
        "message": format!("{verdict}: {} ({tier}){failed}", text("tool")),
        "policy": {"uid": text("policy")},
        "dst_endpoint": {"name": text("node")},
    })
}

/// Merges objects, at any depth.
fn add(event: &mut Value, more: Value) {
    match (event, more) {
        (Value::Object(event), Value::Object(more)) => {
            more.into_iter().for_each(|(name, value)| add(event.entry(name).or_insert(Value::Null), value));
        }
        (event, more) => *event = more,
    }
}
