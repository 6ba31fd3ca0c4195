//! The cluster's certificate authority. Its certificates do not expire: a removed node is refused by name.

use std::path::Path;

use mitr_raft::Tls;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};

use crate::folder::{read_text, write_text};

pub(super) struct Authority {
    certificate_pem: String,
    issuer: Issuer<'static, KeyPair>,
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
    pub fn create(folder: &Path) -> anyhow::Result<Authority> {
        let key = KeyPair::generate()?;
        write_text(&folder.join("ca.key"), &key.serialize_pem())?;
        write_text(&folder.join("ca.pem"), &parameters().self_signed(&key)?.pem())?;
        Authority::read(folder)
    }

    pub fn read(folder: &Path) -> anyhow::Result<Authority> {
        let key = KeyPair::from_pem(&read_text(&folder.join("ca.key"))?)?;
        Ok(Authority {
            certificate_pem: read_text(&folder.join("ca.pem"))?,
            issuer: Issuer::new(parameters(), key),
        })
    }

    /// Peers check the node's name, and clients its host or loopback.
    pub fn issue(&self, name: &str, host: &str) -> anyhow::Result<Tls> {
        let mut names = [name, host, "localhost", "127.0.0.1", "::1"].map(str::to_owned).to_vec();
        names.sort();
        names.dedup();
        let mut parameters = CertificateParams::new(names)?;
        parameters.distinguished_name.push(DnType::CommonName, name);
        parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        parameters.extended_key_usages =
            vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        parameters.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let certificate_pem = parameters.signed_by(&key, &self.issuer)?.pem();
        Ok(Tls { ca_pem: self.certificate_pem.clone(), certificate_pem, key_pem: key.serialize_pem() })
    }
}
