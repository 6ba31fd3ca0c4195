//! `mitr policy`.

mod diff;
mod live;

use clap::Subcommand;

pub use self::live::{apply_request, read_bundle};
use crate::output::Exit;

#[derive(Subcommand)]
pub enum Command {
    /// Show what a new policy allows or refuses that the old one does not
    Diff(diff::Diff),
    /// Activate a policy on all nodes, and show how it differs from the last
    Apply(live::Apply),
    /// Print the cluster's active policy
    Show(live::Show),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        match self {
            Command::Diff(command) => command.run(),
            Command::Apply(command) => command.run(),
            Command::Show(command) => command.run(),
        }
    }
}
