use std::any::Any;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::stream::BoxStream;
use futures_util::{FutureExt, Stream, StreamExt, TryStreamExt};
use http::uri::PathAndQuery;
use tokio::time::{Instant, sleep, timeout_at};
use tonic::client::Grpc;
use tonic::metadata::{Ascii, MetadataValue};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use tonic::{Request, Status};
use tonic_prost::ProstCodec;

use crate::api::{DECIDE_STREAM_PATH, DecideEvent, DecideRequest, DecideResponse};
use crate::codec::Unary;
use crate::together::Together;
use crate::{Error, ErrorKind, Rpc};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// With several nodes, each try gets this part of the whole time, so that a stalled node is left in time.
const TRIES_IN_TIMEOUT: u32 = 3;
const PAUSE_BETWEEN_ROUNDS: Duration = Duration::from_millis(50);
/// W3C asks that this much be passed on. A far longer header would fail the request.
const TRACE_BYTES_MAX: usize = 512;

/// A connection to a cluster. Clones share it.
///
/// It stays with one node while that answers, and otherwise sends the same request to the next.
#[derive(Clone)]
pub struct Client {
    nodes: Arc<[Node]>,
    current: Arc<AtomicUsize>,
    token: Token,
    timeout: Duration,
    /// The headers of W3C Trace Context.
    trace: Vec<(&'static str, MetadataValue<Ascii>)>,
    /// For each node. There is none if the token may change, as it cannot on a stream.
    together: Arc<[Arc<Together>]>,
}

#[derive(Clone)]
enum Token {
    Fixed(MetadataValue<Ascii>),
    File(Arc<Path>),
}

impl Token {
    fn fixed(token: &str) -> Result<Token, Error> {
        bearer(token).map(Token::Fixed)
    }

    fn header(&self) -> Result<MetadataValue<Ascii>, Error> {
        match self {
            Token::Fixed(header) => Ok(header.clone()),
            Token::File(path) => bearer(&std::fs::read_to_string(path).map_err(|why| {
                ErrorKind::Malformed
                    .error("token", format!("cannot read the token in {}: {why}", path.display()))
            })?),
        }
    }
}

#[derive(Clone)]
struct Node {
    url: String,
    channel: Channel,
}

/// An id for one attempt to run a call.
pub fn fresh_id() -> String {
    format!("c-{:032x}", rand::random::<u128>())
}

impl Client {
    /// Connects when first used; call it inside a Tokio runtime. `ca_pem` verifies the `https` URLs.
    pub fn new(urls: &[impl AsRef<str>], token: &str, ca_pem: Option<&[u8]>) -> Result<Client, Error> {
        let urls = urls.iter().map(|url| url.as_ref().trim()).filter(|url| !url.is_empty());
        let nodes = urls.map(|url| Node::new(url, ca_pem)).collect::<Result<Arc<[Node]>, Error>>()?;
        if nodes.is_empty() {
            return Err(ErrorKind::Malformed.error("url", "no node's URL is given; set MITR_URL"));
        }
        Ok(Client {
            together: nodes.iter().map(|_| Arc::default()).collect(),
            nodes,
            current: Arc::default(),
            token: Token::fixed(token)?,
            timeout: DEFAULT_TIMEOUT,
            trace: Vec::new(),
        })
    }

    /// The same connection, for another caller.
    pub fn with_token(&self, token: &str) -> Result<Client, Error> {
        let together = self.nodes.iter().map(|_| Arc::default()).collect();
        Ok(Client { token: Token::fixed(token)?, together, ..self.clone() })
    }

    /// The same connection, with a token that is read from this file for each request, as something else renews it.
    pub fn with_token_file(&self, path: impl AsRef<Path>) -> Result<Client, Error> {
        let token = Token::File(path.as_ref().into());
        token.header().map(|_| Client { token, together: Arc::default(), ..self.clone() })
    }

    /// Whether this is the token that it sends.
    pub fn has_token(&self, token: &str) -> bool {
        matches!((bearer(token), self.token.header()), (Ok(given), Ok(own)) if given == own)
    }

    /// The same connection, with this much time for a request and all its retries. The default is 10 s.
    pub fn with_timeout(&self, timeout: Duration) -> Client {
        Client { timeout, ..self.clone() }
    }

    /// The same connection, whose requests continue this W3C trace. A value that is empty or fits no header is not sent.
    pub fn with_trace(&self, traceparent: &str, tracestate: &str) -> Client {
        let trace = [("traceparent", traceparent), ("tracestate", tracestate)]
            .into_iter()
            .filter(|(_, value)| (1..=TRACE_BYTES_MAX).contains(&value.len()))
            .filter_map(|(name, value)| Some((name, value.parse().ok()?)));
        Client { trace: trace.collect(), ..self.clone() }
    }

    /// Decides a call. It makes an id if there is none, so that a retry spends nothing twice.
    ///
    /// Calls that are in flight together go on one stream.
    pub async fn decide(&self, mut request: DecideRequest) -> Result<DecideResponse, Error> {
        if request.id.is_empty() {
            request.id = fresh_id();
        }
        let request = &request;
        self.fail_over(request, |place, node| async move {
            let alone = async { Box::pin(node.call(self.request(request.clone())?)).await };
            let open = |calls| node.clone().stream(self.request(calls));
            match self.together.get(place).filter(|_| self.trace.is_empty()) {
                Some(together) => together.decide(request, open, alone).await,
                None => alone.await,
            }
        })
        .await
    }

    /// Sends any unary request; for a [`DecideRequest`] use [`Client::decide`].
    ///
    /// If an earlier try took effect unseen, a change may end in [`ErrorKind::Conflict`].
    pub async fn call<R: Rpc>(&self, request: R) -> Result<R::Response, Error> {
        let request = &request;
        self.fail_over(request, |_, node| async move { node.call(self.request(request.clone())?).await })
            .await
    }

    /// `ask` is given a node and its place.
    async fn fail_over<'a, R: Rpc, A>(
        &'a self,
        request: &R,
        ask: impl Fn(usize, &'a Node) -> A,
    ) -> Result<R::Response, Error>
    where
        A: Future<Output = Result<R::Response, Error>>,
    {
        let deadline = Instant::now() + self.timeout;
        let try_time = if self.nodes.len() > 1 { self.timeout / TRIES_IN_TIMEOUT } else { self.timeout };
        let first = self.current.load(Ordering::Relaxed);
        // A node's own reason says the most, and a long silence says more than another's closed port.
        let mut reason: Option<Error> = None;
        for (tries, (place, node)) in self.nodes.iter().enumerate().cycle().skip(first).enumerate() {
            if tries > 0 && place == first {
                sleep(PAUSE_BETWEEN_ROUNDS).await;
            }
            let now = Instant::now();
            if now >= deadline {
                break;
            }
            let answer = timeout_at(deadline.min(now + try_time), ask(place, node)).await;
            match answer
                .unwrap_or_else(|_| Err(ErrorKind::Unavailable.error("unreachable", "no answer in time")))
                .and_then(|answer| only_for(request, answer))
            {
                Err(error) if error.kind == ErrorKind::Unavailable => {
                    let is_telling = |known: &Error| known.code == "unreachable" && now.elapsed() >= try_time;
                    if error.code != "unreachable" || reason.as_ref().is_none_or(is_telling) {
                        reason = Some(Error { message: format!("{}: {}", node.url, error.message), ..error });
                    }
                    let next = (place + 1) % self.nodes.len();
                    let _ = self.current.compare_exchange(place, next, Ordering::Relaxed, Ordering::Relaxed);
                }
                // During an upgrade, only some of the nodes know a new request.
                Err(error) if error.code == "no_such_route" && tries + 1 < self.nodes.len() => {}
                answer => return answer,
            }
        }
        Err(reason.unwrap_or_else(|| ErrorKind::Unavailable.error("unreachable", "no time to ask the gate")))
    }

    /// Decides a stream of calls on the current node, with no fail-over: if the stream breaks, send the
    /// unanswered ids again.
    pub async fn decide_stream(
        &self,
        requests: impl Stream<Item = DecideRequest> + Send + 'static,
    ) -> Result<impl Stream<Item = Result<DecideEvent, Error>> + Unpin + 'static, Error> {
        let node = self.nodes.get(self.current.load(Ordering::Relaxed));
        node.ok_or_else(|| Status::unavailable("no node"))?
            .clone()
            .stream(self.request(requests.boxed()))
            .await
    }

    fn request<T>(&self, message: T) -> Result<Request<T>, Error> {
        let mut request = Request::new(message);
        request.metadata_mut().insert("authorization", self.token.header()?);
        for (name, value) in &self.trace {
            request.metadata_mut().insert(*name, value.clone());
        }
        Ok(request)
    }
}

/// Refuses a decision on another call than `request`.
fn only_for<R: Rpc>(request: &R, answer: R::Response) -> Result<R::Response, Error> {
    let (asked, given): (&dyn Any, &dyn Any) = (request, &answer);
    match asked.downcast_ref::<DecideRequest>().zip(given.downcast_ref::<DecideResponse>()) {
        // The node makes an id for a call that has none.
        Some((call, decision)) if !call.id.is_empty() && call.id != decision.id => {
            Err(ErrorKind::Unavailable.error("other_id", "the answer is for another call"))
        }
        _ => Ok(answer),
    }
}

fn bearer(token: &str) -> Result<MetadataValue<Ascii>, Error> {
    // An editor may have saved the token's file with a byte-order mark and a line end.
    let value = format!("Bearer {}", token.trim_start_matches('\u{feff}').trim()).parse();
    let mut value: MetadataValue<Ascii> = value
        .map_err(|_| ErrorKind::Malformed.error("token", "the token has characters that no token has"))?;
    value.set_sensitive(true);
    Ok(value)
}

impl Node {
    fn new(url: &str, ca_pem: Option<&[u8]>) -> Result<Node, Error> {
        let bad = |why: &str| ErrorKind::Malformed.error("url", format!("{url:?} {why}"));
        let mut endpoint = Endpoint::from_shared(url.to_owned()).map_err(|_| bad("is no URL"))?;
        match (endpoint.uri().scheme_str(), ca_pem) {
            (Some("http"), _) => {}
            (Some("https"), Some(pem)) => {
                let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem));
                endpoint =
                    endpoint.tls_config(tls).map_err(|_| bad("cannot be verified with this CA file"))?;
            }
            (Some("https"), None) => return Err(bad("needs the cluster's ca.pem; set MITR_CA")),
            _ => return Err(bad("must start with http:// or https://")),
        }
        let channel = endpoint
            .connect_timeout(Duration::from_secs(2))
            .http2_keep_alive_interval(Duration::from_secs(5))
            .keep_alive_timeout(Duration::from_secs(5))
            .connect_lazy();
        Ok(Node { url: url.to_owned(), channel })
    }

    async fn ready(&self) -> Result<Grpc<Channel>, Error> {
        let mut grpc = Grpc::new(self.channel.clone()).max_decoding_message_size(usize::MAX);
        grpc.ready().await.map_err(|error| Status::from_error(error.into()))?;
        Ok(grpc)
    }

    async fn stream(
        self,
        requests: Result<Request<BoxStream<'static, DecideRequest>>, Error>,
    ) -> Result<BoxStream<'static, Result<DecideEvent, Error>>, Error> {
        let (mut grpc, path) = (self.ready().await?, PathAndQuery::from_static(DECIDE_STREAM_PATH));
        let events = grpc.streaming(requests?, path, ProstCodec::default()).boxed().await?;
        Ok(events.into_inner().map_err(Error::from).boxed())
    }

    async fn call<R: Rpc>(&self, request: Request<R>) -> Result<R::Response, Error> {
        let path = PathAndQuery::from_static(R::PATH);
        Ok(self.ready().await?.unary(request, path, Unary::default()).await?.into_inner())
    }
}
