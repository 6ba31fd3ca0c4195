//! `mitr anchor`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::{Args, Subcommand};
use jiff::Timestamp;
use mitr_client::Client;
use mitr_client::api::{ListSealsRequest, Seal, SealProof, ShowSealProofRequest};
use mitr_ledger::stamp::{Headers, Stamp};
use serde::Serialize;
use serde_json::json;

use super::shared::HeadersFile;
use crate::connection::Connection;
use crate::files;
use crate::output::{self, Exit};

#[derive(Subcommand)]
pub enum Command {
    /// List the seals, and how far each is anchored
    #[command(after_help = "Example:\n  mitr anchor list")]
    List(Common),
    /// Write NAME.checkpoint and NAME.checkpoint.ots for each seal
    #[command(
        after_help = "Example:\n  mitr anchor export anchors && ots info anchors/2026-01-15.checkpoint.ots"
    )]
    Export {
        /// The folder to write into
        dir: PathBuf,
        #[command(flatten)]
        common: Common,
    },
    /// Check the proofs against Bitcoin block headers
    #[command(after_help = "Example:\n  mitr anchor verify anchors --headers headers.json\n\n\
                            Exit status: 0 all are verified, 1 one is wrong, 2 one is not verified yet.")]
    Verify {
        /// Folders that `mitr anchor export` wrote, or .ots files, to check offline. Without any, the cluster's seals
        paths: Vec<PathBuf>,
        #[command(flatten)]
        headers: HeadersFile,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(Args)]
pub struct Common {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        match self {
            Command::List(common) => list(&common),
            Command::Export { dir, common } => export(&dir, &common),
            Command::Verify { paths, headers, common } => verify(&paths, &headers.read()?, &common),
        }
    }
}

fn list(common: &Common) -> anyhow::Result<Exit> {
    let list = common.connection.run(async |client| Ok(client.call(ListSealsRequest {}).await?))?;
    if common.json {
        output::json(&list)?;
    } else {
        table(&list.seals)?;
    }
    Ok(Exit::Yes)
}

pub fn table(seals: &[Seal]) -> std::io::Result<()> {
    let row = |seal: &Seal| {
        let block = seal.anchors.iter().filter_map(|anchor| anchor.height).min();
        let calendars: Vec<_> = seal.anchors.iter().map(|anchor| anchor.calendar.as_str()).collect();
        [seal.name.clone(), seal.size.to_string(), seal.status.clone(), cell(block), calendars.join(" ")]
    };
    output::table(["SEAL", "RECORDS", "STATUS", "BLOCK", "CALENDARS"], seals.iter().map(row))
}

fn cell(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

async fn proofs(client: Client) -> anyhow::Result<Vec<(String, SealProof)>> {
    let mut proofs = Vec::new();
    for Seal { name, .. } in client.call(ListSealsRequest {}).await?.seals {
        proofs.push((name.clone(), client.call(ShowSealProofRequest { name }).await?));
    }
    Ok(proofs)
}

fn export(dir: &Path, common: &Common) -> anyhow::Result<Exit> {
    let proofs = common.connection.run(proofs)?;
    fs::create_dir_all(dir).with_context(|| format!("cannot make {}", dir.display()))?;
    let mut written = Vec::new();
    for (name, SealProof { checkpoint, ots }) in proofs {
        // An auditor need not trust the node that names the files.
        ensure!(
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'),
            "{name:?} is no seal's name"
        );
        for (ending, bytes) in [("checkpoint", checkpoint.into_bytes()), ("checkpoint.ots", ots)] {
            let path = dir.join(format!("{name}.{ending}"));
            if bytes.is_empty() {
                output::note(format!("seal {name} has no proof yet"));
            } else {
                fs::write(&path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
                written.push(path.display().to_string());
            }
        }
    }
    if common.json {
        output::json(&json!({"files": written}))?;
    } else {
        output::say(format!("wrote {} files to {}", written.len(), dir.display()))?;
    }
    Ok(Exit::Yes)
}

#[derive(Default, Serialize)]
struct Finding {
    name: String,
    /// unstamped, pending, attested, verified or wrong.
    status: &'static str,
    height: Option<u64>,
    block_time: Option<Timestamp>,
    why: Option<String>,
}

impl Finding {
    fn new(name: String, stamped: &[u8], ots: Option<&[u8]>, headers: &Headers) -> Self {
        let check = |ots| {
            let stamp = Stamp::from_file(ots).map_err(|error| error.to_string())?;
            if !stamp.is_of(stamped) {
                return Err("its proof is for another file".into());
            }
            Ok(match (headers.verify(&stamp)?, stamp.bitcoin().map(|(height, _)| height).min()) {
                (Some(block), _) => {
                    ("verified", Some(block.height), Timestamp::from_second(block.time_s).ok())
                }
                (None, Some(height)) => ("attested", Some(height), None),
                (None, None) => ("pending", None, None),
            })
        };
        match ots.map_or(Ok(("unstamped", None, None)), check) {
            Ok((status, height, block_time)) => Self { name, status, height, block_time, why: None },
            Err(why) => Self { name, status: "wrong", why: Some(why), ..Self::default() },
        }
    }

    fn row(&self) -> [String; 4] {
        let detail = match (self.status, self.block_time) {
            (_, Some(time)) => format!("mined at {time}"),
            ("attested", _) => "on a calendar's word; pass that block in --headers".into(),
            _ => self.why.clone().unwrap_or_default(),
        };
        [self.name.clone(), self.status.into(), cell(self.height), detail]
    }
}

fn verify(paths: &[PathBuf], headers: &Headers, common: &Common) -> anyhow::Result<Exit> {
    let mut findings = Vec::new();
    if paths.is_empty() {
        for (name, SealProof { checkpoint, ots }) in common.connection.run(proofs)? {
            findings.push(Finding::new(
                name,
                checkpoint.as_bytes(),
                Some(&*ots).filter(|ots| !ots.is_empty()),
                headers,
            ));
        }
    }
    for path in paths {
        for stamped in stamped_files(path).with_context(|| format!("cannot read {}", path.display()))? {
            let mut proof = stamped.clone().into_os_string();
            proof.push(".ots");
            let ots = Path::new(&proof).exists().then(|| files::read(proof.as_ref())).transpose()?;
            findings.push(Finding::new(
                stamped.display().to_string(),
                &files::read(&stamped)?,
                ots.as_deref(),
                headers,
            ));
        }
    }
    ensure!(!findings.is_empty(), "there is no seal to verify");
    if common.json {
        output::json(&json!({"seals": findings}))?;
    } else {
        output::table(["SEAL", "STATUS", "BLOCK", ""], findings.iter().map(Finding::row))?;
    }
    Ok(match findings.iter().all(|finding| finding.status == "verified") {
        true => Exit::Yes,
        false if findings.iter().any(|finding| finding.why.is_some()) => Exit::No,
        false => Exit::Status(2),
    })
}

/// The files that a folder's proofs and checkpoints stand for, or that one file does.
fn stamped_files(path: &Path) -> std::io::Result<std::collections::BTreeSet<PathBuf>> {
    let ends = |path: &Path, ending: &str| path.extension().is_some_and(|found| found == ending);
    let stamped = |path: PathBuf| if ends(&path, "ots") { path.with_extension("") } else { path };
    if !fs::metadata(path)?.is_dir() {
        return Ok([stamped(path.into())].into());
    }
    let paths = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    Ok(paths.into_iter().filter(|path| ends(path, "ots") || ends(path, "checkpoint")).map(stamped).collect())
}
