//! `mitr mcp`

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::{ArgGroup, Args};
use mitr_adapters::Options;
use mitr_adapters::mcp::gateway::{Care, Certificate, Door, Gateway, Resource, Servers};
use mitr_adapters::mcp::{serve_http, serve_stdio};
use tokio::net::TcpListener;

use super::{Adapter, settled};
use crate::admin::seconds;
use crate::connection::{Connection, block_on};
use crate::files;
use crate::output::Exit;

const EXAMPLES: &str = "\
Examples:
  mitr mcp -- mcp-server-git --repository .
  mitr mcp --upstream http://127.0.0.1:8000/mcp --listen 127.0.0.1:8001
  mitr mcp --config mcp.json
  mitr mcp --config mcp.json --listen 0.0.0.0:8443 --tls-cert chain.pem --tls-key key.pem \\
      --resource https://tools.example.com:8443/mcp";

#[derive(Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("servers").required(true))]
#[command(group = ArgGroup::new("gateway").args(["config", "hide_tools", "pin_tools", "judge_reads"]).multiple(true))]
pub struct Command {
    /// The server's command, which speaks MCP on its standard streams
    #[arg(last = true, group = "servers", conflicts_with = "listen")]
    command: Vec<String>,
    /// The server's Streamable HTTP endpoint
    #[arg(long, value_name = "URL", group = "servers", requires = "listen")]
    upstream: Option<String>,
    /// Serve all the servers of an `mcpServers` file as one. The policy knows a tool as SERVER.tool
    #[arg(long, value_name = "FILE", group = "servers")]
    config: Option<PathBuf>,
    /// The host and port at which clients reach the proxy
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Listen beyond loopback, where tokens and calls travel unencrypted
    #[arg(long, requires = "listen", conflicts_with = "tls_cert")]
    danger_plain_text: bool,
    /// Serve TLS with this chain of certificates, in PEM
    #[arg(long, value_name = "FILE", requires_all = ["tls_key", "listen", "gateway"])]
    tls_cert: Option<PathBuf>,
    /// The certificate's key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Let clients sign in by OAuth, at the cluster's issuers. This is the URL at which they reach the gateway
    #[arg(long, value_name = "URL", requires_all = ["listen", "gateway"])]
    resource: Option<String>,
    /// What the issuers put in `aud`, if not that URL
    #[arg(long, value_name = "TEXT", requires = "resource")]
    audience: Option<String>,
    /// A scope for clients to ask for; may be repeated
    #[arg(long, value_name = "NAME", requires = "resource")]
    scope: Vec<String>,
    /// Leave out the tools that the policy can never allow to this agent, as --config does
    #[arg(long)]
    hide_tools: bool,
    /// Hide and refuse a tool that differs from its pin in the policy, as --config does. Implies --hide-tools
    #[arg(long)]
    pin_tools: bool,
    /// Judge the reading of a resource or a prompt, as --config does
    #[arg(long)]
    judge_reads: bool,
    /// How long a handshake or a list waits for a slow server, whose tools are then announced later
    #[arg(long, value_name = "TIME", value_parser = seconds::<u32>, default_value = "4s", requires = "gateway")]
    wait: u32,
    /// Stands before each tool's name in the policy: with `git.`, the tool `log` is `git.log`
    #[arg(long, value_name = "TEXT")]
    prefix: Option<String>,
    #[command(flatten)]
    adapter: Adapter,
    #[command(flatten)]
    connection: Connection,
}

impl Command {
    pub fn run(mut self) -> anyhow::Result<Exit> {
        let options = std::mem::take(&mut self.adapter).start(self.prefix.take().unwrap_or_default());
        let _exporting = mitr_telemetry::start("mitr-mcp", None);
        block_on(async {
            if self.config.is_some() || self.hide_tools || self.pin_tools || self.judge_reads {
                return self.run_gateway(options).await.map(|()| Exit::Yes);
            }
            let Some((upstream, address)) = self.upstream.as_ref().zip(self.listen.as_ref()) else {
                let (client, token) = (settled(self.connection.client()), self.connection.token());
                return Ok(serve_stdio(client, token, options, &self.command).await?.into());
            };
            let listener = self.bind(address).await?;
            // Callers may bring tokens of their own.
            serve_http(settled(self.connection.client_without_token()), options, upstream, listener).await?;
            Ok(Exit::Yes)
        })
    }

    async fn run_gateway(self, options: Options) -> anyhow::Result<()> {
        let token = self.connection.token();
        let servers = match (&self.config, &self.upstream) {
            (Some(path), _) => read_servers(path, token)?,
            (_, Some(url)) => Servers::url(url)?,
            _ => Servers::program(&self.command, token),
        };
        let [hides_tools, pins_tools, judges_reads] =
            [self.hide_tools || self.pin_tools, self.pin_tools, self.judge_reads]
                .map(|flag| flag || self.config.is_some());
        let (care, wait) =
            (Care { hides_tools, pins_tools, judges_reads }, Duration::from_secs(self.wait.into()));
        let gateway = |client| Gateway::new(settled(client), options, servers, care, wait);
        let Some(address) = &self.listen else {
            return gateway(self.connection.client())?.serve_stdio().await;
        };
        let files = self.tls_cert.as_ref().zip(self.tls_key.as_ref());
        let certificate = files.map(|(chain, key)| Certificate::read(chain, key)).transpose()?;
        let listener = self.bind(address).await?;
        let lends_token =
            !token.is_empty() && self.resource.is_none() && listener.local_addr()?.ip().is_loopback();
        let resource = self.resource.map(|url| Resource { url, audience: self.audience, scopes: self.scope });
        let door = Door { listener, certificate, resource, lends_token };
        gateway(self.connection.client_without_token())?.serve_http(door).await
    }

    async fn bind(&self, address: &str) -> anyhow::Result<TcpListener> {
        let listener =
            TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
        let or_tls = if self.config.is_some() { "give --tls-cert and --tls-key, or " } else { "" };
        ensure!(
            listener.local_addr()?.ip().is_loopback() || self.danger_plain_text || self.tls_cert.is_some(),
            "{address} is not on loopback; {or_tls}if something else encrypts and guards it, add --danger-plain-text"
        );
        Ok(listener)
    }
}

/// No server inherits a variable that holds `token`.
pub fn read_servers(path: &Path, token: &str) -> anyhow::Result<Servers> {
    Servers::parse(path, &files::read_text(path)?, token)
}
