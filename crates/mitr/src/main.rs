//! The one binary: arguments and output.

mod adapters;
mod connection;
mod output;
mod policy;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::output::Exit;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EXAMPLES: &str = "\
Examples:
  mitr demo                                  see it all on a scratch cluster
  mitr dev --policy policy.yaml              run one node, and print what a client needs
  mitr decide get_balance '{\"account\":\"A-1\"}'

Commands that talk to a cluster read MITR_URL, MITR_TOKEN and MITR_CA.
Exit status: 0 yes, 1 no (refused, failed, tampered), 2 could not tell.";

/// A gate between AI agents and their tools.
#[derive(Parser)]
#[command(name = "mitr", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write, check and activate policies
    #[command(subcommand)]
    Policy(policy::Command),
    /// Put an MCP server behind the gate
    Mcp(adapters::mcp::Command),
    /// Put a coding agent's tools behind the gate
    Hook(adapters::hook::Command),
    /// Mask personal data and secrets in texts
    Screen(adapters::screen::Command),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(mitr completions bash)")]
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    output::finish(match Cli::parse().command {
        Command::Policy(command) => command.run(),
        Command::Mcp(command) => command.run(),
        Command::Hook(command) => command.run(),
        Command::Screen(command) => command.run(),
        Command::Completions { shell } => completions(shell),
    })
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "mitr", &mut script);
    output::raw(&String::from_utf8_lossy(&script))?;
    Ok(Exit::Yes)
}
