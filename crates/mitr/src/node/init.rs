//! `mitr init`.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use clap::{Args, ValueEnum};
use mitr_format::{Limit, Settings};
use mitr_gate::Loaded;
use mitr_node::Timing;
use mitr_node::setup::{self, Founded, Layout, Site};

use crate::admin::settings::parse_setting;
use crate::output::{self, Exit};
use crate::policy::read_bundle;

pub const DEFAULT_PORT: u16 = 7400;

#[derive(Args)]
#[command(after_help = "\
Examples:
  mitr init cluster --policy policy.yaml
  mitr init cluster --policy policy.yaml --host a.example.com b.example.com c.example.com

MITR_GATE_ROUNDS_MAX sets how many refusals in a row get repairs before a halt.")]
pub struct Init {
    /// Gets a folder for each node, and admin.token
    dir: PathBuf,
    /// The first policy
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    /// Set a limit; `mitr settings` lists them
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_setting)]
    set: Vec<(String, u64)>,
    #[command(flatten)]
    nodes: Nodes,
}

/// The nodes of a new or restored cluster.
#[derive(Args)]
pub struct Nodes {
    /// How many voters [default: one for each host, or 3]
    #[arg(long, value_name = "N")]
    nodes: Option<usize>,
    /// The first client port on each host; peers use the ports 100 above
    #[arg(long, default_value_t = DEFAULT_PORT)]
    port: u16,
    /// Each node's host, which turns TLS on for clients [default: loopback]
    #[arg(long, value_name = "NAME", num_args = 1.., value_delimiter = ',')]
    host: Vec<String>,
    /// Each node's region
    #[arg(long, value_name = "NAME", num_args = 1.., value_delimiter = ',')]
    region: Vec<String>,
    /// The region that holds the lead while it is healthy
    #[arg(long, value_name = "NAME")]
    prefer_region: Option<String>,
    /// Raft's timers [default: regions if the nodes are in several]
    #[arg(long)]
    timing: Option<Preset>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Preset {
    /// Round trips of up to 20 ms
    OneSite,
    /// Round trips of up to 300 ms
    Regions,
}

impl Nodes {
    pub fn layout(self) -> Layout {
        let spread = self.region.iter().any(|region| Some(region) != self.region.first());
        let timing = match self.timing {
            Some(Preset::Regions) => Timing::Regions,
            None if spread => Timing::Regions,
            _ => Timing::OneSite,
        };
        let nodes = self.nodes.unwrap_or(if self.host.is_empty() { 3 } else { self.host.len() });
        let site = Site { timing, preferred_region: self.prefer_region, public_calendars: true };
        Layout { nodes, port: self.port, hosts: self.host, regions: self.region, site }
    }
}

impl Init {
    pub fn run(self) -> anyhow::Result<Exit> {
        let mut settings = first_settings()?;
        for (name, value) in &self.set {
            settings.set_named(name, *value).map_err(|why| anyhow!(why))?;
        }
        let Some(policy) = load(&self.policy, &settings)? else { return Ok(Exit::No) };
        let founded = setup::init(&self.dir, &self.nodes.layout(), &policy, settings)?;
        say_next_steps(&self.dir, &founded)
    }
}

/// The defaults, with `MITR_GATE_ROUNDS_MAX`.
pub fn first_settings() -> anyhow::Result<Settings> {
    let mut settings = Settings::latest();
    if let Some(rounds) = std::env::var("MITR_GATE_ROUNDS_MAX").ok().filter(|text| !text.trim().is_empty()) {
        let rounds: u32 =
            rounds.trim().parse().context("MITR_GATE_ROUNDS_MAX must be a whole number, 0 or more")?;
        settings.set(Limit::RoundsMax, rounds.into()).map_err(|why| anyhow!(why))?;
    }
    Ok(settings)
}

/// Prints a policy's mistakes, if it has any.
pub fn load(path: &Path, settings: &Settings) -> anyhow::Result<Option<Loaded>> {
    Ok(Loaded::new(read_bundle(path)?, settings)
        .inspect_err(|mistakes| output::note(mistakes.to_string()))
        .ok())
}

/// A shell word for any text.
pub fn quoted(text: impl ToString) -> String {
    let text = text.to_string();
    let plain = text.chars().all(|c| c.is_alphanumeric() || "_-./:,".contains(c));
    if plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

pub fn say_next_steps(dir: &Path, founded: &Founded) -> anyhow::Result<Exit> {
    let file = |name: &str| quoted(dir.join(name).display());
    output::say("Start each node, on its own host if it has one:")?;
    for number in 1..=founded.urls.len() {
        output::say(format!("  mitr serve {}", file(&format!("n{number}"))))?;
    }
    output::say(format!(
        "Then, as its administrator:\n  export MITR_URL={}",
        quoted(founded.urls.join(","))
    ))?;
    output::say(format!("  export MITR_TOKEN=$(cat {})", file("admin.token")))?;
    if founded.urls.iter().any(|url| url.starts_with("https")) {
        output::say(format!("  export MITR_CA={}", file("ca.pem")))?;
    }
    output::say(format!("  mitr cluster status\nAuditors verify with --trust {}", founded.trust))?;
    Ok(Exit::Yes)
}
