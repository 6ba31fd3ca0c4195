//! A request, checked and named.

use std::sync::Arc;

use mitr_format::{Caller, Confirmation, Digest, Hold, Identity, Limit, SessionKey, Settings, Version};
use mitr_policy::json::{self, JsonError};
use mitr_state::View;
use serde_json::Value as Json;

use crate::keys::{Purpose, canonical};
use crate::{Error, Gate};

/// For JSON that has passed the cluster's own limit before, or that no setting applies to.
pub(crate) const DEPTH_MAX: usize = 100;

const WORDS_BYTES_MAX: usize = 256 << 10;
const REASON_BYTES_MAX: usize = 1024;

/// A request to decide a call. An empty `args` or `context` is `{}`.
#[derive(Clone, Debug, Default)]
pub struct ToolCall {
    pub id: String,
    pub session: String,
    pub tool: String,
    pub args: String,
    pub context: String,
    pub queue: bool,
    /// Resumes this hold, in place of `tool`, `args` and `context`.
    pub hold: Option<String>,
    /// What the adapter says of its user: `possible`, `asked` or `approved`.
    pub confirmation: Option<String>,
    /// The user's own words. They are read for this call, and never kept.
    pub request: String,
    /// What the agent says that the call is for. Only a hold keeps it.
    pub reason: String,
}

#[expect(clippy::large_enum_variant, reason = "it lives for a moment, and a box would cost each call")]
pub(crate) enum Opened {
    /// Its id is known.
    Repeat(Identity),
    New(Request),
}

pub(crate) struct Request {
    pub(crate) call: Arc<ToolCall>,
    pub(crate) agent: Arc<Caller>,
    pub(crate) identity: Identity,
    pub(crate) session: SessionKey,
    pub(crate) tool: String,
    /// The tool's name as the journal shows it.
    pub(crate) label: String,
    pub(crate) args: Json,
    pub(crate) context: Json,
    pub(crate) hold: Option<Hold>,
    /// The adapter's word, if it counts. `Needed` offers to ask the user, should that be needed.
    pub(crate) confirmation: Option<Confirmation>,
}

impl Gate {
    pub(crate) fn open(
        &self,
        view: &mut View,
        settings: &Settings,
        agent: &Arc<Caller>,
        call: &Arc<ToolCall>,
    ) -> Result<Opened, Error> {
        check_name("id", &call.id, settings)?;
        check_name("session", &call.session, settings)?;
        if call.hold.is_none() || !call.tool.is_empty() {
            check_name("tool", &call.tool, settings)?;
        }
        for (field, text, limit) in
            [("request", &call.request, WORDS_BYTES_MAX), ("reason", &call.reason, REASON_BYTES_MAX)]
        {
            if text.len() > limit {
                return Err(Error::Malformed(format!("`{field}` passes its limit of {limit} bytes")));
            }
        }
        let (args, context) =
            (bounded("args", &call.args, settings)?, bounded("context", &call.context, settings)?);
        let label = self.label(&call.tool).into_owned();
        let fingerprint = self.fingerprint_of(&label, &args);
        let hold = call.hold.as_deref().unwrap_or_default();
        let confirmation = confirmation(call)?.filter(|_| agent.may_confirm);
        // A call without one keeps the digest that release 0.1 gives it.
        let flags = [call.queue.into(), confirmation.map_or(0, |word| word as u8)];
        let parts = [
            call.session.as_bytes(),
            &fingerprint.0,
            &canonical(&context),
            flags.split_at(1 + usize::from(confirmation.is_some())).0,
            hold.as_bytes(),
        ];
        let identity = Identity {
            request: self.request(&agent.name, &call.id),
            call: self.digest(Purpose::Call, &parts),
            fingerprint,
        };
        if view.attempt(&identity.request).is_some() {
            return Ok(Opened::Repeat(identity));
        }
        let session = SessionKey { agent: agent.name.clone(), name: self.label(&call.session).into_owned() };
        let mut request = Request {
            call: call.clone(),
            agent: agent.clone(),
            identity,
            session,
            tool: call.tool.clone(),
            label,
            args,
            context,
            hold: None,
            confirmation,
        };
        if call.hold.is_some() {
            let found = view.hold(hold.parse().map_err(|_| Error::NoSuchHold)?);
            self.resume(
                &mut request,
                found.filter(|hold| hold.session.agent == agent.name).ok_or(Error::NoSuchHold)?,
            )?;
        }
        Ok(Opened::New(request))
    }

    /// What lets the same call find its hold again, from any session.
    pub(crate) fn hold_key(&self, request: &Request) -> Digest {
        let parts =
            [request.agent.name.as_bytes(), &request.identity.fingerprint.0, &canonical(&request.context)];
        self.digest(Purpose::Hold, &parts)
    }

    /// What to tell the agent, if a person rejected the same call from this session.
    pub(crate) fn rejection(&self, view: &mut View, request: &Request) -> Option<Arc<str>> {
        let may_be_kept = request.hold.is_none() && view.settings().version() > Version::V1;
        may_be_kept.then(|| view.rejection(&request.session, &self.hold_key(request))).flatten()
    }

    fn resume(&self, request: &mut Request, hold: Hold) -> Result<(), Error> {
        let args = object("args", &hold.call.args, DEPTH_MAX)?;
        let context = object("context", &hold.call.context, DEPTH_MAX)?;
        let differs = |sent: &Json, held: &Json| {
            sent.as_object().is_some_and(|sent| !sent.is_empty()) && canonical(sent) != canonical(held)
        };
        if differs(&request.context, &context) {
            return Err(Error::OtherContext);
        }
        if differs(&request.args, &args) || !request.tool.is_empty() && request.tool != hold.tool {
            return Err(Error::Malformed(
                "`tool` and `args` are not the hold's; leave them out to resume it".into(),
            ));
        }
        request.identity.fingerprint = self.fingerprint_of(&hold.tool, &args);
        (request.tool, request.label) = (hold.tool.clone(), hold.tool.clone());
        (request.args, request.context) = (args, context);
        request.hold = Some(hold);
        Ok(())
    }
}

fn confirmation(call: &ToolCall) -> Result<Option<Confirmation>, Error> {
    Ok(Some(match call.confirmation.as_deref() {
        None => return Ok(None),
        Some("possible") => Confirmation::Needed,
        Some("asked") => Confirmation::Asked,
        Some("approved") => Confirmation::Approved,
        Some(_) => return Err(Error::Malformed("`confirmation` must be possible, asked or approved".into())),
    }))
}

pub(crate) fn check_name(field: &str, name: &str, settings: &Settings) -> Result<(), Error> {
    match name.is_empty() {
        true => Err(Error::Malformed(format!("`{field}` is required"))),
        false => check_size(name, Limit::NameBytes, settings),
    }
}

fn check_size(text: &str, limit: Limit, settings: &Settings) -> Result<(), Error> {
    if text.len() > settings.size(limit) {
        Err(Error::OverLimit(limit, settings.value(limit)))
    } else {
        Ok(())
    }
}

/// Arguments or a context, within the cluster's limits.
pub(crate) fn bounded(field: &str, text: &str, settings: &Settings) -> Result<Json, Error> {
    check_size(text, Limit::ArgsBytes, settings)?;
    object(field, text, settings.size(Limit::JsonDepth))
}

/// A JSON object. Nothing, and null, are the empty one.
pub(crate) fn object(field: &str, text: &str, depth_max: usize) -> Result<Json, Error> {
    match value(field, text, depth_max)? {
        Json::Null => Ok(Json::Object(Default::default())),
        object @ Json::Object(_) => Ok(object),
        _ => Err(Error::Malformed(format!("`{field}` must be a JSON object"))),
    }
}

pub(crate) fn value(field: &str, text: &str, depth_max: usize) -> Result<Json, Error> {
    if text.is_empty() {
        return Ok(Json::Null);
    }
    json::parse(text, depth_max).map_err(|error| match error {
        JsonError::TooDeep { limit } => Error::OverLimit(Limit::JsonDepth, limit as u64),
        other => Error::Malformed(format!("in `{field}`: {other}")),
    })
}
