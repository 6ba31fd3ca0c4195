//! The client of an OpenTimestamps calendar.

use std::time::Duration;

use anyhow::{bail, ensure};
use mitr_ledger::Hash;
use mitr_ledger::stamp::{Stamp, Status, Submission};
use reqwest::{Client, RequestBuilder, StatusCode, Url};

const REPLY_MAX_BYTES: usize = 10_000;
const REPLY_TIME: Duration = Duration::from_secs(10);
const MEDIA_TYPE: &str = "application/vnd.opentimestamps.v1";
/// The public pools hand a digest on to calendars under these names.
const PUBLIC_DOMAINS: [&str; 3] =
    [".calendar.opentimestamps.org", ".calendar.eternitywall.com", ".calendar.catallaxy.com"];

pub(super) struct Calendar {
    url: String,
    /// All that the user set.
    trusted: Vec<String>,
    client: Client,
}

impl Calendar {
    /// It blocks, to read the system's certificates.
    pub(super) fn new(url: String, trusted: Vec<String>) -> reqwest::Result<Self> {
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds without CMake")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let builder = Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(REPLY_TIME);
        // A calendar of one's own needs neither a proxy nor the system's certificates.
        let builder = if is_https(&url) { builder } else { builder.no_proxy().tls_certs_only([]) };
        Ok(Self { url, trusted, client: builder.user_agent("mitr").build()? })
    }

    pub(super) async fn submit(&self, digest: Hash) -> anyhow::Result<Stamp> {
        let submission = Submission { digest, nonce: rand::random() };
        let request = self.client.post(format!("{}/digest", base(&self.url))).body(submission.message());
        let Some(reply) = send(request).await? else { bail!("it answers 404") };
        let stamp = submission.stamp(&reply)?;
        // No block can hold a nonce that was made just now, so such a reply is for another digest.
        ensure!(stamp.status() == Status::Pending, "it names a block that is older than the digest");
        ensure!(stamp.pending().next().is_some(), "its reply promises no attestation");
        Ok(stamp)
    }

    /// The proof with its way into a block, once there is one.
    pub(super) async fn upgrade(&self, stamp: &Stamp) -> anyhow::Result<Option<Stamp>> {
        let mut outcome = Ok(None);
        for (uri, message) in stamp.pending() {
            match self.follow(stamp, uri, message).await {
                Ok(None) => {}
                Ok(upgraded) => return Ok(upgraded),
                failure => outcome = failure,
            }
        }
        outcome
    }

    async fn follow(&self, stamp: &Stamp, uri: &str, message: &[u8]) -> anyhow::Result<Option<Stamp>> {
        ensure!(
            may_ask(&self.url, &self.trusted, uri),
            "its proof points to {uri:?}, which is no trusted calendar"
        );
        let reply =
            send(self.client.get(format!("{}/timestamp/{}", base(uri), hex::encode(message)))).await?;
        let upgraded = reply.map(|reply| stamp.upgraded(message, &reply)).transpose()?;
        Ok(upgraded.filter(|upgraded| upgraded.status() == Status::Attested))
    }
}

/// The reply's body, or None for a 404, which is never final.
async fn send(request: RequestBuilder) -> anyhow::Result<Option<Vec<u8>>> {
    let mut response = request.header("accept", MEDIA_TYPE).send().await?;
    match response.status() {
        StatusCode::OK => {}
        StatusCode::NOT_FOUND => return Ok(None),
        status => bail!("it answers {status}"),
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        ensure!(body.len() <= REPLY_MAX_BYTES, "its reply is over {REPLY_MAX_BYTES} bytes");
    }
    Ok(Some(body))
}

/// Whether a proof from `calendar` may send this node to `uri`. A plain-text calendar never leads to a public one.
fn may_ask(calendar: &str, trusted: &[String], uri: &str) -> bool {
    let is_public = |host: &str| {
        base(uri).strip_prefix("https://") == Some(host)
            && PUBLIC_DOMAINS.iter().any(|domain| host.ends_with(domain))
    };
    trusted.iter().any(|url| base(url) == base(uri))
        || is_https(calendar) && Url::parse(uri).is_ok_and(|url| url.domain().is_some_and(is_public))
}

fn is_https(url: &str) -> bool {
    url.starts_with("https://")
}

fn base(url: &str) -> &str {
    url.trim_end_matches('/')
}

#[cfg(test)]
mod tests {
    use super::may_ask;

    #[test]
    fn a_proof_leads_only_to_the_known_calendars_and_the_users_own() {
        let (pool, own) = ("https://a.pool.opentimestamps.org", "http://127.0.0.1:9/ots/");
        let (trusted, public) =
            ([pool.to_owned(), own.to_owned()], "https://alice.btc.calendar.opentimestamps.org");
        assert!(may_ask(pool, &trusted, public) && may_ask(own, &trusted, "http://127.0.0.1:9/ots"));
        assert!(!may_ask(own, &trusted, public));
        for uri in [
            "http://alice.btc.calendar.opentimestamps.org",
            "https://alice.btc.calendar.opentimestamps.org:8443",
            "https://alice.btc.calendar.opentimestamps.org.example.com",
            "https://alice.btc.calendar.opentimestamps.org@example.com",
            "https://example.com/.calendar.opentimestamps.org",
            "https://example.com#.calendar.opentimestamps.org",
            "https://notcalendar.opentimestamps.org",
            "http://127.0.0.1:9",
            "",
        ] {
            assert!(!may_ask(pool, &trusted, uri), "{uri}");
        }
    }
}
