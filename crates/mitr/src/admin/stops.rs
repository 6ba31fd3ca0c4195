//! `mitr freeze`, `unfreeze`, `release` and `stops`.

use clap::{ArgGroup, Args};
use mitr_client::Client;
use mitr_client::api::{
    FreezeRequest, ListStopsRequest, ReleaseRequest, SearchJournalRequest, UnfreezeRequest,
};

use super::done;
use crate::connection::Connection;
use crate::output::{self, Exit};

#[derive(Args)]
#[command(group(ArgGroup::new("scope").required(true).args(["agent", "tool", "all"])))]
#[command(after_help = "Examples:\n  mitr freeze --tool wire_transfer\n  mitr unfreeze --tool wire_transfer")]
pub struct Freeze {
    /// One agent's calls
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// All calls of one tool, by its exact name
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Every call
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

fn scope_in_words(agent: Option<&String>, tool: Option<&String>) -> String {
    let named = agent.map(|name| format!("the agent {name}")).or(tool.map(|name| format!("the tool {name}")));
    named.unwrap_or_else(|| "all calls".into())
}

/// Any name can be frozen, so a misspelt one would pass for a freeze that holds.
async fn doubt_spelling(client: &Client, tool: String) {
    let (kind, limit) = (Some("decision".into()), Some(1));
    let search = SearchJournalRequest { kind, tool: Some(tool.clone()), limit, ..Default::default() };
    if client.call(search).await.is_ok_and(|page| page.records.is_empty()) {
        output::note(format!("warning: no recent call is of a tool named {tool:?}; check the spelling"));
    }
}

impl Freeze {
    pub fn run(self, on: bool) -> anyhow::Result<Exit> {
        let Freeze { agent, tool, all, json, connection } = self;
        let what = format!(
            "{} {}",
            if on { "froze" } else { "unfroze" },
            scope_in_words(agent.as_ref(), tool.as_ref())
        );
        let receipt = connection.run(async |client| {
            Ok(if on {
                let receipt = client.call(FreezeRequest { agent, tool: tool.clone(), all }).await?;
                if let Some(tool) = tool {
                    doubt_spelling(&client, tool).await;
                }
                receipt
            } else {
                client.call(UnfreezeRequest { agent, tool, all }).await?
            })
        })?;
        done(json, what, &receipt)
    }
}

#[derive(Args)]
#[command(after_help = "Example:\n  mitr release --agent payments --session s-1 --tool wire_transfer")]
pub struct Release {
    /// The agent whose halts end
    #[arg(long, value_name = "NAME")]
    agent: String,
    /// Only in this session
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
    /// Only of this tool
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Release {
    pub fn run(self) -> anyhow::Result<Exit> {
        let Release { agent, session, tool, json, connection } = self;
        let what = format!("released {agent}");
        done(
            json,
            what,
            &connection
                .run(async |client| Ok(client.call(ReleaseRequest { agent, session, tool }).await?))?,
        )
    }
}

#[derive(Args)]
#[command(after_help = "Example:\n  mitr stops --json")]
pub struct Stops {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Stops {
    pub fn run(self) -> anyhow::Result<Exit> {
        let stops = self.connection.run(async |client| Ok(client.call(ListStopsRequest {}).await?))?;
        if self.json {
            output::json(&stops)?;
        } else if stops.freezes.is_empty() && stops.halts.is_empty() {
            output::say("Nothing is frozen or halted.")?;
        } else {
            let any = |name: Option<String>| name.unwrap_or_else(|| "*".into());
            let freezes = stops
                .freezes
                .into_iter()
                .map(|f| ["freeze".into(), any(f.agent), "*".into(), any(f.tool), "-".into()]);
            let halts = stops.halts.into_iter().map(|h| ["halt".into(), h.agent, h.session, h.tool, h.until]);
            output::table(["STOP", "AGENT", "SESSION", "TOOL", "UNTIL"], freezes.chain(halts))?;
        }
        Ok(Exit::Yes)
    }
}
