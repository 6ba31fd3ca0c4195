use std::collections::BTreeMap;
use std::sync::Arc;

use imbl::OrdMap;

use super::same::{both_ways, boxed, shared, shared_values, values};
use crate::{Agent, Live, Recent, SessionKey, v1};

both_ways!(Image { live: Into::into, attempts: recent });
both_ways!(Session { last_call, held_until, due, tainted, streaks, collections: shared_values, fact_bytes }
    added { bytes, freed, tainted_only_by, first_taint });
both_ways!(Collection { revision, erased_by, facts: values } added { lost_some });
both_ways!(Fact { value, decision, expires, revision } added { unknown });
both_ways!(Usage { used, parts } added { budget });
both_ways!(Hold { id, session, tool, call: shared, created, expires, signatures, revision }
    added { keys, spends, change, by_nodes, is_recovered });
both_ways!(Attempt {
    identity,
    receipt,
    session,
    tool,
    tier,
    proceed,
    reported,
    time,
    verdict,
    proof,
    extra: boxed
});
both_ways!(Extra { round, hold, retry_of, args, context, refunds } added { candidate_refunds, forgot, used_hold, owner, agent });

fn recent<A: Clone + Into<B>, B>(Recent { chunks, first, first_fresh, end }: Recent<A>) -> Recent<B> {
    let chunk = |chunk: Arc<Vec<A>>| Arc::new(chunk.iter().cloned().map(Into::into).collect());
    Recent { chunks: chunks.into_iter().map(chunk).collect(), first, first_fresh, end }
}

impl From<v1::Live> for Live {
    fn from(old: v1::Live) -> Self {
        let session_order = Arc::new(old.sessions.iter().map(|(key, _)| key.clone()).collect());
        let mut agents = OrdMap::<String, Agent>::new();
        for (SessionKey { agent, name }, session) in old.sessions {
            agents.entry(agent).or_default().sessions.insert(name, Arc::new(session.into()));
        }
        for (agent, holds) in old.hold_counts {
            agents.entry(agent).or_default().holds = holds;
        }
        let callers =
            old.callers.into_iter().map(|(name, (caller, revision))| (name, (shared(caller), revision)));
        Self {
            time: old.time,
            size: old.size,
            last_revision: old.last_revision,
            revisions: old.revisions,
            cluster: old.cluster,
            members: old.members,
            members_seq: old.members_seq,
            settings: old.settings,
            policy: old.policy.map(shared),
            policy_hashes: old.policy_hashes.into_iter().collect(),
            callers: callers.collect(),
            caller_names: old.caller_names.into_iter().collect(),
            freezes: old.freezes.into_iter().collect(),
            notes: old.notes.into_iter().collect(),
            agents,
            bytes: 0,
            budget_keys: OrdMap::new(),
            budgets: old.budgets.into_iter().collect(),
            holds: old.holds.into_iter().collect(),
            hold_for: old.hold_for.into_iter().collect(),
            timers: old.timers.into_iter().collect(),
            lists: OrdMap::new(),
            drafts: OrdMap::new(),
            candidate: None,
            erasures: OrdMap::new(),
            session_order,
        }
    }
}

impl From<Live> for v1::Live {
    fn from(new: Live) -> Self {
        let session = |key: &SessionKey| {
            let session = new.agents.get(&key.agent)?.sessions.get(&key.name)?;
            Some((key.clone(), crate::Session::clone(session).into()))
        };
        let counts = |count: fn(&Agent) -> u64| -> BTreeMap<_, _> {
            let counts = new.agents.iter().map(|(name, agent)| (name.clone(), count(agent)));
            counts.filter(|(_, count)| *count > 0).collect()
        };
        let callers =
            new.callers.into_iter().map(|(name, (caller, revision))| (name, (shared(caller), revision)));
        Self {
            sessions: new.session_order.iter().filter_map(session).collect(),
            session_counts: counts(|agent| agent.sessions.len() as u64),
            hold_counts: counts(|agent| agent.holds),
            time: new.time,
            size: new.size,
            last_revision: new.last_revision,
            revisions: new.revisions,
            cluster: new.cluster,
            members: new.members,
            members_seq: new.members_seq,
            settings: new.settings,
            policy: new.policy.map(shared),
            policy_hashes: new.policy_hashes.into_iter().collect(),
            callers: callers.collect(),
            caller_names: new.caller_names.into_iter().collect(),
            freezes: new.freezes.into_iter().collect(),
            notes: new.notes.into_iter().collect(),
            budgets: new.budgets.into_iter().map(|(key, usage)| (key, usage.into())).collect(),
            holds: new.holds.into_iter().map(|(id, hold)| (id, hold.into())).collect(),
            hold_for: new.hold_for.into_iter().collect(),
            timers: new.timers.into_iter().collect(),
        }
    }
}
