//! Connections, with or without TLS.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use axum::Router;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

/// A connection that has sent nothing by then is closed.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const IDLE_TIMEOUT: Duration = Duration::from_secs(300);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// A chain and its key in PEM files, which are read again when they change.
pub struct Certificate {
    files: [PathBuf; 2],
    changed: [Option<SystemTime>; 2],
    acceptor: TlsAcceptor,
}

impl Certificate {
    pub fn read(chain: &Path, key: &Path) -> anyhow::Result<Certificate> {
        let files = [chain, key].map(Path::to_owned);
        let changed = changed(&files);
        let read = |path: &Path| {
            let text =
                std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
            anyhow::Ok(text.trim_start_matches('\u{feff}').as_bytes().to_vec())
        };
        let certificates = CertificateDer::pem_slice_iter(&read(chain)?).collect::<Result<Vec<_>, _>>();
        let certificates = certificates.ok().filter(|all| !all.is_empty());
        let certificates =
            certificates.with_context(|| format!("{} holds no certificate in PEM", chain.display()))?;
        let secret = PrivateKeyDer::from_pem_slice(&read(key)?).ok();
        let secret = secret.with_context(|| format!("{} holds no unencrypted key in PEM", key.display()))?;
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds without CMake")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let mut config = (config.with_no_client_auth().with_single_cert(certificates, secret))
            .with_context(|| format!("{} is not the key of {}", key.display(), chain.display()))?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Certificate { files, changed, acceptor: Arc::new(config).into() })
    }

    fn current(&mut self) -> TlsAcceptor {
        let (now, [chain, key]) = (changed(&self.files), &self.files);
        if std::mem::replace(&mut self.changed, now) != now {
            match Certificate::read(chain, key) {
                Ok(renewed) => *self = renewed,
                Err(error) => tracing::warn!("the old certificate stays in use: {error:#}"),
            }
        }
        self.acceptor.clone()
    }
}

fn changed(files: &[PathBuf; 2]) -> [Option<SystemTime>; 2] {
    files.each_ref().map(|file| file.metadata().and_then(|it| it.modified()).ok())
}

pub(super) async fn serve(listener: TcpListener, mut certificate: Option<Certificate>, router: Router) {
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!("cannot accept a client: {error}");
                sleep(ACCEPT_PAUSE).await;
                continue;
            }
        };
        let _ = stream.set_nodelay(true);
        let (tls, router) = (certificate.as_mut().map(Certificate::current), router.clone());
        tokio::spawn(async move {
            match tls {
                Some(tls) => {
                    if let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await {
                        converse(stream, router).await;
                    }
                }
                None if timeout(HANDSHAKE_TIMEOUT, stream.peek(&mut [0])).await.is_ok() => {
                    converse(stream, router).await
                }
                None => {}
            }
        });
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, router: Router) {
    let mut server = auto::Builder::new(TokioExecutor::new());
    server.http1().timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT);
    server.http2().timer(TokioTimer::new()).keep_alive_interval(IDLE_TIMEOUT);
    // A client that goes away is no event.
    let _ = server.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)).await;
}
