//! `mitr mcp`

use anyhow::{Context, ensure};
use clap::Args;
use mitr_adapters::mcp::{serve_http, serve_stdio};
use tokio::net::TcpListener;

use super::{Adapter, settled};
use crate::connection::{Connection, block_on};
use crate::output::Exit;

const EXAMPLES: &str = "\
Examples:
  mitr mcp -- mcp-server-git --repository .
  mitr mcp --upstream http://127.0.0.1:8000/mcp --listen 127.0.0.1:8001";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Command {
    /// The server's command, which speaks MCP on its standard streams
    #[arg(last = true, required_unless_present = "upstream", conflicts_with_all = ["upstream", "listen"])]
    command: Vec<String>,
    /// The server's Streamable HTTP endpoint
    #[arg(long, value_name = "URL", requires = "listen")]
    upstream: Option<String>,
    /// The host and port at which clients reach the proxy
    #[arg(long, value_name = "ADDR", requires = "upstream")]
    listen: Option<String>,
    /// Listen beyond loopback, where tokens and calls travel unencrypted
    #[arg(long, requires = "listen")]
    danger_plain_text: bool,
    /// Stands before each tool's name in the policy: with `git.`, the tool `log` is `git.log`
    #[arg(long, value_name = "TEXT")]
    prefix: Option<String>,
    #[command(flatten)]
    adapter: Adapter,
    #[command(flatten)]
    connection: Connection,
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        let options = self.adapter.start(self.prefix.unwrap_or_default());
        block_on(async {
            let Some((upstream, address)) = self.upstream.zip(self.listen) else {
                let (client, token) = (settled(self.connection.client()), self.connection.token());
                return Ok(serve_stdio(client, token, options, &self.command).await?.into());
            };
            let listener =
                TcpListener::bind(&address).await.with_context(|| format!("cannot listen on {address}"))?;
            ensure!(
                listener.local_addr()?.ip().is_loopback() || self.danger_plain_text,
                "{address} is not on loopback; if something else encrypts and guards it, add --danger-plain-text"
            );
            // Callers may bring tokens of their own.
            serve_http(settled(self.connection.client_without_token()), options, &upstream, listener).await?;
            Ok(Exit::Yes)
        })
    }
}
