//! The exporter's variables, as OpenTelemetry's specification names them. The SDK reads those for sampling and batches.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;
use reqwest::Url;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Settings {
    pub grpc: bool,
    pub url: Url,
    pub headers: HeaderMap,
    /// For one batch, with all its tries.
    pub timeout: Duration,
    /// PEM that stands in for the system's certificates.
    pub authority: Option<Vec<u8>>,
    /// The PEM of a client's certificate, and that of its key.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
}

/// An empty variable counts as one that is not set.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// A variable's name and value. The one for traces wins over the one for all signals.
fn option(name: &str) -> Option<(String, String)> {
    let names = [format!("OTEL_EXPORTER_OTLP_TRACES_{name}"), format!("OTEL_EXPORTER_OTLP_{name}")];
    names.into_iter().find_map(|name| variable(&name).map(|value| (name, value)))
}

fn is_true(value: &str) -> bool {
    value.eq_ignore_ascii_case("true")
}

impl Settings {
    /// `None` unless spans are asked for.
    pub fn from_environment() -> anyhow::Result<Option<Settings>> {
        let exporters = variable("OTEL_TRACES_EXPORTER").map(|names| names.to_ascii_lowercase());
        if variable("OTEL_SDK_DISABLED").is_some_and(|value| is_true(&value)) {
            return Ok(None);
        }
        match exporters.as_deref() {
            Some("none") => return Ok(None),
            None if option("ENDPOINT").is_none() => return Ok(None),
            Some(names) if !names.split(',').any(|name| name.trim() == "otlp") => {
                bail!("OTEL_TRACES_EXPORTER is {names:?}, and only otlp is known")
            }
            _ => {}
        }
        let grpc = match option("PROTOCOL").map(|(name, value)| (name, value.to_ascii_lowercase())) {
            Some((_, value)) if value == "grpc" => true,
            // A collector takes both encodings at one URL.
            Some((name, value)) if value != "http/protobuf" && value != "http/json" => {
                bail!("{name} is {value:?}, and must be http/protobuf or grpc")
            }
            _ => false,
        };
        let identity = match (file("CLIENT_CERTIFICATE")?, file("CLIENT_KEY")?) {
            (Some(certificate), Some(key)) => Some((certificate, key)),
            (None, None) => None,
            _ => bail!(
                "set both OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY, or neither"
            ),
        };
        let (url, headers, timeout, authority) = (url(grpc)?, headers()?, timeout()?, file("CERTIFICATE")?);
        Ok(Some(Settings { grpc, url, headers, timeout, authority, identity }))
    }
}

fn url(grpc: bool) -> anyhow::Result<Url> {
    let default = if grpc { "http://localhost:4317" } else { "http://localhost:4318" };
    let (name, mut text) = option("ENDPOINT").unwrap_or_else(|| (String::new(), default.into()));
    if grpc && !text.contains("://") {
        let is_plain = option("INSECURE").is_some_and(|(_, value)| is_true(&value));
        text.insert_str(0, if is_plain { "http://" } else { "https://" });
    }
    let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.with_context(|| format!("{name} must be an http:// or https:// URL"))?;
    if !grpc && !name.contains("TRACES") {
        url.set_path(&format!("{}/v1/traces", url.path().trim_end_matches('/')));
    }
    Ok(url)
}

/// The error shows none of them, since they are often keys.
fn headers() -> anyhow::Result<HeaderMap> {
    let (name, list) = option("HEADERS").unwrap_or_default();
    let header = |pair: &str| {
        let (key, value) = pair.split_once('=')?;
        let value: Vec<u8> = percent_decode_str(value.trim()).collect();
        let mut value = HeaderValue::from_bytes(&value).ok()?;
        value.set_sensitive(true);
        Some((HeaderName::try_from(key.trim()).ok()?, value))
    };
    let headers: Option<HeaderMap> =
        list.split(',').filter(|pair| !pair.trim().is_empty()).map(header).collect();
    headers.with_context(|| format!("{name} must have the form key=value,key=value"))
}

fn timeout() -> anyhow::Result<Duration> {
    let Some((name, value)) = option("TIMEOUT") else { return Ok(DEFAULT_TIMEOUT) };
    let millis: u32 = value.parse().with_context(|| format!("{name} must be a number of milliseconds"))?;
    // Zero means no limit.
    Ok(Duration::from_millis(if millis == 0 { u32::MAX } else { millis }.into()))
}

fn file(name: &str) -> anyhow::Result<Option<Vec<u8>>> {
    let Some((name, path)) = option(name) else { return Ok(None) };
    let text =
        std::fs::read_to_string(&path).with_context(|| format!("cannot read {path}, which {name} names"))?;
    ensure!(text.contains("-----BEGIN "), "{path}, which {name} names, is no PEM file");
    Ok(Some(text.trim_start_matches('\u{feff}').into()))
}
