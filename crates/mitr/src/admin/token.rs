//! `mitr token`.

use clap::Subcommand;
use jiff::Timestamp;
use mitr_client::api::{
    Caller, CreateTokenRequest, ListTokensRequest, RevokeTokenRequest, RotateTokenRequest,
};

use super::{done, seconds};
use crate::connection::Group;
use crate::output::{self, Exit};

pub type Token = Group<Command>;

#[derive(Subcommand)]
pub enum Command {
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
        /// End the token after this long, such as 90d or 12h
        #[arg(long, value_name = "TIME", value_parser = seconds::<u64>)]
        expires: Option<u64>,
    },
    /// Give a caller a new token, and print it, this once; its holds, facts and keys stay
    #[command(
        after_help = "Examples:\n  mitr token rotate payments --overlap 1d\n  mitr token rotate --overlap 0s"
    )]
    Rotate {
        /// Only an administrator rotates another's [default: your own]
        name: Option<String>,
        /// How long the old token goes on working
        #[arg(long, value_name = "TIME", value_parser = seconds::<u64>, default_value = "1h")]
        overlap: u64,
        /// End the new token after this long [default: as long as the old one was made for]
        #[arg(long, value_name = "TIME", value_parser = seconds::<u64>)]
        expires: Option<u64>,
    },
    /// List the callers, with each token's age and last use
    #[command(after_help = "Example:\n  mitr token list --json")]
    List,
    /// End a caller: its signatures stop counting, and its holds close
    #[command(after_help = "Example:\n  mitr token revoke payments")]
    Revoke { name: String },
}

/// In the largest unit that it has two of.
fn roughly(seconds: u64) -> String {
    let unit = [(86_400, 'd'), (3600, 'h'), (60, 'm')].into_iter().find(|(size, _)| seconds >= 2 * size);
    let (size, name) = unit.unwrap_or((1, 's'));
    format!("{}{name}", seconds / size)
}

fn row(caller: Caller) -> [String; 6] {
    let ago = |time: &Option<String>| {
        Some(Timestamp::now().duration_since(time.as_deref()?.parse().ok()?).as_secs())
    };
    let past = |seconds: i64| roughly(seconds.max(0).unsigned_abs());
    let mut ends = match ago(&caller.expires) {
        Some(0..) => "expired".into(),
        Some(seconds) => format!("in {}", past(-seconds)),
        None => "-".into(),
    };
    ends.extend(ago(&caller.overlap_until).map(|seconds| format!(" (the old one in {})", past(-seconds))));
    let right = if caller.may_confirm() { ", may confirm" } else { "" };
    let from = caller.issuer.map(|issuer| format!(", from {issuer}")).unwrap_or_default();
    let age = ago(&caller.issued).map_or("-".into(), past);
    let used = ago(&caller.last_used).map_or("-".into(), |seconds| past(seconds) + " ago");
    [caller.name, caller.kind + right + &from, age, used, ends, caller.attrs]
}

fn note_waiting(hold: &str) {
    output::note(format!("The token works once administrators have signed {hold}: `mitr queue show {hold}`"));
}

impl Token {
    pub fn run(self) -> anyhow::Result<Exit> {
        self.connection.run(async |client| {
            match self.command {
                Command::Create { name, kind, attrs, may_confirm, expires: expires_s } => {
                    let request = CreateTokenRequest {
                        name: name.clone(),
                        kind,
                        attrs,
                        may_confirm: may_confirm.then_some(true),
                        expires_s,
                    };
                    let created = client.call(request).await?;
                    if let Some(hold) = &created.hold {
                        note_waiting(hold);
                    } else if may_confirm || expires_s.is_some() {
                        // Release 0.1 skips a field that it does not know.
                        let listed = client.call(ListTokensRequest {}).await?.callers;
                        let made = listed.into_iter().find(|caller| caller.name == name).unwrap_or_default();
                        if expires_s.is_some() && made.expires.is_none() {
                            client.call(RevokeTokenRequest { name }).await?;
                            anyhow::bail!("the node's release has no --expires, so the token was revoked again");
                        }
                        if may_confirm && !made.may_confirm() {
                            output::note(
                                "mitr: the node's release has no --may-confirm, so the token lacks that right",
                            );
                        }
                    }
                    if self.json { output::json(&created)? } else { output::say(created.token)? }
                }
                Command::Rotate { name, overlap, expires: expires_s } => {
                    let (name, id) = (name.unwrap_or_default(), Some(hex::encode(rand::random::<[u8; 32]>())));
                    let rotated = client.call(RotateTokenRequest { name, overlap_s: Some(overlap), expires_s, id }).await?;
                    match &rotated.hold {
                        Some(hold) => note_waiting(hold),
                        None if overlap == 0 => output::note("The old token has ended."),
                        None => output::note(format!("The old token ends within {}.", roughly(overlap))),
                    }
                    if self.json { output::json(&rotated)? } else { output::say(rotated.token)? }
                }
                Command::List => {
                    let listed = client.call(ListTokensRequest {}).await?;
                    if self.json {
                        output::json(&listed)?;
                    } else {
                        let head = ["NAME", "KIND", "AGE", "LAST USE", "EXPIRES", "ATTRIBUTES"];
                        output::table(head, listed.callers.into_iter().map(row))?;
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
