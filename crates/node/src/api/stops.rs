//! Freezes and halts.

use std::sync::Arc;

use mitr_client::api::{
    self, FreezeRequest, ListStopsRequest, ListStopsResponse, ReleaseRequest, UnfreezeRequest,
};
use mitr_engine::{Halt, Target};
use mitr_format::CallerKind::{Admin, Agent, Auditor};
use mitr_format::{Caller, Scope};

use super::routes::Routes;
use super::shown::{receipt, timestamp};
use crate::error::{Error, malformed};
use crate::node::Node;

pub(super) fn routes(routes: &mut Routes) {
    routes.add(&[Admin], freeze);
    routes.add(&[Admin], unfreeze);
    routes.add(&[Admin], release);
    routes.add(&[Agent, Auditor, Admin], list);
}

fn scope(agent: Option<String>, tool: Option<String>, all: bool) -> Result<Scope, Error> {
    match (agent, tool, all) {
        (Some(agent), None, false) => Ok(Scope::Agent(agent)),
        (None, Some(tool), false) => Ok(Scope::Tool(tool)),
        (None, None, true) => Ok(Scope::All),
        _ => Err(malformed("give exactly one of agent, tool and all")),
    }
}

async fn freeze(node: Arc<Node>, admin: Arc<Caller>, request: FreezeRequest) -> Result<api::Receipt, Error> {
    Ok(receipt(node.engine.freeze(&admin, scope(request.agent, request.tool, request.all)?, true).await?))
}

async fn unfreeze(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: UnfreezeRequest,
) -> Result<api::Receipt, Error> {
    Ok(receipt(node.engine.freeze(&admin, scope(request.agent, request.tool, request.all)?, false).await?))
}

async fn release(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: ReleaseRequest,
) -> Result<api::Receipt, Error> {
    let ReleaseRequest { agent, session, tool } = request;
    Ok(receipt(node.engine.release(&admin, Target { agent, session, tool }).await?))
}

async fn list(node: Arc<Node>, caller: Arc<Caller>, _: ListStopsRequest) -> Result<ListStopsResponse, Error> {
    let stops = node.engine.stops(&caller).await?;
    let freezes = stops.freezes.into_iter().map(|scope| match scope {
        Scope::All => api::Freeze { all: true, ..Default::default() },
        Scope::Agent(name) => api::Freeze { agent: Some(name), ..Default::default() },
        Scope::Tool(name) => api::Freeze { tool: Some(name), ..Default::default() },
    });
    let halts = stops.halts.into_iter().map(|Halt { session, tool, until }| api::Halt {
        agent: session.agent,
        session: session.name,
        tool,
        until: timestamp(until),
    });
    Ok(ListStopsResponse { freezes: freezes.collect(), halts: halts.collect() })
}
