//! `mitr policy`.

mod live;

use clap::Subcommand;

use crate::output::Exit;

#[derive(Subcommand)]
pub enum Command {
    /// Print the cluster's active policy
    Show(live::Show),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        match self {
            Command::Show(command) => command.run(),
        }
    }
}
