//! Judging a call again while it is under way, as before each further round of an MCP call.

use std::sync::Arc;

use mitr_format::{Action, Caller, Decision, Outcome, Proposal, Receipt, Version, record};
use mitr_gate::{Loaded, ToolCall};
use mitr_state::View;
use serde::Deserialize;

use crate::act::Act;
use crate::{Engine, Error};

pub struct Rechecked {
    pub receipt: Receipt,
    pub proceed: bool,
    /// As in a decision: the arguments that were judged, if they are not the ones sent.
    pub args: Option<Arc<str>>,
    /// The names of the rules that failed.
    pub failed: Vec<String>,
}

#[derive(Default, Deserialize)]
struct Advice {
    violated: Vec<Violated>,
}

#[derive(Deserialize)]
struct Violated {
    rule: String,
}

impl Engine {
    /// `call` is as it was decided. Nothing is spent, and no round is counted.
    pub async fn recheck(
        self: &Arc<Engine>,
        agent: &Arc<Caller>,
        call: &Arc<ToolCall>,
    ) -> Result<Rechecked, Error> {
        self.require(Version::V2, "judging a call again")?;
        let mut tries = self.tries();
        loop {
            let (view, loaded) = self.view_for(agent, &mut tries).await?;
            match tries.in_time(self.judge_again(view, &loaded, agent, call)).await? {
                Ok((proposal, args, record::Rechecked { proceed, failed, .. })) => {
                    if let Some(Outcome::Changed(receipt)) = tries.commit(proposal, true).await? {
                        return Ok(Rechecked { receipt, proceed, args, failed });
                    }
                }
                Err(error) => tries.doubt(error).await?,
            }
        }
    }

    async fn judge_again(
        self: &Arc<Engine>,
        view: View,
        loaded: &Arc<Loaded>,
        agent: &Arc<Caller>,
        call: &Arc<ToolCall>,
    ) -> Result<(Proposal, Option<Arc<str>>, record::Rechecked), Error> {
        let attempt = view.attempt(&self.gate.request(&agent.name, &call.id));
        let attempt =
            attempt.filter(|it| it.receipt.seq >= agent.since).ok_or(mitr_gate::Error::NoSuchCall)?;
        match (attempt.proceed, attempt.reported) {
            (false, _) => return Err(Error::DidNotProceed),
            (_, true) => return Err(Error::AlreadyReported),
            _ => {}
        }
        let (first, seq) = (attempt.identity, attempt.receipt.seq);
        let (Proposal { basis, action }, _) =
            self.propose_call(view.undoing(attempt), loaded, agent, call).await?;
        let Action::Decide(decision) = action else { return Err(Error::internal("the call was not judged")) };
        let Decision { identity, ruling, args, retry_of, .. } = *decision;
        if identity.call != first.call {
            return Err(Error::IdReused);
        }
        let advice: Advice = retry_of.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        let record = record::Rechecked {
            agent: agent.label.clone(),
            decision: seq,
            policy: loaded.policy().hash().to_owned(),
            proceed: ruling.proceeds(),
            failed: advice.violated.into_iter().map(|violated| violated.rule).collect(),
        };
        Ok((Proposal { basis, action: Act::note("recheck", &record, None).into() }, args, record))
    }
}
