//! `mitr key`, and signing with a key's file.

use std::fs;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Subcommand;
use mitr_client::Client;
use mitr_client::api::{EnrolKeyRequest, KeyProof, ListKeysRequest, RevokeKeyRequest, ShowHoldRequest};
use mitr_signature::Proof;
use serde_json::json;

use super::done;
use crate::connection::Group;
use crate::output::{self, Exit};

pub type Key = Group<Command>;

#[derive(Subcommand)]
pub enum Command {
    /// Write a new Ed25519 key into a file that only you can read, and print its id
    #[command(after_help = "Example:\n  mitr key new director.key")]
    New { file: PathBuf },
    /// Enrol a key as yours; from then on your token alone signs nothing
    #[command(after_help = "Example:\n  mitr key enrol director.key")]
    Enrol { file: PathBuf },
    /// List the enrolled keys
    #[command(after_help = "Example:\n  mitr key list")]
    List,
    /// End a key: its signatures on open holds stop counting
    #[command(after_help = "Example:\n  mitr key revoke k-5f0c81d2a7e94b36c1d8027e6fa3b945")]
    Revoke { id: String },
}

impl Key {
    pub fn run(self) -> anyhow::Result<Exit> {
        let Key { command, json, connection } = self;
        match command {
            Command::New { file } => {
                let id = mitr_signature::Key::of(&create(&file)?).id();
                if json { output::json(&json!({"id": id}))? } else { output::say(id)? }
            }
            Command::Enrol { file } => {
                let mitr_signature::Key { algorithm, public_key, .. } =
                    mitr_signature::Key::of(&read(&file)?);
                let request = EnrolKeyRequest { algorithm, public_key, ..Default::default() };
                let enrolled = connection.run(async |client| Ok(client.call(request).await?))?;
                match &enrolled.hold {
                    _ if json => output::json(&enrolled)?,
                    Some(hold) => output::say(format!(
                        "{} works once administrators have signed {hold}. Tell them this id yourself.",
                        enrolled.id
                    ))?,
                    None => output::say(format!("enrolled {} (record {})", enrolled.id, enrolled.seq()))?,
                }
            }
            Command::List => {
                let listed = connection.run(async |client| Ok(client.call(ListKeysRequest {}).await?))?;
                if json {
                    return output::json(&listed).map(|()| Exit::Yes);
                }
                let rows = listed.keys.into_iter().map(|key| {
                    let sort = key.origin.map_or(key.algorithm, |origin| format!("passkey at {origin}"));
                    [key.id, key.name, sort, key.created]
                });
                output::table(["KEY", "HOLDER", "KIND", "ENROLLED"], rows)?;
            }
            Command::Revoke { id } => {
                let request = RevokeKeyRequest { id: id.clone() };
                let receipt = connection.run(async |client| Ok(client.call(request).await?))?;
                return done(json, format_args!("revoked {id}"), &receipt);
            }
        }
        Ok(Exit::Yes)
    }
}

fn create(path: &Path) -> anyhow::Result<[u8; 32]> {
    let secret: [u8; 32] = rand::random();
    let written =
        fs::File::options().write(true).create_new(true).mode(0o600).open(path).and_then(|mut file| {
            writeln!(file, "{}", hex::encode(secret))?;
            file.sync_all()
        });
    written.with_context(|| format!("cannot make {}", path.display())).map(|()| secret)
}

fn read(path: &Path) -> anyhow::Result<[u8; 32]> {
    let text = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let secret = hex::FromHex::from_hex(text.trim_ascii()).ok();
    secret.with_context(|| format!("{} holds no key; `mitr key new` makes one", path.display()))
}

/// The key signs only a statement about the hold that was named, whatever the node sends.
async fn statement(client: &Client, id: &str) -> anyhow::Result<String> {
    let hold = client.call(ShowHoldRequest { hold: id.to_owned(), wait_ms: 0 }).await?;
    let is_about_it = |text: &String| {
        text.starts_with("mitr signature 1\n") && text.lines().nth(2) == Some(&format!("hold {id}"))
    };
    hold.statement.filter(is_about_it).with_context(|| {
        format!("the node offers you nothing to sign for {id}: a signer signs a call, and an administrator a change")
    })
}

fn signed(secret: &[u8; 32], statement: &str) -> KeyProof {
    let Proof { key, signature, .. } = Proof::sign(secret, statement);
    KeyProof { key, signature, ..Default::default() }
}

pub async fn prove(client: &Client, id: &str, file: &Path) -> anyhow::Result<KeyProof> {
    Ok(signed(&read(file)?, &statement(client, id).await?))
}

/// Signs with a node's checkpoint key, in the node's name.
pub async fn prove_as_node(client: &Client, id: &str, folder: &Path) -> anyhow::Result<KeyProof> {
    let (secret, config) = (read(&folder.join("signing.key"))?, folder.join("node.toml"));
    let config = fs::read_to_string(&config).with_context(|| format!("cannot read {}", config.display()))?;
    let config: toml::Table = config.parse()?;
    let name = config.get("name").and_then(toml::Value::as_str).context("node.toml has no name")?;
    let said = statement(client, id).await?;
    let (start, _) = said.rsplit_once("\nsigner ").context("the statement names no signer")?;
    Ok(signed(&secret, &format!("{start}\nsigner {name}\n")))
}
