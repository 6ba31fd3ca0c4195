//! The journal's members, as Raft needs them.

use mitr_format::{Member, NodeId, node_id};
use mitr_raft::{Membership, Roster};
use mitr_state::State;

pub(crate) fn by_id(state: &State) -> impl Iterator<Item = (NodeId, &Member)> {
    state.members().iter().filter_map(|(name, member)| Some((node_id(name)?, member)))
}

pub(crate) fn roster(state: &State) -> Roster {
    let present = by_id(state).filter(|(_, member)| !member.removed);
    Roster {
        addresses: present.map(|(id, member)| (id, member.address.clone())).collect(),
        removed: by_id(state).filter(|(_, member)| member.removed).map(|(id, _)| id).collect(),
    }
}

pub(crate) fn wanted(state: &State) -> Membership {
    let ids = |voters_only: bool| {
        let chosen = by_id(state).filter(|(_, member)| !member.removed && (member.voter || !voters_only));
        chosen.map(|(id, _)| id).collect()
    };
    Membership { voters: ids(true), nodes: ids(false), joint: false }
}
