//! How a command reaches a cluster.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::{Args, Subcommand};
use mitr_client::Client;

use crate::identity::sessions;

/// For requests that compile a policy or copy the state.
pub const LONG_TIMEOUT: Duration = Duration::from_secs(180);

#[derive(Args, Clone)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The nodes' URLs, split by commas
    #[arg(long, env = "MITR_URL", value_delimiter = ',', global = true)]
    pub url: Vec<String>,
    /// The caller's token, or file:PATH for one that is renewed on disk. Without it, the session of `mitr login`
    #[arg(long, env = "MITR_TOKEN", hide_env_values = true, global = true)]
    pub token: Option<String>,
    /// The cluster's ca.pem, for https URLs
    #[arg(long, env = "MITR_CA", value_name = "FILE", global = true)]
    pub ca: Option<PathBuf>,
}

// A command whose subcommands all take `--json` and a cluster. A doc comment would become its help.
#[derive(Args)]
pub struct Group<C: Subcommand> {
    #[command(subcommand)]
    pub command: C,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    #[command(flatten)]
    pub connection: Connection,
}

impl Connection {
    /// Call it inside a runtime.
    pub fn client(&self) -> anyhow::Result<Client> {
        let client = self.client_without_token()?;
        if self.token.is_some() {
            return Ok(client);
        }
        let session =
            sessions::find(&self.url).context("no token is given; set MITR_TOKEN, or run `mitr login`")?;
        Ok(client.with_token(&session)?)
    }

    /// Like [`Connection::client`], but the token may be missing.
    pub fn client_without_token(&self) -> anyhow::Result<Client> {
        let read =
            |path: &PathBuf| std::fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        let ca = self.ca.as_ref().map(read).transpose()?;
        Ok(match self.token().strip_prefix("file:") {
            Some(path) => Client::new(&self.url, "", ca.as_deref())?.with_token_file(path)?,
            None => Client::new(&self.url, self.token(), ca.as_deref())?,
        })
    }

    pub fn token(&self) -> &str {
        self.token.as_deref().unwrap_or_default()
    }

    /// Clients that do not fail over.
    pub fn client_for_each_node(&self) -> anyhow::Result<Vec<Client>> {
        let urls = self.url.iter().filter(|url| !url.trim().is_empty());
        urls.map(|url| Connection { url: vec![url.clone()], ..self.clone() }.client()).collect()
    }

    /// Runs `work` with a client.
    pub fn run<T>(&self, work: impl AsyncFnOnce(Client) -> anyhow::Result<T>) -> anyhow::Result<T> {
        block_on(async { work(self.client()?).await })
    }
}

/// Runs `work` on this thread, and does not wait for blocking reads that it leaves behind.
pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}
