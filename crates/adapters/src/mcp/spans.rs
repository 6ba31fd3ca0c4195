//! A judged request's spans, by OpenTelemetry's conventions for MCP. They hold no arguments, results or errors' words.

use mitr_telemetry::{Span, TraceContext};

use super::message::ToolCall;
use super::peer::Peer;
use crate::json::{Object, quoted};

pub(super) const TOOL_CALL: &str = "tools/call";
pub(super) const PARENT: &str = "traceparent";
pub(super) const STATE: &str = "tracestate";

/// One for the request that came in, and below it one for the request that went on to the server.
#[derive(Default)]
pub(super) struct Spans {
    pub(super) incoming: Span,
    outgoing: Option<Span>,
}

impl Spans {
    /// Also gives `peer` as its requests to the gate continue the trace, if there is one. That needs no spans here.
    pub(super) fn begin(peer: &Peer, method: &str, asked: &ToolCall) -> (Spans, Option<Peer>) {
        let meta =
            if asked.text.contains(PARENT) { asked.params().object("_meta") } else { Object::default() };
        let own = meta
            .text(PARENT)
            .map(|parent| TraceContext { parent, state: meta.text(STATE).unwrap_or_default() });
        let named = own.or_else(|| peer.trace.clone());
        let field = |key| named.as_ref().map(|it| if key == PARENT { &*it.parent } else { &*it.state });
        let incoming = Span::server(Name(method, &asked.name), field);
        if incoming.is_recording() {
            describe(&incoming, method, &asked.name);
            incoming.set("jsonrpc.request.id", asked.id.trim_matches('"'));
            incoming.set("network.transport", if peer.is_on_stdio() { "pipe" } else { "tcp" });
            asked.version.iter().for_each(|version| incoming.set("mcp.protocol.version", version));
        }
        let traced = incoming
            .context()
            .or(named)
            .map(|trace| Peer { guard: peer.guard.in_trace(&trace), ..peer.clone() });
        (Spans { incoming, outgoing: None }, traced)
    }

    pub(super) fn go_on(&mut self, method: &str, tool: &str) {
        describe(self.outgoing.insert(self.incoming.client(Name(method, tool))), method, tool);
    }

    /// `request` with the outgoing span as its parent, if there is one.
    pub(super) fn put_in(&self, request: &str) -> Option<String> {
        let TraceContext { parent, state } = self.outgoing.as_ref()?.context()?;
        let (message, parent, state) = (Object::parse(request)?, quoted(&parent), quoted(&state));
        let meta = message.object("params").object("_meta").with(PARENT, &parent).without(STATE);
        let meta = if state == r#""""# { meta } else { meta.with(STATE, &state) };
        let params = message.object("params").with("_meta", &meta.to_string()).to_string();
        Some(message.with("params", &params).to_string())
    }

    /// Ends the outgoing span. `response` has the server's `result` or `error`.
    pub(super) fn answered(&mut self, response: &Object) {
        let Some(outgoing) = self.outgoing.take().filter(Span::is_recording) else { return };
        let code = response.object("error").raw("code").and_then(|code| code.parse::<i64>().ok());
        for span in [&outgoing, &self.incoming] {
            if let Some(code) = code {
                span.set("rpc.response.status_code", code);
                span.fail(code);
            } else if response.object("result").is_true("isError") {
                span.fail("tool_error");
            }
        }
    }

    /// Ends the outgoing span, unless the server's answer has.
    pub(super) fn give_up(&mut self) {
        if let Some(outgoing) = self.outgoing.take() {
            [&outgoing, &self.incoming].into_iter().for_each(|span| span.fail("no_answer"));
        }
    }
}

/// A method, and the tool if it calls one.
struct Name<'a>(&'a str, &'a str);

impl std::fmt::Display for Name<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Name(method, tool) = *self;
        if method == TOOL_CALL { write!(out, "{method} {tool}") } else { out.write_str(method) }
    }
}

fn describe(span: &Span, method: &str, tool: &str) {
    span.set("mcp.method.name", method);
    if method == TOOL_CALL {
        span.set("gen_ai.operation.name", "execute_tool");
        span.set("gen_ai.tool.name", tool);
    }
}
