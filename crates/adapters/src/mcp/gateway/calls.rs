//! A judged request, from the client's name for it to its report.

use serde_json::{Value, json};

use super::client::{Asked, Client};
use super::lists::unsent;
use super::message::{Failure, Reply, listed, object};
use super::reads::{Read, refusal_as_error};
use super::upstream::listing::Kind;
use crate::mcp::holds;
use crate::mcp::judge::Judged;
use crate::mcp::message::{INVALID_PARAMS, ToolCall, with_list};
use crate::mcp::own_tools::OwnTool;
use crate::mcp::peer::Peer;
use crate::mcp::running::report;
use crate::mcp::spans::TOOL_CALL;
use crate::outcome::Outcome;

/// The pin of a tool that its server does not list.
const UNLISTED: &str = "unlisted";

impl Client {
    pub(super) async fn call(&self, asked: &Asked<'_>, mut call: ToolCall) -> Option<String> {
        match asked.unless_cancelled(self.prepare(asked.peer, &mut call)).await {
            Some(Ok(pin)) => self.judge_and_run(asked, &call, pin).await,
            stopped => self.conclude(asked, stopped.and_then(Result::err).map(Err)).await,
        }
    }

    /// Gives `call` its name in the policy, and gives its tool's pin. This needs the server, so nothing is spent, and no
    /// hold is used up, on one that is down.
    async fn prepare(&self, peer: &Peer, call: &mut ToolCall) -> Result<Option<String>, Failure> {
        let is_pinned = self.gateway.care.pins_tools;
        let (server, tool) = match OwnTool::called(&call.name, peer) {
            Some(own) => {
                let tool = holds::tool_behind(&self.gateway.proxy, peer, own, call).await;
                let name = tool.as_ref().and_then(|tool| tool.strip_prefix(&peer.guard.options.prefix));
                match name.and_then(|name| self.in_policy(name)) {
                    Some((_, tool)) if Read::named(tool).is_some() => return Ok(None),
                    Some((server, tool)) => (server.clone(), tool.to_owned()),
                    None if tool.is_some() && own == OwnTool::Resume => {
                        return Err(Failure::error(
                            INVALID_PARAMS,
                            "this hold is for a tool of another server",
                        ));
                    }
                    // The judge says what is wrong, unless this is a later round trip of a call that is under way.
                    None => return Ok((is_pinned && call.state.is_none()).then(|| UNLISTED.to_owned())),
                }
            }
            None => {
                let (server, tool) = self.find(Kind::Tools, &call.name).await?;
                if Read::named(&tool).is_some() {
                    return Err(Failure::error(INVALID_PARAMS, &format!("{tool} is no tool")));
                }
                call.name = server.names().in_policy(&tool);
                (server, tool)
            }
        };
        let tools = server.list(Kind::Tools, false).await.map_err(|failure| unsent(&server, &failure))?;
        let pin = tools.iter().find(|item| item.own == tool).map_or(UNLISTED, |item| &item.pin);
        Ok(is_pinned.then(|| pin.to_owned()))
    }

    /// `call` has its name in the policy.
    pub(super) async fn judge_and_run(
        &self,
        asked: &Asked<'_>,
        call: &ToolCall,
        pin: Option<String>,
    ) -> Option<String> {
        let (proxy, peer) = (&self.gateway.proxy, &Peer { pin, ..asked.peer.clone() });
        let asked_read = Read::named(&asked.method);
        let (name, args) = match proxy
            .judge(peer, asked_read.map_or(TOOL_CALL, Read::method), call, asked.to_client)
            .await
        {
            Judged::Run => (call.name.clone(), call.args.clone()),
            Judged::RunAs { name, args } => (name, args),
            Judged::Cancelled => return None,
            Judged::Answer(answer) => {
                let answer = self.with_shown_names(peer, &answer).unwrap_or(answer);
                return Some(if asked_read.is_some() { refusal_as_error(&asked.id, answer) } else { answer });
            }
        };
        if proxy.withdraws(peer, call).await {
            return None;
        }
        let reply = asked.unless_cancelled(self.run(asked, call, &name, &args, peer.pin.as_deref())).await;
        let outcome = match &reply {
            Some(Ok(result)) => {
                let read = self.in_policy(&name).and_then(|(_, tool)| Read::named(tool));
                let as_tools = read.map_or_else(|| result.clone(), |read| read.as_tool_result(result));
                let response = self.conclude(asked, Some(Ok(as_tools))).await;
                return asked_read
                    .map(|read| asked.response(&Ok(read.for_client(asked, result.clone()))))
                    .or(response);
            }
            Some(Err(Failure::Error(_))) => return self.conclude(asked, reply).await,
            Some(Err(Failure::Unsent(_))) => Outcome::not_run("unsent"),
            Some(Err(Failure::Lost(_))) | None => Outcome::Unknown,
        };
        let running = proxy.abandon(peer, std::slice::from_ref(&asked.id)).pop();
        report(running.map(|running| running.stopped(outcome))).await;
        reply.map(|reply| asked.response(&reply))
    }

    async fn run(
        &self,
        asked: &Asked<'_>,
        call: &ToolCall,
        name: &str,
        args: &str,
        pin: Option<&str>,
    ) -> Reply {
        let (server, tool) =
            self.in_policy(name).ok_or_else(|| Failure::Unsent(format!("no server has {name}")))?;
        let rewritten = call.rewritten(tool, args);
        let rewritten =
            self.gateway.proxy.traced(asked.peer, call, rewritten.as_bytes()).unwrap_or(rewritten);
        let params = object(&rewritten).object("params");
        if let Some(read) = Read::named(tool) {
            return self.relay(asked, server, read.method(), &Read::params(args, &params), None).await;
        }
        let result =
            self.relay(asked, server, TOOL_CALL, &params.to_string(), Some(Wanted { tool, pin })).await?;
        self.note_links(server, &result);
        Ok(result)
    }

    /// A refusal names other tools as the policy does. This adds what the model knows them as.
    fn with_shown_names(&self, peer: &Peer, answer: &str) -> Option<String> {
        let (answer, mut sentences) = (object(answer), Vec::new());
        let retry_of = answer.object("result").object("_meta").object("dev.mitr/retry_of");
        for repair in listed(&retry_of, "repairs").into_iter().map(object) {
            let names = listed(&repair, "tools").into_iter().chain(repair.raw("tool"));
            for name in names.filter_map(|name| serde_json::from_str::<String>(name).ok()) {
                let found =
                    name.strip_prefix(&peer.guard.options.prefix).and_then(|name| self.in_policy(name));
                let shown =
                    found.filter(|(_, tool)| !tool.contains(['*', '?']) && Read::named(tool).is_none());
                let shown =
                    shown.map(|(server, tool)| server.names().shown(tool)).filter(|shown| *shown != name);
                sentences.extend(shown.map(|shown| format!("Call {name} as {shown}.")));
            }
        }
        sentences.dedup();
        let block: Value = json!({"type": "text", "text": sentences.join(" ")});
        let content = listed(&answer.object("result"), "content");
        (!sentences.is_empty()).then(|| with_list(&answer, "content", content, &[block.to_string()]))
    }
}

/// The tool that a call was judged for.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    pub(super) tool: &'a str,
    pin: Option<&'a str>,
}

impl Wanted<'_> {
    /// The server may have changed the tool, or been started again, while the call waited for a person.
    pub(super) fn check(self, listed_pin: Option<&str>) -> Result<(), Failure> {
        match self.pin {
            Some(pin) if pin != listed_pin.unwrap_or(UNLISTED) => {
                Err(Failure::Unsent("the tool has changed since this call was judged".into()))
            }
            _ => Ok(()),
        }
    }
}
