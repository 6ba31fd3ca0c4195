//! One call's dealings with the gate, from its decision to its report.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mitr_client::api::{DecideRequest, DecideResponse, ReportRequest};
use mitr_client::{Client, Error, ErrorKind, Rpc, fresh_id};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tracing::warn;

use crate::json::{Object, quoted};
use crate::outcome::Outcome;
use crate::trace;

const SHADOW_TIMEOUT: Duration = Duration::from_secs(1);
/// After the gate failed to answer, a shadow does not ask it for this long.
const SHADOW_REST: Duration = Duration::from_secs(5);

/// What every adapter can be told.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Changes no call, whatever the gate says and whether or not it answers.
    pub shadow: bool,
    /// Holds a call that lacks only signatures.
    pub queue: bool,
    /// Names the session, in place of the adapter's own choice.
    pub session: Option<String>,
    /// Stands before each tool's name in the policy.
    pub prefix: String,
    pub context: Map<String, Value>,
    /// A file of traces to which each call is added.
    pub record: Option<PathBuf>,
}

#[derive(Clone)]
pub(crate) struct Guard {
    /// Without a client, each call fails with the reason.
    client: Result<Client, Error>,
    pub(crate) options: Arc<Options>,
    resting_until: Arc<Mutex<Instant>>,
}

/// One attempt to run a tool.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Call {
    /// With `hold`, the tool and arguments are the hold's.
    pub(crate) request: DecideRequest,
    /// The gate let it proceed, and expects its report.
    proceeded: bool,
}

/// Why a call may not run.
pub(crate) enum Refusal {
    Verdict(Box<DecideResponse>),
    NoVerdict(Error),
}

impl Guard {
    pub(crate) fn new(client: Result<Client, Error>, options: Options, timeout: Duration) -> Guard {
        let timeout = if options.shadow { SHADOW_TIMEOUT } else { timeout };
        Guard {
            client: client.map(|client| client.with_timeout(timeout)),
            options: Arc::new(options),
            resting_until: Arc::new(Mutex::new(Instant::now())),
        }
    }

    pub(crate) fn with_token(&self, token: &str) -> Guard {
        Guard { client: self.client.clone().and_then(|client| client.with_token(token)), ..self.clone() }
    }

    /// `tool` is the name without the prefix, and `args` JSON text.
    pub(crate) fn call(&self, session: &str, tool: &str, args: &str) -> Call {
        let Options { prefix, context, queue, shadow, .. } = &*self.options;
        let request = DecideRequest {
            id: fresh_id(),
            session: session.to_owned(),
            tool: format!("{prefix}{tool}"),
            args: args.to_owned(),
            context: Value::from(context.clone()).to_string(),
            queue: *queue && !shadow,
            hold: None,
        };
        Call { request, proceeded: false }
    }

    /// If the call may run, gives the arguments to run in place of its own, if there are any.
    pub(crate) async fn decide(&self, call: &mut Call) -> Result<Option<String>, Refusal> {
        let refusal = match self.ask(call.to_request()).await {
            Ok(decision) if decision.proceed => {
                call.proceeded = true;
                return Ok(Some(decision.args).filter(|args| !args.is_empty() && !self.options.shadow));
            }
            Ok(decision) => Refusal::Verdict(Box::new(decision)),
            Err(error) => Refusal::NoVerdict(error),
        };
        // A verdict's text quotes the arguments, which do not belong in a log.
        match &refusal {
            Refusal::NoVerdict(error) => warn!("the gate gave no verdict: {error}"),
            Refusal::Verdict(decision) if self.options.shadow => {
                warn!("shadow: the call of decision {} would not have run", decision.seq);
            }
            Refusal::Verdict(_) => {}
        }
        if self.options.shadow {
            return Ok(None);
        }
        self.record(call, &Outcome::Unknown).await;
        Err(refusal)
    }

    /// Never fails: the call has run, and its caller must get the result.
    pub(crate) async fn finish(&self, call: &Call, outcome: Outcome) {
        self.record(call, &outcome).await;
        let (ok, result) = match outcome {
            Outcome::Succeeded(result) if call.proceeded => (Some(true), result),
            Outcome::Failed(result) if call.proceeded => (Some(false), result),
            _ => return,
        };
        let DecideRequest { id, args, .. } = &call.request;
        let report = || ReportRequest { id: id.clone(), args: args.clone(), ok, ..Default::default() };
        let mut answer = self.ask(ReportRequest { result, ..report() }).await;
        if answer
            .as_ref()
            .is_err_and(|error| matches!(error.kind, ErrorKind::TooLarge | ErrorKind::Malformed))
        {
            // The gate must still forget what this result would have replaced.
            answer = self.ask(ReportRequest { result_too_large: true, ..report() }).await;
        }
        if let Err(error) = answer {
            warn!("the result of {id} was not reported: {error}");
        }
    }

    pub(crate) fn client(&self) -> Result<&Client, Error> {
        self.client.as_ref().map_err(Clone::clone)
    }

    pub(crate) async fn ask<R: Rpc>(&self, request: R) -> Result<R::Response, Error> {
        if Instant::now() < *self.resting_until.lock() {
            return Err(ErrorKind::Unavailable.error("unreachable", "it did not answer a moment ago"));
        }
        let answer = self.client()?.call(request).await;
        if self.options.shadow && answer.as_ref().is_err_and(|error| error.kind == ErrorKind::Unavailable) {
            *self.resting_until.lock() = Instant::now() + SHADOW_REST;
        }
        answer
    }

    async fn record(&self, call: &Call, outcome: &Outcome) {
        let Some(path) = self.options.record.clone() else { return };
        let DecideRequest { session, tool, args, context, .. } = &call.request;
        let (result, error) = match outcome {
            Outcome::Succeeded(result) => (result.as_str(), "false"),
            Outcome::Failed(result) => (result.as_str(), "true"),
            Outcome::Unknown => ("null", "true"),
        };
        let (session, tool) = (session.clone(), quoted(tool));
        let mut entry = Object::default().with("tool", &tool).with("args", args);
        if context.len() > "{}".len() {
            entry = entry.with("context", context);
        }
        let entry = entry.with("result", result).with("error", error).to_string();
        let written = tokio::task::spawn_blocking(move || trace::append(&path, &session, &entry)).await;
        if let Ok(Err(error)) = written {
            warn!("a call was not recorded: {error}");
        }
    }
}

impl Call {
    pub(crate) fn to_request(&self) -> DecideRequest {
        let DecideRequest { id, session, hold, .. } = &self.request;
        match hold {
            None => self.request.clone(),
            Some(_) => DecideRequest {
                id: id.clone(),
                session: session.clone(),
                hold: hold.clone(),
                ..Default::default()
            },
        }
    }
}

impl Refusal {
    /// The hold that the call waits in.
    pub(crate) fn hold(&self) -> Option<&str> {
        match self {
            Refusal::Verdict(decision) if decision.verdict == "hold" => decision.hold.as_deref(),
            _ => None,
        }
    }

    /// For the model to read. It is never empty, since Codex takes that for consent.
    pub(crate) fn text(&self) -> String {
        match self {
            Refusal::NoVerdict(error) => {
                format!("Not run: the gate gave no verdict ({}): {error}", error.code)
            }
            Refusal::Verdict(decision) => match &decision.retry_of {
                Some(retry_of) if !retry_of.text.trim().is_empty() => retry_of.text.clone(),
                _ => format!("The gate did not let this call run (decision {}).", decision.seq),
            },
        }
    }
}
