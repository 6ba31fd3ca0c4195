//! Between openraft's types and those that the log and snapshots store.

use std::collections::BTreeSet;

use mitr_format::NodeId;
use mitr_format::log::{self, Members, Payload};
use openraft::type_config::alias::LeaderIdOf;
use openraft::{EmptyNode, EntryPayload, Membership, StoredMembership};

use crate::types::{Entry, LogId, Meta, Types, Vote};

pub(crate) trait Stored {
    type As;
    fn store(&self) -> Self::As;
    fn load(stored: Self::As) -> Self;
}

impl<T: Stored> Stored for Option<T> {
    type As = Option<T::As>;

    fn store(&self) -> Self::As {
        self.as_ref().map(T::store)
    }

    fn load(stored: Self::As) -> Self {
        stored.map(T::load)
    }
}

impl Stored for LogId {
    type As = log::LogId;

    fn store(&self) -> log::LogId {
        log::LogId { term: self.leader_id.term, leader: self.leader_id.node_id, index: self.index }
    }

    fn load(id: log::LogId) -> LogId {
        LogId::new(LeaderIdOf::<Types> { term: id.term, node_id: id.leader }, id.index)
    }
}

impl Stored for Vote {
    type As = log::Vote;

    fn store(&self) -> log::Vote {
        log::Vote { term: self.leader_id.term, node: self.leader_id.node_id, committed: self.committed }
    }

    fn load(vote: log::Vote) -> Vote {
        Vote { committed: vote.committed, ..Vote::new(vote.term, vote.node) }
    }
}

impl Stored for Membership<NodeId, EmptyNode> {
    type As = Members;

    fn store(&self) -> Members {
        Members { voters: self.get_joint_config().clone(), nodes: self.nodes().map(|(id, _)| *id).collect() }
    }

    fn load(members: Members) -> Self {
        Membership::new_with_defaults(members.voters, members.nodes)
    }
}

impl Stored for Entry {
    type As = log::Entry;

    fn store(&self) -> log::Entry {
        let payload = match &self.payload {
            EntryPayload::Blank => Payload::Blank,
            EntryPayload::Normal(batch) => Payload::Batch(batch.clone()),
            EntryPayload::Membership(membership) => Payload::Members(membership.store()),
        };
        log::Entry { id: self.log_id.store(), payload }
    }

    fn load(entry: log::Entry) -> Entry {
        let payload = match entry.payload {
            Payload::Blank => EntryPayload::Blank,
            Payload::Batch(batch) => EntryPayload::Normal(batch),
            Payload::Members(members) => EntryPayload::Membership(Stored::load(members)),
        };
        Entry { log_id: Stored::load(entry.id), payload }
    }
}

impl Stored for Meta {
    type As = log::Meta;

    fn store(&self) -> log::Meta {
        let (members_since, members) =
            (self.last_membership.log_id().store(), self.last_membership.membership().store());
        log::Meta { last: self.last_log_id.store(), members_since, members }
    }

    fn load(meta: log::Meta) -> Meta {
        let last_membership =
            StoredMembership::new(Stored::load(meta.members_since), Stored::load(meta.members));
        Meta { last_log_id: Stored::load(meta.last), last_membership }
    }
}

/// Of the snapshot that all the first voters start from.
pub(crate) fn first_meta(voters: BTreeSet<NodeId>) -> log::Meta {
    let members = Members { nodes: voters.iter().copied().collect(), voters: vec![voters] };
    log::Meta { last: Some(log::LogId::default()), members_since: Some(log::LogId::default()), members }
}
