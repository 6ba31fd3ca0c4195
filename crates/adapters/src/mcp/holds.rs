//! What the proxy's own tools do.

use std::time::Duration;

use mitr_client::api::{Hold, RevokeHoldRequest, ShowHoldRequest};
use mitr_client::{Error, ErrorKind};
use serde_json::{Map, Value};

use super::answer::Answer;
use super::holder::Holder;
use super::message::ToolCall;
use super::own_tools::OwnTool;
use super::peer::{GATE_TIMEOUT, Peer};
use super::proxy::Proxy;
use crate::guard::{Call, MARK_KEY, PIN_KEY, User};
use crate::json::Object;

const RESUME_WAIT: Duration = Duration::from_secs(5);

/// The tool that `asked`, a call of `own`, may run, as the policy knows it.
pub(super) async fn tool_behind(
    proxy: &Proxy,
    peer: &Peer,
    own: OwnTool,
    asked: &ToolCall,
) -> Option<String> {
    match own {
        OwnTool::Queue => {
            let key = peer.own(argument(asked, "decision").ok()?);
            Some(proxy.refused.lock().get_mut(&key)?.request.tool.clone())
        }
        OwnTool::Resume => Some(own_hold(peer, asked, Duration::ZERO).await.ok()?.0.tool),
        OwnTool::Revoke => None,
    }
}

/// The refused call that `asked` names, to be queued.
pub(super) fn to_queue(proxy: &Proxy, peer: &Peer, asked: &ToolCall) -> Result<(Call, Holder), Answer> {
    let decision = argument(asked, "decision")?;
    let call = proxy.refused.lock().get_mut(&peer.own(decision.clone())).cloned();
    let holder = call.as_ref().and_then(|call| peer.holder.claim(call.mark.as_deref(), key(asked)));
    let (mut call, holder) = call.zip(holder).ok_or_else(|| {
        Answer::failed(format!(
            "Decision {decision} is no recent refusal of this client by this server. Make the call again, and \
             queue it as its refusal says."
        ))
    })?;
    call.with_user(User::Absent);
    (call.request.queue, call.request.hold, call.pin) = (true, None, peer.pin.clone());
    Ok((call, holder))
}

/// The held call that `asked` names, once it is signed or the wait is over.
pub(super) async fn to_resume(peer: &Peer, asked: &ToolCall) -> Result<(Call, Holder), Answer> {
    let (hold, holder, mut context) = own_hold(peer, asked, RESUME_WAIT).await?;
    // The gate refuses the hold if its pin is no longer the tool's.
    let pin = context.remove(PIN_KEY).and(peer.pin.clone());
    let (Hold { id, tool, args, .. }, options) = (hold, &peer.guard.options);
    let Some(name) = tool.strip_prefix(&options.prefix) else {
        return Err(Answer::failed(format!("Hold {id} is for {tool}, a tool of another server.")));
    };
    if context != options.context {
        return Err(Answer::failed(format!(
            "Not run (other_context): hold {id} was queued under another context than this server's."
        )));
    }
    let mut call = peer.call(name, &args);
    (call.request.hold, call.mark, call.pin) = (Some(id), holder.mark.clone(), pin);
    Ok((call, holder))
}

pub(super) async fn revoke(peer: &Peer, asked: &ToolCall) -> Result<Answer, Answer> {
    let (Hold { id, .. }, ..) = own_hold(peer, asked, Duration::ZERO).await?;
    peer.guard.ask(RevokeHoldRequest { hold: id.clone() }).await.map_err(|error| hold_error(&id, error))?;
    Ok(Answer::done(format!("Hold {id} is withdrawn. Its call will not run.")))
}

/// The hold that `asked` names if it is this client's, with its context less its mark.
async fn own_hold(
    peer: &Peer,
    asked: &ToolCall,
    wait: Duration,
) -> Result<(Hold, Holder, Map<String, Value>), Answer> {
    let id = argument(asked, "hold")?;
    let show = ShowHoldRequest { hold: id.clone(), wait_ms: wait.as_millis() as u32 };
    // One of several nodes gets a third of the time, and the wait must fit in that.
    let hold = peer.guard.client()?.with_timeout(GATE_TIMEOUT + 2 * wait).call(show).await;
    let hold = hold.map_err(|error| hold_error(&id, error))?;
    let mut context: Map<String, Value> = serde_json::from_str(&hold.context).unwrap_or_default();
    let holder = match context.remove(MARK_KEY) {
        // Another sort of adapter queued it in this client's session.
        None if hold.session == peer.session && !peer.holder.is_unknown => Some(Holder::default()),
        mark => peer.holder.claim(mark.as_ref().and_then(Value::as_str), key(asked)),
    };
    let holder = holder.ok_or_else(|| {
        Answer::failed(format!("Hold {id} is another client's. If it came with a `key`, give that too."))
    })?;
    Ok((hold, holder, context))
}

fn key(asked: &ToolCall) -> Option<String> {
    argument(asked, "key").ok()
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
            "Hold {id} is not open: it was used, rejected or revoked, or has expired. If it was rejected, the same call is told why."
        )),
        _ => error.into(),
    }
}
