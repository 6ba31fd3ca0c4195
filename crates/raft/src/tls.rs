//! What a node shows and whom it trusts.

use std::sync::Arc;

use mitr_format::{NodeId, node_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{InconsistentKeys, RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

#[derive(Debug, thiserror::Error)]
pub enum BadTls {
    #[error("the {0} is missing, cut short or no PEM")]
    Pem(&'static str),
    #[error("the key is not the certificate's")]
    OtherKey,
    #[error("the certificate does not bear the name {0}")]
    OtherName(String),
    #[error("no authority in ca.pem vouches for the certificate: {0}")]
    Untrusted(rustls::Error),
    #[error("{0}")]
    Other(String),
}

fn other(cause: impl ToString) -> BadTls {
    BadTls::Other(cause.to_string())
}

/// A chain of certificates, from the node's own upwards, and its key.
#[derive(Clone)]
pub struct Pair {
    pub certificate_pem: String,
    pub key_pem: String,
}

/// A node's standing among its peers.
pub struct Tls {
    /// Every authority that is trusted: more than one while they are rotated.
    ca_pem: String,
    pair: Pair,
    verifier: Arc<dyn ClientCertVerifier>,
    pub(crate) acceptor: TlsAcceptor,
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but it is what tonic uses between peers"
)]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn certificates(text: &str, what: &'static str) -> Result<Vec<CertificateDer<'static>>, BadTls> {
    let all: Result<Vec<_>, pem::Error> = CertificateDer::pem_slice_iter(text.as_bytes()).collect();
    // The parser takes the start of a further section's first line for a comment.
    let last = text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
    let is_cut = last.starts_with('-') && !last.starts_with("-----END ");
    all.ok().filter(|all| !all.is_empty() && !is_cut).ok_or(BadTls::Pem(what))
}

pub(crate) fn bears_name(certificate: &CertificateDer<'_>, id: NodeId) -> bool {
    let (name, parsed) = (ServerName::try_from(node_name(id)), ParsedCertificate::try_from(certificate));
    matches!((name, parsed), (Ok(name), Ok(it)) if rustls::client::verify_server_name(&it, &name).is_ok())
}

impl Pair {
    pub fn chain(&self) -> Result<Vec<CertificateDer<'static>>, BadTls> {
        certificates(&self.certificate_pem, "certificate")
    }

    /// For clients, who show no certificate.
    pub fn acceptor(&self) -> Result<TlsAcceptor, BadTls> {
        self.acceptor_with(WebPkiClientVerifier::no_client_auth())
    }

    fn acceptor_with(&self, verifier: Arc<dyn ClientCertVerifier>) -> Result<TlsAcceptor, BadTls> {
        let chain = self.chain()?;
        let key = PrivateKeyDer::from_pem_slice(self.key_pem.as_bytes()).map_err(|_| BadTls::Pem("key"))?;
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_client_cert_verifier(verifier).with_single_cert(chain, key))
            .map_err(|error| match error {
                rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch) => BadTls::OtherKey,
                error => other(error),
            })?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Arc::new(config).into())
    }
}

impl Tls {
    pub fn new(ca_pem: String, pair: Pair) -> Result<Tls, BadTls> {
        let mut roots = RootCertStore::empty();
        for authority in certificates(&ca_pem, "authority")? {
            roots.add(authority).map_err(other)?;
        }
        let verifier =
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider()).build().map_err(other)?;
        Ok(Tls { acceptor: pair.acceptor_with(verifier.clone())?, verifier, ca_pem, pair })
    }

    /// Whether peers with the same authorities would take this for the node `id`.
    pub fn check_own(&self, id: NodeId) -> Result<(), BadTls> {
        let chain = self.pair.chain()?;
        self.trusts(&chain).map_err(BadTls::Untrusted)?;
        let is_named = chain.first().is_some_and(|own| bears_name(own, id));
        if is_named { Ok(()) } else { Err(BadTls::OtherName(node_name(id))) }
    }

    pub(crate) fn trusts(&self, chain: &[CertificateDer<'_>]) -> Result<(), rustls::Error> {
        let (own, above) = chain.split_first().ok_or(rustls::Error::NoCertificatesPresented)?;
        self.verifier.verify_client_cert(own, above, UnixTime::now()).map(drop)
    }

    /// The peer's certificate must bear its name, wherever it is found.
    pub(crate) fn towards(&self, peer: NodeId) -> ClientTlsConfig {
        ClientTlsConfig::new()
            .ca_certificate(Certificate::from_pem(&self.ca_pem))
            .identity(Identity::from_pem(&self.pair.certificate_pem, &self.pair.key_pem))
            .domain_name(node_name(peer))
    }
}
