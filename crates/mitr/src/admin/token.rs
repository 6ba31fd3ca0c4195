//! `mitr token`.

use clap::{Args, Subcommand};
use mitr_client::api::{CreateTokenRequest, ListTokensRequest, RevokeTokenRequest, WhoAmIRequest};

use super::done;
use crate::connection::Connection;
use crate::output::{self, Exit};

#[derive(Args)]
pub struct Token {
    #[command(subcommand)]
    command: Command,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Subcommand)]
enum Command {
    /// Make a caller, and print its token, this once
    #[command(after_help = "\
Examples:
  mitr token create payments --kind agent --attrs '{\"role\": \"clerk\", \"accounts\": [\"A-1\"]}'
  mitr token create director-1 --kind signer --attrs '{\"role\": \"director\"}'")]
    Create {
        name: String,
        #[arg(long, value_parser = ["agent", "signer", "auditor", "admin"])]
        kind: String,
        /// An agent's attributes, or a signer's role
        #[arg(long, value_name = "JSON", default_value = "{}")]
        attrs: String,
        /// Take this agent's word that its user confirmed a call, for `confirmed()`
        #[arg(long)]
        may_confirm: bool,
    },
    /// List the callers
    #[command(after_help = "Example:\n  mitr token list --json")]
    List,
    /// End a caller: its signatures stop counting, and its holds close
    #[command(after_help = "Example:\n  mitr token revoke payments")]
    Revoke { name: String },
}

impl Token {
    pub fn run(self) -> anyhow::Result<Exit> {
        self.connection.run(async |client| {
            match self.command {
                Command::Create { name, kind, attrs, may_confirm } => {
                    let request =
                        CreateTokenRequest { name, kind, attrs, may_confirm: may_confirm.then_some(true) };
                    let created = client.call(request).await?;
                    // Release 0.1 skips a field that it does not know.
                    if may_confirm
                        && !client.with_token(&created.token)?.call(WhoAmIRequest {}).await?.may_confirm()
                    {
                        output::note(
                            "mitr: the node's release has no --may-confirm, so the token lacks that right",
                        );
                    }
                    if self.json { output::json(&created)? } else { output::say(created.token)? }
                }
                Command::List => {
                    let listed = client.call(ListTokensRequest {}).await?;
                    if self.json {
                        output::json(&listed)?;
                    } else {
                        let rows = listed.callers.into_iter().map(|caller| {
                            let right = if caller.may_confirm() { ", may confirm" } else { "" };
                            [caller.name, caller.kind + right, caller.attrs]
                        });
                        output::table(["NAME", "KIND", "ATTRIBUTES"], rows)?;
                    }
                }
                Command::Revoke { name } => {
                    let receipt = client.call(RevokeTokenRequest { name: name.clone() }).await?;
                    return done(self.json, format_args!("revoked {name}"), &receipt);
                }
            }
            Ok(Exit::Yes)
        })
    }
}
