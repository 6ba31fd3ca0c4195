//! The client port: HTTP/1.1 and HTTP/2, with or without TLS. While the node cannot serve, it says why.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use mitr_engine::Outage;
use mitr_raft::Tls;
use parking_lot::RwLock;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tower::ServiceExt;

use crate::error::{Class, Error};
use crate::{api, console};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const KEEP_ALIVE: Duration = Duration::from_secs(60);
/// Above `calls_in_flight_max`, so that a busy client is refused rather than queued unseen.
const STREAMS_MAX: u32 = 8192;
/// h2 ends a connection whose unread small frames, at 256 bytes each, pass half of this. So it must be many times a
/// stream's window of 1 MiB, or a client that streams small calls faster than they are decided is cut off.
const CONNECTION_WINDOW_BYTES: u32 = 32 << 20;

pub(crate) struct Listener(RwLock<Router>);

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but it is what tonic uses between peers"
)]
pub(crate) fn acceptor(tls: &Tls) -> anyhow::Result<TlsAcceptor> {
    let chain = CertificateDer::pem_slice_iter(tls.certificate_pem.as_bytes()).collect::<Result<_, _>>()?;
    let mut config =
        rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::from_pem_slice(tls.key_pem.as_bytes())?)?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

impl Listener {
    pub fn start(listener: TcpListener, tls: Option<TlsAcceptor>) -> Arc<Listener> {
        let starting = Error::new(Class::Unavailable, "starting", "this node is starting");
        let this = Arc::new(Listener(RwLock::new(api::closed_router(starting))));
        tokio::spawn(this.clone().accept(listener, tls));
        this
    }

    pub fn open(&self, router: Router) {
        *self.0.write() = router;
    }

    /// Answers 503 from now on. Requests under way go on.
    pub fn close(&self, code: &'static str, why: impl ToString) -> Outage {
        let cause = why.to_string();
        self.open(api::closed_router(Error::new(Class::Unavailable, code, &cause)));
        Outage { code, cause }
    }

    async fn accept(self: Arc<Listener>, listener: TcpListener, tls: Option<TlsAcceptor>) {
        loop {
            let stream = match listener.accept().await {
                Ok((stream, _)) => stream,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a client");
                    sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            let _ = stream.set_nodelay(true);
            let (this, tls) = (self.clone(), tls.clone());
            tokio::spawn(async move {
                let Some(tls) = tls else { return this.serve(stream).await };
                if let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await {
                    this.serve(stream).await;
                }
            });
        }
    }

    async fn serve(self: Arc<Listener>, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let service = service_fn(move |request: http::Request<Incoming>| {
            let router = self.0.read().clone();
            async move {
                match console::check_origin(&request) {
                    Ok(()) => router.oneshot(request).await,
                    Err(error) => {
                        Ok(Box::pin(api::wire::refuse(request.map(axum::body::Body::new), error)).await)
                    }
                }
            }
        });
        let mut server = auto::Builder::new(TokioExecutor::new());
        server.http1().timer(TokioTimer::new()).header_read_timeout(KEEP_ALIVE * 5);
        server
            .http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(KEEP_ALIVE)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .max_concurrent_streams(STREAMS_MAX);
        // A client that goes away is no event.
        let _ = server.serve_connection(TokioIo::new(stream), service).await;
    }
}
