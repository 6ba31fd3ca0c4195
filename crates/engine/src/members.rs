//! The members as the journal has them. The leader brings Raft into line with it.

use std::collections::BTreeMap;

use mitr_format::record::MemberEvent;
use mitr_format::{Caller, Member, Receipt, Version, node_id, node_name};
use serde_json::json;

use crate::act::Act;
use crate::{Engine, Error};

pub struct NewMember {
    pub name: String,
    pub address: String,
    pub key: [u8; 32],
    /// It votes once it has caught up.
    pub voter: bool,
}

/// The name that the next member gets.
pub fn next_name(members: &BTreeMap<String, Member>) -> String {
    node_name(members.keys().filter_map(|name| node_id(name)).max().unwrap_or(0) + 1)
}

impl Engine {
    pub async fn add_member(&self, admin: &Caller, new: NewMember) -> Result<Receipt, Error> {
        let NewMember { name, address, key, voter } = new;
        let member = Member { key, voter: false, joining_voters: voter, removed: false, address };
        let added = self.change_by(admin, |view| {
            let members = view.members();
            // A client that got no answer sends the same request again.
            if let Some(added) = members.get(&name).filter(|member| member.key == key && !member.removed) {
                return Ok(Act::member(MemberEvent::Add, &name, added.clone(), members));
            }
            if name != next_name(&members) || members.values().any(|member| member.key == key) {
                return Err(Error::NotNextMember(next_name(&members)));
            }
            let shown = json!({"event": "add", "name": name, "address": member.address, "key": hex::encode(key), "voter": voter});
            Ok(Act::member(MemberEvent::Add, &name, member.clone(), members).shown_as(&shown))
        });
        added.await
    }

    /// Removing twice is no error, since a client that got no answer asks again.
    pub async fn remove_member(&self, admin: &Caller, name: &str) -> Result<Receipt, Error> {
        let removed = self.change_by(admin, |view| {
            let members = view.members();
            let member = members.get(name).cloned().ok_or(Error::NoSuchMember)?;
            self.keep_quorum(&members, name)?;
            let gone = Member { voter: false, joining_voters: false, removed: true, ..member };
            Ok(Act::member(MemberEvent::Remove, name, gone, members))
        });
        removed.await
    }

    pub(crate) fn keep_quorum(&self, members: &BTreeMap<String, Member>, without: &str) -> Result<(), Error> {
        let others = members.iter().filter(|(other, member)| member.voter && *other != without);
        let others: Vec<_> = others.filter_map(|(other, _)| node_id(other)).collect();
        let reachable = self.log.reachable();
        match others.iter().filter(|id| reachable.contains_key(id)).count() > others.len() / 2 {
            true => Ok(()),
            false => Err(Error::WouldLoseQuorum),
        }
    }

    /// Changes the key that signs a member's checkpoints, if it is still `from`.
    pub async fn rotate_member_key(
        &self,
        admin: &Caller,
        name: &str,
        from: [u8; 32],
        key: [u8; 32],
    ) -> Result<Receipt, Error> {
        self.require(Version::V2, "rotating a checkpoint key")?;
        let rotated = self.change_by(admin, |view| {
            let members = view.members();
            let member = members.get(name).filter(|it| !it.removed).cloned().ok_or(Error::NoSuchMember)?;
            if member.key != from {
                return Err(Error::Overtaken("this node's key changed meanwhile"));
            }
            Ok(Act::member(MemberEvent::Rotate, name, Member { key, ..member }, members))
        });
        rotated.await
    }

    /// Makes a voter of a member that has caught up.
    pub async fn promote(&self, name: &str) -> Result<Receipt, Error> {
        let promoted = self.change(|view| {
            let members = view.members();
            let member =
                members.get(name).filter(|member| member.joining_voters).ok_or(Error::NoSuchMember)?;
            let voter = Member { voter: true, joining_voters: false, ..member.clone() };
            Ok(Act::member(MemberEvent::Promote, name, voter, members).by(&self.name))
        });
        promoted.await
    }

    /// Records that the lead is handed to this member.
    pub async fn record_transfer(&self, admin: &Caller, to: &str) -> Result<Receipt, Error> {
        let recorded = self.change_by(admin, |view| {
            let members = view.members();
            let member = members.get(to).cloned().ok_or(Error::NoSuchMember)?;
            Ok(Act::member(MemberEvent::Transfer, to, member, members).when_asked_again())
        });
        recorded.await
    }
}
