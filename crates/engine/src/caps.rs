//! What fills the cluster's caps, the trace that their refusals leave, and the ways to make room.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use mitr_format::record::{CapReached, Cleared, Freed};
use mitr_format::{BudgetName, Caller, Change, Digest, Limit, Live, Session, Time, Version};
use mitr_gate::Loaded;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::act::Act;
use crate::{Engine, Error};

/// A node records the refusals of one caller by one cap at most this often.
const TRACE_PERIOD: Duration = Duration::from_secs(60);
/// One record names so many sessions or keys, so that applying it keeps no call waiting.
const BATCH: usize = 2000;

/// When the last record was made, and the refusals since.
type Traced = (Instant, u64);

/// By caller and cap.
#[derive(Default)]
pub(crate) struct Refusals(Mutex<HashMap<(String, &'static str), Traced>>);

pub struct Usage {
    /// For each cap, what its fullest holder has.
    pub caps: Vec<(Limit, u64)>,
    pub agents: Vec<AgentUsage>,
    pub budgets: Vec<BudgetUsage>,
}

pub struct AgentUsage {
    pub name: String,
    pub sessions: u64,
    pub holds: u64,
    pub bytes: u64,
}

pub struct BudgetUsage {
    pub budget: BudgetName,
    pub keys: u64,
    /// The active policy has no budget of this name and window.
    pub dropped: bool,
}

/// Which of an agent's sessions to free.
pub enum Sessions {
    Named(String),
    IdleFor(Duration),
}

fn is_dropped(loaded: &Loaded, budget: &BudgetName) -> bool {
    let mut budgets = loaded.policy().matrix().tools.iter().flat_map(|tool| &tool.budgets);
    !budgets.any(|it| it.name == budget.name && it.window == budget.window)
}

fn fullest(live: &Live) -> Vec<(Limit, u64)> {
    let agents = || live.agents.values();
    let sessions = || agents().flat_map(|agent| agent.sessions.values());
    let keys = match live.settings.version() {
        Version::V1 => Some(live.budgets.len() as u64),
        _ => live.budget_keys.values().map(|(_, keys)| *keys).max(),
    };
    let caps = [
        (Limit::AgentSessionsMax, agents().map(|agent| agent.counted_sessions()).max()),
        (Limit::AgentHoldsMax, agents().map(|agent| agent.holds).max()),
        (Limit::AgentBytes, agents().map(|agent| agent.bytes).max()),
        (Limit::StateBytes, Some(live.bytes)),
        (Limit::BudgetKeysMax, keys),
        (Limit::SessionToolsMax, sessions().map(|session| session.streaks.len() as u64).max()),
        (Limit::SessionFactsBytes, sessions().map(|session| session.fact_bytes as u64).max()),
    ];
    caps.map(|(limit, most)| (limit, most.unwrap_or(0))).into()
}

impl Engine {
    pub async fn usage(self: &Arc<Engine>) -> Result<Usage, Error> {
        let (loaded, live) = (self.policy().await.ok(), self.state().live().clone());
        let list = move || {
            let agents = live.agents.iter().map(|(name, agent)| AgentUsage {
                name: name.clone(),
                sessions: agent.counted_sessions(),
                holds: agent.holds,
                bytes: agent.bytes,
            });
            let budgets = live.budget_keys.values().map(|(budget, keys)| BudgetUsage {
                budget: budget.clone(),
                keys: *keys,
                dropped: loaded.as_ref().is_some_and(|loaded| is_dropped(loaded, budget)),
            });
            let mut budgets: Vec<_> = budgets.collect();
            budgets.sort_by(|one, other| one.budget.cmp(&other.budget));
            Ok(Usage { caps: fullest(&live), agents: agents.collect(), budgets })
        };
        self.run_long(list).await
    }

    /// Takes the sessions' facts, and stops counting them against `agent_sessions_max`. Gives their number.
    pub async fn free_sessions(
        self: &Arc<Engine>,
        admin: &Caller,
        agent: &str,
        which: Sessions,
    ) -> Result<u64, Error> {
        self.require(Version::V2, "freeing sessions")?;
        let (only, idle) = match which {
            Sessions::Named(name) => (Some(self.label("session", &name)?), Duration::ZERO),
            Sessions::IdleFor(span) => (None, span),
        };
        let (label, now) = (self.label("agent", agent)?, self.now());
        let held = self.state().live().agents.get(agent).cloned();
        if held.is_none() && self.peek().caller(agent).is_none() {
            return Err(Error::NoSuchCaller);
        }
        let choose = move || {
            let is_idle = |session: &Session| Time::after(session.last_call, idle) <= now;
            let sessions = held.unwrap_or_default().sessions.into_iter();
            let chosen = sessions
                .filter(|(name, it)| !it.freed && only.as_ref().map_or(is_idle(it), |only| only == name));
            let mut names: Vec<String> = chosen.map(|(name, _)| name).collect();
            names.sort_unstable();
            Ok(names)
        };
        let names = self.run_long(choose).await?;
        for sessions in names.chunks(BATCH) {
            let change = Change::FreeSessions { agent: agent.to_owned(), sessions: sessions.into() };
            let act = Act::new(change, &Freed { agent: label.clone(), sessions: sessions.into() });
            self.change_by(admin, |_| Ok(act.clone())).await?;
        }
        Ok(names.len() as u64)
    }

    /// Forgets what was spent from the dropped budgets of this name. Gives the number of their keys.
    pub async fn clear_budget(self: &Arc<Engine>, admin: &Caller, name: &str) -> Result<u64, Error> {
        self.require(Version::V2, "clearing a budget")?;
        let (loaded, live) = (self.policy().await?, self.state().live().clone());
        let named = live.budget_keys.iter().filter(|(_, (budget, _))| budget.name == name);
        let (dropped, active): (Vec<_>, Vec<_>) =
            named.partition(|(_, (budget, _))| is_dropped(&loaded, budget));
        if dropped.is_empty() {
            return Err(if active.is_empty() { Error::NoSuchBudget } else { Error::BudgetInUse });
        }
        let mut count = 0;
        for (&id, (budget, _)) in dropped {
            let all = live.budgets.clone();
            let own =
                move || Ok(all.iter().filter(|(_, usage)| usage.budget == id).map(|(key, _)| *key).collect());
            let keys: Vec<Digest> = self.run_long(own).await?;
            for keys in keys.chunks(BATCH) {
                let record =
                    Cleared { budget: name.to_owned(), window: budget.window.clone(), keys: keys.into() };
                let act = Act::new(Change::ClearBudget(keys.into()), &record);
                let cleared = self.change_by(admin, |view| match view.policy() {
                    Some(active) if active.hash == loaded.policy().hash() => Ok(act.clone()),
                    _ => Err(Error::OtherPolicyApplied),
                });
                cleared.await?;
            }
            count += keys.len() as u64;
        }
        Ok(count)
    }

    /// Counts a request that a cap refused. If a record is due, gives the work of committing it.
    pub fn trace_refusal(
        self: &Arc<Engine>,
        caller: &Caller,
        limit: &'static str,
    ) -> Option<impl Future<Output = ()> + use<>> {
        self.require(Version::V2, limit).ok()?;
        let (now, mut refusals) = (Instant::now(), self.refusals.0.lock());
        let key = (caller.label.clone(), limit);
        if let Some((_, since)) =
            refusals.get_mut(&key).filter(|(recorded, _)| now < *recorded + TRACE_PERIOD)
        {
            *since += 1;
            return None;
        }
        let refused = 1 + refusals.insert(key, (now, 0)).map_or(0, |(_, since)| since);
        let record = CapReached { caller: caller.label.clone(), limit: limit.into(), refused };
        let (engine, act) = (self.clone(), Act::note("limit", &record, None).by(&self.name));
        // The request is refused whether or not this gets through.
        Some(async move { drop(engine.commit(act.unconditional()).await) })
    }

    /// Passes an answer on, once a refusal by a cap has left its trace.
    pub(crate) async fn traced<T>(
        self: &Arc<Engine>,
        caller: &Caller,
        answer: Result<T, Error>,
    ) -> Result<T, Error> {
        if let Err(Error::Full(limit) | Error::NotKept(limit, _)) = &answer
            && let Some(trace) = self.trace_refusal(caller, limit.name())
        {
            Box::pin(trace).await;
        }
        answer
    }
}
