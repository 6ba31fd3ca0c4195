//! OpenTelemetry spans, sent by OTLP if the usual `OTEL_` variables ask for them.
//!
//! ```no_run
//! let _exporting = mitr_telemetry::start("mitr-mcp", None);
//! let span = Span::server(format_args!("tools/call {tool}"), |key| meta.get(key)?.as_str());
//! span.set("mcp.method.name", "tools/call");
//! if let Some(TraceContext { parent, state }) = span.context() {
//!     client = client.with_trace(&parent, &state);
//! }
//! ```

mod exporter;
mod settings;
mod span;

use std::time::Duration;

use opentelemetry::trace::TracerProvider;
use opentelemetry::{Key, KeyValue};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::EnvResourceDetector;
use opentelemetry_sdk::trace::SdkTracerProvider;

use crate::exporter::Exporter;
use crate::settings::{Settings, variable};
pub use crate::span::{Span, TraceContext, is_on};

/// A collector that is down holds up the end of the process for no longer.
const LAST_EXPORT_TIME: Duration = Duration::from_secs(2);

/// Keep it until the process ends. Dropping it sends the spans that still wait.
#[must_use]
pub struct Exporting(Option<SdkTracerProvider>);

/// Call it once, after the log has started. `service` and `instance` count unless the environment names others.
///
/// Settings that cannot be used are logged and leave tracing off: they may be meant for the agent's own program.
pub fn start(service: &'static str, instance: Option<&str>) -> Exporting {
    let exporter = Settings::from_environment().and_then(|settings| settings.map(Exporter::new).transpose());
    let exporter =
        exporter.inspect_err(|error| tracing::warn!("no spans are sent: {error:#}")).ok().flatten();
    Exporting(exporter.map(|exporter| {
        let provider = SdkTracerProvider::builder()
            .with_resource(resource(service, instance))
            .with_batch_exporter(exporter)
            .build();
        span::TRACER.get_or_init(|| provider.tracer("mitr"));
        provider
    }))
}

fn resource(service: &'static str, instance: Option<&str>) -> Resource {
    let name = Key::from_static_str("service.name");
    Resource::builder()
        .with_service_name(service)
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_attributes(instance.map(|instance| KeyValue::new("service.instance.id", instance.to_owned())))
        .with_detector(Box::new(EnvResourceDetector::new()))
        .with_attributes(variable("OTEL_SERVICE_NAME").map(|given| KeyValue::new(name, given)))
        .build()
}

impl Drop for Exporting {
    fn drop(&mut self) {
        if let Some(provider) = &self.0 {
            let _ = provider.shutdown_with_timeout(LAST_EXPORT_TIME);
        }
    }
}
