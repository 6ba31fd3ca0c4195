//! The client port: HTTP/1.1 and HTTP/2, with or without TLS. While the node cannot serve, it says why.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use axum::Router;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use mitr_engine::Outage;
use parking_lot::RwLock;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tower::ServiceExt;

use crate::connections::{Connections, Place};
use crate::error::{Class, Error};
use crate::node::Node;
use crate::{api, console};

/// A connection that has sent nothing by then is closed.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const KEEP_ALIVE: Duration = Duration::from_secs(60);
/// Above `calls_in_flight_max`, so that a busy client is refused rather than queued unseen.
const STREAMS_MAX: u32 = 8192;
/// h2 ends a connection whose unread small frames, at 256 bytes each, pass half of this. So it must be many times a
/// stream's window of 1 MiB, or a client that streams small calls faster than they are decided is cut off.
const CONNECTION_WINDOW_BYTES: u32 = 32 << 20;

pub(crate) struct Listener {
    /// With the node that knows the tokens, while the node serves.
    routes: RwLock<(Router, Weak<Node>)>,
    pub connections: Arc<Connections>,
}

impl Listener {
    pub fn start(listener: TcpListener, tls: Option<watch::Receiver<TlsAcceptor>>) -> Arc<Listener> {
        let starting =
            api::closed_router(Error::new(Class::Unavailable, "starting", "this node is starting"));
        let this = Arc::new(Listener {
            routes: RwLock::new((starting, Weak::new())),
            connections: Connections::new(),
        });
        tokio::spawn(this.clone().accept(listener, tls));
        this
    }

    pub fn open(&self, router: Router, node: &Arc<Node>) {
        *self.routes.write() = (router, Arc::downgrade(node));
    }

    /// Answers 503 from now on. Requests under way go on.
    pub fn close(&self, code: &'static str, why: impl ToString) -> Outage {
        let cause = why.to_string();
        self.routes.write().0 = api::closed_router(Error::new(Class::Unavailable, code, &cause));
        Outage { code, cause }
    }

    async fn accept(self: Arc<Listener>, listener: TcpListener, tls: Option<watch::Receiver<TlsAcceptor>>) {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    let tls = tls.as_ref().map(|tls| tls.borrow().clone());
                    self.connections.serve(|place| self.clone().greet(stream, tls, place)).await
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a client");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }

    async fn greet(self: Arc<Listener>, stream: TcpStream, tls: Option<TlsAcceptor>, place: Place) {
        let _ = stream.set_nodelay(true);
        match tls {
            Some(tls) => {
                if let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await {
                    self.serve(stream, place).await;
                }
            }
            None if timeout(HANDSHAKE_TIMEOUT, stream.peek(&mut [0])).await.is_ok() => {
                self.serve(stream, place).await
            }
            None => {}
        }
    }

    async fn serve(
        self: Arc<Listener>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        place: Place,
    ) {
        let claimed = OnceLock::new();
        let service = service_fn(move |request: http::Request<Incoming>| {
            let (router, node) = &*self.routes.read();
            let caller = || api::known_caller(&*node.upgrade()?, api::wire::bearer(request.headers()).ok()?);
            if let Some(caller) = claimed.get().is_none().then(caller).flatten() {
                claimed.get_or_init(|| place.claim(caller.token_sha256));
            }
            let router = router.clone();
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
