//! What an agent need not be offered.

use mitr_format::Caller;
use serde_json::Value as Json;

use crate::request::{DEPTH_MAX, object};
use crate::{Error, Loaded};

impl Loaded {
    /// A rule that refuses each of this agent's calls of `tool` whose context has the fields of `context`.
    pub fn always_fails(&self, agent: &Caller, tool: &str, context: &str) -> Result<Option<&str>, Error> {
        let (args, attributes) = (Json::Object(Default::default()), self.attributes(agent)?);
        let context = object("context", context, DEPTH_MAX)?;
        Ok(self.policy().always_fails(mitr_policy::Call {
            context: &context,
            agent: &agent.name,
            attributes: &attributes,
            ..mitr_policy::Call::of(tool, &args)
        }))
    }
}
