//! Where nodes listen.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Context, ensure};
use mitr_format::{NodeId, node_name};

use crate::config::{self, Config, Timing, check_address};

const PEER_PORT_OFFSET: u16 = 100;
const NODES_MAX: usize = 99;
const PUBLIC_CALENDARS: [&str; 4] = [
    "https://a.pool.opentimestamps.org",
    "https://b.pool.opentimestamps.org",
    "https://a.pool.eternitywall.com",
    "https://ots.btc.catallaxy.com",
];

/// The nodes of a new cluster.
#[derive(Clone)]
pub struct Layout {
    pub nodes: usize,
    /// The first client port on each host.
    pub port: u16,
    /// One for each node, or none for loopback.
    pub hosts: Vec<String>,
    /// One for each node, or none.
    pub regions: Vec<String>,
    pub site: Site,
}

/// What all of a cluster's nodes are set to alike.
#[derive(Clone)]
pub struct Site {
    pub timing: Timing,
    pub preferred_region: Option<String>,
    /// Whether seals go to the public OpenTimestamps calendars.
    pub public_calendars: bool,
}

#[derive(Clone)]
pub struct Place {
    pub host: Option<String>,
    /// For clients. Peers use the one a hundred above.
    pub port: u16,
    pub region: Option<String>,
}

impl Layout {
    pub fn on_loopback(nodes: usize, port: u16) -> Layout {
        let site = Site { timing: Timing::OneSite, preferred_region: None, public_calendars: false };
        Layout { nodes, port, hosts: Vec::new(), regions: Vec::new(), site }
    }

    pub(super) fn places(&self) -> anyhow::Result<Vec<Place>> {
        ensure!((1..=NODES_MAX).contains(&self.nodes), "a cluster starts with 1 to {NODES_MAX} nodes");
        ensure!(
            [0, self.nodes].contains(&self.hosts.len()),
            "give one host for each of the {} nodes",
            self.nodes
        );
        ensure!(
            [0, self.nodes].contains(&self.regions.len()),
            "give one region for each of the {} nodes",
            self.nodes
        );
        let preferred = self.site.preferred_region.as_ref();
        ensure!(
            preferred.is_none_or(|region| self.regions.contains(region)),
            "no node is in the preferred region"
        );
        let place = |at: usize| {
            let host = self.hosts.get(at);
            // Nodes that share a host take the following ports.
            let earlier = (0..at).filter(|other| self.hosts.get(*other) == host).count() as u16;
            let place = Place {
                host: host.cloned(),
                port: self.port.saturating_add(earlier),
                region: self.regions.get(at).cloned(),
            };
            place.peer_address().map(|_| place)
        };
        (0..self.nodes).map(place).collect()
    }
}

impl Place {
    pub(super) fn host(&self) -> &str {
        self.host.as_deref().unwrap_or("127.0.0.1")
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.host.is_some() { "https" } else { "http" }, self.with_port(self.port))
    }

    pub fn peer_address(&self) -> anyhow::Result<String> {
        let address = self.with_port(self.peer_port()?);
        check_address(&address).map(|()| address)
    }

    fn with_port(&self, port: u16) -> String {
        self.host()
            .parse()
            .map_or_else(|_| format!("{}:{port}", self.host()), |ip| SocketAddr::new(ip, port).to_string())
    }

    fn peer_port(&self) -> anyhow::Result<u16> {
        let port = self.port.checked_add(PEER_PORT_OFFSET).filter(|_| self.port > 0);
        port.with_context(|| {
            format!(
                "ports must be from 1 to {}, since peers use those 100 above",
                u16::MAX - PEER_PORT_OFFSET
            )
        })
    }

    pub(super) fn config(&self, id: NodeId, cluster: &str, site: &Site) -> anyhow::Result<Config> {
        let ip = match self.host().parse::<IpAddr>() {
            Ok(ip) if ip.is_loopback() => ip,
            Ok(IpAddr::V6(_)) => Ipv6Addr::UNSPECIFIED.into(),
            _ if self.host() == "localhost" => Ipv4Addr::LOCALHOST.into(),
            _ => Ipv4Addr::UNSPECIFIED.into(),
        };
        Ok(Config {
            format: config::FORMAT,
            name: node_name(id),
            cluster: cluster.into(),
            listen: SocketAddr::new(ip, self.port),
            tls: self.host.is_some(),
            tls_certificate: None,
            tls_key: None,
            danger_plaintext: false,
            peer_listen: SocketAddr::new(ip, self.peer_port()?),
            peer_address: self.peer_address()?,
            timing: site.timing,
            region: self.region.clone(),
            preferred_region: site.preferred_region.clone(),
            calendars: PUBLIC_CALENDARS
                .iter()
                .filter(|_| site.public_calendars)
                .map(|url| (*url).into())
                .collect(),
            threads: None,
            solver_threads: None,
            calls_in_flight_max: None,
            caller_rate_max: None,
            peers: Default::default(),
        })
    }
}
