//! The policy of a running cluster.

use clap::Args;
use mitr_client::api::ShowPolicyRequest;

use crate::connection::Connection;
use crate::output::{self, Exit};

#[derive(Args)]
pub struct Show {
    /// Print JSON, with the policy's hash and schema files
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Show {
    pub fn run(self) -> anyhow::Result<Exit> {
        let policy = self.connection.run(async |client| Ok(client.call(ShowPolicyRequest {}).await?))?;
        if self.json {
            output::json(&policy)?;
        } else {
            output::note(format!("policy {} ({})", policy.name, policy.hash));
            output::raw(&policy.source)?;
        }
        Ok(Exit::Yes)
    }
}
