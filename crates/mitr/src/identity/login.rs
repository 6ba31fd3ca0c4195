//! `mitr login` and `mitr logout`. The provider sends the browser back to a port on loopback (RFC 8252).

use std::collections::HashMap;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use axum::Router;
use axum::extract::{Query, RawQuery};
use axum::http::StatusCode;
use axum::routing::get;
use clap::Args;
use mitr_client::Client;
use mitr_client::api::{FinishSignInRequest, ListSignInsRequest, SignOutRequest, StartSignInRequest};
use mitr_identity::LOOPBACK_PATH;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::sessions;
use crate::connection::{Connection, block_on};
use crate::output::{self, Exit};

const PERSON_WAIT: Duration = Duration::from_secs(600);
/// The node asks the provider meanwhile, and a code can be sent only once.
const FINISH_TIMEOUT: Duration = Duration::from_secs(45);

#[derive(Args)]
#[command(after_help = "\
Examples:
  mitr login
  export MITR_TOKEN=$(mitr login corp --print)

Later commands use the session when they are given no token.")]
pub struct Login {
    /// Needed if the cluster has several
    issuer: Option<String>,
    /// The port on 127.0.0.1 that the provider sends the browser back to. By default any that is free
    #[arg(long)]
    port: Option<u16>,
    /// Only show the address to open
    #[arg(long)]
    no_browser: bool,
    /// Print the session's token, and keep it nowhere
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
#[command(after_help = "Example:\n  mitr logout")]
pub struct Logout {
    #[command(flatten)]
    connection: Connection,
}

async fn only_issuer(client: &Client) -> anyhow::Result<String> {
    match client.call(ListSignInsRequest {}).await?.issuers.as_slice() {
        [] => bail!("this cluster has no issuer for people; an administrator can run `mitr issuer add`"),
        [only] => Ok(only.clone()),
        several => bail!("name one of the issuers: {}", several.join(", ")),
    }
}

/// The address is shown as well, so a browser that does not start is no error.
fn open_browser(url: &str) {
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let program = std::env::var_os("BROWSER").unwrap_or_else(|| usual.into());
    let _ = Command::new(program)
        .arg(url)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
}

/// The query of the first request that has this sign-in's state.
async fn await_answer(listener: TcpListener, state: String) -> anyhow::Result<String> {
    let (sender, mut answers) = mpsc::channel(1);
    let take = async move |Query(fields): Query<HashMap<String, String>>, RawQuery(answer): RawQuery| {
        if fields.get("state") != Some(&state) {
            return (StatusCode::BAD_REQUEST, "This is not the sign-in that mitr is waiting for.\n");
        }
        let _ = sender.try_send(answer.unwrap_or_default());
        (StatusCode::OK, "You can close this page, and go back to the terminal.\n")
    };
    tokio::spawn(axum::serve(listener, Router::new().route(LOOPBACK_PATH, get(take))).into_future());
    timeout(PERSON_WAIT, answers.recv()).await.ok().flatten().context("nobody signed in within ten minutes")
}

impl Login {
    pub fn run(self) -> anyhow::Result<Exit> {
        block_on(async {
            let client = self.connection.client_without_token()?;
            let issuer = match self.issuer {
                Some(issuer) => issuer,
                None => only_issuer(&client).await?,
            };
            let listener = TcpListener::bind(("127.0.0.1", self.port.unwrap_or_default())).await;
            let listener = listener.context("cannot listen for the provider's answer")?;
            let redirect_uri = format!("http://{}{LOOPBACK_PATH}", listener.local_addr()?);
            let started = client.call(StartSignInRequest { issuer, redirect_uri }).await?;
            let is_web = ["https://", "http://"].iter().any(|scheme| started.url.starts_with(scheme));
            ensure!(is_web, "the node gave no web address to sign in at");
            output::note(format!("Sign in at {}", output::visible(&started.url)));
            if !self.no_browser {
                open_browser(&started.url);
            }
            let answer = await_answer(listener, started.state).await?;
            let finish = FinishSignInRequest { ticket: started.ticket, answer };
            let session = client.with_timeout(FINISH_TIMEOUT).call(finish).await?;
            let said = format!("Signed in as {} ({}) until {}.", session.name, session.kind, session.expires);
            if self.print {
                output::note(output::visible(&said));
                output::say(session.token)?;
                return Ok(Exit::Yes);
            }
            sessions::replace(&self.connection.url, Some(session.token))?;
            output::say(output::visible(&said))?;
            if self.connection.token.is_some() {
                output::note("mitr: commands use MITR_TOKEN while it is set; unset it to use this session");
            }
            Ok(Exit::Yes)
        })
    }
}

impl Logout {
    pub fn run(self) -> anyhow::Result<Exit> {
        block_on(async {
            let (client, urls) = (self.connection.client_without_token()?, &self.connection.url);
            let given =
                self.connection.token.clone().filter(|it| it.starts_with("mitr_") && it.contains('.'));
            let kept = sessions::find(urls);
            let Some(token) = given.or(kept.clone()) else {
                output::note("mitr: there is no session for these URLs");
                return Ok(Exit::No);
            };
            client.call(SignOutRequest { token: token.clone() }).await?;
            if kept == Some(token) {
                sessions::replace(urls, None)?;
            }
            output::say("Signed out.")?;
            Ok(Exit::Yes)
        })
    }
}
