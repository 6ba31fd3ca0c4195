//! Spans, and the W3C Trace Context that joins them across processes.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::OnceLock;

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{FutureExt, SpanKind, Status, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracer;

const PARENT: &str = "traceparent";
const STATE: &str = "tracestate";
/// W3C asks that this much be passed on.
const STATE_BYTES_MAX: usize = 512;
/// Of a name or an attribute, so that callers cannot make the queue of spans large.
const TEXT_BYTES_MAX: usize = 256;

pub(crate) static TRACER: OnceLock<SdkTracer> = OnceLock::new();

/// Whether this process sends spans.
pub fn is_on() -> bool {
    TRACER.get().is_some()
}

/// The values of `traceparent` and `tracestate`. The second may be empty, and is then not to be sent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TraceContext {
    pub parent: String,
    pub state: String,
}

/// It ends when its last clone is dropped. While tracing is off it is empty, and formats none of its texts.
#[derive(Clone, Default)]
pub struct Span(Option<Context>);

impl Span {
    /// For a request that came in. `field` gives its header, or its entry in `_meta`, of this name.
    ///
    /// Without a sound `traceparent`, it starts a new trace.
    pub fn server<'a>(name: impl Display, field: impl Fn(&'static str) -> Option<&'a str>) -> Span {
        Span(TRACER.get().map(|tracer| {
            // The propagator would take a short id, and pad it.
            let parent =
                field(PARENT).filter(|it| it.trim().split('-').map(str::len).take(4).eq([2, 32, 16, 2]));
            let state = field(STATE).filter(|it| it.len() <= STATE_BYTES_MAX);
            let fields: HashMap<_, _> = [(PARENT, parent), (STATE, state)]
                .into_iter()
                .filter_map(|(key, value)| Some((key.to_owned(), value?.to_owned())))
                .collect();
            let remote = TraceContextPropagator::new().extract_with_context(&Context::new(), &fields);
            begin(tracer, name, SpanKind::Server, &remote)
        }))
    }

    /// A child, for a request that goes out.
    pub fn client(&self, name: impl Display) -> Span {
        Span(
            TRACER.get().zip(self.0.as_ref()).map(|(tracer, own)| begin(tracer, name, SpanKind::Client, own)),
        )
    }

    /// The span [around](Span::around) the code that asks.
    pub fn current() -> Span {
        Span(is_on().then(Context::current).filter(Context::has_active_span))
    }

    pub fn around<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        work.with_context(self.0.clone().unwrap_or_default())
    }

    /// False if tracing is off, or the trace is not sampled.
    pub fn is_recording(&self) -> bool {
        self.0.as_ref().is_some_and(|own| own.span().is_recording())
    }

    /// Never give it arguments, results or an error's text, which may quote them.
    pub fn set(&self, key: &'static str, text: impl Display) {
        self.add(|| KeyValue::new(key, bounded(text)));
    }

    pub fn set_number(&self, key: &'static str, number: u64) {
        self.add(|| KeyValue::new(key, i64::try_from(number).unwrap_or(i64::MAX)));
    }

    pub fn set_flag(&self, key: &'static str, flag: bool) {
        self.add(|| KeyValue::new(key, flag));
    }

    /// Notes what the gate decided, and the decision's place in the journal.
    pub fn decided(&self, verdict: &str, seq: u64) {
        self.set("mitr.verdict", verdict);
        self.set_number("mitr.seq", seq);
    }

    /// Marks it as failed. `kind` becomes `error.type`, so it is a code and no sentence.
    pub fn fail(&self, kind: impl Display) {
        self.set("error.type", kind);
        if let Some(own) = &self.0 {
            own.span().set_status(Status::error(""));
        }
    }

    /// What to send on, so that the receiver's span becomes a child of this one. `None` while tracing is off.
    pub fn context(&self) -> Option<TraceContext> {
        let (own, mut fields) = (self.0.as_ref()?, HashMap::new());
        TraceContextPropagator::new().inject_context(own, &mut fields);
        Some(TraceContext { parent: fields.remove(PARENT)?, state: fields.remove(STATE).unwrap_or_default() })
    }

    fn add(&self, attribute: impl FnOnce() -> KeyValue) {
        if let Some(own) = self.0.as_ref().filter(|_| self.is_recording()) {
            own.span().set_attribute(attribute());
        }
    }
}

fn begin(tracer: &SdkTracer, name: impl Display, kind: SpanKind, parent: &Context) -> Context {
    Context::new()
        .with_span(tracer.span_builder(bounded(name)).with_kind(kind).start_with_context(tracer, parent))
}

fn bounded(text: impl Display) -> String {
    let mut text = text.to_string();
    text.truncate(text.floor_char_boundary(TEXT_BYTES_MAX));
    text.shrink_to_fit();
    text
}
