//! The folders of a new cluster, and of a node that joins one.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use ed25519_dalek::SigningKey;
use mitr_disk::Location;
use mitr_engine::act::Act;
use mitr_engine::token;
use mitr_format::{Caller, CallerKind, Cluster, Limit, Member, Settings, Time, node_id, node_name};
use mitr_gate::Loaded;
use mitr_ledger::line::Line;
use mitr_raft::Storage;
use mitr_replica::Past;

use super::authority::Authority;
use super::place::{Layout, Place, Site};
use crate::config::Config;
use crate::folder::{Folder, read_key, write_key, write_text};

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
    ensure!(
        settings.value(Limit::AdminsRequired) == 1,
        "a new cluster has one administrator; create another, then run `mitr settings admins_required=2`"
    );
    let version = settings.version();
    if let Some(feature) = policy.policy().first_new_feature() {
        ensure!(
            u64::from(policy.policy().language()) <= version.number(),
            "this policy uses {feature}, which version {version} lacks; leave version_min at its default"
        );
    }
    founding.write(folder, layout, vec![Act::settings(settings.at(version)), Act::policy(policy, version)])
}

pub(super) struct Founding {
    pub cluster: Cluster,
    pub key: [u8; 32],
    pub admin: String,
    pub past: Option<Past>,
}

impl Founding {
    pub fn write(self, folder: &Path, layout: &Layout, acts: Vec<Act>) -> anyhow::Result<Founded> {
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
        Location::real(folder)
            .create_folder()
            .with_context(|| format!("cannot make {}", folder.display()))?;
        let authority = Authority::create(folder, "")?;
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

        let (is_restore, admin_token) = (self.past.is_some(), token::make(&self.key));
        let admin = Caller::new(
            self.admin.clone(),
            self.admin,
            CallerKind::Admin,
            "{}".into(),
            token::hash(&admin_token),
        );
        // Whoever restores may be an administrator already, and must not become two.
        let needs_two = |past: &Past| past.state.settings().value(Limit::AdminsRequired) > 1;
        let admin = Caller { signs_by_key: self.past.as_ref().is_some_and(needs_two), ..admin };
        let acts = [vec![Act::founding(self.cluster, members, is_restore)], acts, vec![Act::caller(admin)?]]
            .concat();
        let acts = acts.into_iter().map(|act| act.by(if is_restore { "restore" } else { "init" }));
        let (files, now) =
            (Vec::from_iter(nodes.iter().map(Folder::files)), jiff::Timestamp::now().as_microsecond());
        let first = mitr_replica::found(&files, self.past, Time(now), acts)?;
        let trust = hex::encode(match is_restore {
            true => mitr_ledger::tree::leaf(first.trim_ascii_end()),
            false => Line::split(first.trim_ascii_end()).map_err(anyhow::Error::msg)?.sha256,
        });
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
    node.files().0.create_folder()?;
    authority.issue(node, &config.name, &[place.host()], None)?;
    let signing_key = SigningKey::from_bytes(&rand::random());
    write_key(&node.signing_key(), signing_key.as_bytes())?;
    write_key(&node.cluster_key(), &cluster_key)?;
    write_text(&node.config(), &toml::to_string(config)?)?;
    Ok(signing_key.verifying_key().to_bytes())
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
    Storage::create(&node.files().raft())?;
    Ok(hex::encode(key))
}
