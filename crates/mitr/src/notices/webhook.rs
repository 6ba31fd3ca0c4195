//! `mitr webhook`.

use anyhow::Context;
use clap::Subcommand;
use mitr_client::api::{
    self, AddWebhookRequest, ListWebhooksRequest, Receipt, RemoveWebhookRequest, RotateWebhookRequest,
};
use mitr_notices::Secret;
use serde_json::json;

use crate::admin::{done, made_or_waiting, seconds};
use crate::connection::Group;
use crate::output::{self, Exit};

pub type Webhook = Group<Command>;

#[derive(Subcommand)]
pub enum Command {
    /// Send notices to a URL from now on, and print the secret that signs them
    #[command(after_help = "\
Examples:
  mitr webhook add tickets https://tickets.example.com/mitr
  mitr webhook add directors - --format chat --events hold < slack-url.txt")]
    Add {
        name: String,
        /// Where to post them; - reads it from the standard input
        #[arg(value_name = "URL")]
        to: String,
        /// chat is for Slack and Mattermost
        #[arg(long, default_value = "json", value_parser = ["json", "chat"])]
        format: String,
        /// Send only these [default: all]
        #[arg(long, value_delimiter = ',', value_parser = ["hold", "halt", "freeze"])]
        events: Vec<String>,
        /// Where people reach the console, for the links [default: the first of MITR_URL]
        #[arg(long, value_name = "URL")]
        console: Option<String>,
    },
    /// List the webhooks, and why any is failing
    #[command(after_help = "Example:\n  mitr webhook list")]
    List,
    /// Print a new secret for a webhook; the old one signs too for a time
    #[command(after_help = "Example:\n  mitr webhook rotate tickets --overlap 2h")]
    Rotate {
        name: String,
        /// For how long, such as 0s, 2h or 7d [default: 1d]
        #[arg(long, value_name = "TIME", value_parser = seconds::<u32>)]
        overlap: Option<u32>,
        /// Post to this URL from now on; - reads it from the standard input
        #[arg(long, value_name = "URL")]
        to: Option<String>,
    },
    /// Remove a webhook, with the notices that wait for it
    #[command(after_help = "Example:\n  mitr webhook remove tickets")]
    Remove { name: String },
}

impl Webhook {
    pub fn run(self) -> anyhow::Result<Exit> {
        let Webhook { command, json, connection } = self;
        let secret = Secret::random_text();
        connection.run(async |client| match command {
            Command::Add { name, to, format, events, console } => {
                let first = connection.url.iter().map(|url| url.trim()).find(|url| !url.is_empty());
                let request = AddWebhookRequest {
                    name: name.clone(),
                    url: given(to)?,
                    secret: secret.clone(),
                    console: console.or(first.map(str::to_owned)).unwrap_or_default(),
                    format: Some(format),
                    events,
                };
                tell(client.call(request).await, &format!("added {name}"), &secret, json)
            }
            Command::List => list(client.call(ListWebhooksRequest {}).await?.webhooks, json),
            Command::Rotate { name, overlap: overlap_s, to } => {
                let url = to.map(given).transpose()?;
                let request =
                    RotateWebhookRequest { name: name.clone(), secret: secret.clone(), overlap_s, url };
                tell(client.call(request).await, &format!("rotated {name}"), &secret, json)
            }
            Command::Remove { name } => {
                let receipt = client.call(RemoveWebhookRequest { name: name.clone() }).await?;
                done(json, format_args!("removed {name}"), &receipt)
            }
        })
    }
}

/// Other users of the machine can read an argument, and a chat's URL is its password.
fn given(url: String) -> anyhow::Result<String> {
    if url != "-" {
        return Ok(url);
    }
    let line = std::io::stdin().lines().next().context("the standard input has no URL")??;
    Ok(line.trim_start_matches('\u{feff}').trim().to_owned())
}

/// Only the secret goes to the standard output. A change that waits for a second administrator will use it too.
fn tell(
    answer: Result<Receipt, mitr_client::Error>,
    what: &str,
    secret: &str,
    json: bool,
) -> anyhow::Result<Exit> {
    let seq = made_or_waiting(answer)?;
    if json {
        return output::json(&json!({"secret": secret, "seq": seq})).map(|()| Exit::Yes);
    }
    output::say(secret)?;
    let made = seq.map(|seq| format!("{what} (record {seq}). ")).unwrap_or_default();
    output::note(format!("{made}Give the receiver this secret; it is not shown again."));
    Ok(Exit::Yes)
}

fn list(webhooks: Vec<api::Webhook>, json: bool) -> anyhow::Result<Exit> {
    if json {
        output::json(&json!({"webhooks": webhooks}))?;
    } else if webhooks.is_empty() {
        output::say("There is no webhook.")?;
    } else {
        let rows = webhooks.into_iter().map(|it| {
            let state = match it.failing_since.zip(it.failure) {
                Some((since, _)) if it.gone => {
                    format!("stopped: it answers 410, and has failed since {since}")
                }
                Some((since, cause)) => format!("failing since {since}: {cause}"),
                None => "ok".into(),
            };
            [it.name, it.host, it.format, it.events.join(","), state]
        });
        output::table(["NAME", "HOST", "FORMAT", "EVENTS", "STATE"], rows)?;
    }
    Ok(Exit::Yes)
}
