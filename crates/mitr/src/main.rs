//! The one binary: arguments and output.

mod adapters;
mod admin;
mod bench;
mod connection;
mod decide;
mod files;
mod identity;
mod journal;
mod list;
mod node;
mod notices;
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
    /// Show the gate at work on a scratch cluster of three nodes
    Demo(node::demo::Demo),
    /// Run one node on loopback, and print what a client needs
    Dev(node::dev::Dev),
    /// Write the folders of a new cluster
    Init(node::init::Init),
    /// Run a node
    Serve(node::serve::Serve),
    /// Make, list, rotate and revoke callers
    Token(admin::token::Token),
    /// Make, enrol and revoke the keys that sign holds
    Key(admin::key::Key),
    /// Trust an OpenID provider or another issuer of JWTs
    Issuer(identity::issuer::Issuer),
    /// Sign in through your company's provider
    Login(identity::login::Login),
    /// End the session that `mitr login` began
    Logout(identity::login::Logout),
    /// Ask the gate about one call
    Decide(decide::Decide),
    /// Tell the gate what a call gave
    Report(decide::Report),
    /// See, sign and reject held calls
    Queue(admin::queue::Queue),
    /// Send notices of holds, halts and freezes to a URL
    Webhook(notices::webhook::Webhook),
    /// Stop calls on all nodes
    Freeze(admin::stops::Freeze),
    /// Lift a freeze
    Unfreeze(admin::stops::Freeze),
    /// End an agent's halts
    Release(admin::stops::Release),
    /// List the freezes and halts in force
    Stops(admin::stops::Stops),
    /// Show or change the cluster's limits
    Settings(admin::settings::Settings),
    /// See how full the caps are, and make room
    Usage(admin::usage::Usage),
    /// Members, the lead, backup and restore
    Cluster(admin::cluster::Cluster),
    /// Renew the nodes' certificates, or replace their authority
    #[command(subcommand)]
    Certificate(node::certificate::Command),
    /// Write, check and activate policies
    #[command(subcommand)]
    Policy(policy::Command),
    /// Load the lists that a policy declares, such as sanctioned accounts
    List(list::List),
    /// Put an MCP server behind the gate
    Mcp(adapters::mcp::Command),
    /// Put a coding agent's tools behind the gate
    Hook(adapters::hook::Command),
    /// Mask personal data and secrets in texts
    Screen(adapters::screen::Command),
    /// Put load on a cluster, and measure it
    Bench(bench::Bench),
    /// Read, export and verify the journal
    #[command(subcommand)]
    Journal(journal::Command),
    /// List, export and verify the daily anchors in Bitcoin
    #[command(subcommand)]
    Anchor(journal::anchor::Command),
    /// Make evidence for outsiders
    #[command(subcommand)]
    Audit(journal::export::Command),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(mitr completions bash)")]
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    output::finish(match Cli::parse().command {
        Command::Demo(command) => command.run(),
        Command::Dev(command) => command.run(),
        Command::Init(command) => command.run(),
        Command::Serve(command) => command.run(),
        Command::Token(command) => command.run(),
        Command::Key(command) => command.run(),
        Command::Issuer(command) => command.run(),
        Command::Login(command) => command.run(),
        Command::Logout(command) => command.run(),
        Command::Decide(command) => command.run(),
        Command::Report(command) => command.run(),
        Command::Queue(command) => command.run(),
        Command::Webhook(command) => command.run(),
        Command::Freeze(command) => command.run(true),
        Command::Unfreeze(command) => command.run(false),
        Command::Release(command) => command.run(),
        Command::Stops(command) => command.run(),
        Command::Settings(command) => command.run(),
        Command::Usage(command) => command.run(),
        Command::Cluster(command) => command.run(),
        Command::Certificate(command) => command.run(),
        Command::Policy(command) => command.run(),
        Command::List(command) => command.run(),
        Command::Mcp(command) => command.run(),
        Command::Hook(command) => command.run(),
        Command::Screen(command) => command.run(),
        Command::Bench(command) => command.run(),
        Command::Journal(command) => command.run(),
        Command::Anchor(command) => command.run(),
        Command::Audit(command) => command.run(),
        Command::Completions { shell } => completions(shell),
    })
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "mitr", &mut script);
    output::raw(&String::from_utf8_lossy(&script))?;
    Ok(Exit::Yes)
}
