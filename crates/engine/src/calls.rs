//! An agent's calls and reports.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use mitr_format::{Caller, Decided, Limit, Outcome, Proposal, Receipt};
use mitr_gate::{Effort, Loaded, Loss, Prover, Remarks, Reported, Stage, Ticket, ToolCall};
use mitr_state::View;
use tokio::time::Instant;

use crate::engine::elsewhere;
use crate::tries::{Tries, still_valid};
use crate::{Engine, Error, Event};

impl Engine {
    /// Decides a call, and answers once the decision is committed.
    pub async fn decide(
        self: &Arc<Engine>,
        agent: &Arc<Caller>,
        call: &Arc<ToolCall>,
    ) -> Result<Decided, Error> {
        self.traced(agent, self.try_to_decide(agent, call).await).await
    }

    async fn try_to_decide(
        self: &Arc<Engine>,
        agent: &Arc<Caller>,
        call: &Arc<ToolCall>,
    ) -> Result<Decided, Error> {
        let mut tries = self.tries();
        loop {
            let (view, loaded) = self.view_for(agent, &mut tries).await?;
            match tries.in_time(self.propose_call(view, &loaded, agent, call)).await? {
                Ok((mut proposal, ticket)) => {
                    self.add_comparison(&mut proposal, &loaded, (agent, call), tries.time_left()).await;
                    if ticket.disagreed {
                        self.host.observe(Event::Disagreement);
                    }
                    if let Some(Outcome::Decided(decided)) = tries.commit(proposal, true).await? {
                        loaded.committed(ticket, &decided);
                        self.host.observe(Event::Decided(&decided));
                        return Ok(decided);
                    }
                }
                Err(error) => tries.doubt(error).await?,
            }
        }
    }

    /// Records what a call that proceeded gave, and what it teaches. Also says why it taught nothing, if it should have.
    pub async fn report(
        self: &Arc<Engine>,
        agent: &Arc<Caller>,
        reported: Reported,
    ) -> Result<(Receipt, Option<String>), Error> {
        self.traced(agent, self.try_to_report(agent, reported).await).await
    }

    async fn try_to_report(
        self: &Arc<Engine>,
        agent: &Arc<Caller>,
        reported: Reported,
    ) -> Result<(Receipt, Option<String>), Error> {
        let (mut tries, reported) = (self.tries(), Arc::new(reported));
        loop {
            let (view, loaded) = self.view_for(agent, &mut tries).await?;
            let is_light = self.gate.is_light_report(&loaded, &view, agent, &reported);
            let (gate, caller, sent) = (self.gate.clone(), agent.clone(), reported.clone());
            let read = move || Ok(gate.report(&loaded, view, &caller, &sent)?);
            let built = if is_light { read() } else { tries.in_time(self.run_for(agent, read)).await? };
            match built {
                Ok((proposal, Remarks { loss, notice })) => {
                    if let Some(Outcome::Reported { receipt, dropped }) =
                        tries.commit(proposal, false).await?
                    {
                        return self.not_kept(&reported, loss, dropped).map_or(Ok((receipt, notice)), Err);
                    }
                }
                Err(error) => tries.doubt(error).await?,
            }
        }
    }

    /// Why the agent must hear that its report, though recorded, taught less than it should.
    fn not_kept(&self, reported: &Reported, loss: Option<Loss>, dropped: Option<Limit>) -> Option<Error> {
        let is_long = reported.result.len() as u64 > self.limit(Limit::ResultBytes);
        let limit = match loss {
            Some(Loss::Malformed(why)) => {
                let message = format!("the report is recorded, but its facts are lost; in `result`: {why}");
                return Some(mitr_gate::Error::Malformed(message).into());
            }
            Some(Loss::TooLarge) if is_long => Limit::ResultBytes,
            _ => dropped?,
        };
        Some(Error::NotKept(limit, self.limit(limit)))
    }

    /// Starts a try, with a view that guards the caller and the policy.
    pub(crate) async fn view_for(
        self: &Arc<Engine>,
        caller: &Caller,
        tries: &mut Tries<'_>,
    ) -> Result<(View, Arc<Loaded>), Error> {
        loop {
            let mut view = tries.view().await?;
            let guarded = match still_valid(&mut view, caller) {
                Ok(_) => tries.in_time(self.compiled(view.policy())).await?,
                Err(error) => Err(error),
            };
            match guarded {
                Ok(loaded) => return Ok((view, loaded)),
                Err(error) => tries.doubt(error).await?,
            }
        }
    }

    /// Judges the call once and concludes it once, each on this thread only if that keeps nobody waiting.
    pub(crate) async fn propose_call(
        self: &Arc<Engine>,
        view: View,
        loaded: &Arc<Loaded>,
        agent: &Arc<Caller>,
        call: &Arc<ToolCall>,
    ) -> Result<(Proposal, Ticket), Error> {
        if !self.gate.is_light(loaded, call) {
            let (engine, loaded, caller, call) = (self.clone(), loaded.clone(), agent.clone(), call.clone());
            let decide = move || Ok(engine.conclude(engine.gate.judge(&loaded, view, &caller, &call)?));
            return self.run_for(agent, decide).await;
        }
        let stage = self.gate.judge(loaded, view, agent, call)?;
        match stage.effort() {
            Effort::None => Ok(self.conclude(stage)),
            // Waking a worker takes longer than a proof.
            Effort::Proof if self.host.is_quiet() => Ok(self.conclude(stage)),
            Effort::Proof | Effort::Search => {
                let engine = self.clone();
                self.run_for(agent, move || Ok(engine.conclude(stage))).await
            }
        }
    }

    fn conclude(&self, stage: Stage) -> (Proposal, Ticket) {
        let started = (stage.effort() != Effort::None).then(Instant::now);
        let judged = match stage {
            Stage::Repeat(proposal) => return (*proposal, Ticket::default()),
            Stage::Judged(judged) => judged,
        };
        let timeout = self.state().settings().millis(Limit::SolverTimeoutMs);
        let concluded = with_own_prover(timeout, |prover| judged.conclude(prover));
        started.into_iter().for_each(|started| self.host.observe(Event::Solved(started.elapsed())));
        concluded
    }

    /// Runs work within the caller's share of the threads.
    pub async fn run_for<T: Send + 'static>(
        &self,
        caller: &Caller,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        elsewhere(|job| self.host.run_for(caller, job), work).await
    }
}

/// Lends this thread's prover. One that was in use during a panic is not kept.
fn with_own_prover<T>(timeout: Duration, work: impl FnOnce(&mut Prover) -> T) -> T {
    thread_local!(static KEPT: Cell<Option<Box<(Duration, Prover)>>> = const { Cell::new(None) });
    let kept = KEPT.take().filter(|kept| kept.0 == timeout);
    let mut kept = kept.unwrap_or_else(|| Box::new((timeout, Prover::new(timeout))));
    let result = work(&mut kept.1);
    KEPT.set(Some(kept));
    result
}
