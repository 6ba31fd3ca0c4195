//! One try at delivery, as Standard Webhooks 1.0.0 describes it.

use std::error::Error;
use std::time::Duration;

use mitr_format::Time;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, StatusCode};

use crate::notice::timestamp;
use crate::webhook::Webhook;

const REPLY_TIME: Duration = Duration::from_secs(15);
const RETRY_AFTER_MAX: Duration = Duration::from_secs(3600);
const CAUSE_CHARACTERS_MAX: usize = 200;

#[derive(Default)]
pub(crate) struct Failure {
    pub cause: String,
    /// The least pause that the receiver asks for.
    pub retry_after: Duration,
    /// It wants no more.
    pub gone: bool,
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Failure {
        let error = error.without_url();
        let deepest = std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).last();
        let cause = match deepest.filter(|_| !error.is_timeout()) {
            Some(cause) => cause.to_string().chars().take(CAUSE_CHARACTERS_MAX).collect(),
            None => format!("no answer within {} s", REPLY_TIME.as_secs()),
        };
        Failure { cause, ..Failure::default() }
    }
}

/// It blocks, to read the system's certificates.
pub(crate) fn client(url: &str) -> reqwest::Result<Client> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds without CMake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(REPLY_TIME);
    // A proxy would read a plain URL, and such a receiver needs none of the system's certificates.
    let builder = if url.starts_with("https:") { builder } else { builder.no_proxy().tls_certs_only([]) };
    builder.user_agent("mitr").build()
}

/// The answer's body is never read, so a receiver can put nothing into a log or a list.
pub(crate) async fn post(
    client: &Client,
    to: &Webhook,
    id: &str,
    now: Time,
    body: &str,
) -> Result<(), Failure> {
    let request = client
        .post(&to.url)
        .header(CONTENT_TYPE, "application/json")
        .header("webhook-id", id)
        .header("webhook-timestamp", now.0 / 1_000_000)
        .header("webhook-signature", to.signatures(id, now, body))
        .body(body.to_owned());
    let answer = request.send().await?;
    if answer.status().is_success() {
        return Ok(());
    }
    let asked = answer.headers().get(RETRY_AFTER).and_then(|value| retry_after(value.to_str().ok()?, now));
    Err(Failure {
        cause: format!("it answers {}", answer.status().as_u16()),
        retry_after: asked.unwrap_or_default(),
        gone: answer.status() == StatusCode::GONE,
    })
}

/// Seconds, or a date (RFC 9110, 10.2.3).
pub(crate) fn retry_after(value: &str, now: Time) -> Option<Duration> {
    let date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
        date.duration_since(timestamp(now)).try_into().ok()
    };
    value.parse().map(Duration::from_secs).ok().or_else(date).map(|pause| pause.min(RETRY_AFTER_MAX))
}
