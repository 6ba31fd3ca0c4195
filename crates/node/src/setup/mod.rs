//! Writing nodes' folders: for a new cluster, a restored one, and a node that joins.
//!
//! Beside them a cluster's folder holds `admin.token`, and what adding a node needs: `ca.pem`, `ca.key`,
//! `cluster.key`, and `template.toml`, a copy of the first node's settings.

mod authority;
mod backup;
mod place;

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use ed25519_dalek::SigningKey;
use mitr_gate::Loaded;
use mitr_ledger::{Head, Journal};
use mitr_raft::{Storage, create_private_folder, node_id, node_name, replace_file};
use mitr_state::{
    Action, Basis, Caller, CallerKind, Change, Cluster, Command, Member, Proposal, Settings, State, Time,
};

use self::authority::Authority;
pub use self::backup::{Backup, restore};
pub use self::place::{Layout, Place, Site};
use crate::config::Config;
use crate::folder::{Folder, Secrets, read_key, write_key, write_text};
use crate::record::{self, Act};
use crate::replica::{self, Lines};
use crate::token;

/// A cluster whose folders are written.
pub struct Founded {
    pub urls: Vec<String>,
    pub admin_token: String,
    /// For verifiers' `--trust`: the `genesis` record's `sha256`, or the `restore` record's leaf hash.
    pub trust: String,
}

pub fn init(folder: &Path, layout: &Layout, policy: &Loaded, settings: Settings) -> anyhow::Result<Founded> {
    let id = hex::encode(rand::random::<[u8; 8]>());
    let cluster = Cluster { origin: format!("mitr/{id}"), id };
    let founding = Founding { cluster, key: rand::random(), admin: "admin".into(), past: None };
    founding.write(folder, layout, vec![record::settings(settings), record::policy(policy)])
}

/// The first records are applied here, and every node starts from a snapshot of the result.
struct Founding {
    cluster: Cluster,
    key: [u8; 32],
    admin: String,
    /// A backup's journal, its head and the state.
    past: Option<(PathBuf, Head, State)>,
}

impl Founding {
    fn write(self, folder: &Path, layout: &Layout, acts: Vec<Act>) -> anyhow::Result<Founded> {
        let places = layout.places()?;
        let nodes: Vec<Folder> =
            (1..).zip(&places).map(|(id, _)| Folder(folder.join(node_name(id)))).collect();
        let own = ["admin.token", "ca.key", "cluster.key"].map(|name| folder.join(name));
        let in_use = |path: &&PathBuf| {
            path.is_file() || fs::read_dir(path).is_ok_and(|mut names| names.next().is_some())
        };
        if let Some(path) = nodes.iter().map(|node| &node.0).chain(&own).find(in_use) {
            anyhow::bail!("{} exists already; give an empty folder", path.display());
        }
        create_private_folder(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let authority = Authority::create(folder)?;
        write_key(&folder.join("cluster.key"), &self.key)?;
        let mut members = BTreeMap::new();
        for ((id, place), node) in (1..).zip(&places).zip(&nodes) {
            let config = place.config(id, &self.cluster.id, &layout.site)?;
            let key = write_node(node, &config, place, &authority, self.key)?;
            if id == 1 {
                write_text(&folder.join("template.toml"), &toml::to_string(&config)?)?;
            }
            let member = Member {
                key,
                voter: true,
                joining_voters: false,
                removed: false,
                address: config.peer_address,
            };
            members.insert(config.name, member);
        }

        let (record, cluster) = (record::founding(&self.cluster, &members), self.cluster);
        let (first, who) = match self.past {
            None => (Change::Genesis { cluster, members }, "init"),
            Some(_) => (Change::Restore { cluster, members }, "restore"),
        };
        let admin_token = token::make(&self.key);
        let (name, token_sha256) = (self.admin, token::hash(&admin_token));
        let admin =
            Caller { label: name.clone(), name, kind: CallerKind::Admin, attrs: "{}".into(), token_sha256 };
        let acts = [vec![record::act(first, &record)], acts, vec![record::caller(admin)?]].concat();
        let trust = seed(&nodes, self.past, acts.into_iter().map(|act| record::by(who, act)))?;
        // Last, so that a script may take it as the sign that all is written.
        write_text(&folder.join("admin.token"), &format!("{admin_token}\n"))?;
        Ok(Founded { urls: places.iter().map(Place::url).collect(), admin_token, trust })
    }
}

/// Returns the public key that will sign its checkpoints.
fn write_node(
    node: &Folder,
    config: &Config,
    place: &Place,
    authority: &Authority,
    cluster_key: [u8; 32],
) -> anyhow::Result<[u8; 32]> {
    create_private_folder(&node.0)?;
    let (tls, signing_key) =
        (authority.issue(&config.name, place.host())?, SigningKey::from_bytes(&rand::random()));
    let secrets = Secrets { tls, signing_key, cluster_key };
    node.write_secrets(&secrets)?;
    write_text(&node.config(), &toml::to_string(config)?)?;
    Ok(secrets.signing_key.verifying_key().to_bytes())
}

/// Returns [`Founded::trust`].
fn seed(
    nodes: &[Folder],
    past: Option<(PathBuf, Head, State)>,
    acts: impl Iterator<Item = Act>,
) -> anyhow::Result<String> {
    let copy = |from: &Path, to: &Path| {
        replace_file(to, |file| std::io::copy(&mut fs::File::open(from)?, file).map(drop))
    };
    let (first, others) = nodes.split_first().context("there is no node")?;
    let (head, mut state) = match past {
        Some((journal, head, state)) => copy(&journal, &first.journal()).map(|_| (head, state))?,
        None => Default::default(),
    };
    let start = head.bytes;
    let (mut journal, mut trust) = (Journal::open(&first.journal(), head)?, None);
    let now = Time(jiff::Timestamp::now().as_microsecond());
    for (change, fields) in acts {
        let proposal = Proposal { basis: Basis::unconditional(), action: Action::Change { change, fields } };
        state.apply(now, Command::V1(proposal), &mut Lines(&mut journal));
        trust.get_or_insert(journal.head().sha256);
    }
    journal.sync()?;
    if start > 0 {
        let (mut file, mut line) = (BufReader::new(fs::File::open(first.journal())?), String::new());
        file.seek(SeekFrom::Start(start))?;
        file.read_line(&mut line)?;
        trust = Some(mitr_ledger::tree::leaf(line.trim_end().as_bytes()));
    }
    for node in others {
        copy(&first.journal(), &node.journal())?;
    }
    let mut machine = Vec::new();
    replica::encode(journal.head(), &state.image(), &mut machine)?;
    for node in nodes {
        Storage::create_with(&node.raft(), (1..=nodes.len() as u64).collect(), &machine)?;
    }
    Ok(hex::encode(trust.unwrap_or_default()))
}

/// The first node's client port, and whether the cluster has hosts.
pub fn first_place(folder: &Path) -> anyhow::Result<(u16, bool)> {
    let template = Config::read_file(&folder.join("template.toml"))?;
    Ok((template.listen.port(), template.tls))
}

/// The URL at which a node's own machine reaches it.
pub fn local_url(node: &Path) -> anyhow::Result<String> {
    let Config { mut listen, tls, .. } = Config::read_file(&Folder(node.to_owned()).config())?;
    if listen.ip().is_unspecified() {
        listen.set_ip(std::net::Ipv4Addr::LOCALHOST.into());
    }
    Ok(format!("{}://{listen}", if tls { "https" } else { "http" }))
}

/// Writes the folder of a node that is to join the cluster `cluster`. Returns its public key, in hex.
pub fn write_joiner(folder: &Path, cluster: &str, name: &str, place: &Place) -> anyhow::Result<String> {
    let template = Config::read_file(&folder.join("template.toml"))?;
    ensure!(template.cluster == cluster, "{} belongs to another cluster", folder.display());
    let (node, id) = (Folder(folder.join(name)), node_id(name).context("that is no node's name")?);
    ensure!(
        !node.config().exists(),
        "{} exists already; remove it if that node never joined",
        node.0.display()
    );
    let site = Site {
        timing: template.timing,
        preferred_region: template.preferred_region,
        public_calendars: false,
    };
    let config = Config { calendars: template.calendars, ..place.config(id, cluster, &site)? };
    let key =
        write_node(&node, &config, place, &Authority::read(folder)?, read_key(&folder.join("cluster.key"))?)?;
    Storage::create(&node.raft())?;
    Ok(hex::encode(key))
}
