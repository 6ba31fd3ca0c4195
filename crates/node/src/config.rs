//! `node.toml`: what is one node's own. All that replicas must agree on is a [`mitr_format::Limit`].

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use mitr_format::{NodeId, node_id};
use serde::{Deserialize, Serialize};

pub(crate) const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Config {
    pub format: u32,
    pub name: String,
    pub cluster: String,
    /// For clients.
    pub listen: SocketAddr,
    pub tls: bool,
    /// What clients are shown in place of `node.pem`, and its key. Relative paths start at the node's folder.
    pub tls_certificate: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
    /// Allows `tls = false` beyond loopback.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub danger_plaintext: bool,
    pub peer_listen: SocketAddr,
    /// Where peers reach `peer_listen`.
    pub peer_address: String,
    pub timing: Timing,
    pub region: Option<String>,
    pub preferred_region: Option<String>,
    pub calendars: Vec<String>,
    pub threads: Option<NonZeroUsize>,
    pub solver_threads: Option<NonZeroUsize>,
    pub calls_in_flight_max: Option<NonZeroU32>,
    pub caller_rate_max: Option<NonZeroU32>,
    /// Peers that are to be sought at these addresses, whatever they say themselves.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub peers: BTreeMap<String, String>,
}

/// A preset of Raft's timers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Timing {
    OneSite,
    Regions,
}

impl Config {
    /// Applies `MITR_CALENDARS` too.
    pub fn read(path: &Path) -> anyhow::Result<Config> {
        let mut config = Config::read_file(path)?;
        if let Ok(calendars) = std::env::var("MITR_CALENDARS") {
            let urls = calendars.split(',').map(str::trim).filter(|url| !["", "none"].contains(url));
            config.calendars = urls.map(str::to_owned).collect();
        }
        Ok(config)
    }

    pub fn read_file(path: &Path) -> anyhow::Result<Config> {
        let read = || {
            let config: Config = toml::from_str(&std::fs::read_to_string(path)?)?;
            ensure!(config.format == FORMAT, "format {} needs a later release of mitr", config.format);
            config.id()?;
            config.fixed_addresses()?;
            check_address(&config.peer_address)?;
            ensure!(
                config.tls || config.listen.ip().is_loopback() || config.danger_plaintext,
                "tokens would cross the network in the clear; set tls = true, or danger_plaintext = true"
            );
            ensure!(
                config.tls_certificate.is_some() == config.tls_key.is_some(),
                "tls_certificate and tls_key go together"
            );
            ensure!(config.tls || config.tls_key.is_none(), "tls_certificate needs tls = true");
            Ok(config)
        };
        read().with_context(|| format!("cannot use {}", path.display()))
    }

    pub fn id(&self) -> anyhow::Result<NodeId> {
        id_of(&self.name)
    }

    pub fn fixed_addresses(&self) -> anyhow::Result<BTreeMap<NodeId, String>> {
        let entry = |(name, address): (&String, &String)| {
            check_address(address)?;
            Ok((id_of(name)?, address.clone()))
        };
        self.peers.iter().map(entry).collect()
    }

    pub fn raft_timing(&self) -> mitr_raft::Timing {
        match self.timing {
            Timing::OneSite => mitr_raft::Timing::ONE_SITE,
            Timing::Regions => mitr_raft::Timing::REGIONS,
        }
    }

    pub fn threads(&self) -> usize {
        self.threads.map_or_else(half_the_cores, NonZeroUsize::get)
    }

    /// At least two, so that one slow proof does not hold up every other.
    pub fn solver_threads(&self) -> usize {
        self.solver_threads.map_or_else(|| half_the_cores().max(2), NonZeroUsize::get)
    }

    pub fn calls_in_flight_max(&self) -> u32 {
        self.calls_in_flight_max.map_or(2048, NonZeroU32::get)
    }

    /// Requests a second from one caller at this node.
    pub fn caller_rate_max(&self) -> u32 {
        self.caller_rate_max.map_or(50_000, NonZeroU32::get)
    }
}

fn half_the_cores() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, 8))
}

fn id_of(name: &str) -> anyhow::Result<NodeId> {
    node_id(name).with_context(|| format!("{name:?} is no node's name: those are n1, n2 and so on"))
}

pub(crate) fn check_address(address: &str) -> anyhow::Result<()> {
    let authority = address.parse::<http::uri::Authority>().ok();
    let good = authority.is_some_and(|found| found.port_u16().is_some() && !found.host().is_empty());
    ensure!(good && !address.contains('@'), "{address:?} is no host and port, such as n2.example.com:7500");
    Ok(())
}
