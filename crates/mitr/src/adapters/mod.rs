//! The commands that put an agent behind the gate.

pub mod hook;
mod host_settings;
mod install;
pub mod mcp;
pub mod screen;

use std::path::PathBuf;

use clap::Args;
use mitr_adapters::Options;
use mitr_client::{Client, Error, ErrorKind};
use serde_json::{Map, Value};

#[derive(Args, Default)]
struct Adapter {
    /// Ask the gate, but change no call, whatever it says and whether or not it answers
    #[arg(long)]
    shadow: bool,
    /// Add each call to this file, for `mitr policy replay`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Queue a call that lacks only signatures, without being asked
    #[arg(long)]
    queue: bool,
    /// The policy's `context` for every call
    #[arg(long, value_name = "JSON", value_parser = object)]
    context: Option<Map<String, Value>>,
    /// Name the session. Adapters with one name share its facts and taint
    #[arg(long, env = "MITR_SESSION", value_name = "NAME")]
    session: Option<String>,
}

impl Adapter {
    /// Also starts the log, on the standard error: the standard output belongs to the host.
    fn start(self, prefix: String) -> Options {
        start_log();
        let Adapter { shadow, record, queue, context, session } = self;
        let session = session.filter(|name| !name.is_empty());
        Options { shadow, record, queue, context: context.unwrap_or_default(), session, prefix }
    }
}

pub fn start_log() {
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_ansi(false).with_target(false).init();
}

/// What is wrong with the settings is for the adapter to act on: a shadow goes on, and a hook refuses.
fn settled(client: anyhow::Result<Client>) -> Result<Client, Error> {
    client.map_err(|error| ErrorKind::Malformed.error("settings", format!("{error:#}")))
}

fn object(text: &str) -> Result<Map<String, Value>, String> {
    serde_json::from_str(text).map_err(|error| format!("it is no JSON object: {error}"))
}
