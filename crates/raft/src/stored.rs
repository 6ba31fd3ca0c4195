//! openraft's types as the log and snapshots store them. Its own encodings may change; these may not.

use std::collections::BTreeSet;

use openraft::type_config::alias::LeaderIdOf;
use openraft::{EmptyNode, EntryPayload, Membership, StoredMembership};
use serde::{Deserialize, Serialize};

use crate::types::{self, Batch, NodeId, Types};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct LogId {
    term: u64,
    leader: NodeId,
    pub index: u64,
}

impl From<types::LogId> for LogId {
    fn from(id: types::LogId) -> LogId {
        LogId { term: id.leader_id.term, leader: id.leader_id.node_id, index: id.index }
    }
}

impl From<LogId> for types::LogId {
    fn from(id: LogId) -> types::LogId {
        types::LogId::new(LeaderIdOf::<Types> { term: id.term, node_id: id.leader }, id.index)
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Vote {
    pub term: u64,
    node: NodeId,
    committed: bool,
}

impl From<types::Vote> for Vote {
    fn from(vote: types::Vote) -> Vote {
        Vote { term: vote.leader_id.term, node: vote.leader_id.node_id, committed: vote.committed }
    }
}

impl From<Vote> for types::Vote {
    fn from(vote: Vote) -> types::Vote {
        types::Vote { committed: vote.committed, ..types::Vote::new(vote.term, vote.node) }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Members {
    /// Two sets while the voters change.
    voters: Vec<BTreeSet<NodeId>>,
    nodes: Vec<NodeId>,
}

impl From<&Membership<NodeId, EmptyNode>> for Members {
    fn from(membership: &Membership<NodeId, EmptyNode>) -> Members {
        let nodes = membership.nodes().map(|(id, _)| *id).collect();
        Members { voters: membership.get_joint_config().clone(), nodes }
    }
}

impl From<Members> for Membership<NodeId, EmptyNode> {
    fn from(members: Members) -> Self {
        Membership::new_with_defaults(members.voters, members.nodes)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    pub id: LogId,
    payload: Payload,
}

#[derive(Serialize, Deserialize)]
enum Payload {
    Blank,
    Batch(Batch),
    Members(Members),
}

impl From<&types::Entry> for Entry {
    fn from(entry: &types::Entry) -> Entry {
        let payload = match &entry.payload {
            EntryPayload::Blank => Payload::Blank,
            EntryPayload::Normal(batch) => Payload::Batch(batch.clone()),
            EntryPayload::Membership(membership) => Payload::Members(membership.into()),
        };
        Entry { id: entry.log_id.into(), payload }
    }
}

impl From<Entry> for types::Entry {
    fn from(entry: Entry) -> types::Entry {
        let payload = match entry.payload {
            Payload::Blank => EntryPayload::Blank,
            Payload::Batch(batch) => EntryPayload::Normal(batch),
            Payload::Members(members) => EntryPayload::Membership(members.into()),
        };
        types::Entry { log_id: entry.id.into(), payload }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Meta {
    last: Option<LogId>,
    members_since: Option<LogId>,
    members: Members,
}

impl Meta {
    /// Of the snapshot that all the first voters start from.
    pub fn first(voters: BTreeSet<NodeId>) -> Meta {
        let members = Members { nodes: voters.iter().copied().collect(), voters: vec![voters] };
        Meta { last: Some(LogId::default()), members_since: Some(LogId::default()), members }
    }
}

impl From<&types::Meta> for Meta {
    fn from(meta: &types::Meta) -> Meta {
        Meta {
            last: meta.last_log_id.map(Into::into),
            members_since: meta.last_membership.log_id().map(Into::into),
            members: meta.last_membership.membership().into(),
        }
    }
}

impl From<Meta> for types::Meta {
    fn from(meta: Meta) -> types::Meta {
        let last_membership = StoredMembership::new(meta.members_since.map(Into::into), meta.members.into());
        types::Meta { last_log_id: meta.last.map(Into::into), last_membership }
    }
}
