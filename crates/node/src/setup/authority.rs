//! The cluster's certificate authority: `ca.key`, and in `ca.pem` its certificate and those of earlier ones that are
//! still trusted. A node's certificate need not expire, since a removed node is refused by name.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use mitr_format::node_id;
use mitr_raft::{Pair, Tls};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};

use crate::config::Config;
use crate::folder::{Folder, read_text, write_text};

pub(super) struct Authority {
    trusted_pem: String,
    key: KeyPair,
}

/// An issuer is made from these again, so they never change.
fn parameters() -> CertificateParams {
    let mut parameters = CertificateParams::default();
    parameters.distinguished_name.push(DnType::CommonName, "MITR cluster");
    parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    parameters
}

impl Authority {
    /// A new one, beside those in `earlier_pem`.
    pub fn create(folder: &Path, earlier_pem: &str) -> anyhow::Result<Authority> {
        let key = KeyPair::generate()?;
        let trusted_pem = parameters().self_signed(&key)?.pem() + earlier_pem;
        // In this order, `ca.key` is among the trusted after a crash too.
        write_text(&folder.join("ca.pem"), &trusted_pem)?;
        write_text(&folder.join("ca.key"), &key.serialize_pem())?;
        Ok(Authority { trusted_pem, key })
    }

    pub fn read(folder: &Path) -> anyhow::Result<Authority> {
        let path = folder.join("ca.key");
        let key = read_text(&path).context("give the folder that `mitr init` wrote")?;
        let key = KeyPair::from_pem(&key).with_context(|| format!("cannot use {}", path.display()))?;
        Ok(Authority { trusted_pem: read_text(&folder.join("ca.pem"))?, key })
    }

    /// Writes a node's certificate, its key and whom it trusts. Peers check its name, and clients a host or loopback.
    pub fn issue(&self, node: &Folder, name: &str, hosts: &[&str], days: Option<u16>) -> anyhow::Result<()> {
        let mut names = [&[name, "localhost", "127.0.0.1", "::1"], hosts].concat();
        names.sort_unstable();
        names.dedup();
        let mut issued = CertificateParams::new(Vec::from_iter(names.into_iter().map(str::to_owned)))?;
        issued.distinguished_name.push(DnType::CommonName, name);
        issued.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        issued.extended_key_usages =
            vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        issued.use_authority_key_identifier_extension = true;
        if let Some(days) = days {
            issued.not_after =
                (std::time::SystemTime::now() + Duration::from_hours(24 * u64::from(days))).into();
        }
        let (key, files) = (KeyPair::generate()?, node.peer_files());
        let certificate = issued.signed_by(&key, &Issuer::new(parameters(), &self.key))?;
        write_text(&files.authorities, &self.trusted_pem)?;
        write_text(&files.certificate, &certificate.pem())?;
        write_text(&files.key, &key.serialize_pem())
    }
}

/// Gives a node a new key and certificate, in its folder under `folder`, which is returned.
pub fn issue_certificate(
    folder: &Path,
    name: &str,
    hosts: &[String],
    days: Option<u16>,
) -> anyhow::Result<PathBuf> {
    ensure!(node_id(name).is_some(), "{name:?} is no node's name: those are n1, n2 and so on");
    let (authority, node) = (Authority::read(folder)?, Folder(folder.join(name)));
    let own = node.config().exists().then(|| Config::read_file(&node.config())).transpose()?;
    let own = own.as_ref().and_then(|config| config.peer_address.rsplit_once(':'));
    let own = own.map(|(host, _)| host.trim_matches(['[', ']']));
    let hosts: Vec<&str> = hosts.iter().map(String::as_str).chain(own).collect();
    ensure!(!hosts.is_empty(), "{} has no node.toml to name the node's host; give --host", node.0.display());
    for host in &hosts {
        let is_host = rustls::pki_types::ServerName::try_from(*host).is_ok();
        ensure!(is_host, "{host:?} is no host's name or IP address");
        let plain = host.trim_end_matches('.').to_ascii_lowercase();
        // A node that replaced another may have kept its host, which under Compose is the removed node's name.
        ensure!(
            plain == name || node_id(&plain).is_none() || own == Some(host),
            "the host {host} would let {name} pass for that node"
        );
    }
    node.files().0.create_folder()?;
    authority.issue(&node, name, &hosts, days).map(|()| node.0)
}

/// Makes the authority that issues from now on. The earlier ones stay trusted. Returns the files that were written.
pub fn add_authority(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let nodes = nodes_in(folder)?;
    let authority = Authority::create(folder, &Authority::read(folder)?.trusted_pem)?;
    trust(folder, &nodes, &authority.trusted_pem)
}

/// Stops trusting all authorities but the one that issues. Returns the files that were written.
pub fn retire_authorities(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let (trusted_pem, nodes) =
        (parameters().self_signed(&Authority::read(folder)?.key)?.pem(), nodes_in(folder)?);
    for (id, node) in &nodes {
        let files = node.peer_files();
        let pair = Pair { certificate_pem: read_text(&files.certificate)?, key_pem: read_text(&files.key)? };
        Tls::new(trusted_pem.clone(), pair).and_then(|tls| tls.check_own(*id)).with_context(|| {
            let path = files.certificate.display();
            format!(
                "{path} would not be trusted; run `mitr certificate issue`, or delete a removed node's folder"
            )
        })?;
    }
    trust(folder, &nodes, &trusted_pem)
}

/// The nodes whose certificates lie under the cluster's folder.
fn nodes_in(folder: &Path) -> anyhow::Result<Vec<(u64, Folder)>> {
    let mut nodes = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))? {
        let node = Folder(entry?.path());
        let id = node.0.file_name().and_then(|name| node_id(name.to_str()?));
        nodes.extend(id.filter(|_| node.peer_files().certificate.exists()).map(|id| (id, node)));
    }
    nodes.sort_by_key(|(id, _)| *id);
    Ok(nodes)
}

fn trust(folder: &Path, nodes: &[(u64, Folder)], trusted_pem: &str) -> anyhow::Result<Vec<PathBuf>> {
    let copies = nodes.iter().map(|(_, node)| node.peer_files().authorities);
    let paths = std::iter::once(folder.join("ca.pem")).chain(copies);
    paths.map(|path| write_text(&path, trusted_pem).map(|()| path)).collect()
}
