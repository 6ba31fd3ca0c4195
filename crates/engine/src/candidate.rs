//! A candidate policy, which judges each call beside the active one and never bears on it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use mitr_format::record::{CandidateChange, PolicyOrigin};
use mitr_format::{Action, Caller, Change, Limit, Proposal, Receipt, StoredPolicy, Version};
use mitr_gate::{Actual, Bundle, Loaded, Pair, ToolCall};
use parking_lot::RwLock;
use tokio::time::timeout;

use crate::act::Act;
use crate::policies::Checked;
use crate::{Applied, Engine, Error, NewPolicy};

/// The candidate gets at most one part in so many of the time that a call has left.
const SHARES_OF_TIME: u32 = 10;

/// This node's compiled candidate.
#[derive(Default)]
pub(crate) struct Beside(RwLock<Option<Prepared>>);

struct Prepared {
    since: u64,
    /// `None` while it is compiled, and if it does not load.
    pair: Option<Arc<Pair>>,
}

impl Engine {
    /// Starts a candidate in place of any other. It changes no verdict, so it waits for no second administrator.
    pub async fn start_candidate(
        self: &Arc<Engine>,
        admin: &Caller,
        source: String,
        files: BTreeMap<String, String>,
    ) -> Result<Applied, Error> {
        self.require(Version::V2, "a candidate policy")?;
        let Checked { stored_as: (stored, record), diff, .. } =
            self.check_policy(admin, source, files).await?;
        let (name, hash) = (record.name, record.hash);
        let record = CandidateChange::Start {
            name: name.clone(),
            hash: hash.clone(),
            source: record.source,
            schemas: record.schemas,
        };
        let act = Act::new(Change::Candidate(Some(stored)), &record).at_once();
        let started =
            self.change_by(admin, |view| match view.policy().is_some_and(|active| active.hash == hash) {
                true => Err(Error::malformed("this is the active policy, so it would never differ")),
                false => Ok(act.clone()),
            });
        let seq = Some(started.await?.seq);
        Ok(Applied { name, hash, seq, diff })
    }

    pub async fn drop_candidate(&self, admin: &Caller) -> Result<Receipt, Error> {
        let dropped = self.change_by(admin, |_| {
            let (_, stored) = self.candidate().ok_or(Error::NoCandidate)?;
            let record = CandidateChange::Drop { name: stored.name.clone(), hash: stored.hash.clone() };
            Ok(Act::new(Change::Candidate(None), &record).at_once())
        });
        dropped.await
    }

    /// Applies the candidate as any other policy, which ends it. `hash` is the start of the one that is meant.
    pub async fn promote_candidate(
        self: &Arc<Engine>,
        admin: &Caller,
        hash: &str,
        (allow_looser, dry_run): (bool, bool),
    ) -> Result<Applied, Error> {
        let (_, stored) = self.candidate().ok_or(Error::NoCandidate)?;
        if !stored.hash.starts_with(hash) {
            return Err(Error::OtherCandidate);
        }
        let Bundle { source, schemas: files, .. } = Loaded::bundle_of(&stored)?;
        let origin = PolicyOrigin { promoted: true, rollback_to: None };
        self.apply_policy(admin, NewPolicy { source, files, allow_looser, dry_run, origin }).await
    }

    /// With its [`mitr_format::Candidate::since`].
    fn candidate(&self) -> Option<(u64, Arc<StoredPolicy>)> {
        self.state().live().candidate.as_ref().map(|it| (it.since, it.policy.clone()))
    }

    /// The candidate, if one runs and loads. This waits until it is compiled.
    pub(crate) async fn compiled_candidate(self: &Arc<Engine>, active: &Arc<Loaded>) -> Option<Arc<Loaded>> {
        let (since, stored) = self.candidate()?;
        match self.pair(since, stored.clone(), active).await {
            Some(pair) => Some(pair.candidate.clone()),
            None => self.run_long(move || load(&stored)).await.ok(),
        }
    }

    /// Adds what the candidate makes of a call. If it cannot say in time, the decision goes on without.
    pub(crate) async fn add_comparison(
        self: &Arc<Engine>,
        proposal: &mut Proposal,
        active: &Arc<Loaded>,
        (agent, call): (&Arc<Caller>, &Arc<ToolCall>),
        time_left: Duration,
    ) {
        let (Some((since, stored)), Action::Decide(decision)) = (self.candidate(), &mut proposal.action)
        else {
            return;
        };
        let (actual, patience) = (Actual::from(&**decision), self.settings().millis(Limit::SolverTimeoutMs));
        let compared = async {
            let pair = self.pair(since, stored, active).await?;
            let is_light = self.gate.is_light(&pair.candidate, call) && self.gate.is_light(active, call);
            let (engine, caller, call) = (self.clone(), agent.clone(), call.clone());
            let compare = move || engine.gate.compare(&pair, || engine.peek(), (&caller, &call), &actual);
            if is_light { compare() } else { self.run_for(agent, move || Ok(compare())).await.ok()? }
        };
        if let Ok(Some(compared)) =
            Box::pin(timeout(patience.min(time_left / SHARES_OF_TIME), compared)).await
        {
            compared.add_to(decision);
        }
    }

    /// Only the call that finds the candidate new waits for it to be compiled.
    async fn pair(
        self: &Arc<Engine>,
        since: u64,
        stored: Arc<StoredPolicy>,
        active: &Arc<Loaded>,
    ) -> Option<Arc<Pair>> {
        let known =
            |kept: &Option<Prepared>| kept.as_ref().filter(|it| it.since >= since).map(|it| it.pair.clone());
        if let Some(pair) = known(&self.beside.0.read()) {
            return pair;
        }
        // A call that was judged just before the active policy changed must not pair the old one.
        self.state().policy().filter(|now| now.hash == active.policy().hash())?;
        {
            let mut kept = self.beside.0.write();
            if let Some(pair) = known(&kept) {
                return pair;
            }
            *kept = Some(Prepared { since, pair: None });
        }
        let (engine, active) = (self.clone(), active.clone());
        let task = tokio::spawn(async move {
            let pair =
                engine.run_long(move || Ok(Arc::new(Pair::new(active, load(&stored)?, since)))).await.ok();
            if let Some(prepared) = engine.beside.0.write().as_mut().filter(|it| it.since == since) {
                prepared.pair.clone_from(&pair);
            }
            pair
        });
        task.await.ok()?
    }
}

fn load(stored: &StoredPolicy) -> Result<Arc<Loaded>, Error> {
    let accepted = stored.compiled.ok_or_else(|| Error::internal("the candidate was never compiled"))?;
    Ok(Arc::new(Loaded::from_stored(stored, accepted)?))
}
