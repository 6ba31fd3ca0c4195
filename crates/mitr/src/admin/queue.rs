//! `mitr queue`.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use clap::Subcommand;
use mitr_client::api::{
    Hold, ListHoldsRequest, RejectHoldRequest, RevokeHoldRequest, ShowHoldRequest, SignHoldRequest,
};
use mitr_client::{Client, Error, ErrorKind};
use serde_json::json;

use super::{done, key};
use crate::connection::Group;
use crate::notices::exec::Exec;
use crate::output::{self, Exit, visible};

const WATCH_PERIOD: Duration = Duration::from_millis(500);

pub type Queue = Group<Command>;

#[derive(Subcommand)]
pub enum Command {
    /// List the open holds
    #[command(after_help = "Example:\n  mitr queue list")]
    List,
    /// Show a hold's complete arguments, and why it is held
    #[command(after_help = "Example:\n  mitr queue show h-41")]
    Show { id: String },
    /// Sign a call as a signer, or a change as an administrator
    #[command(after_help = "Examples:\n  mitr queue sign h-41\n  mitr queue sign h-41 --key director.key")]
    Sign {
        id: String,
        /// Sign with this enrolled key
        #[arg(long, env = "MITR_KEY", value_name = "FILE")]
        key: Option<PathBuf>,
        /// Sign a change with the key in this voter's folder. A majority of the voters stand in for administrators who are gone
        #[arg(long, value_name = "DIR")]
        node: Option<PathBuf>,
    },
    /// Close a hold, as a signer or an administrator
    #[command(after_help = "Example:\n  mitr queue reject h-41 --reason 'Not our payee'")]
    Reject {
        id: String,
        /// Why, for the journal and for an agent that sends the call again
        #[arg(long)]
        reason: Option<String>,
    },
    /// Close a hold, as its agent or an administrator
    #[command(after_help = "Example:\n  mitr queue revoke h-41")]
    Revoke { id: String },
    /// Print each open hold once, and then each new one
    #[command(after_help = "Example:\n  mitr queue watch --exec ./notify-a-director")]
    Watch {
        /// A shell command to run for each. It gets the hold as JSON on its standard input, and its id in MITR_HOLD. If it fails, it runs again
        #[arg(long, value_name = "CMD")]
        exec: Option<String>,
    },
}

impl Queue {
    pub fn run(self) -> anyhow::Result<Exit> {
        let json = self.json;
        self.connection.run(async |client| {
            match self.command {
                Command::List => list(&open_holds(&client).await?, json)?,
                Command::Show { id } => {
                    show(&client.call(ShowHoldRequest { hold: id, wait_ms: 0 }).await?, json)?
                }
                Command::Sign { id, key, node } => {
                    let proof = match (node, key) {
                        (Some(folder), _) => Some(key::prove_as_node(&client, &id, &folder).await?),
                        (None, Some(file)) => Some(key::prove(&client, &id, &file).await?),
                        (None, None) => None,
                    };
                    show(&client.call(SignHoldRequest { hold: id, proof }).await?, json)?
                }
                Command::Reject { id, reason } => {
                    let receipt = client.call(RejectHoldRequest { hold: id.clone(), reason }).await?;
                    return done(json, format_args!("rejected {id}"), &receipt);
                }
                Command::Revoke { id } => {
                    let receipt = client.call(RevokeHoldRequest { hold: id.clone() }).await?;
                    return done(json, format_args!("revoked {id}"), &receipt);
                }
                Command::Watch { exec } => watch(&client, exec.as_deref().map(Exec::new), json).await?,
            }
            Ok(Exit::Yes)
        })
    }
}

async fn open_holds(client: &Client) -> Result<Vec<Hold>, Error> {
    let (mut holds, mut after) = (Vec::new(), None);
    loop {
        let page = client.call(ListHoldsRequest { after }).await?;
        holds.extend(page.holds);
        after = page.next;
        if after.is_none() {
            return Ok(holds);
        }
    }
}

fn needs(hold: &Hold) -> String {
    let role = |role: &str| if role == "*" { "any role".to_owned() } else { role.to_owned() };
    hold.needs.iter().map(|(name, count)| format!("{count} of {}", role(name))).collect::<Vec<_>>().join(", ")
}

fn signers(hold: &Hold) -> String {
    let names = hold.signatures.iter().map(|signature| {
        let about: Vec<_> = signature.role.iter().chain(&signature.key).map(String::as_str).collect();
        if about.is_empty() {
            signature.signer.clone()
        } else {
            format!("{} ({})", signature.signer, about.join(", "))
        }
    });
    Some(names.collect::<Vec<_>>().join(", "))
        .filter(|names| !names.is_empty())
        .unwrap_or_else(|| "nobody".into())
}

fn list(holds: &[Hold], json: bool) -> anyhow::Result<()> {
    if json {
        return output::json(&json!({"holds": holds}));
    }
    if holds.is_empty() {
        return Ok(output::say("No call is held.")?);
    }
    let rows = holds
        .iter()
        .map(|h| [h.id.clone(), h.agent.clone(), h.tool.clone(), needs(h), signers(h), h.expires.clone()]);
    Ok(output::table(["HOLD", "AGENT", "TOOL", "NEEDS", "SIGNED BY", "EXPIRES"], rows)?)
}

fn show(hold: &Hold, json: bool) -> anyhow::Result<()> {
    if json {
        return output::json(hold);
    }
    let compact = |text: &str| {
        serde_json::from_str::<serde_json::Value>(text).map_or(text.into(), |value| value.to_string())
    };
    let standing = match (hold.ready, &hold.change) {
        (false, _) => "waiting for signatures",
        (true, None) => "ready to run",
        (true, Some(_)) if hold.ask_again() => "signed; its asker can now send the request again",
        (true, Some(_)) => "signed, and in force",
    };
    let members = serde_json::from_str::<serde_json::Map<_, _>>(&hold.args).unwrap_or_default();
    let mut lines = vec![("hold", format!("{}, {standing}", hold.id))];
    if let Some(kind) = &hold.change {
        lines.push(("change", format!("{kind}, asked for by {}", hold.agent)));
        // A policy's text and its difference are read line by line.
        for (name, value) in members.iter().filter(|(_, value)| !value.is_null()) {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            lines.extend(text.lines().map(|line| (name.as_str(), line.to_owned())));
        }
    } else {
        lines.extend([
            ("call", format!("{} ({}) by {} in session {}", hold.tool, hold.tier, hold.agent, hold.session)),
            ("args", compact(&hold.args)),
            ("context", compact(&hold.context)),
            ("targets", compact(&hold.targets)),
            ("agent says", hold.reason.clone().unwrap_or_default()),
        ]);
    }
    lines.extend(hold.violated.iter().map(|failed| {
        let said = [failed.condition.as_deref(), failed.message.as_deref()].into_iter().flatten();
        ("held by", format!("{}: {}", failed.rule, said.collect::<Vec<_>>().join(". ")))
    }));
    lines.extend([("needs", needs(hold)), ("signed by", signers(hold)), ("expires", hold.expires.clone())]);
    lines.retain(|(name, text)| !(text.is_empty() || *name == "context" && text == "{}"));
    Ok(lines.iter().try_for_each(|(name, text)| output::say(format!("{name:<10} {}", visible(text))))?)
}

async fn watch(client: &Client, mut exec: Option<Exec<'_>>, json: bool) -> anyhow::Result<()> {
    let mut last = None;
    let mut failed = HashSet::new();
    loop {
        match client.call(ListHoldsRequest { after: last.clone() }).await {
            Err(error) if matches!(error.kind, ErrorKind::Unavailable | ErrorKind::TooMany) => {
                if failed.insert(error.code) {
                    output::note(format!("still watching: {}", error.message));
                }
            }
            page => {
                failed.clear();
                for hold in page?.holds {
                    show(&hold, json)?;
                    if let Some(exec) = &mut exec {
                        exec.run(&hold).await?;
                    }
                    last = Some(hold.id);
                }
            }
        }
        if let Some(exec) = &mut exec {
            exec.retry(client).await?;
        }
        tokio::time::sleep(WATCH_PERIOD).await;
    }
}
