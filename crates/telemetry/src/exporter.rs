//! Sends batches of spans by OTLP, on the SDK's own thread.
//!
//! `opentelemetry-otlp` would bring the SDK's metrics into the build, and reads none of the certificates' variables.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::anyhow;
use http::HeaderMap;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::uri::PathAndQuery;
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::transform::common::tonic::ResourceAttributesWithSchema;
use opentelemetry_proto::transform::trace::tonic::group_spans_by_resource_and_scope;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SpanData, SpanExporter};
use prost::Message;
use reqwest::Url;
use tokio::runtime::{Builder, Runtime};
use tokio::time::{Instant, sleep_until, timeout_at};
use tonic::Code;
use tonic::client::Grpc;
use tonic::metadata::MetadataMap;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};
use tonic_prost::ProstCodec;

use crate::settings::Settings;

const GRPC_PATH: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
const FIRST_PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct Exporter {
    /// Only its drop takes it.
    runtime: Option<Runtime>,
    link: Link,
    headers: HeaderMap,
    timeout: Duration,
    resource: ResourceAttributesWithSchema,
    is_failing: AtomicBool,
}

enum Link {
    Http(reqwest::Client, Url),
    Grpc(Channel),
}

struct Failure {
    cause: anyhow::Error,
    /// The least pause before another try, if OTLP allows one.
    retry_after: Option<Duration>,
}

impl Exporter {
    pub fn new(settings: Settings) -> anyhow::Result<Exporter> {
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds without CMake")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let entered = runtime.enter();
        let link = if settings.grpc { grpc(&settings) } else { http(&settings) };
        drop(entered);
        let (Settings { headers, timeout, .. }, resource, is_failing) =
            (settings, Default::default(), false.into());
        match link {
            Ok(link) => Ok(Exporter { runtime: Some(runtime), link, headers, timeout, resource, is_failing }),
            Err(error) => {
                runtime.shutdown_background();
                Err(error)
            }
        }
    }

    async fn deliver(&self, request: &ExportTraceServiceRequest) -> anyhow::Result<()> {
        let (deadline, mut pause) = (Instant::now() + self.timeout, FIRST_PAUSE);
        loop {
            let sent =
                timeout_at(deadline, self.send(request)).await.map_err(|_| anyhow!("no answer in time"))?;
            let Err(Failure { cause, retry_after }) = sent else { return Ok(()) };
            let next = retry_after.and_then(|least| Instant::now().checked_add(least.max(pause)));
            sleep_until(next.filter(|next| *next < deadline).ok_or(cause)?).await;
            pause *= 2;
        }
    }

    async fn send(&self, request: &ExportTraceServiceRequest) -> Result<(), Failure> {
        let passing = |cause| Failure { cause, retry_after: Some(Duration::ZERO) };
        match &self.link {
            Link::Http(client, url) => {
                let post = client.post(url.clone()).headers(self.headers.clone());
                let post = post.header(CONTENT_TYPE, "application/x-protobuf").body(request.encode_to_vec());
                let answer = post.send().await.map_err(|error| passing(error.without_url().into()))?;
                let status = answer.status();
                if status.is_success() {
                    return Ok(());
                }
                let seconds = answer.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
                let retry_after = matches!(status.as_u16(), 429 | 502..=504)
                    .then(|| Duration::from_secs(seconds.unwrap_or_default()));
                Err(Failure { cause: anyhow!("it answers {status}"), retry_after })
            }
            Link::Grpc(channel) => {
                let mut grpc = Grpc::new(channel.clone());
                grpc.ready().await.map_err(|error| passing(error.into()))?;
                let mut call = tonic::Request::new(request.clone());
                *call.metadata_mut() = MetadataMap::from_headers(self.headers.clone());
                let codec = ProstCodec::<_, ExportTraceServiceResponse>::default();
                grpc.unary(call, PathAndQuery::from_static(GRPC_PATH), codec).await.map(drop).map_err(
                    |status| {
                        // A connection that the collector closed while it was idle shows as unknown or cancelled.
                        let passes = [Code::Unavailable, Code::Unknown, Code::Cancelled, Code::Aborted];
                        let retry_after = passes.contains(&status.code()).then_some(Duration::ZERO);
                        Failure { cause: anyhow!("{:?}: {}", status.code(), status.message()), retry_after }
                    },
                )
            }
        }
    }
}

fn http(settings: &Settings) -> anyhow::Result<Link> {
    let mut builder =
        reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).user_agent("mitr");
    if settings.url.scheme() == "http" {
        // A proxy would read the headers, and such a collector needs none of the system's certificates.
        builder = builder.no_proxy().tls_certs_only([]);
    } else if let Some(pem) = &settings.authority {
        builder = builder.tls_certs_only(reqwest::Certificate::from_pem_bundle(pem)?);
    }
    if let Some((certificate, key)) = &settings.identity {
        builder = builder.identity(reqwest::Identity::from_pem(&[certificate, &b"\n"[..], key].concat())?);
    }
    Ok(Link::Http(builder.build()?, settings.url.clone()))
}

fn grpc(settings: &Settings) -> anyhow::Result<Link> {
    let mut endpoint = Endpoint::from_shared(settings.url.to_string())?;
    if settings.url.scheme() == "https" {
        let mut tls = match &settings.authority {
            Some(pem) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)),
            None => {
                let mut system = rustls::RootCertStore::empty();
                system.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
                ClientTlsConfig::new().trust_anchors(system.roots)
            }
        };
        if let Some((certificate, key)) = &settings.identity {
            tls = tls.identity(Identity::from_pem(certificate, key));
        }
        endpoint = endpoint.tls_config(tls)?;
    }
    Ok(Link::Grpc(endpoint.connect_lazy()))
}

impl SpanExporter for Exporter {
    /// It gives no error, which the SDK would log for each batch. An outage is logged once.
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let Some(runtime) = &self.runtime else { return Ok(()) };
        let resource_spans = group_spans_by_resource_and_scope(batch, &self.resource);
        let delivered = runtime.block_on(self.deliver(&ExportTraceServiceRequest { resource_spans }));
        match (self.is_failing.swap(delivered.is_err(), Ordering::Relaxed), delivered) {
            (false, Err(cause)) => {
                tracing::warn!("spans are dropped, as the collector takes none: {cause:#}")
            }
            (true, Ok(())) => tracing::info!("the collector takes spans again"),
            _ => {}
        }
        Ok(())
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.resource = resource.into();
    }
}

/// A runtime's own drop waits for name look-ups, and panics within another runtime.
impl Drop for Exporter {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl fmt::Debug for Exporter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Exporter")
    }
}
