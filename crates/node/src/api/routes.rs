//! The table of RPCs. Every one passes the same steps: admission, the token and its kind, a bounded body.

use std::sync::Arc;

use axum::Router;
use axum::extract::{FromRequestParts, RawPathParams, Request, State};
use axum::response::Response;
use axum::routing::{MethodFilter, MethodRouter, on};
use futures_util::future::{BoxFuture, ready};
use futures_util::{FutureExt, TryFutureExt};
use http::HeaderMap;
use mitr_client::Rpc;
use mitr_format::{Caller, CallerKind, Limit};
use tokio::sync::OwnedSemaphorePermit;

use super::identity::credentials;
use super::spans::{Called, Traced};
use super::wire::{self, BodyLimit, refuse};
use crate::admission::LARGE_BYTES;
use crate::error::{Class, Error, malformed};
use crate::node::Node;
use crate::shares::{Bound, Holder, Share};

/// Room for a request's other fields.
const ENVELOPE_BYTES: u64 = 64 << 10;
const OPEN_BODY: BodyLimit = BodyLimit { name: "sign_in_bytes", value: 16 << 10, bytes: 16 << 10 };

#[derive(Default)]
pub(crate) struct Routes {
    pub router: Router<Arc<Node>>,
    pub(super) kinds: super::openapi::Kinds,
}

/// How an RPC is let in.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub kinds: &'static [CallerKind],
    /// It counts against `calls_in_flight_max`.
    pub is_call: bool,
    /// The node catches up with the leader first. Without that, the handler guards what it reads.
    pub fresh: bool,
    /// The limit on its largest field, and how many times that its body may hold.
    pub body: (Limit, u64),
}

impl Entry {
    pub const fn of(kinds: &'static [CallerKind]) -> Entry {
        Entry { kinds, is_call: false, fresh: true, body: (Limit::ArgsBytes, 1) }
    }

    pub fn body_limit(&self, node: &Node) -> BodyLimit {
        let (limit, times) = self.body;
        let value = node.engine.limit(limit);
        BodyLimit { name: limit.name(), value, bytes: value * times + ENVELOPE_BYTES }
    }
}

pub(crate) trait Handler<R: Rpc>: Copy + Send + Sync + 'static {
    fn call(
        self,
        node: Arc<Node>,
        caller: Arc<Caller>,
        request: R,
    ) -> impl Future<Output = Result<R::Response, Error>> + Send + 'static;
}

impl<R: Rpc, F, A> Handler<R> for F
where
    F: Fn(Arc<Node>, Arc<Caller>, R) -> A + Copy + Send + Sync + 'static,
    A: Future<Output = Result<R::Response, Error>> + Send + 'static,
{
    fn call(
        self,
        node: Arc<Node>,
        caller: Arc<Caller>,
        request: R,
    ) -> impl Future<Output = Result<R::Response, Error>> + Send + 'static {
        self(node, caller, request)
    }
}

impl Routes {
    /// Serves an RPC to these kinds of caller, on a node that has just caught up.
    pub fn add<R: Rpc>(&mut self, kinds: &'static [CallerKind], handler: impl Handler<R>) {
        self.add_as(Entry::of(kinds), handler);
    }

    pub fn add_as<R: Rpc>(&mut self, entry: Entry, handler: impl Handler<R>) {
        let parse = move |body: &[u8], parameters: Option<&str>| {
            let message =
                parameters.map_or_else(|| wire::from_grpc(body), |named| wire::from_http(body, named))?;
            let grpc = parameters.is_none();
            let handle = move |node, caller| {
                let encode = move |response: Result<_, Error>| match grpc {
                    true => Ok(wire::to_grpc(&response?)),
                    false => wire::to_http(&response?),
                };
                handler.call(node, caller, message).map(encode).boxed()
            };
            Ok(Box::new(handle) as Parsed)
        };
        self.serve(R::PATH, Route { route: R::ROUTE, entry, parse: Arc::new(parse) });
    }

    /// Serves an RPC to anyone, with no token. It takes no parameters, only a small body.
    pub fn add_open<R: Rpc, A>(&mut self, handler: fn(Arc<Node>, R) -> A)
    where
        A: Future<Output = Result<R::Response, Error>> + Send + 'static,
    {
        let answer = move |node: Arc<Node>, body: Vec<u8>, grpc: bool| async move {
            let _place = node.admission.stranger(R::PATH)?;
            match grpc {
                true => Ok(wire::to_grpc(&handler(node, wire::from_grpc(&body)?).await?)),
                false => wire::to_http(&handler(node, wire::from_http(&body, "")?).await?),
            }
        };
        self.mount(R::PATH, R::ROUTE, &[], |grpc, method| {
            on(method, move |State(node): State<Arc<Node>>, mut request: Request| async move {
                let mut bytes = node.admission.body_bytes.empty_share(node.admission.holder(&[]));
                let body = ready(wire::read_body(request.body_mut(), OPEN_BODY, &mut bytes).await);
                match body.and_then(|body| answer(node, body, grpc)).await {
                    Ok(response) => response,
                    Err(error) => Box::pin(refuse(request, error)).await,
                }
            })
        });
    }

    /// No type of an RPC gets this far, so it is compiled once rather than for each.
    fn serve(&mut self, grpc_path: &'static str, route: Route) {
        self.mount(grpc_path, route.route, route.entry.kinds, |grpc, method| {
            let route = route.clone();
            let called = if grpc { Called::Grpc(grpc_path) } else { Called::Http(route.route) };
            on(method, move |State(node): State<Arc<Node>>, mut request: Request| async move {
                let answered = match Traced::begin(called, route.entry.is_call, request.headers()) {
                    None => answer(node, route, grpc, &mut request).await,
                    Some(traced) => traced.run(Box::pin(answer(node, route, grpc, &mut request))).await,
                };
                match answered {
                    Ok(response) => response,
                    Err(error) => Box::pin(refuse(request, error)).await,
                }
            })
        });
    }

    /// `serve` is told whether it is for gRPC.
    fn mount(
        &mut self,
        grpc_path: &'static str,
        route: &'static str,
        kinds: &'static [CallerKind],
        serve: impl Fn(bool, MethodFilter) -> MethodRouter<Arc<Node>>,
    ) {
        let (method, path) = match route.strip_prefix("GET ") {
            Some(path) => (MethodFilter::GET, path),
            None => (MethodFilter::POST, route.trim_start_matches("POST ")),
        };
        self.kinds.insert(grpc_path, kinds);
        self.router = std::mem::take(&mut self.router)
            .route(path, serve(false, method))
            .route(grpc_path, serve(true, MethodFilter::POST));
    }
}

/// A request that is ready for its handler.
type Parsed = Box<dyn FnOnce(Arc<Node>, Arc<Caller>) -> BoxFuture<'static, Result<Response, Error>> + Send>;
/// Takes a body, and over HTTP the parameters.
type Parse = dyn Fn(&[u8], Option<&str>) -> Result<Parsed, Error> + Send + Sync;

#[derive(Clone)]
struct Route {
    route: &'static str,
    entry: Entry,
    parse: Arc<Parse>,
}

async fn answer(node: Arc<Node>, route: Route, grpc: bool, request: &mut Request) -> Result<Response, Error> {
    let admitted = admit(&node, route.entry, request).await;
    let Admitted { caller, holder, body, shares: _shares } =
        admitted.inspect_err(|error| trace(&node, request.headers(), error))?;
    let parameters = if grpc { None } else { Some(parameters(route.route, request).await?) };
    let is_large = body.len() >= LARGE_BYTES;
    let parse = move || (route.parse)(&body, parameters.as_deref());
    let (_turn, handle) = match is_large {
        true => {
            (turn(&node, holder).await?, Box::pin(node.engine.run_for(&caller, move || Ok(parse()))).await??)
        }
        false => (None, parse()?),
    };
    handle(node, caller).await
}

struct Admitted {
    caller: Arc<Caller>,
    holder: Holder,
    body: Vec<u8>,
    shares: [Share; 2],
}

async fn admit(node: &Node, entry: Entry, request: &mut Request) -> Result<Admitted, Error> {
    let bound = if entry.is_call { &node.admission.calls } else { &node.admission.others };
    let (caller, holder, place) = authenticate(node, request.headers(), entry, bound).await?;
    let mut bytes = node.admission.body_bytes.empty_share(holder);
    let body = tokio::select! {
        biased;
        body = wire::read_body(request.body_mut(), entry.body_limit(node), &mut bytes) => body?,
        error = node.engine.revoked(&caller) => return Err(error.into()),
    };
    Ok(Admitted { caller, holder, body, shares: [place, bytes] })
}

/// Takes a place in `bound` first, since the check may wait for the leader.
pub(super) async fn authenticate(
    node: &Node,
    headers: &HeaderMap,
    entry: Entry,
    bound: &Arc<Bound>,
) -> Result<(Arc<Caller>, Holder, Share), Error> {
    let token = wire::bearer(headers)?;
    if credentials::is_vouched(node, token) {
        let (caller, holder, place) =
            Box::pin(credentials::authenticate(node, token, entry.fresh, bound)).await?;
        node.engine.admit(&caller, entry.kinds)?;
        return node.admission.pace(holder).map(|()| (caller, holder, place));
    }
    let holder = node.admission.holder(token.as_bytes());
    let place = bound.take(holder, 1)?;
    let caller = node.engine.authenticate(token, entry.kinds, entry.fresh).await?;
    node.admission.pace(holder).map(|()| (caller, holder, place))
}

/// Waits until a large request may go on.
pub(super) async fn turn(node: &Node, holder: Holder) -> Result<Option<OwnedSemaphorePermit>, Error> {
    Ok(Box::pin(node.engine.in_time(node.admission.turn(holder))).await?)
}

/// Leaves a trace of a refusal by one of this node's bounds.
pub(super) fn trace(node: &Node, headers: &HeaderMap, error: &Error) {
    let token = wire::bearer(headers).ok().filter(|_| error.class == Class::TooMany);
    if let Some(caller) = token.and_then(|token| credentials::known_caller(node, token)) {
        node.engine.trace_refusal(&caller, error.code).map(tokio::spawn);
    }
}

/// The path's parameters, and a GET's query.
async fn parameters(route: &str, request: &mut Request) -> Result<String, Error> {
    let query = request.uri().query().filter(|_| route.starts_with("GET ")).unwrap_or_default().to_owned();
    if !route.contains('{') {
        return Ok(query);
    }
    let (mut parts, ()) = http::Request::new(()).into_parts();
    parts.extensions = std::mem::take(request.extensions_mut());
    let path = RawPathParams::from_request_parts(&mut parts, &()).await.map_err(malformed)?;
    let path = serde_urlencoded::to_string(path.iter().collect::<Vec<_>>()).map_err(malformed)?;
    Ok(format!("{path}&{query}"))
}
