//! The tools that an agent need not be shown.

use std::collections::BTreeMap;
use std::sync::Arc;

use mitr_client::api::{CheckToolsRequest, CheckToolsResponse, OfferedTool};
use mitr_format::Caller;
use mitr_format::CallerKind::Agent;

use super::routes::Routes;
use crate::error::{Error, malformed};
use crate::node::Node;

const TOOLS_MAX: usize = 1000;

pub(super) fn routes(routes: &mut Routes) {
    routes.add(&[Agent], check);
}

async fn check(
    node: Arc<Node>,
    agent: Arc<Caller>,
    CheckToolsRequest { tools }: CheckToolsRequest,
) -> Result<CheckToolsResponse, Error> {
    if tools.len() > TOOLS_MAX {
        return Err(malformed(format!("a request may name at most {TOOLS_MAX} tools")));
    }
    let (loaded, caller) = (node.engine.policy().await?, agent.clone());
    let work = move || {
        let mut refused = BTreeMap::new();
        for OfferedTool { name, context } in tools {
            refused
                .extend(loaded.always_fails(&caller, &name, &context)?.map(|rule| (name, rule.to_owned())));
        }
        Ok(CheckToolsResponse { refused })
    };
    Ok(node.engine.run_for(&agent, work).await?)
}
