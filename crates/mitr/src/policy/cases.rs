//! `mitr policy test`: cases in YAML, run through the real gate.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use mitr_offline::cases::{self, Failure, Results};
use mitr_policy::Policy;
use serde::Serialize;

use super::check::{counted, load};
use super::read_bundle;
use crate::output::{self, Exit};

#[derive(Args)]
#[command(after_help = "Example:\n  mitr policy test policies/*.yaml")]
pub struct Test {
    /// Policies, or their files of cases
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Print a line of JSON for each policy
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Named<'a> {
    policy: &'a str,
    #[serde(flatten)]
    results: &'a Results,
}

impl Test {
    pub fn run(self) -> anyhow::Result<Exit> {
        let pairs: BTreeSet<_> = self.files.iter().map(|file| pair(file)).collect();
        let (mut all_pass, mut unproved) = (true, None);
        for (policy, cases) in pairs {
            // The case that refutes a guarantee must run, although its policy does not load.
            let (loaded, refusal) = match load(&policy) {
                Ok(loaded) => (loaded, None),
                Err(error) => match Policy::compile(&read_bundle(&policy)?) {
                    Ok(compiled) if cases.exists() && !compiled.sequence_guarantees().is_empty() => {
                        (compiled, Some(error))
                    }
                    _ => return Err(error),
                },
            };
            unproved = unproved.or(refusal);
            let (results, policy) = (test(loaded, &cases)?, policy.display().to_string());
            all_pass &= results.failed.is_empty();
            if self.json {
                output::json(&Named { policy: &policy, results: &results })?;
                continue;
            }
            for Failure { case, step, reason } in &results.failed {
                output::say(format!("FAILED {case}, step {step}: {reason}"))?;
            }
            output::say(format!(
                "{policy}: {} passed, {} failed",
                counted(results.passed, "case"),
                results.failed.len()
            ))?;
            if !results.untested.is_empty() {
                output::say(format!("  no case made these rules fail: {}", results.untested.join(", ")))?;
            }
        }
        unproved.map_or(Ok(all_pass.into()), Err)
    }
}

/// `NAME.yaml` and `NAME.test.yaml`, from either.
pub(super) fn pair(file: &Path) -> (PathBuf, PathBuf) {
    let stem = file.with_extension("");
    let extension = file.extension().unwrap_or("yaml".as_ref()).to_string_lossy();
    match stem.extension().is_some_and(|inner| inner == "test") {
        true => (stem.with_extension(&*extension), file.to_owned()),
        false => (file.to_owned(), file.with_extension(format!("test.{extension}"))),
    }
}

fn test(policy: Policy, cases: &Path) -> anyhow::Result<Results> {
    let name = cases.display().to_string();
    cases::test(
        policy,
        &name,
        &std::fs::read_to_string(cases).with_context(|| format!("cannot read {name}"))?,
    )
}
