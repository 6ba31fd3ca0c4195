//! Decides what becomes of a `tools/call`.

use mitr_client::Error;
use mitr_client::api::{ListStopsRequest, RecheckRequest};

use super::answer::Answer;
use super::holds;
use super::message::ToolCall;
use super::own_tools::OwnTool;
use super::peer::Peer;
use super::process::POLL_TIME;
use super::proxy::{Awaited, Proxy};
use super::questions::{Reply, ToClient};
use super::running::{Running, report};
use super::spans::Spans;
use crate::guard::{Call, Refusal, User};
use crate::json::without_bom;
use crate::outcome::Outcome;

pub(super) enum Judged {
    /// Send the call as it came.
    Run,
    /// Send this tool and these arguments in its place.
    RunAs { name: String, args: String },
    /// Send nothing, and give the client this response.
    Answer(String),
    /// Send nothing. The client wants no response.
    Cancelled,
}

/// Why a call does not run now.
enum Stopped {
    Answer(Answer),
    /// The client is to send it again with its user's answer to this question.
    Question(String),
}

impl From<Answer> for Stopped {
    fn from(answer: Answer) -> Stopped {
        Stopped::Answer(answer)
    }
}

impl Proxy {
    /// `asked` must have been admitted. It came as a request of this `method`.
    pub(super) async fn judge(
        &self,
        peer: &Peer,
        method: &str,
        asked: &ToolCall,
        to_client: &ToClient,
    ) -> Judged {
        let (mut spans, traced) = Spans::begin(peer, method, asked);
        let peer = traced.as_ref().unwrap_or(peer);
        let ruling = spans.incoming.around(self.rule(peer, asked, to_client)).await;
        let (key, mut pending) = (peer.request(&asked.id), self.pending.lock());
        let is_cancelled = pending.remove(&key).is_some_and(|pending| pending.is_cancelled);
        let running = match ruling {
            Ok(running) => running,
            Err(_) if is_cancelled => return Judged::Cancelled,
            Err(Stopped::Answer(answer)) => {
                return Judged::Answer(self.own_tasks.respond(peer, asked, answer));
            }
            Err(Stopped::Question(why)) => {
                return Judged::Answer(self.questions.require_input(peer, asked, &why));
            }
        };
        let judged = &running.call.request;
        let name = judged.tool.strip_prefix(&peer.guard.options.prefix).unwrap_or(&judged.tool);
        let args = running.masked.as_ref().unwrap_or(&judged.args);
        let judged = if peer.is_shadow()
            || (name == asked.name && *args == asked.args && !asked.answers_the_proxy())
        {
            Judged::Run
        } else {
            Judged::RunAs { name: name.to_owned(), args: args.clone() }
        };
        spans.go_on(method, name);
        let running = Running { guard: peer.guard.clone(), spans, ..running };
        pending.follow(key, Awaited::Result(Box::new(running)), is_cancelled);
        judged
    }

    /// `request`, which goes out for `asked`, as it continues the trace. `None` unless spans are sent.
    pub(super) fn traced(&self, peer: &Peer, asked: &ToolCall, request: &[u8]) -> Option<String> {
        if !mitr_telemetry::is_on() {
            return None;
        }
        match &self.pending.lock().get_mut(&peer.request(&asked.id))?.awaited {
            Awaited::Result(running) => running.spans.put_in(without_bom(request).ok()?),
            _ => None,
        }
    }

    /// Ask this last before a judged call is sent. If it was cancelled meanwhile, it is given up and must not be.
    pub(super) async fn withdraws(&self, peer: &Peer, asked: &ToolCall) -> bool {
        let is_cancelled = self.is_cancelled(peer, asked);
        if is_cancelled {
            let running = self.abandon(peer, std::slice::from_ref(&asked.id)).pop();
            report(running.map(|running| running.stopped(Outcome::not_run("cancelled")))).await;
        }
        is_cancelled
    }

    fn is_cancelled(&self, peer: &Peer, asked: &ToolCall) -> bool {
        !peer.is_shadow()
            && self
                .pending
                .lock()
                .get_mut(&peer.request(&asked.id))
                .is_some_and(|pending| pending.is_cancelled)
    }

    async fn cancellation(&self, peer: &Peer, asked: &ToolCall) {
        while !self.is_cancelled(peer, asked) {
            tokio::time::sleep(POLL_TIME).await;
        }
    }

    async fn rule(&self, peer: &Peer, asked: &ToolCall, to_client: &ToClient) -> Result<Running, Stopped> {
        // Only a call without a handshake can go several round trips.
        let sent = asked.version.as_ref().map(|_| asked.tool_and_args());
        if let (Some(sent), Some(state)) = (&sent, &asked.state)
            && let Some(running) = self.unpause(peer, sent, state)
        {
            return Ok(self.go_on(peer, running, state).await?);
        }
        let called = OwnTool::called(&asked.name, peer);
        let (mut call, holder) = match called {
            Some(OwnTool::Queue) => holds::to_queue(self, peer, asked)?,
            Some(OwnTool::Resume) => holds::to_resume(peer, asked).await?,
            Some(OwnTool::Revoke) => return Err(holds::revoke(peer, asked).await?.into()),
            None => (peer.call(&asked.name, &asked.args), peer.holder.clone()),
        };
        if let Some(words) = &asked.words {
            call.set_words(words);
        }
        if called.is_none() && !peer.is_shadow() && self.questions.can_ask(peer, asked) {
            call.with_user(User::Present);
        }
        let mut reply = self.questions.reply_in(peer, asked);
        let decided = loop {
            // A decision would use up a signed hold.
            if self.is_cancelled(peer, asked) {
                return Err(Answer::cancelled().into());
            }
            let decided = match reply {
                None => peer.guard.decide(&mut call).await,
                Some(Reply::Approved) => break peer.guard.decide(call.with_user(User::Approved)).await,
                Some(Reply::Nobody) => break peer.guard.decide(call.with_user(User::Absent)).await,
                Some(Reply::Declined) => {
                    peer.guard.finish(&call, Outcome::Unknown).await;
                    return Err(Answer::declined().into());
                }
            };
            reply = match decided.as_ref().err().and_then(Refusal::question) {
                None => break decided,
                Some(why) if asked.version.is_some() => return Err(Stopped::Question(why.to_owned())),
                Some(why) => tokio::select! {
                    reply = self.questions.ask(peer, asked, why, to_client) => Some(reply),
                    () = self.cancellation(peer, asked) => Some(Reply::Nobody),
                },
            };
        };
        match decided {
            Ok(masked) => {
                let (guard, asked) = (peer.guard.clone(), sent.unwrap_or_default());
                Ok(Running { guard, call, masked, asked, has_begun: false, spans: Spans::default() })
            }
            Err(refusal) => {
                if let Refusal::Verdict(decision) = &refusal {
                    let bytes = call.bytes();
                    self.refused.lock().insert(peer.own(decision.seq.to_string()), call, bytes);
                }
                Err(Answer::refusal(&refusal, called, peer, &holder).into())
            }
        }
    }

    fn unpause(&self, peer: &Peer, sent: &str, state: &str) -> Option<Running> {
        let (key, mut paused) = (peer.own(Running::round_key(sent, state)), self.paused.lock());
        let alike = paused.get_mut(&key)?;
        let running = alike.pop();
        if alike.is_empty() {
            paused.remove(&key);
        }
        running
    }

    async fn go_on(&self, peer: &Peer, running: Running, state: &str) -> Result<Running, Answer> {
        if peer.is_shadow() {
            return Ok(running);
        }
        match may_go_on(peer, &running).await {
            Ok(true) => Ok(running),
            Ok(false) => {
                Err(Answer::failed("Not run: the gate has stopped this call since it began.".into()))
            }
            Err(error) => {
                self.pause(peer, running, state);
                Err(error.into())
            }
        }
    }
}

/// Has the call judged again, which spends nothing.
async fn may_go_on(peer: &Peer, running: &Running) -> Result<bool, Error> {
    match peer.guard.ask_informed(RecheckRequest { call: Some(running.call.to_request()) }).await {
        Ok(again) => Ok(again.proceed && again.args == running.masked.as_deref().unwrap_or_default()),
        Err(error) if matches!(&*error.code, "version_min" | "no_such_route" | "unknown_id") => {
            may_go_on_by_its_id(peer, &running.call).await
        }
        Err(error) => Err(error),
    }
}

/// For a cluster at version 1, where repeating the id finds only a freeze or a revoked token. An id that has expired
/// is decided afresh.
async fn may_go_on_by_its_id(peer: &Peer, call: &Call) -> Result<bool, Error> {
    let decision = peer.guard.ask_informed(call.to_request()).await?;
    if decision.proceed || !decision.repeated {
        return Ok(decision.proceed);
    }
    // A repeat proceeds only for a minute, and a person may take longer over a question.
    let freezes = peer.guard.ask(ListStopsRequest {}).await?.freezes;
    Ok(freezes.iter().all(|freeze| freeze.tool.as_ref().is_some_and(|tool| *tool != call.request.tool)))
}
