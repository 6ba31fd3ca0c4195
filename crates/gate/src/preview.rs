//! What a signer is shown.

use std::sync::Arc;

use mitr_format::{Hold, Limit};
use mitr_state::View;

use crate::guarded_view::{GuardedView, timestamp};
use crate::request::{DEPTH_MAX, object};
use crate::screens::Screened;
use crate::{Error, Gate, Loaded};

impl Gate {
    /// The arguments that a held call would run with now, if its screens change them.
    pub fn masked_args(
        self: &Arc<Gate>,
        loaded: &Loaded,
        mut view: View,
        hold: &Hold,
    ) -> Result<Option<String>, Error> {
        let policy = loaded.policy();
        let Some(tool) = policy.tool(&hold.tool).filter(|tool| !policy.matrix_of(tool).shadow) else {
            return Ok(None);
        };
        // If its agent has just been revoked, nothing will run.
        let Some(agent) = view.caller(&hold.session.agent) else { return Ok(None) };
        let (now, steps_max) = (timestamp(view.now()), view.settings().value(Limit::EvalSteps));
        let (args, context) =
            (object("args", &hold.call.args, DEPTH_MAX)?, object("context", &hold.call.context, DEPTH_MAX)?);
        let (attributes, world) =
            (loaded.attributes(&agent)?, GuardedView::new(self.clone(), view, hold.session.clone(), None));
        let call = mitr_policy::Call {
            context: &context,
            agent: &agent.name,
            attributes: &attributes,
            session: &hold.session.name,
            now,
            steps_max,
            world: &world,
            ..mitr_policy::Call::of(&hold.tool, &args)
        };
        Ok(Screened::of(policy, tool, call).masked.map(|masked| masked.value.to_string()))
    }
}
