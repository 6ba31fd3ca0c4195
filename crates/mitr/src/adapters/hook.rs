//! `mitr hook`

use std::io::Read;

use clap::{Args, ValueEnum};
use mitr_adapters::hook::{self, answer};
use serde_json::{Map, Value, json};

use super::{Adapter, settled};
use crate::connection::{Connection, block_on};
use crate::output::{self, Exit};

const EXAMPLES: &str = "\
Examples:
  mitr hook claude-code --print-settings     for .claude/settings.json
  mitr hook codex --print-settings           for ~/.codex/hooks.json
  mitr hook gemini --print-settings          for .gemini/settings.json";

/// The time-out that the settings give the host, which is far more than the hook takes.
const HOST_TIMEOUT_S: u32 = 30;

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Command {
    host: Host,
    /// Print the settings that install the hook
    #[arg(long, conflicts_with_all = ["record", "queue", "context"])]
    print_settings: bool,
    #[command(flatten)]
    adapter: Adapter,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, ValueEnum)]
enum Host {
    ClaudeCode,
    Codex,
    Gemini,
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        let options = self.adapter.start(String::new());
        let is_shadow = options.shadow;
        if self.print_settings {
            output::say(serde_json::to_string_pretty(&self.host.settings(is_shadow))?)?;
            return Ok(Exit::Yes);
        }
        let host = match self.host {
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

impl Host {
    fn settings(self, is_shadow: bool) -> Value {
        let (name, events, timeout): (_, &[&str], _) = match self {
            Host::ClaudeCode => {
                ("claude-code", &["PreToolUse", "PostToolUse", "PostToolUseFailure"], HOST_TIMEOUT_S)
            }
            Host::Codex => ("codex", &["PreToolUse", "PostToolUse"], HOST_TIMEOUT_S),
            Host::Gemini => ("gemini", &["BeforeTool", "AfterTool"], HOST_TIMEOUT_S * 1000),
        };
        // The token stays out of the host's environment, which its tools inherit. `|| exit 2` turns a missing
        // or crashed program into a refusal.
        let ending = if is_shadow { "--shadow || true" } else { "|| exit 2" };
        let command = format!("MITR_TOKEN=$(cat ~/.config/mitr/token) mitr hook {name} {ending}");
        let hooks =
            json!([{"matcher": "*", "hooks": [{"type": "command", "command": command, "timeout": timeout}]}]);
        json!({"hooks": events.iter().map(|event| ((*event).to_owned(), hooks.clone())).collect::<Map<_, _>>()})
    }
}
