//! Freezes and halts.

use std::sync::Arc;

use mitr_client::api::{
    self, FreezeRequest, ListStopsRequest, ListStopsResponse, ReleaseRequest, UnfreezeRequest,
};
use mitr_client::{Error, ErrorKind};
use mitr_state::CallerKind::{Admin, Agent, Auditor};
use mitr_state::{Caller, Change, Scope};
use serde_json::{Map, Value, json};

use super::callers::{check_name, no_such_caller};
use super::{Routes, malformed, receipt, timestamp};
use crate::node::Node;
use crate::record::act;

const HALTS_LISTED_MAX: usize = 1000;

pub(super) fn routes(routes: &mut Routes) {
    routes.add(&[Admin], freeze);
    routes.add(&[Admin], unfreeze);
    routes.add(&[Admin], release);
    routes.add(&[Agent, Auditor, Admin], list);
}

fn scope(node: &Node, agent: Option<String>, tool: Option<String>, all: bool) -> Result<Scope, Error> {
    match (agent, tool, all) {
        (Some(agent), None, false) => check_name(node, "agent", &agent).map(|()| Scope::Agent(agent)),
        (None, Some(tool), false) => {
            check_name(node, "tool", &tool).map(|()| Scope::Tool(node.gate.label(&tool).into()))
        }
        (None, None, true) => Ok(Scope::All),
        _ => Err(malformed("give exactly one of agent, tool and all")),
    }
}

async fn freeze(node: Arc<Node>, admin: Arc<Caller>, request: FreezeRequest) -> Result<api::Receipt, Error> {
    set(&node, &admin, scope(&node, request.agent, request.tool, request.all)?, true).await
}

async fn unfreeze(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: UnfreezeRequest,
) -> Result<api::Receipt, Error> {
    set(&node, &admin, scope(&node, request.agent, request.tool, request.all)?, false).await
}

async fn set(node: &Node, admin: &Caller, scope: Scope, on: bool) -> Result<api::Receipt, Error> {
    let event = if on { "freeze" } else { "unfreeze" };
    let record = match &scope {
        Scope::All => json!({"event": event, "all": true}),
        Scope::Agent(name) => json!({"event": event, "agent": node.gate.label(name)}),
        Scope::Tool(name) => json!({"event": event, "tool": name}),
    };
    let changed = node.change_by(admin, |view| {
        // A misspelt name must not look like a freeze that holds, or one that was lifted.
        if let Scope::Agent(name) = &scope
            && on
        {
            view.caller(name).ok_or_else(no_such_caller)?;
        }
        if !on && !view.freezes().contains(&scope) {
            return Err(
                ErrorKind::NotFound.error("not_frozen", "no freeze has this scope; `mitr stops` lists them")
            );
        }
        Ok(act(Change::Freeze { scope: scope.clone(), on }, &record))
    });
    changed.await.map(receipt)
}

async fn release(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: ReleaseRequest,
) -> Result<api::Receipt, Error> {
    let ReleaseRequest { agent, session, tool } = request;
    let mut record = Map::from_iter([("event".to_owned(), Value::from("release"))]);
    let mut note = |what: &str, name: &str| {
        check_name(&node, what, name)?;
        let label = node.gate.label(name).into_owned();
        record.insert(what.into(), label.as_str().into());
        Ok::<_, Error>(label)
    };
    note("agent", &agent)?;
    let session = session.map(|name| note("session", &name)).transpose()?;
    let tool = tool.map(|name| note("tool", &name)).transpose()?;
    let (change, record) = (Change::Release { agent: agent.clone(), session, tool }, record.into());
    let released = node.change_by(&admin, |view| {
        view.caller(&agent).ok_or_else(no_such_caller)?;
        Ok(act(change.clone(), &record))
    });
    released.await.map(receipt)
}

async fn list(node: Arc<Node>, caller: Arc<Caller>, _: ListStopsRequest) -> Result<ListStopsResponse, Error> {
    let now = node.now();
    let state = node.state.read();
    let sees = |agent: &String| caller.kind != Agent || *agent == caller.name;
    let freezes =
        state.freezes().filter(|scope| !matches!(scope, Scope::Agent(agent) if !sees(agent))).map(|scope| {
            match scope {
                Scope::All => api::Freeze { all: true, ..Default::default() },
                Scope::Agent(name) => api::Freeze { agent: Some(name.clone()), ..Default::default() },
                Scope::Tool(name) => api::Freeze { tool: Some(name.clone()), ..Default::default() },
            }
        });
    let mut halts: Vec<_> =
        state.halts().filter(|(session, _, until)| *until > now && sees(&session.agent)).collect();
    halts.sort_unstable();
    let halts = halts.into_iter().map(|(session, tool, until)| api::Halt {
        agent: session.agent.clone(),
        session: session.name.clone(),
        tool: tool.into(),
        until: timestamp(until),
    });
    Ok(ListStopsResponse { freezes: freezes.collect(), halts: halts.take(HALTS_LISTED_MAX).collect() })
}
