//! One call's dealings with the gate, from its decision to its report.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use mitr_client::api::{DecideRequest, DecideResponse, Receipt, ReportRequest};
use mitr_client::{Client, Error, ErrorKind, Rpc, fresh_id};
use mitr_telemetry::{Span, TraceContext};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tracing::warn;

use crate::json::{Object, quoted};
use crate::outcome::Outcome;
use crate::{trace, words};

const SHADOW_TIMEOUT: Duration = Duration::from_secs(1);
/// After the gate failed to answer, a shadow does not ask it for this long.
const SHADOW_REST: Duration = Duration::from_secs(5);
/// A longer result may itself be why its report does not get through.
const SMALL_RESULT_BYTES_MAX: usize = 64 << 10;
/// Where a call's context has its [`Call::mark`].
pub(crate) const MARK_KEY: &str = "mitr_client";
/// Where it has its [`Call::pin`].
pub(crate) const PIN_KEY: &str = "mitr_pin";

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
    /// The token or the name of a caller whose own token stands in for the adapter's.
    caller: Option<String>,
    /// The caller may come back with another token.
    is_renewed: bool,
    /// Reports that the gate has not taken yet, by their ids, each with its `caller`.
    owed: Arc<Mutex<HashMap<String, Owed>>>,
}

type Owed = (Option<String>, ReportRequest);

/// One attempt to run a tool.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Call {
    /// With `hold`, the tool and arguments are the hold's.
    pub(crate) request: DecideRequest,
    /// The gate let it proceed, and expects its report.
    proceeded: bool,
    /// What the gate has to tell the model beside the result, such as what was masked.
    pub(crate) notice: Option<String>,
    /// Sets it apart from the same call by another client with the same token.
    #[serde(skip)]
    pub(crate) mark: Option<String>,
    /// The digest of the tool's description and schema.
    #[serde(skip)]
    pub(crate) pin: Option<String>,
    /// Other clients would be judged by its facts.
    #[serde(skip)]
    pub(crate) teaches_nothing: bool,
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
            caller: None,
            is_renewed: false,
            owed: Arc::default(),
        }
    }

    pub(crate) fn with_token(&self, token: &str) -> Guard {
        let client = self.client.clone().and_then(|client| client.with_token(token));
        Guard { client, caller: Some(token.to_owned()), ..self.clone() }
    }

    /// What it owes is then delivered with whatever token the agent `name` brings next.
    pub(crate) fn renewed_by(self, name: &str) -> Guard {
        Guard { caller: Some(name.to_owned()), is_renewed: true, ..self }
    }

    pub(crate) fn in_trace(&self, TraceContext { parent, state }: &TraceContext) -> Guard {
        let client = self.client().map(|client| client.with_trace(parent, state));
        Guard { client, ..self.clone() }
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
            ..DecideRequest::default()
        };
        Call { request, proceeded: false, notice: None, mark: None, pin: None, teaches_nothing: false }
    }

    /// If the call may run, gives the arguments to run in place of its own, if there are any.
    pub(crate) async fn decide(&self, call: &mut Call) -> Result<Option<String>, Refusal> {
        let answer = self.ask_informed(call.to_request()).await;
        match &answer {
            Ok(decision) => Span::current().decided(&decision.verdict, decision.seq),
            Err(error) => Span::current().fail(&error.code),
        }
        let refusal = match answer {
            Ok(decision) if decision.proceed => {
                call.proceeded = true;
                call.notice = decision.notice.filter(|_| !self.options.shadow);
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
        if refusal.question().is_none() {
            self.record(call, &Outcome::Unknown).await;
        }
        Err(refusal)
    }

    /// Never fails: the call has run, and its caller must get the result.
    pub(crate) async fn finish(&self, call: &Call, outcome: Outcome) {
        self.record(call, &outcome).await;
        let (ok, result) = match outcome {
            _ if !call.proceeded => return,
            Outcome::Unknown => return,
            Outcome::Failed(result) => (false, Some(result)),
            Outcome::Succeeded(result) if !call.teaches_nothing => (true, Some(result)),
            Outcome::Succeeded(_) | Outcome::Unreadable => (true, None),
        };
        let DecideRequest { id, args, .. } = &call.request;
        let report = ReportRequest {
            id: id.clone(),
            args: args.clone(),
            ok: Some(ok),
            result_too_large: result.is_none(),
            result: result.unwrap_or_default(),
        };
        if let Err(error) = self.deliver(report).await {
            warn!("the result of {id} is not reported yet: {error}");
        }
    }

    /// After an error the report is owed.
    async fn deliver(&self, mut report: ReportRequest) -> Result<(), Error> {
        let mut answer = self.ask(report.clone()).await;
        let is_small = report.result.len() <= SMALL_RESULT_BYTES_MAX;
        let is_refused = |error: &Error| matches!(error.kind, ErrorKind::TooLarge | ErrorKind::Malformed);
        if answer.as_ref().is_err_and(|error| !is_small || self.client.is_ok() && is_refused(error)) {
            // The gate must still forget what this result would have replaced.
            (report.result, report.result_too_large) = (String::new(), true);
            answer = self.ask(report.clone()).await;
        }
        match answer {
            Err(error)
                if self.client.is_err()
                    || self.is_renewed && error.kind == ErrorKind::Unauthenticated
                    || matches!(error.kind, ErrorKind::Unavailable | ErrorKind::TooMany) =>
            {
                self.owe(report);
                return Err(error);
            }
            Err(error) if error.code != "already_reported" => {
                warn!("the result of {} was not reported: {error}", report.id);
            }
            Ok(Receipt { notice: Some(notice), .. }) => warn!("the report of {}: {notice}", report.id),
            _ => {}
        }
        self.owed.lock().remove(&report.id);
        Ok(())
    }

    pub(crate) fn owe(&self, report: ReportRequest) {
        self.owed.lock().insert(report.id.clone(), (self.caller.clone(), report));
    }

    pub(crate) fn owed(&self) -> Vec<ReportRequest> {
        let owed = self.owed.lock();
        owed.values().filter(|(caller, _)| *caller == self.caller).map(|(_, report)| report.clone()).collect()
    }

    /// Delivers what is owed first, or the gate would judge by facts that the agent knows to be out of date.
    pub(crate) async fn ask_informed<R: Rpc>(&self, request: R) -> Result<R::Response, Error> {
        try_join_all(self.owed().into_iter().map(|report| self.deliver(report))).await?;
        self.ask(request).await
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
        let DecideRequest { session, tool, args, context, request, .. } = &call.request;
        let (result, error) = match outcome {
            Outcome::Succeeded(result) => (result.as_str(), "false"),
            Outcome::Failed(result) => (result.as_str(), "true"),
            Outcome::Unreadable => ("null", "false"),
            Outcome::Unknown => ("null", "true"),
        };
        let (session, tool, words) = (session.clone(), quoted(tool), request.as_deref().map(quoted));
        let mut entry = Object::default().with("tool", &tool).with("args", args);
        if context.len() > "{}".len() {
            entry = entry.with("context", context);
        }
        if let Some(words) = &words {
            entry = entry.with("request", words);
        }
        let entry = entry.with("result", result).with("error", error).to_string();
        let written = tokio::task::spawn_blocking(move || trace::append(&path, &session, &entry)).await;
        if let Ok(Err(error)) = written {
            warn!("a call was not recorded: {error}");
        }
    }
}

/// What an adapter tells the gate of its user.
#[derive(Clone, Copy)]
pub(crate) enum User {
    Absent,
    /// Can be asked.
    Present,
    /// Is asked by the host before the call runs.
    Asked,
    Approved,
}

impl Call {
    /// Makes it a new attempt, since an id has one decision.
    pub(crate) fn with_user(&mut self, user: User) -> &mut Call {
        let word = match user {
            User::Absent => None,
            User::Present => Some("possible"),
            User::Asked => Some("asked"),
            User::Approved => Some("approved"),
        };
        (self.request.id, self.request.confirmation) = (fresh_id(), word.map(str::to_owned));
        self
    }

    pub(crate) fn set_words(&mut self, words: &str) {
        self.request.request = Some(words::newest(words).to_owned()).filter(|words| !words.is_empty());
    }

    /// What it takes to keep.
    pub(crate) fn bytes(&self) -> usize {
        self.request.args.len() + self.request.request.as_ref().map_or(0, String::len)
    }

    pub(crate) fn to_request(&self) -> DecideRequest {
        let mut request = self.request.clone();
        for (key, value) in [(MARK_KEY, &self.mark), (PIN_KEY, &self.pin)] {
            if let Some(value) = value.as_deref().map(quoted) {
                request.context =
                    Object::parse(&request.context).unwrap_or_default().with(key, &value).to_string();
            }
        }
        if request.hold.is_some() {
            (request.tool, request.args, request.queue) = Default::default();
        }
        request
    }
}

impl Refusal {
    /// What to tell the user, if their confirmation is all that the call lacks.
    pub(crate) fn question(&self) -> Option<&str> {
        let Refusal::Verdict(decision) = self else { return None };
        decision.retry_of.as_ref()?.repairs.iter().find_map(|repair| repair.question.as_deref())
    }

    /// Whether one of the ways out is of this kind.
    pub(crate) fn offers(&self, kind: &str) -> bool {
        let Refusal::Verdict(decision) = self else { return false };
        decision.retry_of.iter().flat_map(|retry_of| &retry_of.repairs).any(|repair| repair.kind == kind)
    }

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
