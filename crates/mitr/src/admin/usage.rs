//! `mitr usage`.

use clap::{ArgGroup, Args, Subcommand};
use mitr_client::api::{self, ClearBudgetRequest, FreeSessionsRequest, ShowUsageRequest};

use crate::connection::{Connection, LONG_TIMEOUT};
use crate::output::{self, Exit};

#[derive(Args)]
#[command(after_help = "Example:\n  mitr usage")]
pub struct Usage {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Subcommand)]
enum Command {
    /// Take the facts of an agent's sessions, to make room for new ones; taint and halts stay
    #[command(group(ArgGroup::new("which").required(true).args(["session", "idle_s"])))]
    #[command(after_help = "Example:\n  mitr usage free --agent payments --idle-s 3600")]
    Free {
        /// Whose sessions
        #[arg(long, value_name = "NAME")]
        agent: String,
        /// Only this one
        #[arg(long, value_name = "NAME")]
        session: Option<String>,
        /// All that have made no call for so long
        #[arg(long, value_name = "SECONDS")]
        idle_s: Option<u64>,
    },
    /// Forget what was spent from a budget that the policy no longer has
    #[command(after_help = "Example:\n  mitr usage clear --budget once_per_order")]
    Clear {
        /// The dropped budget
        #[arg(long, value_name = "NAME")]
        budget: String,
    },
}

impl Usage {
    pub fn run(self) -> anyhow::Result<Exit> {
        let Usage { command, json, connection } = self;
        connection.run(async |client| {
            let client = client.with_timeout(LONG_TIMEOUT);
            let (what, done) = match command {
                None => return show(client.call(ShowUsageRequest {}).await?, json),
                Some(Command::Free { agent, session, idle_s }) => {
                    ("Sessions freed", client.call(FreeSessionsRequest { agent, session, idle_s }).await?)
                }
                Some(Command::Clear { budget }) => {
                    ("Keys cleared", client.call(ClearBudgetRequest { budget }).await?)
                }
            };
            if json {
                output::json(&done)?
            } else {
                output::say(format!("{what}: {}", done.count))?
            }
            Ok(Exit::Yes)
        })
    }
}

fn show(usage: api::Usage, json: bool) -> anyhow::Result<Exit> {
    if json {
        return output::json(&usage).map(|()| Exit::Yes);
    }
    let caps = usage.caps.into_iter().map(|cap| [cap.limit, cap.used.to_string(), cap.value.to_string()]);
    output::table(["CAP", "FULLEST", "LIMIT"], caps)?;
    if !usage.agents.is_empty() {
        let agents = usage.agents.into_iter();
        let rows =
            agents.map(|it| [it.name, it.sessions.to_string(), it.holds.to_string(), it.bytes.to_string()]);
        output::say("")?;
        output::table(["AGENT", "SESSIONS", "HOLDS", "BYTES"], rows)?;
    }
    if !usage.budgets.is_empty() {
        let standing = |dropped| if dropped { "dropped" } else { "in the policy" }.to_owned();
        let rows = usage
            .budgets
            .into_iter()
            .map(|it| [it.name, it.window, it.keys.to_string(), standing(it.dropped)]);
        output::say("")?;
        output::table(["BUDGET", "WINDOW", "KEYS", "STATE"], rows)?;
    }
    Ok(Exit::Yes)
}
