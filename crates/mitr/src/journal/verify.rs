//! `mitr journal verify`. It speaks as the scripts in `verify/` do.

use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;

use anyhow::{anyhow, ensure};
use clap::Args;
use hex::FromHex;
use mitr_audit::Replay;
use mitr_ledger::Hash;
use mitr_ledger::verify::{self, Fault, Folder, Part, Report, Sealed, Tally, Trusted};
use serde::Serialize;
use serde_json::{Value, json};

use super::shared::{self, HeadersFile};
use crate::files;
use crate::output::{self, Exit};

pub const AFTER_HELP: &str = "\
Examples:
  mitr journal verify --replay gate_actions.jsonl
  mitr journal verify --replay --since 2026-03-01 --until 2026-04-01 archive/

Exit status: 0 it holds, 1 tampered, 2 unreadable, 3 it holds as far as it is signed.";

#[derive(Args)]
pub struct Verify {
    /// A node's gate_actions.jsonl, an export, an extract, or a folder of segments
    file: PathBuf,
    /// In a folder, start at the segment that holds this time: RFC 3339, or a date in UTC
    #[arg(long, value_name = "TIME", value_parser = mitr_ledger::micros)]
    since: Option<i64>,
    /// In a folder, end with the last segment that starts before this time
    #[arg(long, value_name = "TIME", value_parser = mitr_ledger::micros)]
    until: Option<i64>,
    /// Derive every verdict again, and recount budgets, rounds and signatures
    #[arg(long)]
    replay: bool,
    /// The genesis record's sha256, learnt from elsewhere; repeat it to accept a restore
    #[arg(long, value_name = "HASH", value_parser = |text: &str| Hash::from_hex(text))]
    trust: Vec<Hash>,
    /// A checkpoint kept from earlier, which the file must still reach
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    #[command(flatten)]
    headers: HeadersFile,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Summary {
    /// holds, tampered, unreadable or unsigned.
    status: &'static str,
    /// The first record that is bad or unsigned.
    seq: Option<u64>,
    message: String,
    records: u64,
    genesis: Option<String>,
    seals: Vec<Value>,
    proved: Vec<String>,
    not_proved: Vec<String>,
}

impl Verify {
    pub fn run(self) -> anyhow::Result<Exit> {
        let kept = |path: &PathBuf| {
            let note = format!("{}\n", files::read_text(path)?.trim()).parse();
            note.map_err(|why| anyhow!("cannot read {}: {why}", path.display()))
        };
        let checkpoint = self.checkpoint.as_ref().map(kept).transpose()?;
        let trusted = Trusted { hashes: self.trust, checkpoint, headers: self.headers.read()? };
        let mut replay = self.replay.then(Replay::default);
        let checked = if self.file.is_dir() {
            let progress = shared::progress(0, "{pos} of {len} segments")?;
            let show = |done, all| {
                progress.set_length(all as u64);
                progress.set_position(done as u64);
            };
            let folder = Folder::open(&self.file, self.since, self.until);
            folder.and_then(|folder| folder.verify(&trusted, replay.as_mut().map(|replay| replay as _), show))
        } else {
            ensure!(
                self.since.or(self.until).is_none(),
                "--since and --until choose among a folder's segments"
            );
            let progress = shared::progress(
                self.file.metadata().map_or(0, |file| file.len()),
                "{bytes} of {total_bytes}",
            )?;
            let file = File::open(&self.file)
                .map_err(|error| Fault::Unreadable(format!("{}: {error}", self.file.display())));
            file.and_then(|file| {
                let input = BufReader::new(progress.wrap_read(file));
                verify::verify(input, &trusted, replay.as_mut().map(|replay| replay as _))
            })
        };

        let (exit, summary) = match checked {
            Ok(report) => (if report.is_signed() { 0 } else { 3 }, Summary::new(&report, &trusted, replay)),
            Err(fault) => {
                let (exit, status, seq) = match fault {
                    Fault::Tampered { seq, .. } => (1, "tampered", Some(seq)),
                    Fault::Unreadable(_) => (2, "unreadable", None),
                };
                (exit, Summary { status, seq, message: fault.to_string(), ..Summary::default() })
            }
        };
        if self.json {
            output::json(&summary)?;
        } else {
            summary.print()?;
        }
        Ok(Exit::Status(exit))
    }
}

impl Summary {
    fn new(report: &Report, trusted: &Trusted, replay: Option<Replay>) -> Self {
        let genesis = hex::encode(report.genesis);
        let (status, seq, message) =
            match (report.trusted_without_genesis, report.unvouched_restore, report.first_unsigned) {
                (Some(restore), ..) => {
                    let why = format!(
                        "--trust names the restore at seq {restore}, but the genesis's hash is missing"
                    );
                    let advice = format!("if it is the cluster's, also pass --trust {genesis}");
                    ("unsigned", Some(0), format!("UNSIGNED from seq 0: {why}; {advice}"))
                }
                (None, Some((seq, leaf)), _) => {
                    let why = "a restore brought keys that the earlier voters did not sign";
                    let advice = format!(
                        "if they are the cluster's, pass --trust {genesis} --trust {}",
                        hex::encode(leaf)
                    );
                    ("unsigned", Some(seq), format!("UNSIGNED from seq {seq}: {why}; {advice}"))
                }
                (None, None, Some(seq)) => {
                    let why = "it holds until then, but no checkpoint covers the rest";
                    ("unsigned", Some(seq), format!("UNSIGNED from seq {seq}: {why}"))
                }
                (None, None, None) => ("holds", None, "HOLDS".into()),
            };
        let mut summary = Self { status, seq, message, records: report.records, ..Self::default() };
        match &report.export {
            Some(export) => summary.extract(&serde_json::from_str(export).unwrap_or_default()),
            None => summary.journal(report, trusted, replay),
        }
        if report.texts > 0 {
            summary
                .proved
                .push(format!("{} records come with the texts that they have the hash of", report.texts));
        }
        summary.signatures(&report.signatures);
        if report.genesis_trusted {
            summary.proved.push("it is the trusted cluster's".into());
        } else {
            summary
                .not_proved
                .push(format!("whose it is: ask the cluster's owner, and pass --trust {genesis}"));
        }
        report.seals.iter().for_each(|seal| summary.seal(seal));
        if report.seals.is_empty() {
            summary.not_proved.push("how old it is: it holds no seal".into());
        }
        Self { genesis: Some(genesis), ..summary }
    }

    fn journal(&mut self, report: &Report, trusted: &Trusted, replay: Option<Replay>) {
        let Report { records, signed, checkpoints, part, segments, .. } = report;
        if let Some([first, last]) = segments {
            self.proved.push(format!("the segments from {first} to {last} follow one another"));
        }
        part.iter().for_each(|part| self.part(part, *records, replay.is_some()));
        let (Self { proved, not_proved, .. }, records) =
            (self, records - part.as_ref().map_or(0, |it| it.first));
        proved.push(format!("{records} records are in order and chained under SHA-256 and Streebog-256"));
        proved.push(format!(
            "a majority of the voters signed the first {signed}, in {checkpoints} checkpoints"
        ));
        match trusted.checkpoint.as_ref().map(|note| note.checkpoint.size) {
            Some(size) => proved.push(format!("the first {size} records are those of the kept checkpoint")),
            None => not_proved
                .push("that its tail was not cut, nor the whole signed anew: pass --checkpoint".into()),
        }
        if let Some(Replay { decisions, .. }) = replay {
            proved
                .push(format!("{decisions} verdicts follow from the policy, budgets, rounds and signatures"));
            not_proved.push("that the recorded facts and built-in checks are true to the calls".into());
        } else {
            not_proved.push("that the verdicts follow from the policy: pass --replay".into());
        }
    }

    fn part(&mut self, Part { first, times, retired_by, recorded_by }: &Part, end: u64, is_replayed: bool) {
        let Self { proved, not_proved, .. } = self;
        let [after, until] =
            times.map(|micros| format!("{:.6}", mitr_gate::timestamp(mitr_format::Time(micros))));
        proved.push(format!("it is a part: records {first} to {}, after {after} and up to {until}", end - 1));
        proved.push("the keys, policy, callers and holds that it starts from are earlier records".into());
        proved.extend(retired_by.map(|seq| format!("record {seq} retired all before it")));
        proved.extend(recorded_by.map(|seq| format!("record {seq} has the hash of its preface")));
        not_proved.push(format!(
            "anything of the records before {first}, or that none of them ended one in its preface"
        ));
        if is_replayed {
            let earlier = "what was spent, how many refusals were counted, and which proofs were made";
            not_proved.push(format!("{earlier} before record {first}"));
        }
    }

    fn extract(&mut self, export: &Value) {
        let [count, by, ts, filter] = ["count", "by", "ts", "filter"]
            .map(|name| export.get(name).unwrap_or_default())
            .map(|value| value.as_str().map_or_else(|| value.to_string(), String::from));
        self.proved.push(format!("{count} decisions are in a journal that a majority of its voters signed"));
        self.proved.push(format!("they are all that {by} exported at {ts} with the filter {filter}"));
        self.not_proved.push(
            "that no other decision fits the filter, or that the verdicts follow from the policy".into(),
        );
    }

    fn signatures(&mut self, Tally { by_keys, by_tokens, told }: &Tally) {
        let Self { proved, not_proved, .. } = self;
        proved.extend_from_slice(told);
        if *by_keys > 0 {
            proved.push(format!(
                "{by_keys} signatures were made for their calls with keys that their signers enrolled"
            ));
            not_proved
                .push("that the page or the terminal showed each signer the call that was signed".into());
        }
        if *by_tokens > 0 {
            not_proved.push(format!(
                "who made {by_tokens} signatures with tokens: anyone who had seen the token could"
            ));
        }
    }

    fn seal(&mut self, seal: &Sealed) {
        let (name, size, status) = (&seal.name, seal.note.checkpoint.size, seal.status());
        let subject = format!("that the first {size} records are as old as seal {name}");
        let delay_s = seal.verified.map(|block| block.time_s - seal.ts_micros / 1_000_000);
        let height = seal.verified.map(|block| block.height).or(seal.attested_height);
        match (height, delay_s.map(|seconds| seconds as f64 / 3600.0)) {
            (Some(height), Some(hours)) => {
                self.proved.push(format!(
                    "{subject}: verified in Bitcoin block {height}, {hours:.1} hours after the seal"
                ));
            }
            (Some(height), None) => {
                self.not_proved
                    .push(format!("{subject}: attested in Bitcoin block {height}; pass --headers"));
            }
            _ => self.not_proved.push(format!("{subject}: {status}")),
        }
        self.seals.push(
            json!({"name": name, "size": size, "status": status, "height": height, "delay_s": delay_s}),
        );
    }

    fn print(&self) -> std::io::Result<()> {
        output::say(output::visible(&self.message))?;
        for (heading, lines) in [("Proved:", &self.proved), ("Not proved:", &self.not_proved)] {
            if !lines.is_empty() {
                output::say(heading)?;
            }
            lines.iter().try_for_each(|line| output::say(format!("  {}", output::visible(line))))?;
        }
        Ok(())
    }
}
