//! Status, members and backups.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use mitr_client::api::{
    self, AddMemberRequest, BackupJournalRequest, BackupJournalResponse, BackupRequest, BackupResponse,
    RemoveMemberRequest, StatusRequest, StatusResponse, TransferRequest,
};
use mitr_client::{Error, ErrorKind};
use mitr_raft::{node_id, node_name};
use mitr_state::CallerKind::Admin;
use mitr_state::{Caller, CallerKind, Member};
use serde_json::json;
use tokio::time::sleep;

use super::routes::Entry;
use super::{Routes, blocking, internal, malformed, receipt};
use crate::config::check_address;
use crate::node::Node;
use crate::{mend, record, replica};

const BACKUP_PIECE_BYTES: u64 = 2 << 20;

pub(super) fn routes(routes: &mut Routes) {
    routes.add_as(Entry { fresh: false, ..Entry::of(CallerKind::ALL) }, status);
    routes.add(&[Admin], add);
    routes.add(&[Admin], remove);
    routes.add(&[Admin], transfer);
    routes.add(&[Admin], backup);
    routes.add(&[Admin], backup_journal);
}

async fn status(node: Arc<Node>, _: Arc<Caller>, _: StatusRequest) -> Result<StatusResponse, Error> {
    let (reachable, voters) = (node.peers.reachable(), node.cluster.settled_voters());
    let size = node.head.borrow().records;
    let state = node.state.read();
    let ids =
        state.members().iter().filter(|(_, member)| !member.removed).filter_map(|(name, _)| node_id(name));
    let members = ids.collect::<std::collections::BTreeSet<_>>().into_iter().map(|id| {
        let (name, heard) = (node_name(id), reachable.get(&id));
        let own = name == node.name;
        api::Member {
            voter: voters.contains(&id),
            address: node.peers.address(id).unwrap_or_default(),
            region: if own {
                node.config.region.clone()
            } else {
                heard.and_then(|heard| heard.region.clone())
            },
            reachable: own || heard.is_some(),
            size: own.then_some(size).or(heard.map(|heard| heard.size)),
            round_trip_ms: heard.map(|heard| heard.round_trip.as_micros() as f64 / 1000.0),
            name,
        }
    });
    Ok(StatusResponse {
        node: node.name.clone(),
        leader: node.cluster.leader().map(node_name),
        members: members.collect(),
        size,
        cluster: node.config.cluster.clone(),
        term: node.cluster.term(),
        policy: state.policy().map(|policy| policy.hash.clone()).unwrap_or_default(),
        version: env!("CARGO_PKG_VERSION").into(),
        next_name: next_name(state.members()),
    })
}

fn next_name(members: &BTreeMap<String, Member>) -> String {
    node_name(members.keys().filter_map(|name| node_id(name)).max().unwrap_or(0) + 1)
}

fn no_such_member() -> Error {
    ErrorKind::NotFound.error("no_such_member", "no member has this name; `mitr cluster status` shows them")
}

async fn add(node: Arc<Node>, admin: Arc<Caller>, request: AddMemberRequest) -> Result<api::Receipt, Error> {
    let AddMemberRequest { name, address, key, voter } = request;
    check_address(&address).map_err(malformed)?;
    let key = <[u8; 32] as hex::FromHex>::from_hex(&key).ok();
    let key = key.filter(|key| ed25519_dalek::VerifyingKey::from_bytes(key).is_ok_and(|key| !key.is_weak()));
    let key = key.ok_or_else(|| malformed("`key` must be an Ed25519 public key in hex"))?;
    let added = node.change_by(&admin, |view| {
        let members = view.members();
        // A client that got no answer sends the same request again.
        if let Some(added) = members.get(&name).filter(|member| member.key == key && !member.removed) {
            return Ok(record::member("add", &name, added.clone(), members));
        }
        if name != next_name(&members) || members.values().any(|member| member.key == key) {
            let message = format!("the next member is {}, with a key of its own", next_name(&members));
            return Err(ErrorKind::Conflict.error("name_taken", message));
        }
        let member =
            Member { key, voter: false, joining_voters: voter, removed: false, address: address.clone() };
        Ok(record::member("add", &name, member, members))
    });
    added.await.map(receipt)
}

async fn remove(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: RemoveMemberRequest,
) -> Result<api::Receipt, Error> {
    let name = &request.name;
    let removed = node.change_by(&admin, |view| {
        let (members, reachable) = (view.members(), node.peers.reachable());
        // Removing twice is no error, since a client that got no answer asks again.
        let member = members.get(name).cloned().ok_or_else(no_such_member)?;
        let others: Vec<&String> =
            members.iter().filter(|(other, m)| m.voter && *other != name).map(|(n, _)| n).collect();
        let answers = |other: &&&String| {
            ***other == node.name || node_id(other).is_some_and(|id| reachable.contains_key(&id))
        };
        if others.iter().filter(answers).count() <= others.len() / 2 {
            let message = "without this member no majority of the voters would answer; add another first";
            return Err(ErrorKind::Conflict.error("would_lose_quorum", message));
        }
        let gone = Member { voter: false, joining_voters: false, removed: true, ..member };
        Ok(record::member("remove", name, gone, members))
    });
    let removed = removed.await?;
    // So that the member can be switched off as soon as this answers. A removed node hears no more.
    let left = async {
        while *name != node.name
            && node_id(name).is_some_and(|id| node.cluster.membership().nodes.contains(&id))
        {
            sleep(Duration::from_millis(20)).await;
        }
    };
    let _ = node.tries().in_time(left).await;
    Ok(receipt(removed))
}

async fn transfer(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: TransferRequest,
) -> Result<StatusResponse, Error> {
    let membership = node.cluster.membership();
    let to = node_id(&request.to).filter(|id| membership.nodes.contains(id)).ok_or_else(no_such_member)?;
    if !membership.voters.contains(&to)
        || request.to != node.name && !node.peers.reachable().contains_key(&to)
    {
        return Err(ErrorKind::Conflict.error("cannot_lead", "only a voter that answers can take the lead"));
    }
    node.change_by(&admin, |view| {
        let members = view.members();
        let member = members.get(&request.to).cloned().ok_or_else(no_such_member)?;
        Ok(record::member("transfer", &request.to, member, members))
    })
    .await?;
    node.tries().in_time(node.cluster.hand_over(to)).await?;
    status(node, admin, StatusRequest {}).await
}

async fn backup(node: Arc<Node>, admin: Arc<Caller>, _: BackupRequest) -> Result<BackupResponse, Error> {
    // It hands out the cluster's key, so the journal says who took it.
    let note = mitr_state::Change::Note { kind: "export".into(), set: Vec::new() };
    node.change_by(&admin, |_| Ok(record::act(note.clone(), &json!({"backup": true})))).await?;
    blocking(move || {
        let ((head, image), mut state) = (node.replica.image(), Vec::new());
        replica::encode(&head, &image, &mut state).map_err(internal)?;
        let cluster_key = hex::encode(node.cluster_key);
        Ok(BackupResponse { state, cluster_key, journal_bytes: head.bytes, journal_records: head.records })
    })
    .await
}

async fn backup_journal(
    node: Arc<Node>,
    _: Arc<Caller>,
    request: BackupJournalRequest,
) -> Result<BackupJournalResponse, Error> {
    let piece = mend::piece(&node, request.offset, request.end, Some(BACKUP_PIECE_BYTES)).await;
    Ok(BackupJournalResponse {
        data: piece.map_err(|error| ErrorKind::Unavailable.error("storage", error))?.into(),
    })
}
