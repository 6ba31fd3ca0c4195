//! `mitr journal`, `mitr anchor` and `mitr audit`.

pub mod anchor;
mod archive;
mod evidence;
pub mod export;
mod ocsf;
mod read;
mod shared;
mod tail;
mod verify;

use clap::Subcommand;

use crate::output::Exit;

#[derive(Subcommand)]
pub enum Command {
    /// Print the last records
    #[command(
        after_help = "Examples:\n  mitr journal tail -n 20 --follow\n  mitr journal tail --follow --cursor mitr.cursor --ocsf"
    )]
    Tail(tail::Tail),
    /// Find records, newest first
    #[command(
        after_help = "Example:\n  mitr journal search --tool wire_transfer --verdict deny --since 2026-01-15"
    )]
    Search(Box<read::Search>),
    /// Put a decision in words
    #[command(after_help = "Examples:\n  mitr journal explain 41\n  mitr journal explain 41 --smt2 | cvc5")]
    Explain(read::Explain),
    /// Say whether a decision was made on these arguments
    #[command(after_help = "Example:\n  mitr journal match 41 '{\"account\":\"A-1\",\"amount\":750000}'")]
    Match(read::Match),
    /// Print a signed checkpoint that covers all committed records
    #[command(after_help = "Example:\n  mitr journal checkpoint > kept.checkpoint")]
    Checkpoint(evidence::Checkpoint),
    /// Seal all committed records, and hand the seal to the calendars now
    #[command(after_help = "Example:\n  mitr journal seal")]
    Seal(evidence::Seal),
    /// Copy the whole journal, up to a signed checkpoint
    #[command(after_help = "Example:\n  mitr journal export -o gate_actions.jsonl")]
    Export(export::Journal),
    /// Show the archive of old records, or start one; exits 1 while this node's work for it waits
    #[command(
        after_help = "Examples:\n  mitr journal archive --to s3://bank-journal/mitr\n  mitr journal archive"
    )]
    Archive(archive::Archive),
    /// Delete the archive's oldest segments, and record that; this cannot be undone
    #[command(after_help = "Example:\n  mitr journal retire --older-than 2557d")]
    Retire(archive::Retire),
    /// Erase detached texts from every node, with their sessions' facts and holds; this cannot be undone
    #[command(after_help = "Example:\n  mitr journal erase --session chat-41")]
    Erase(archive::Erase),
    /// Check a journal, an extract or a folder of segments, offline
    #[command(after_help = verify::AFTER_HELP)]
    Verify(verify::Verify),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        match self {
            Command::Tail(command) => command.run(),
            Command::Search(command) => command.run(),
            Command::Explain(command) => command.run(),
            Command::Match(command) => command.run(),
            Command::Checkpoint(command) => command.run(),
            Command::Seal(command) => command.run(),
            Command::Export(command) => command.run(),
            Command::Archive(command) => command.run(),
            Command::Retire(command) => command.run(),
            Command::Erase(command) => command.run(),
            Command::Verify(command) => command.run(),
        }
    }
}
