//! `mitr hook`

use std::io::Read;

use anyhow::Context;
use clap::{Args, Subcommand};
use mitr_adapters::hook::{self, answer};

use super::host_settings::Host;
use super::install::Install;
use super::{Adapter, settled};
use crate::connection::{Connection, block_on};
use crate::output::{self, Exit};

const EXAMPLES: &str = "\
Examples:
  mitr hook install claude-code        add the hook to the host's settings
  mitr hook codex --print-settings     print them, to merge by hand";

#[derive(Args)]
#[command(after_help = EXAMPLES, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Command {
    #[command(subcommand)]
    setup: Option<Setup>,
    /// The host whose event is on the standard input
    #[arg(required = true)]
    host: Option<Host>,
    /// Print the settings that install the hook
    #[arg(long, conflicts_with_all = ["record", "queue", "context"])]
    print_settings: bool,
    #[command(flatten)]
    adapter: Adapter,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Subcommand)]
enum Setup {
    /// Add the hook to a host's settings, or take it out again
    Install(Install),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        if let Some(Setup::Install(install)) = self.setup {
            return install.run(&self.connection);
        }
        let host = self.host.context("no host is named")?;
        let options = self.adapter.start(String::new());
        let is_shadow = options.shadow;
        if self.print_settings {
            let settings = host.settings("MITR_TOKEN=$(cat ~/.config/mitr/token) mitr", is_shadow);
            output::say(serde_json::to_string_pretty(&settings)?)?;
            return Ok(Exit::Yes);
        }
        let host = match host {
            Host::ClaudeCode => hook::Host::ClaudeCode,
            Host::Codex => hook::Host::Codex,
            Host::Gemini => hook::Host::Gemini,
        };
        let answered = block_on(async {
            let mut input = Vec::new();
            std::io::stdin().read_to_end(&mut input)?;
            let printed = answer(host, settled(self.connection.client()), options, &input).await?;
            Ok(printed.map(|text| output::raw(&(text + "\n"))).transpose()?)
        });
        let Err(error) = answered else { return Ok(Exit::Yes) };
        output::note(format!("mitr: {error:#}"));
        // Under any other status the host would run the tool.
        Ok(if is_shadow { Exit::Yes } else { Exit::Status(2) })
    }
}
