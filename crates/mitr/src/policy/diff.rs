//! `mitr policy diff`.

use std::path::{Path, PathBuf};

use anyhow::bail;
use clap::Args;
use mitr_policy::Policy;

use super::read_bundle;
use crate::output::{self, Exit};

#[derive(Args)]
#[command(after_help = "Example:\n  mitr policy diff live.yaml policy.yaml\n\n\
    Exit status: 0 if nothing is looser or undecided, 1 if something is, 2 if a policy cannot be read.")]
pub struct Diff {
    /// The policy in force
    old: PathBuf,
    /// The policy that would replace it
    new: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Diff {
    pub fn run(self) -> anyhow::Result<Exit> {
        let diff = mitr_solver::diff(&compile(&self.old)?, &compile(&self.new)?);
        if self.json {
            output::json(&diff)?;
        } else {
            output::say(diff.to_string())?;
        }
        Ok(diff.is_safe().into())
    }
}

/// Its guarantees are not proved, so that the change that broke one can be seen.
pub(super) fn compile(path: &Path) -> anyhow::Result<Policy> {
    Policy::compile(&read_bundle(path)?).or_else(|errors| {
        output::note(errors.to_string());
        bail!("{} has mistakes", path.display())
    })
}
