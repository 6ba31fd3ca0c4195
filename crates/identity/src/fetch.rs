//! Requests to an issuer: bounded in time and size, and never redirected.

use std::time::Duration;

use reqwest::header::ACCEPT;
use reqwest::redirect::Policy;
use reqwest::{Certificate, Client, Method, RequestBuilder, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::issuer::{is_loopback, secure};
use crate::{Error, Issuer};

const TIMEOUT: Duration = Duration::from_secs(5);
const ANSWER_BYTES_MAX: usize = 512 << 10;

/// What OpenID Connect Discovery, section 3, has a provider say of itself.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Discovery {
    pub issuer: String,
    pub jwks_uri: String,
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    pub token_endpoint_auth_methods_supported: Vec<String>,
    /// RFC 9207.
    pub authorization_response_iss_parameter_supported: bool,
}

pub(crate) fn roots(pem: &str) -> Result<Vec<Certificate>, Error> {
    let roots = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|roots| !roots.is_empty());
    roots.ok_or_else(|| Error::bad("`ca` holds no certificate in PEM"))
}

fn failed(error: reqwest::Error) -> Error {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    Error::Unavailable(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
}

pub(crate) async fn request(issuer: &Issuer, method: Method, url: Url) -> Result<RequestBuilder, Error> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds without CMake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut client = Client::builder().redirect(Policy::none()).timeout(TIMEOUT).user_agent("mitr");
    if is_loopback(&url) {
        client = client.no_proxy();
    }
    match &issuer.ca {
        Some(pem) => client = client.tls_certs_only(roots(pem)?),
        // Otherwise a machine without root certificates has no client at all.
        None if url.scheme() == "http" => client = client.tls_certs_only([]),
        None => {}
    }
    // It reads the system's roots from the disk.
    let built = tokio::task::spawn_blocking(|| client.build()).await;
    let client = built.map_err(|error| Error::Unavailable(error.to_string()))?.map_err(failed)?;
    Ok(client.request(method, url).header(ACCEPT, "application/json, application/jwk-set+json"))
}

/// The answer's status, and its body if that is JSON.
pub(crate) async fn send(request: RequestBuilder) -> Result<(StatusCode, Option<Value>), Error> {
    let (mut response, mut body) = (request.send().await.map_err(failed)?, Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        if body.len() + chunk.len() > ANSWER_BYTES_MAX {
            return Err(Error::Unavailable(format!(
                "{} sent more than {ANSWER_BYTES_MAX} bytes",
                response.url()
            )));
        }
        body.extend_from_slice(&chunk);
    }
    Ok((response.status(), serde_json::from_slice(&body).ok()))
}

async fn get(issuer: &Issuer, url: Url) -> Result<Value, Error> {
    match send(request(issuer, Method::GET, url.clone()).await?).await? {
        (StatusCode::OK, Some(document)) => Ok(document),
        (StatusCode::OK, None) => Err(Error::Unavailable(format!("{url} sent no JSON"))),
        (status, _) => Err(Error::Unavailable(format!("{url} answered {status}"))),
    }
}

/// What the issuer says of itself, and its key set.
pub(crate) async fn published(issuer: &Issuer) -> Result<(Discovery, Value), Error> {
    if let Some(url) = &issuer.keys_url {
        return Ok((Discovery::default(), get(issuer, secure("`keys_url`", url)?).await?));
    }
    let url = format!("{}/.well-known/openid-configuration", issuer.url.trim_end_matches('/'));
    let discovery = Discovery::deserialize(get(issuer, secure("`url`", &url)?).await?);
    let discovery = discovery.map_err(|why| Error::Unavailable(format!("{url}: {why}")))?;
    if discovery.issuer != issuer.url {
        let named: String = discovery.issuer.chars().take(200).collect();
        return Err(Error::Unavailable(format!("it calls itself {named:?}, and `url` must be exactly that")));
    }
    if issuer.is_for_people() {
        secure("its authorization_endpoint", &discovery.authorization_endpoint)?;
        issuer.endpoint("its token_endpoint", &discovery.token_endpoint)?;
    }
    let keys = get(issuer, issuer.endpoint("its jwks_uri", &discovery.jwks_uri)?).await?;
    Ok((discovery, keys))
}
