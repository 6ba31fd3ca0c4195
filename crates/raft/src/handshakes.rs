//! The peer port's TLS handshakes. Strangers that stay silent hold few descriptors, and keep no peer out.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

const TIMEOUT: Duration = Duration::from_secs(10);
/// The oldest gives way to one more.
const UNDER_WAY_MAX: usize = 64;

#[derive(Clone)]
pub struct Tls {
    pub ca_pem: String,
    pub certificate_pem: String,
    pub key_pem: String,
}

impl Tls {
    /// For clients, who show no certificate.
    pub fn acceptor(&self) -> io::Result<TlsAcceptor> {
        self.acceptor_for(false)
    }

    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but it is what tonic uses between peers"
    )]
    fn acceptor_for(&self, peers: bool) -> io::Result<TlsAcceptor> {
        let build = || -> Result<_, Box<dyn std::error::Error + Send + Sync>> {
            let provider = Arc::new(rustls::crypto::ring::default_provider());
            let verifier = if peers {
                let mut roots = RootCertStore::empty();
                roots.add(CertificateDer::from_pem_slice(self.ca_pem.as_bytes())?)?;
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build()?
            } else {
                WebPkiClientVerifier::no_client_auth()
            };
            let chain =
                CertificateDer::pem_slice_iter(self.certificate_pem.as_bytes()).collect::<Result<_, _>>()?;
            let mut config = ServerConfig::builder_with_provider(provider)
                .with_safe_default_protocol_versions()?
                .with_client_cert_verifier(verifier)
                .with_single_cert(chain, PrivateKeyDer::from_pem_slice(self.key_pem.as_bytes())?)?;
            config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
            Ok(Arc::new(config).into())
        };
        build().map_err(io::Error::other)
    }

    /// Passes on the connections whose certificates the cluster's own authority signed.
    pub(crate) async fn accept_peers(
        &self,
        listener: TcpListener,
        accepted: mpsc::Sender<io::Result<TlsStream<TcpStream>>>,
    ) -> io::Result<()> {
        let (acceptor, mut under_way) = (self.acceptor_for(true)?, VecDeque::<JoinHandle<()>>::new());
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            under_way.retain(|handshake| !handshake.is_finished());
            if under_way.len() >= UNDER_WAY_MAX
                && let Some(oldest) = under_way.pop_front()
            {
                oldest.abort();
                let _ = oldest.await;
            }
            let (handshake, accepted) = (acceptor.accept(stream), accepted.clone());
            under_way.push_back(tokio::spawn(async move {
                if let Ok(Ok(stream)) = timeout(TIMEOUT, handshake).await {
                    let _ = accepted.send(Ok(stream)).await;
                }
            }));
        }
    }
}
