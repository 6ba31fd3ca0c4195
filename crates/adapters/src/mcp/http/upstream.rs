//! The HTTP client of a server.

use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode};
use reqwest::redirect::Policy;
use url::{Host, Url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REDIRECTS_MAX: usize = 5;

#[derive(Clone)]
pub(in crate::mcp) struct Upstream {
    client: reqwest::Client,
    url: Url,
}

impl Upstream {
    pub(in crate::mcp) fn new(url: &str) -> anyhow::Result<Upstream> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context("the server's URL must start with http:// or https://")?;
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds without CMake")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // A client that got a redirect would follow it around the gate.
        let origin = url.origin();
        let redirects = Policy::custom(move |attempt| {
            let keeps_body =
                matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
            if keeps_body && attempt.url().origin() == origin && attempt.previous().len() <= REDIRECTS_MAX {
                attempt.follow()
            } else {
                attempt.error("it redirects elsewhere; give its final URL")
            }
        });
        let mut client =
            reqwest::Client::builder().redirect(redirects).referer(false).connect_timeout(CONNECT_TIMEOUT);
        if is_loopback(&url) {
            client = client.no_proxy();
        }
        if url.scheme() == "http" {
            // Otherwise a machine without root certificates has no client at all.
            client = client.tls_certs_only([]);
        }
        Ok(Upstream { client: client.build()?, url })
    }

    pub(in crate::mcp) async fn send(
        &self,
        method: Method,
        headers: HeaderMap,
        body: Bytes,
    ) -> reqwest::Result<reqwest::Response> {
        // The URL may hold a key.
        self.client
            .request(method, self.url.clone())
            .headers(headers)
            .body(body)
            .send()
            .await
            .map_err(|error| error.without_url())
    }
}

pub(in crate::mcp) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
