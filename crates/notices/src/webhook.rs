//! Where notices go. Neither a URL nor a secret is ever part of an error.

use std::collections::BTreeSet;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use mitr_format::Time;
use reqwest::Url;
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::follower::Place;

const URL_BYTES_MAX: usize = 2048;
const SECRET_PREFIX: &str = "whsec_";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Webhook {
    pub url: String,
    pub form: Form,
    pub topics: BTreeSet<Topic>,
    /// Where links lead, with no final slash.
    pub console: String,
    pub secret: Secret,
    /// The one before, and until when it signs too.
    pub old_secret: Option<(Secret, Time)>,
    /// Where the journal ended when it was added.
    pub start: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    Json,
    /// For the incoming webhooks of Slack and Mattermost.
    Chat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Topic {
    Hold,
    Halt,
    Freeze,
}

impl Form {
    pub fn name(self) -> &'static str {
        match self {
            Form::Json => "json",
            Form::Chat => "chat",
        }
    }
}

impl FromStr for Form {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Form, Self::Err> {
        [Form::Json, Form::Chat].into_iter().find(|it| it.name() == name).ok_or("`format` is json or chat")
    }
}

impl Topic {
    pub const ALL: [Topic; 3] = [Topic::Hold, Topic::Halt, Topic::Freeze];

    pub fn name(self) -> &'static str {
        match self {
            Topic::Hold => "hold",
            Topic::Halt => "halt",
            Topic::Freeze => "freeze",
        }
    }
}

impl FromStr for Topic {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Topic, Self::Err> {
        Topic::ALL.into_iter().find(|it| it.name() == name).ok_or("each of `events` is hold, halt or freeze")
    }
}

impl Webhook {
    /// All of the URL that may be shown.
    pub fn host(&self) -> String {
        Url::parse(&self.url).ok().and_then(|url| url.host_str().map(str::to_owned)).unwrap_or_default()
    }

    /// The header `webhook-signature` of Standard Webhooks 1.0.0.
    pub(crate) fn signatures(&self, id: &str, now: Time, body: &str) -> String {
        let old = self.old_secret.iter().filter(|(_, until)| now < *until).map(|(secret, _)| secret);
        let signed = format!("{id}.{}.{body}", now.0 / 1_000_000);
        Vec::from_iter(std::iter::once(&self.secret).chain(old).map(|secret| secret.sign(&signed))).join(" ")
    }
}

fn parse(field: &str, text: &str) -> Result<Url, String> {
    if text.len() > URL_BYTES_MAX {
        return Err(format!("`{field}` is longer than the limit of {URL_BYTES_MAX} bytes"));
    }
    let url = Url::parse(text).map_err(|why| format!("`{field}` is no URL: {why}"))?;
    match url.scheme() {
        "http" | "https" => Ok(url),
        _ => Err(format!("`{field}` must start with https:// or http://")),
    }
}

pub fn parse_url(text: &str) -> Result<String, String> {
    parse("url", text).map(String::from)
}

/// Every notice shows it, so it may hold no password, and nothing that a chat takes for markup.
pub fn parse_console(text: &str) -> Result<String, String> {
    let url = parse("console", text)?;
    let is_plain =
        url.as_str().bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._~%:/[]".contains(&byte));
    match is_plain {
        true => Ok(url.as_str().trim_end_matches('/').to_owned()),
        false => Err("`console` must be a plain address, such as https://gate.example.com:7400".into()),
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Secret(#[serde(with = "hex")] Vec<u8>);

impl Secret {
    /// A random one, in the form that receivers take.
    pub fn random_text() -> String {
        format!("{SECRET_PREFIX}{}", BASE64_STANDARD.encode(rand::random::<[u8; 32]>()))
    }

    fn sign(&self, text: &str) -> String {
        // HMAC pads a key with zeros to a block, which is the length that it takes without a check.
        let mut key = [0; 64];
        key.iter_mut().zip(&self.0).for_each(|(place, byte)| *place = *byte);
        let tag = Hmac::<Sha256>::new(&key.into()).chain_update(text).finalize().into_bytes();
        format!("v1,{}", BASE64_STANDARD.encode(tag))
    }
}

impl FromStr for Secret {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Secret, Self::Err> {
        let bytes = text.strip_prefix(SECRET_PREFIX).and_then(|rest| BASE64_STANDARD.decode(rest).ok());
        let bytes = bytes.filter(|bytes| (24..=64).contains(&bytes.len()));
        bytes.map(Secret).ok_or("`secret` must be whsec_ and 24 to 64 random bytes in base64")
    }
}
