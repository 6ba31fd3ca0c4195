//! The journal says who the members are; the leader brings Raft into line with it, and moves the cluster's version.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mitr_format::{NodeId, node_name};
use tokio::time::{Instant, sleep, timeout};

use crate::replica::Replica;
use crate::roster::{by_id, roster, wanted};

const PERIOD: Duration = Duration::from_millis(250);
const STEP_TIMEOUT: Duration = Duration::from_secs(10);
/// A peer has caught up if it holds what this node had applied this many periods ago.
const PERIODS_BEHIND_MAX: usize = 4;
/// A voter in the preferred region takes the lead once it has been healthy for this long.
const HEALTHY_FOR: Duration = Duration::from_secs(3);

impl Replica {
    /// Runs for ever. `signed` ends once the voters have signed so many of the journal's records.
    pub async fn keep_members<F>(&self, preferred_region: Option<&str>, signed: impl Fn(u64) -> F)
    where
        F: Future<Output = Result<(), String>>,
    {
        let mut applied = [u64::MAX; PERIODS_BEHIND_MAX];
        let mut healthy_since: BTreeMap<NodeId, Instant> = BTreeMap::new();
        let is_elsewhere = preferred_region.is_some() && self.peers.me.region.as_deref() != preferred_region;
        loop {
            self.peers.set_roster(roster(&self.engine.state()));
            sleep(PERIOD).await;
            applied.rotate_left(1);
            let [earlier, .., latest] = &mut applied;
            *latest = self.cluster.applied_entries();
            let (mut healthy, version) = (self.peers.reachable(), self.engine.state().version());
            healthy.retain(|_, heard| heard.entries >= *earlier && heard.version_max >= version.number());
            healthy_since.retain(|id, _| healthy.contains_key(id));
            for id in healthy.keys() {
                healthy_since.entry(*id).or_insert_with(Instant::now);
            }
            if !self.cluster.is_leader() {
                continue;
            }
            let preferred = healthy.iter().filter(|(id, heard)| {
                is_elsewhere
                    && heard.region.as_deref() == preferred_region
                    && healthy_since.get(id).is_some_and(|since| since.elapsed() >= HEALTHY_FOR)
            });
            let (preferred, healthy) =
                (preferred.map(|(id, _)| *id).collect(), healthy.keys().copied().collect());
            if let Ok(Err(error)) = timeout(STEP_TIMEOUT, self.step(&healthy, &preferred, &signed)).await {
                tracing::warn!(error, "cannot change the members yet");
            }
        }
    }

    async fn step<F>(
        &self,
        healthy: &BTreeSet<NodeId>,
        preferred: &BTreeSet<NodeId>,
        signed: &impl Fn(u64) -> F,
    ) -> Result<(), String>
    where
        F: Future<Output = Result<(), String>>,
    {
        let (engine, now) = (&self.engine, self.cluster.membership());
        if wanted(&engine.state()) != now {
            // A new leader's state may still be behind Raft's members.
            self.cluster.catch_up().await;
            let (wanted, seq) = {
                let state = engine.state();
                (wanted(&state), state.members_seq())
            };
            // The earlier voters must sign past the change while they are all still there.
            signed(seq + 1).await?;
            if wanted != self.cluster.membership() {
                self.cluster.approach(&wanted).await.map_err(|error| error.to_string())?;
            }
            return Ok(());
        }
        let joining = by_id(&engine.state())
            .find(|(id, it)| it.joining_voters && healthy.contains(id))
            .map(|(id, _)| id);
        if let Some(id) = joining {
            return engine.promote(&node_name(id)).await.map(drop).map_err(|error| error.to_string());
        }
        match engine.upgrade_if_due().await {
            Ok(true) => {
                tracing::info!(version = %engine.state().version(), "the cluster has moved to a new version")
            }
            Ok(false) => {}
            Err(error) => tracing::warn!(%error, "cannot move to the new version yet"),
        }
        if let Some(id) = preferred.intersection(&now.voters).next() {
            tracing::info!(to = node_name(*id), "handing the lead to the preferred region");
            self.cluster.hand_over(*id).await;
        }
        Ok(())
    }

    /// Before a leader stops: hands the lead to the nearest of the voters that are furthest along.
    pub async fn step_down(&self, preferred_region: Option<&str>) {
        let voters = self.cluster.membership().voters;
        let reachable = self.peers.reachable().into_iter().filter(|(id, _)| voters.contains(id));
        let best = reachable.max_by_key(|(_, heard)| {
            (heard.region.as_deref() == preferred_region, heard.entries, std::cmp::Reverse(heard.round_trip))
        });
        if let Some((id, _)) = best.filter(|_| self.cluster.is_leader()) {
            self.cluster.hand_over(id).await;
        }
    }
}
