//! `mitr policy exposure`.

use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use serde_json::json;

use super::diff::compile;
use crate::output::{self, Exit};

#[derive(Args)]
#[command(after_help = "Example:\n  mitr policy exposure policy.yaml")]
pub struct Exposure {
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Exposure {
    pub fn run(self) -> anyhow::Result<Exit> {
        let policy = compile(&self.file)?;
        let tools = mitr_solver::exposure(&policy).context("the policy is too large to analyse")?;
        if self.json {
            output::json(&json!({"tools": tools}))?;
        } else if tools.is_empty() {
            output::say(format!("policy {} has no tool from R4 up", policy.name()))?;
        } else {
            output::say(
                "The most that all agents together can do in a day, with no signature and no confirmation:",
            )?;
            tools.iter().try_for_each(|tool| output::say(tool.to_string()))?;
        }
        Ok(Exit::Yes)
    }
}
