use std::sync::Arc;

use mitr_audit::Explained;
use mitr_client::api::{ExplainRequest, ExplainResponse};
use mitr_format::Caller;
use mitr_ledger::Index;

use super::records::decision;
use crate::error::{Class, Error, internal, unavailable};
use crate::node::Node;
use crate::workers::blocking;

pub(super) async fn explain(
    node: Arc<Node>,
    _: Arc<Caller>,
    request: ExplainRequest,
) -> Result<ExplainResponse, Error> {
    let decision = decision(&node, request.seq).await?;
    let (seq, hold) = (decision.seq, decision.hold());
    let find = move |index: &Index| {
        let mut acts = Vec::new();
        for act in hold.map(|hold| index.acts_on(hold)).transpose()?.unwrap_or_default() {
            acts.extend(index.policy_at(act.seq)?.map(|policy| (act, policy)));
        }
        Ok((index.policy_at(seq)?, acts))
    };
    let (policy, acts) = node.with_index(find).await?;
    blocking(move || {
        let policy = policy.ok_or_else(|| unavailable("no policy is recorded"))?;
        let decision = node.readable(decision);
        let mut explained = Explained::read(&decision, &policy).map_err(unavailable)?;
        acts.into_iter()
            .try_for_each(|(act, policy)| explained.add_act(&node.readable(act), &policy))
            .map_err(unavailable)?;
        let formula = || {
            let why = "the policy does not name this tool, so the decision has no formula";
            let (matrix, tool, facts) =
                explained.case().ok_or_else(|| Error::new(Class::NotFound, "no_formula", why))?;
            mitr_solver::smt2(matrix, tool, &facts).map_err(internal)
        };
        Ok(ExplainResponse { text: explained.words(), smt2: request.smt2.then(formula).transpose()? })
    })
    .await
}
