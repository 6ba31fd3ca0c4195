//! How full the caps are, and making room.

use std::sync::Arc;
use std::time::Duration;

use mitr_client::api::{self, ClearBudgetRequest, FreeSessionsRequest, ShowUsageRequest};
use mitr_engine::{AgentUsage, BudgetUsage, Sessions};
use mitr_format::CallerKind::{Admin, Auditor};
use mitr_format::{BudgetName, Caller};

use super::routes::Routes;
use crate::error::{Error, malformed};
use crate::node::Node;

pub(super) fn routes(routes: &mut Routes) {
    routes.add(&[Auditor, Admin], show);
    routes.add(&[Admin], free);
    routes.add(&[Admin], clear);
}

async fn show(node: Arc<Node>, reader: Arc<Caller>, _: ShowUsageRequest) -> Result<api::Usage, Error> {
    let (usage, engine) = (node.engine.usage().await?, &node.engine);
    let caps = usage.caps.into_iter();
    let caps = caps.map(|(limit, used)| api::CapUsage {
        limit: limit.name().into(),
        value: engine.limit(limit),
        used,
    });
    let agents = usage.agents.into_iter().map(|AgentUsage { name, sessions, holds, bytes }| {
        // An auditor sees no more than the journal shows.
        let name = if reader.kind == Auditor { engine.gate().label(&name).into_owned() } else { name };
        api::AgentUsage { name, sessions, holds, bytes }
    });
    let budgets = usage.budgets.into_iter().map(
        |BudgetUsage { budget: BudgetName { name, window }, keys, dropped }| api::BudgetUsage {
            name,
            window,
            keys,
            dropped,
        },
    );
    Ok(api::Usage { caps: caps.collect(), agents: agents.collect(), budgets: budgets.collect() })
}

async fn free(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: FreeSessionsRequest,
) -> Result<api::Count, Error> {
    let which = match (request.session, request.idle_s) {
        (Some(name), None) => Sessions::Named(name),
        (None, Some(seconds)) => Sessions::IdleFor(Duration::from_secs(seconds)),
        _ => return Err(malformed("give exactly one of session and idle_s")),
    };
    Ok(api::Count { count: node.engine.free_sessions(&admin, &request.agent, which).await? })
}

async fn clear(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: ClearBudgetRequest,
) -> Result<api::Count, Error> {
    Ok(api::Count { count: node.engine.clear_budget(&admin, &request.budget).await? })
}
