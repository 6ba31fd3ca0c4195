//! The API's OpenTelemetry spans. They hold no arguments, results or error messages: `seq` leads to the journal.

use http::HeaderMap;
use mitr_client::api::DecideResponse;
use mitr_telemetry::Span;

use crate::error::Error;

/// An RPC's name in the protocol of one request.
#[derive(Clone, Copy)]
pub(super) enum Called {
    /// Such as `POST /v1/decide`.
    Http(&'static str),
    /// Such as `/mitr.v1.Gate/Decide`.
    Grpc(&'static str),
}

pub(super) struct Traced {
    called: Called,
    span: Span,
}

impl Traced {
    /// An agent's call may start a trace. Other requests only continue one, since the console asks all the time.
    pub fn begin(called: Called, is_call: bool, headers: &HeaderMap) -> Option<Traced> {
        if !(mitr_telemetry::is_on() && (is_call || headers.contains_key("traceparent"))) {
            return None;
        }
        let (Called::Http(name) | Called::Grpc(name)) = called;
        let name = name.trim_start_matches('/');
        let span = Span::server(name, |key| headers.get(key)?.to_str().ok());
        if let Some((method, route)) = name.split_once(' ') {
            span.set("http.request.method", method);
            span.set("http.route", route);
        } else {
            span.set("rpc.system.name", "grpc");
            span.set("rpc.method", name);
        }
        Some(Traced { called, span })
    }

    pub async fn run<T>(self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let answer = self.span.around(work).await;
        let error = answer.as_ref().err().cloned().map(mitr_client::Error::from);
        let status = error.as_ref().map_or(200, |error| error.kind.http_status());
        if let Called::Http(_) = self.called {
            self.span.set_number("http.response.status_code", status.into());
        }
        if let Some(error) = error {
            self.span.set("mitr.error", &error.code);
            // The conventions count only the server's own faults as its errors.
            if status >= 500 {
                self.span.fail(&error.code);
            }
        }
        answer
    }
}

pub(super) fn note_decision(tool: &str, decision: &DecideResponse) {
    let span = Span::current();
    if !span.is_recording() {
        return;
    }
    span.decided(&decision.verdict, decision.seq);
    span.set("mitr.tier", &decision.tier);
    span.set_flag("mitr.proceed", decision.proceed);
    // The model wrote the name, so it is screened as it is for the journal. A resumed hold has none.
    if !tool.is_empty() {
        span.set("gen_ai.tool.name", mitr_screen::mask_text(tool, None));
    }
}

/// For a request whose answer is a record of the journal, and no verdict.
pub(super) fn note_record(seq: u64) {
    Span::current().set_number("mitr.seq", seq);
}
