//! The peer port's TLS handshakes. Strangers that stay silent hold few descriptors, and keep no peer out.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_rustls::server::TlsStream;
use tonic::transport::server::Connected;

use crate::tls::Tls;

const TIMEOUT: Duration = Duration::from_secs(10);
/// The oldest gives way to one more.
const UNDER_WAY_MAX: usize = 64;

/// Passes on the connections whose certificates one of the cluster's own authorities signed.
pub(crate) async fn accept_peers(
    tls: &watch::Receiver<Arc<Tls>>,
    listener: TcpListener,
    accepted: mpsc::Sender<io::Result<Trusted>>,
) -> io::Result<()> {
    let mut under_way = VecDeque::<JoinHandle<()>>::new();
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
        let (mut tls, accepted) = (tls.clone(), accepted.clone());
        let handshake = tls.borrow_and_update().acceptor.accept(stream);
        under_way.push_back(tokio::spawn(async move {
            if let Ok(Ok(stream)) = timeout(TIMEOUT, handshake).await {
                let _ = accepted.send(Ok(Trusted { stream, tls })).await;
            }
        }));
    }
}

/// A peer's connection. Nothing more is read from it once its authority is retired.
pub(crate) struct Trusted {
    stream: TlsStream<TcpStream>,
    tls: watch::Receiver<Arc<Tls>>,
}

impl AsyncRead for Trusted {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let Trusted { stream, tls } = self.get_mut();
        if tls.has_changed().unwrap_or(false) {
            let trusted =
                tls.borrow_and_update().trusts(stream.get_ref().1.peer_certificates().unwrap_or(&[]));
            trusted.inspect_err(|_| tls.mark_changed()).map_err(io::Error::other)?;
        }
        Pin::new(stream).poll_read(cx, into)
    }
}

impl AsyncWrite for Trusted {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

impl Connected for Trusted {
    type ConnectInfo = <TlsStream<TcpStream> as Connected>::ConnectInfo;

    fn connect_info(&self) -> Self::ConnectInfo {
        self.stream.connect_info()
    }
}
