//! The authorization code flow (OpenID Connect Core, section 3.1), with PKCE (RFC 7636).
//!
//! A node keeps nothing between the two steps, so any node can finish a sign-in. The client holds a secret [`Ticket`],
//! and the state, the nonce and the code's verifier all follow from that. Whoever sees the URLs learns none of it.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use url::Url;
use url::form_urlencoded::{Serializer, byte_serialize};

use crate::fetch::{self, Discovery};
use crate::issuer::secure;
use crate::{Error, Identity, Jwt, Provider, digest};

/// Where a command on the person's own machine takes the provider's answer (RFC 8252, section 7.3).
pub const LOOPBACK_PATH: &str = "/callback";
const REFUSAL_CHARS_MAX: usize = 64;

pub struct Ticket {
    /// The issuer's name.
    pub issuer: String,
    secret: String,
    redirect: String,
}

impl Ticket {
    pub fn state(&self) -> String {
        self.derived("state")
    }

    fn derived(&self, purpose: &str) -> String {
        digest(&format!("{purpose} {self}"))
    }
}

impl fmt::Display for Ticket {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{}.{}", self.issuer, self.secret, self.redirect)
    }
}

impl FromStr for Ticket {
    type Err = Error;

    fn from_str(text: &str) -> Result<Ticket, Error> {
        let mut parts = text.splitn(3, '.').map(str::to_owned);
        let mut next =
            || parts.next().ok_or_else(|| Error::bad("`ticket` is not from the start of a sign-in"));
        Ok(Ticket { issuer: next()?, secret: next()?, redirect: next()? })
    }
}

impl Provider {
    /// The provider's page for the person, and the ticket that finishes this sign-in.
    pub async fn start_sign_in(&self, redirect: &str) -> Result<(Url, Ticket), Error> {
        let client_id = self.client_for(redirect)?;
        let secret = BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>());
        let ticket = Ticket { issuer: self.name.clone(), secret, redirect: redirect.to_owned() };
        let scopes = self.issuer.scopes.iter().map(String::as_str).filter(|scope| *scope != "openid");
        let scope = ["openid"].into_iter().chain(scopes).collect::<Vec<_>>().join(" ");
        let published = self.discovered().await?;
        let mut url = secure("its authorization_endpoint", &published.discovery.authorization_endpoint)?;
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", client_id),
            ("redirect_uri", redirect),
            ("scope", &scope),
            ("state", &ticket.state()),
            ("nonce", &ticket.derived("nonce")),
            ("code_challenge", &digest(&ticket.derived("verifier"))),
            ("code_challenge_method", "S256"),
        ]);
        Ok((url, ticket))
    }

    /// `answer` is the query that the provider sent the browser back with.
    pub async fn finish_sign_in(&self, ticket: &Ticket, answer: &str, now: i64) -> Result<Identity, Error> {
        let client_id = self.client_for(&ticket.redirect)?;
        let field = |name: &str| {
            url::form_urlencoded::parse(answer.as_bytes())
                .find(|(key, _)| key == name)
                .map(|(_, value)| value)
        };
        if field("state").as_deref() != Some(&ticket.state()) {
            return Err(Error::OtherSignIn);
        }
        if let Some(error) = field("error") {
            return Err(refused(&error));
        }
        let published = self.discovered().await?;
        let must_name_itself = published.discovery.authorization_response_iss_parameter_supported;
        if field("iss").map_or(must_name_itself, |issuer| issuer != self.issuer.url) {
            return Err(Error::OtherSignIn);
        }
        let code = field("code").ok_or_else(|| Error::bad("the provider's answer has no code"))?;
        let id_token = self.redeem(&published.discovery, client_id, ticket, &code).await?;
        let jwt = Jwt::parse(&id_token)?;
        let claims = self.verified(&jwt, now).await?;
        if claims.get("azp").map_or(jwt.audiences().len() > 1, |party| party != client_id) {
            return Err(Error::Audience);
        }
        if claims.get("nonce").is_none_or(|nonce| *nonce != ticket.derived("nonce")) {
            return Err(Error::OtherSignIn);
        }
        self.issuer.identify(claims)
    }

    /// Trades the code for an ID token.
    async fn redeem(
        &self,
        discovery: &Discovery,
        client_id: &str,
        ticket: &Ticket,
        code: &str,
    ) -> Result<String, Error> {
        let url = self.issuer.endpoint("its token_endpoint", &discovery.token_endpoint)?;
        let mut request = fetch::request(&self.issuer, Method::POST, url).await?;
        let verifier = ticket.derived("verifier");
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &ticket.redirect),
            ("code_verifier", &verifier),
        ];
        let takes =
            |method: &str| discovery.token_endpoint_auth_methods_supported.iter().any(|it| it == method);
        if self.secret.is_empty() {
            form.push(("client_id", client_id));
        } else if takes("client_secret_post") && !takes("client_secret_basic") {
            form.extend([("client_id", client_id), ("client_secret", &self.secret)]);
        } else {
            // RFC 6749, section 2.3.1.
            let encoded = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
            request = request.basic_auth(encoded(client_id), Some(encoded(&self.secret)));
        }
        let body = Serializer::new(String::new()).extend_pairs(form).finish();
        let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(body);
        let (status, answer) = fetch::send(request).await?;
        let field = |name: &str| answer.as_ref()?.get(name)?.as_str();
        match (field("id_token"), field("error")) {
            (Some(id_token), _) if status.is_success() => Ok(id_token.to_owned()),
            (_, Some(error)) if status.is_client_error() => Err(refused(error)),
            _ => Err(Error::Unavailable(format!("its token_endpoint answered {status}, with no ID token"))),
        }
    }

    /// The client's id, if people may sign in here and be sent back to `redirect`.
    fn client_for(&self, redirect: &str) -> Result<&str, Error> {
        let port =
            redirect.strip_prefix("http://127.0.0.1:").and_then(|rest| rest.strip_suffix(LOOPBACK_PATH));
        let is_command = port.is_some_and(|port| port.parse::<u16>().is_ok());
        let is_console = |known: &String| Url::parse(known).is_ok_and(|known| known.as_str() == redirect);
        match &self.issuer.client_id {
            None => Err(Error::bad("this issuer is for agents, and nobody signs in through it")),
            Some(id) if is_command || self.issuer.console_urls.iter().any(is_console) => Ok(id),
            Some(_) => Err(Error::bad("this address is not among the issuer's `console_urls`")),
        }
    }
}

/// An error's code is one word. Anything else is not passed on to the person.
fn refused(code: &str) -> Error {
    let word = code.chars().take_while(|it| it.is_ascii_alphanumeric() || *it == '_');
    Error::Refused(word.take(REFUSAL_CHARS_MAX).collect())
}
