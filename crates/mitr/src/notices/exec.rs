//! `mitr queue watch --exec`. A command that fails is run again while its hold is open, and delays no later hold.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Instant;

use anyhow::Context;
use mitr_client::api::{Hold, ShowHoldRequest};
use mitr_client::{Client, ErrorKind};
use mitr_notices::Backoff;
use tokio::io::AsyncWriteExt;

use crate::output;

pub struct Exec<'a> {
    command: &'a str,
    /// By hold: when to try again.
    failed: BTreeMap<String, (Instant, Backoff)>,
}

impl Exec<'_> {
    pub fn new(command: &str) -> Exec<'_> {
        Exec { command, failed: BTreeMap::new() }
    }

    /// Nothing of the hold becomes part of the command's text.
    pub async fn run(&mut self, hold: &Hold) -> anyhow::Result<()> {
        let mut shell = tokio::process::Command::new("sh");
        shell.args(["-c", self.command]).env("MITR_HOLD", &hold.id).stdin(Stdio::piped());
        let mut child = shell.spawn().context("cannot run sh")?;
        if let Some(mut input) = child.stdin.take() {
            // A command need not read its input.
            let _ = input.write_all(format!("{}\n", serde_json::to_value(hold)?).as_bytes()).await;
        }
        let status = child.wait().await?;
        let (_, mut backoff) = self.failed.remove(&hold.id).unwrap_or((Instant::now(), Backoff::default()));
        if !status.success() {
            let pause = backoff.pause();
            let seconds = pause.as_secs_f64();
            output::note(format!(
                "the command failed for {}: {status}; trying again in {seconds:.0} s",
                hold.id
            ));
            self.failed.insert(hold.id.clone(), (Instant::now() + pause, backoff));
        }
        Ok(())
    }

    /// Tries again the one that has been due longest.
    pub async fn retry(&mut self, client: &Client) -> anyhow::Result<()> {
        let first = self.failed.iter().min_by_key(|(_, (due, _))| *due);
        let Some((id, _)) = first.filter(|(_, (due, _))| *due <= Instant::now()) else { return Ok(()) };
        let id = id.clone();
        match client.call(ShowHoldRequest { hold: id.clone(), wait_ms: 0 }).await {
            Ok(hold) => self.run(&hold).await?,
            Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::Forbidden) => {
                self.failed.remove(&id);
            }
            // The watch itself says why the cluster does not answer.
            Err(_) => {}
        }
        Ok(())
    }
}
