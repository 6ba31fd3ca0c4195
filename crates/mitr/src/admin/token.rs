//! `mitr token`.

use clap::{Args, Subcommand};
use mitr_client::api::{CreateTokenRequest, ListTokensRequest, RevokeTokenRequest};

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
                Command::Create { name, kind, attrs } => {
                    let created = client.call(CreateTokenRequest { name, kind, attrs }).await?;
                    if self.json { output::json(&created)? } else { output::say(created.token)? }
                }
                Command::List => {
                    let listed = client.call(ListTokensRequest {}).await?;
                    if self.json {
                        output::json(&listed)?;
                    } else {
                        let rows =
                            listed.callers.into_iter().map(|caller| [caller.name, caller.kind, caller.attrs]);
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
