//! The journal says who the members are; the leader brings Raft into line with it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use mitr_client::ErrorKind;
use mitr_raft::{Membership, NodeId, Roster, node_id, node_name};
use mitr_state::{Member, State};
use tokio::time::{sleep, timeout};

use crate::node::Node;
use crate::record;

const PERIOD: Duration = Duration::from_millis(250);
const STEP_TIMEOUT: Duration = Duration::from_secs(10);
/// A peer has caught up if it holds what this node had applied this many periods ago.
const PERIODS_BEHIND_MAX: usize = 4;
/// A voter in the preferred region takes the lead once it has been healthy for this long.
const HEALTHY_FOR: Duration = Duration::from_secs(3);

fn by_id(state: &State) -> impl Iterator<Item = (NodeId, &Member)> {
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

pub(crate) async fn run(node: Arc<Node>) {
    let mut applied = [u64::MAX; PERIODS_BEHIND_MAX];
    let mut healthy_since: BTreeMap<NodeId, Instant> = BTreeMap::new();
    loop {
        node.peers.set_roster(roster(&node.state.read()));
        sleep(PERIOD).await;
        applied.rotate_left(1);
        let [earlier, .., latest] = &mut applied;
        *latest = node.cluster.applied_entries();
        let mut healthy = node.peers.reachable();
        healthy.retain(|_, heard| heard.entries >= *earlier);
        healthy_since.retain(|id, _| healthy.contains_key(id));
        for id in healthy.keys() {
            healthy_since.entry(*id).or_insert_with(Instant::now);
        }
        if !node.is_leader() {
            continue;
        }
        let preferred = healthy.iter().filter(|(id, heard)| {
            heard.region == node.config.preferred_region
                && healthy_since.get(id).is_some_and(|since| since.elapsed() >= HEALTHY_FOR)
        });
        let preferred = preferred.map(|(id, _)| *id).collect();
        let _ = timeout(STEP_TIMEOUT, step(&node, &healthy.keys().copied().collect(), &preferred)).await;
    }
}

async fn step(node: &Arc<Node>, healthy: &BTreeSet<NodeId>, preferred: &BTreeSet<NodeId>) {
    let now = node.cluster.membership();
    if wanted(&node.state.read()) != now {
        // A new leader's state may still be behind Raft's members.
        node.cluster.catch_up().await;
        let (wanted, seq) = {
            let state = node.state.read();
            (wanted(&state), state.members_seq())
        };
        // The earlier voters must sign past the change while they are all still there.
        if let Err(error) = crate::audit::covering(node, seq + 1).await {
            return tracing::warn!(%error, "cannot change the members yet");
        }
        if wanted != node.cluster.membership()
            && let Err(error) = node.cluster.approach(&wanted).await
        {
            tracing::warn!(%error, "cannot change the members yet");
        }
        return;
    }
    let joining =
        by_id(&node.state.read()).find(|(id, m)| m.joining_voters && healthy.contains(id)).map(|(id, _)| id);
    if let Some(id) = joining {
        return promote(node, &node_name(id)).await;
    }
    let elsewhere =
        node.config.preferred_region.is_some() && node.config.region != node.config.preferred_region;
    if let Some(id) = preferred.intersection(&now.voters).next().filter(|_| elsewhere) {
        tracing::info!(to = node_name(*id), "handing the lead to the preferred region");
        node.cluster.hand_over(*id).await;
    }
}

async fn promote(node: &Node, name: &str) {
    let promoted = node.change(|view| {
        let members = view.members();
        let member = members.get(name).filter(|member| member.joining_voters).cloned();
        let member = member.ok_or_else(|| ErrorKind::Conflict.error("member", "it is no longer joining"))?;
        let voter = Member { voter: true, joining_voters: false, ..member };
        Ok(record::by(&node.name, record::member("promote", name, voter, members)))
    });
    if let Err(error) = promoted.await {
        tracing::warn!(%error, name, "cannot make a voter yet");
    }
}

/// Before a leader stops: hands the lead to the nearest of the voters that are furthest along.
pub(crate) async fn step_down(node: &Node) {
    let voters = node.cluster.membership().voters;
    let reachable = node.peers.reachable().into_iter().filter(|(id, _)| voters.contains(id));
    let best = reachable.max_by_key(|(_, heard)| {
        (heard.region == node.config.preferred_region, heard.entries, std::cmp::Reverse(heard.round_trip))
    });
    if let Some((id, _)) = best.filter(|_| node.is_leader()) {
        node.cluster.hand_over(id).await;
    }
}
