//! `mitr issuer`.

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::{Args, Subcommand};
use jiff::SignedDuration;
use mitr_client::Client;
use mitr_client::api::{AddIssuerRequest, ListIssuersRequest, ReadmitRequest, RemoveIssuerRequest};
use mitr_identity::Grant;
use serde_json::Value;

use crate::admin::done;
use crate::connection::Group;
use crate::files;
use crate::output::{self, Exit};

pub type Issuer = Group<Command>;

#[derive(Subcommand)]
pub enum Command {
    /// Trust an issuer, or replace all its settings
    #[command(after_help = "\
Examples:
  mitr issuer add corp https://login.example.com --client-id mitr --client-secret-file secret.txt \\
      --console-url https://mitr.example.com/ --grant groups=directors:signer:director
  mitr issuer add k8s https://kubernetes.default.svc --audience mitr \\
      --grant 'sub=system:serviceaccount:payments:*:agent' --attr team=/kubernetes.io/namespace")]
    Add(Box<Add>),
    /// List the issuers, the state of their keys, and their revoked callers
    #[command(after_help = "Example:\n  mitr issuer list --json")]
    List,
    /// End the trust in an issuer, and revoke all its callers
    #[command(after_help = "Example:\n  mitr issuer remove corp")]
    Remove { name: String },
    /// Let an issuer vouch again for a caller who was revoked
    #[command(after_help = "Example:\n  mitr issuer readmit corp:dana")]
    Readmit { caller: String },
}

#[derive(Args)]
pub struct Add {
    /// Its callers are named NAME:SOMEONE
    name: String,
    /// Exactly as in its tokens' claim `iss`
    issuer_url: String,
    /// For people: the id that the provider gave this cluster
    #[arg(long, value_name = "ID", required_unless_present = "audience", conflicts_with = "audience")]
    client_id: Option<String>,
    /// For people: the file that holds the client's secret
    #[arg(long, value_name = "FILE")]
    client_secret_file: Option<PathBuf>,
    /// For agents: what their JWTs must have in the claim `aud`
    #[arg(long)]
    audience: Option<String>,
    /// Whom it lets in, and as what. The first that matches counts; a VALUE may end in *
    #[arg(long, value_name = "CLAIM=VALUE:KIND[:ROLE]", required = true)]
    grant: Vec<Grant>,
    /// The claim that gives a caller's name [default: sub]
    #[arg(long, value_name = "CLAIM")]
    name_claim: Option<String>,
    /// Take an attribute from a claim
    #[arg(long, value_name = "NAME=CLAIM", value_parser = attribute)]
    attr: Vec<(String, String)>,
    /// Attributes for all its callers, unless a claim gives another value
    #[arg(long, value_name = "JSON", default_value = "{}")]
    attrs: String,
    /// For people: a scope to ask for beside openid, such as profile
    #[arg(long)]
    scope: Vec<String>,
    /// For people: an address at which they open the console
    #[arg(long, value_name = "URL")]
    console_url: Vec<String>,
    /// For people: how long a sign-in lasts [default: 8h]
    #[arg(long, value_name = "TIME")]
    session: Option<SignedDuration>,
    /// For agents: where its keys are, in place of discovery
    #[arg(long, value_name = "URL")]
    keys_url: Option<String>,
    /// Another origin that its discovery may point to
    #[arg(long, value_name = "URL")]
    origin: Vec<String>,
    /// Certificates to trust for it, in place of the system's
    #[arg(long, value_name = "FILE")]
    issuer_ca: Option<PathBuf>,
}

fn attribute(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, claim)| (name.to_owned(), claim.to_owned())).ok_or("write NAME=CLAIM")
}

fn read(path: &Path) -> anyhow::Result<String> {
    Ok(files::read_text(path)?.trim().to_owned())
}

impl Add {
    fn request(self) -> anyhow::Result<AddIssuerRequest> {
        let issuer = mitr_identity::Issuer {
            url: self.issuer_url,
            client_id: self.client_id,
            audience: self.audience,
            grants: self.grant,
            name_claim: self.name_claim,
            attrs: serde_json::from_str(&self.attrs).context("--attrs must be a JSON object")?,
            attr_claims: self.attr.into_iter().collect(),
            scopes: self.scope,
            console_urls: self.console_url,
            session_seconds: self.session.map(|length| length.as_secs().try_into().unwrap_or_default()),
            keys_url: self.keys_url,
            origins: self.origin,
            ca: self.issuer_ca.as_deref().map(read).transpose()?,
        };
        let client_secret = self.client_secret_file.as_deref().map(read).transpose()?.unwrap_or_default();
        Ok(AddIssuerRequest { name: self.name, settings: serde_json::to_string(&issuer)?, client_secret })
    }
}

async fn list(client: &Client, json: bool) -> anyhow::Result<Exit> {
    let listed = client.call(ListIssuersRequest {}).await?;
    if json {
        return output::json(&listed).map(|()| Exit::Yes);
    }
    let rows = listed.issuers.into_iter().map(|issuer| {
        let settings: Value = serde_json::from_str(&issuer.settings).unwrap_or_default();
        let url = settings.get("url").and_then(Value::as_str).unwrap_or_default();
        let sort = if settings.get("client_id").is_some() { "people" } else { "agents" };
        let revoked = if issuer.revoked.is_empty() { "-".into() } else { issuer.revoked.join(", ") };
        let problem = issuer.problem.unwrap_or_else(|| "-".into());
        [issuer.name, sort.into(), url.into(), issuer.keys.to_string(), revoked, problem]
    });
    output::table(["NAME", "FOR", "URL", "KEYS", "REVOKED", "PROBLEM"], rows)?;
    Ok(Exit::Yes)
}

impl Issuer {
    pub fn run(self) -> anyhow::Result<Exit> {
        self.connection.run(async |client| match self.command {
            Command::Add(add) => {
                let request = add.request()?;
                let name = request.name.clone();
                let receipt = client.call(request).await?;
                let listed = client.call(ListIssuersRequest {}).await.unwrap_or_default();
                if let Some(problem) =
                    listed.issuers.into_iter().find(|it| it.name == name).and_then(|it| it.problem)
                {
                    output::note(output::visible(&format!(
                        "mitr: the node cannot fetch its keys: {problem}"
                    )));
                }
                done(self.json, format_args!("added the issuer {name}"), &receipt)
            }
            Command::List => list(&client, self.json).await,
            Command::Remove { name } => {
                let receipt = client.call(RemoveIssuerRequest { name: name.clone() }).await?;
                done(self.json, format_args!("removed the issuer {name}"), &receipt)
            }
            Command::Readmit { caller } => {
                let receipt = client.call(ReadmitRequest { name: caller.clone() }).await?;
                done(self.json, format_args!("readmitted {caller}"), &receipt)
            }
        })
    }
}
