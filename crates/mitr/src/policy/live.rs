//! The policy of a running cluster.

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use mitr_client::api::{ApplyPolicyRequest, ApplyPolicyResponse, ShowPolicyRequest, ShowSettingsRequest};
use mitr_client::{Client, ErrorKind, Rpc};
use mitr_format::Settings;
use mitr_gate::{Bundle, Loaded};

use crate::connection::{Connection, LONG_TIMEOUT};
use crate::output::{self, Exit};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  mitr policy apply policy.yaml --dry-run\n  mitr policy apply policy.yaml --allow-looser"
)]
pub struct Apply {
    file: PathBuf,
    #[command(flatten)]
    how: Activation,
}

// What every command that activates a policy takes. A doc comment would become their help.
#[derive(Args)]
pub(super) struct Activation {
    /// Apply it even if it allows what the active policy refuses
    #[arg(long)]
    pub(super) allow_looser: bool,
    /// Only show the difference. An auditor's token is enough
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pub(super) connection: Connection,
}

pub fn read_bundle(path: &Path) -> anyhow::Result<Bundle> {
    let source = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let beside = |name: &str| std::fs::read_to_string(path.with_file_name(name)).ok();
    Ok(Bundle::gather(&path.display().to_string(), &source, beside))
}

pub fn apply_request(bundle: Bundle, allow_looser: bool) -> ApplyPolicyRequest {
    ApplyPolicyRequest { source: bundle.source, files: bundle.schemas, allow_looser, dry_run: false }
}

impl Apply {
    pub fn run(self) -> anyhow::Result<Exit> {
        let (bundle, how) = (read_bundle(&self.file)?, self.how);
        let request = apply_request(bundle.clone(), how.allow_looser);
        let apply = async |client: &Client| {
            how.send(client, |dry_run| ApplyPolicyRequest { dry_run, ..request.clone() }).await
        };
        match send_file(&how.connection, bundle, apply)? {
            Some(answer) => how.print(&answer),
            None => {
                output::note("The active policy stays.");
                Ok(Exit::No)
            }
        }
    }
}

/// Sends a request that holds a policy. If the policy does not load, this prints why and gives `None`.
pub(super) fn send_file(
    connection: &Connection,
    bundle: Bundle,
    send: impl AsyncFnOnce(&Client) -> Result<ApplyPolicyResponse, mitr_client::Error>,
) -> anyhow::Result<Option<ApplyPolicyResponse>> {
    connection.run(async |client| {
        // This finds out quickly whether the cluster is there at all.
        let limits = client.call(ShowSettingsRequest {}).await?.values;
        match send(&client.with_timeout(LONG_TIMEOUT)).await {
            Err(error) if matches!(error.kind, ErrorKind::Malformed | ErrorKind::TooLarge) => {
                // The node's message is cut short, and does not know the file's name.
                let mut settings = Settings::default();
                limits.iter().for_each(|(name, value)| drop(settings.set_named(name, *value)));
                output::note(
                    Loaded::new(bundle, &settings).err().map_or(error.message, |all| all.to_string()),
                );
                Ok(None)
            }
            answer => Ok(Some(answer?)),
        }
    })
}

impl Activation {
    /// `request` is told whether to ask for a dry run. A policy that is refused as looser gets one, for its difference.
    pub(super) async fn send<R: Rpc<Response = ApplyPolicyResponse>>(
        &self,
        client: &Client,
        request: impl Fn(bool) -> R,
    ) -> Result<ApplyPolicyResponse, mitr_client::Error> {
        let client = client.with_timeout(LONG_TIMEOUT);
        match client.call(request(self.dry_run)).await {
            Err(error) if error.code == "looser" => client.call(request(true)).await,
            answer => answer,
        }
    }

    pub(super) fn print(&self, answer: &ApplyPolicyResponse) -> anyhow::Result<Exit> {
        let refused = answer.looser && !self.allow_looser;
        if self.json {
            output::json(answer)?;
        } else {
            output::say(answer.diff_text.trim_end())?;
            output::say(match answer.seq {
                Some(seq) => format!("Activated {} ({}) at record {seq}.", answer.name, answer.hash),
                None if refused => {
                    "Not applied: it is looser, or may be. If that is meant, add --allow-looser.".into()
                }
                None => "Not applied: this was a dry run.".into(),
            })?;
        }
        Ok((!refused).into())
    }
}

#[derive(Args)]
#[command(after_help = "Example:\n  mitr policy show > active.yaml")]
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
