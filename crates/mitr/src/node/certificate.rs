//! `mitr certificate`.

use std::path::PathBuf;

use clap::Subcommand;
use mitr_node::setup;

use super::init::quoted;
use crate::output::{self, Exit};

#[derive(Subcommand)]
pub enum Command {
    /// Write a new key and certificate for a node, into DIR/NODE
    #[command(after_help = "Example:\n  mitr certificate issue gate n2 --host b.example.com --days 365")]
    Issue {
        /// The folder that `mitr init` wrote, with ca.key
        dir: PathBuf,
        node: String,
        /// Names by which clients reach it, beside loopback and the host in DIR/NODE/node.toml
        #[arg(long, value_name = "NAME", value_delimiter = ',')]
        host: Vec<String>,
        /// How long it is valid [default: for ever]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
        days: Option<u16>,
    },
    /// Make a new authority, which issues from now on; the earlier ones stay trusted
    #[command(after_help = "Example:\n  mitr certificate new-authority gate")]
    NewAuthority { dir: PathBuf },
    /// Stop trusting the earlier authorities, and all that they issued
    #[command(after_help = "Example:\n  mitr certificate retire gate")]
    Retire { dir: PathBuf },
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        let (written, next) = match self {
            Command::Issue { dir, node, host, days } => {
                let folder = setup::issue_certificate(&dir, &node, &host, days)?;
                (
                    ["ca.pem", "node.pem", "node.key"].map(|name| folder.join(name)).to_vec(),
                    "If the node runs elsewhere, copy them into its folder. It takes them within two seconds.",
                )
            }
            Command::NewAuthority { dir } => (
                setup::add_authority(&dir)?,
                "Give ca.pem to every node, and to the clients that use it. Only then run `mitr certificate issue`.",
            ),
            Command::Retire { dir } => (
                setup::retire_authorities(&dir)?,
                "Give ca.pem to every node, and to the clients that use it.",
            ),
        };
        written.iter().try_for_each(|path| output::say(format!("wrote {}", quoted(path.display()))))?;
        output::say(next)?;
        Ok(Exit::Yes)
    }
}
