//! `mitr policy`.

mod candidate;
mod cases;
mod check;
mod diff;
mod exposure;
mod history;
mod init;
mod listing;
mod live;
mod pins;
mod replay;
mod source;

use clap::Subcommand;

pub use self::live::{apply_request, read_bundle};
use crate::output::Exit;

#[derive(Subcommand)]
pub enum Command {
    /// Show what a new policy allows or refuses that the old one does not
    Diff(diff::Diff),
    /// Write a starting policy, from a server's tools or from a pack
    Init(init::Init),
    /// Show how MCP servers' tools differ from their pins in a policy, and renew the pins
    Pins(pins::Pins),
    /// Find a policy's mistakes, prove its guarantees, and warn of weak spots
    Check(check::Check),
    /// Show the most that agents can do in a day with no person
    Exposure(exposure::Exposure),
    /// Run the cases in NAME.test.yaml against NAME.yaml
    Test(cases::Test),
    /// Show what a policy would have refused in recorded sessions
    Replay(replay::Replay),
    /// Print a JSON Schema of policy files, for editors
    #[command(after_help = "Example:\n  mitr policy schema > mitr-policy.schema.json")]
    Schema,
    /// Activate a policy on all nodes, and show how it differs from the last
    Apply(live::Apply),
    /// Print the cluster's active policy
    Show(live::Show),
    /// Run a policy beside the active one, which keeps enforcing
    Candidate(candidate::Candidate),
    /// Show where the candidate's verdicts differed on live calls
    Differences(candidate::Differences),
    /// Make the candidate the active policy
    Promote(candidate::Promote),
    /// List the policies that have been active
    History(history::History),
    /// Activate an earlier policy again
    Rollback(history::Rollback),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        match self {
            Command::Diff(command) => command.run(),
            Command::Init(command) => command.run(),
            Command::Pins(command) => command.run(),
            Command::Check(command) => command.run(),
            Command::Exposure(command) => command.run(),
            Command::Test(command) => command.run(),
            Command::Replay(command) => command.run(),
            Command::Schema => init::print_schema(),
            Command::Apply(command) => command.run(),
            Command::Show(command) => command.run(),
            Command::Candidate(command) => command.run(),
            Command::Differences(command) => command.run(),
            Command::Promote(command) => command.run(),
            Command::History(command) => command.run(),
            Command::Rollback(command) => command.run(),
        }
    }
}
