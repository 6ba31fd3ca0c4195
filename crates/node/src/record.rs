//! Administrative changes, each with the fields of its record. [`Change`] lists them.

use std::collections::BTreeMap;

use mitr_client::Error;
use mitr_gate::Loaded;
use mitr_ledger::records::fields;
use mitr_state::{Caller, Change, Cluster, Limit, Member, Settings};
use serde_json::{Map, Value, json};

use crate::api::from_gate;

/// A change, and its record's fields less `by`.
pub(crate) type Act = (Change, String);

pub(crate) fn act(change: Change, record: &Value) -> Act {
    (change, fields(record))
}

pub(crate) fn by(who: &str, (change, fields): Act) -> Act {
    (change, format!(r#""by":{},{fields}"#, Value::from(who)))
}

/// The fields of `genesis` and `restore`.
pub(crate) fn founding(cluster: &Cluster, members: &BTreeMap<String, Member>) -> Value {
    json!({"cluster": cluster.id, "origin": cluster.origin, "members": listed(members)})
}

pub(crate) fn member(event: &str, name: &str, member: Member, mut members: BTreeMap<String, Member>) -> Act {
    members.insert(name.to_owned(), member.clone());
    let record = json!({"event": event, "name": name, "members": listed(&members)});
    act(Change::Member { name: name.to_owned(), member }, &record)
}

fn listed(members: &BTreeMap<String, Member>) -> Vec<Value> {
    let present = members.iter().filter(|(_, member)| !member.removed);
    present
        .map(|(name, member)| json!({"name": name, "key": hex::encode(member.key), "voter": member.voter}))
        .collect()
}

pub(crate) fn settings(settings: Settings) -> Act {
    let values = Limit::ALL.iter().map(|limit| (limit.name().to_owned(), settings.value(*limit).into()));
    let record = json!({"settings": values.collect::<Map<_, _>>()});
    act(Change::Settings(settings), &record)
}

pub(crate) fn policy(loaded: &Loaded) -> Act {
    (Change::Policy(loaded.stored()), loaded.record())
}

pub(crate) fn caller(caller: Caller) -> Result<Act, Error> {
    let record = json!({"event": "create", "name": caller.label, "caller_kind": caller.kind.name()});
    let attrs = mitr_gate::screened(&caller.attrs).map_err(from_gate)?;
    Ok((Change::CreateCaller(caller), format!(r#"{},"attrs":{attrs}"#, fields(&record))))
}
