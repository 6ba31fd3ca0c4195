//! Decides what becomes of a `tools/call`.

use std::time::Duration;

use mitr_client::api::{ListStopsRequest, RevokeHoldRequest, ShowHoldRequest};
use mitr_client::{Error, ErrorKind, fresh_id};

use super::answer::{Answer, QUEUE, RESUME, REVOKE};
use super::message::ToolCall;
use super::proxy::{Awaited, GATE_TIMEOUT, Peer, Pending, Proxy, Running};
use crate::guard::{Call, Refusal};
use crate::json::{Object, canonical};

const RESUME_WAIT: Duration = Duration::from_secs(5);

pub(super) enum Judged {
    /// Send the call as it came.
    Run,
    /// Send this tool and these arguments in its place.
    RunAs { name: String, args: String },
    /// Send nothing, and give the client this response.
    Answer(String),
}

impl Proxy {
    /// `asked` must have been admitted.
    pub(super) async fn judge(&self, peer: &Peer, asked: &ToolCall) -> Judged {
        let ruling = self.rule(peer, asked).await;
        let (key, mut pending) = (peer.request(&asked.id), self.pending.lock());
        let is_cancelled = pending.remove(&key).is_some_and(|pending| pending.is_cancelled);
        let running = match ruling {
            Ok(running) => running,
            Err(answer) => return Judged::Answer(answer.to(asked)),
        };
        let judged = &running.call.request;
        let name = judged.tool.strip_prefix(&peer.guard.options.prefix).unwrap_or(&judged.tool);
        let args = running.masked.as_ref().unwrap_or(&judged.args);
        let judged = if peer.is_shadow() || (name == asked.name && *args == asked.args) {
            Judged::Run
        } else {
            Judged::RunAs { name: name.to_owned(), args: args.clone() }
        };
        let bytes = running.bytes();
        pending.insert(key, Pending { awaited: Awaited::Result(Box::new(running)), is_cancelled }, bytes);
        judged
    }

    async fn rule(&self, peer: &Peer, asked: &ToolCall) -> Result<Running, Answer> {
        // Only a call without a handshake can go several round trips.
        let sent = asked.version.as_ref().map(|_| format!("{:?}{}", asked.name, canonical(&asked.args)));
        if let (Some(sent), Some(state)) = (&sent, &asked.state)
            && let Some(running) = self.unpause(peer, sent, state)
        {
            return self.go_on(peer, running, state).await;
        }
        let mut call = match asked.name.as_str() {
            QUEUE if !peer.is_shadow() => self.refused_call(peer, asked)?,
            RESUME if !peer.is_shadow() => self.held_call(peer, asked).await?,
            REVOKE if !peer.is_shadow() => {
                return Err(revoke(peer, asked).await.unwrap_or_else(|answer| answer));
            }
            name => peer.guard.call(&peer.session, name, &asked.args),
        };
        match peer.guard.decide(&mut call).await {
            Ok(masked) => Ok(Running { call, masked, asked: sent.unwrap_or_default() }),
            Err(refusal) => {
                if let Refusal::Verdict(decision) = &refusal {
                    let bytes = call.request.args.len();
                    self.refused.lock().insert(peer.own(decision.seq.to_string()), call, bytes);
                }
                Err(refusal.into())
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
        match may_go_on(peer, &running.call).await {
            Ok(true) => Ok(running),
            Ok(false) => {
                Err(Answer::failed("Not run: the gate has stopped this call since it began.".into()))
            }
            Err(error) => {
                self.pause(peer, running, state);
                Err(Refusal::NoVerdict(error).into())
            }
        }
    }

    fn refused_call(&self, peer: &Peer, asked: &ToolCall) -> Result<Call, Answer> {
        let decision = argument(asked, "decision")?;
        let call = self.refused.lock().get_mut(&peer.own(decision.clone())).cloned();
        let mut call = call.ok_or_else(|| {
            Answer::failed(format!(
                "Decision {decision} is no recent refusal of this session by this server. Make the call again, \
                 and queue the decision that it names."
            ))
        })?;
        (call.request.id, call.request.queue, call.request.hold) = (fresh_id(), true, None);
        Ok(call)
    }

    async fn held_call(&self, peer: &Peer, asked: &ToolCall) -> Result<Call, Answer> {
        let id = argument(asked, "hold")?;
        let show = ShowHoldRequest { hold: id.clone(), wait_ms: RESUME_WAIT.as_millis() as u32 };
        let client = peer.guard.client().map_err(Refusal::NoVerdict)?;
        // One of several nodes gets a third of the time, and the wait must fit in that.
        let hold = client.with_timeout(GATE_TIMEOUT + 2 * RESUME_WAIT).call(show).await;
        let hold = hold.map_err(|error| hold_error(&id, error))?;
        let Some(name) = hold.tool.strip_prefix(&peer.guard.options.prefix) else {
            return Err(Answer::failed(format!("Hold {id} is for {}, a tool of another server.", hold.tool)));
        };
        if self.pending.lock().get_mut(&peer.request(&asked.id)).is_none_or(|pending| pending.is_cancelled) {
            return Err(Answer::failed(format!("Cancelled. Hold {id} stays open.")));
        }
        let mut call = peer.guard.call(&peer.session, name, &hold.args);
        (call.request.context, call.request.hold) = (hold.context, Some(id));
        Ok(call)
    }
}

/// Repeats the call's id, which spends nothing but finds a freeze or a revoked token.
async fn may_go_on(peer: &Peer, call: &Call) -> Result<bool, Error> {
    let decision = peer.guard.ask(call.to_request()).await?;
    if decision.proceed || !decision.repeated {
        return Ok(decision.proceed);
    }
    // A repeat proceeds only for a minute, and a person may take longer over a question.
    let freezes = peer.guard.ask(ListStopsRequest {}).await?.freezes;
    Ok(freezes.iter().all(|freeze| freeze.tool.as_ref().is_some_and(|tool| *tool != call.request.tool)))
}

async fn revoke(peer: &Peer, asked: &ToolCall) -> Result<Answer, Answer> {
    let id = argument(asked, "hold")?;
    peer.guard.ask(RevokeHoldRequest { hold: id.clone() }).await.map_err(|error| hold_error(&id, error))?;
    Ok(Answer::done(format!("Hold {id} is withdrawn. Its call will not run.")))
}

/// Models write a number for a string, and the reverse.
fn argument(asked: &ToolCall, name: &str) -> Result<String, Answer> {
    let args = Object::parse(&asked.args).unwrap_or_default();
    let value = args.text(name).or_else(|| args.raw(name).map(str::to_owned));
    value.ok_or_else(|| Answer::failed(format!("{} needs the argument `{name}`.", asked.name)))
}

fn hold_error(id: &str, error: Error) -> Answer {
    match error.kind {
        ErrorKind::NotFound => Answer::failed(format!(
            "Hold {id} is not open: it was used, rejected or revoked, or has expired."
        )),
        _ => Refusal::NoVerdict(error).into(),
    }
}
