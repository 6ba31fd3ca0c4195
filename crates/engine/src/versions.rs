//! The cluster's version. It rises once every member knows the next one, unless it is pinned.

use std::sync::Arc;

use mitr_format::record::SettingsChange;
use mitr_format::{Caller, Change, Receipt, Version, node_id};
use mitr_state::View;

use crate::act::{Act, PINNED};
use crate::{Engine, Error};

impl Engine {
    pub fn is_pinned(&self) -> bool {
        self.state().note(PINNED).is_some()
    }

    /// Keeps the cluster at its version, so that a node can go back to an earlier release, or lets it move again.
    pub async fn pin(&self, admin: &Caller, pinned: bool) -> Result<Receipt, Error> {
        self.change_by(admin, |view| Ok(Act::pin(view.settings().version(), pinned))).await
    }

    /// Why the cluster stays below the latest version, if it is below and cannot move.
    pub fn held_back(&self) -> Option<String> {
        let is_below = self.state().version() < Version::LATEST;
        is_below.then(|| self.obstacle(&mut self.peek(), Version::LATEST)).flatten()
    }

    /// The leader's chore. Returns whether the cluster moved.
    pub async fn upgrade_if_due(self: &Arc<Engine>) -> Result<bool, Error> {
        if self.state().version() == Version::LATEST || self.held_back().is_some() {
            return Ok(false);
        }
        self.upgrade(&self.name, Version::LATEST).await.map(|()| true)
    }

    pub(crate) async fn upgrade(self: &Arc<Engine>, author: &str, to: Version) -> Result<(), Error> {
        let (engine, policy) = (self.clone(), self.state().policy().cloned().ok_or(Error::Starting)?);
        let read = policy.clone();
        let compiled = Some(self.run_long(move || engine.accepted_as(&read)).await?);
        let moved = self.change(|view| {
            if view.policy().is_none_or(|active| active.hash != policy.hash) {
                return Err(Error::OtherPolicyApplied);
            }
            if self.obstacle(view, to).is_some() {
                return Err(self.needs_upgrade(&format!("version_min={to}"), to));
            }
            let settings = view.settings().at(to);
            let record = SettingsChange::from(&settings);
            Ok(Act::new(Change::Upgrade { settings, compiled }, &record).by(author))
        });
        moved.await.map(drop)
    }

    /// Refuses a feature that the cluster's version lacks.
    pub fn require(&self, needed: Version, feature: &str) -> Result<(), Error> {
        let has_it = self.state().version() >= needed;
        if has_it { Ok(()) } else { Err(self.needs_upgrade(feature, needed)) }
    }

    pub(crate) fn needs_upgrade(&self, feature: &str, needed: Version) -> Error {
        let why = self
            .obstacle(&mut self.peek(), needed)
            .unwrap_or_else(|| "it is about to move; try again".into());
        Error::NeedsUpgrade { feature: feature.to_owned(), needed, at: self.state().version(), why }
    }

    fn obstacle(&self, view: &mut View, to: Version) -> Option<String> {
        let (reachable, mut reasons) = (self.log.reachable(), Vec::new());
        if view.note(PINNED).is_some() {
            reasons.push("it is pinned, until `mitr cluster unpin`".to_owned());
        }
        for (name, _) in view.members().iter().filter(|(_, member)| !member.removed) {
            reasons.extend(match node_id(name).and_then(|id| reachable.get(&id)) {
                None => Some(format!("{name} does not answer")),
                Some(release) if release.version_max < to.number() => {
                    Some(format!("{name} runs release {}, at version {}", release.name, release.version_max))
                }
                Some(_) => None,
            });
        }
        (!reasons.is_empty()).then(|| reasons.join("; "))
    }
}
