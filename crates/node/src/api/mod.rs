//! The API. Each RPC has one handler, served over both HTTP and gRPC. The wire's types stop here.

mod admission;
mod auth;
mod callers;
mod calls;
mod cluster;
mod holds;
mod openapi;
mod policy;
mod public;
mod routes;
mod settings;
mod stops;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use mitr_client::{Error, ErrorKind, api};
use mitr_state::{Receipt, Time};
use tokio::time::timeout;

pub(crate) use self::admission::Admission;
pub(crate) use self::auth::unknown_token;
pub(crate) use self::routes::Routes;
pub(crate) use self::wire::refuse;
use crate::node::Node;

const READY_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) fn router(node: &Arc<Node>) -> Router {
    let mut routes = Routes::default();
    calls::routes(&mut routes);
    holds::routes(&mut routes);
    callers::routes(&mut routes);
    policy::routes(&mut routes);
    stops::routes(&mut routes);
    settings::routes(&mut routes);
    cluster::routes(&mut routes);
    crate::audit::routes(&mut routes);
    crate::console::routes(&mut routes);
    let openapi = Bytes::from(format!("{:#}\n", openapi::document(&routes.kinds)));
    let unknown = |request: Request| {
        refuse(request, ErrorKind::NotFound.error("no_such_route", "no such route; /openapi.json lists them"))
    };
    routes
        .router
        .route("/readyz", get(ready))
        .route("/openapi.json", get(([(CONTENT_TYPE, "application/json")], openapi)))
        .with_state(node.clone())
        .merge(public::router(Some(node)))
        .fallback(unknown)
        .method_not_allowed_fallback(unknown)
}

/// For a node that serves no calls.
pub(crate) fn closed_router(why: Error) -> Router {
    public::router(None).fallback(move |request: Request| refuse(request, why.clone()))
}

async fn ready(State(node): State<Arc<Node>>, request: Request) -> Response {
    if node.is_ready().await { "ready\n".into_response() } else { refuse(request, node.late()).await }
}

impl Node {
    /// Whether a majority answers, and this node has all that it committed.
    pub async fn is_ready(&self) -> bool {
        timeout(READY_TIMEOUT, self.cluster.catch_up()).await.is_ok() && self.cluster.now().is_some()
    }
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(internal)?
}

pub(crate) fn from_gate(error: mitr_gate::Error) -> Error {
    use mitr_gate::Error::{BadPolicy, Malformed, NoSuchCall, NoSuchHold, OtherArgs, OverLimit};
    let kind = match error {
        Malformed(_) => ErrorKind::Malformed,
        OverLimit(..) => ErrorKind::TooLarge,
        NoSuchHold | NoSuchCall => ErrorKind::NotFound,
        OtherArgs => ErrorKind::Conflict,
        BadPolicy(_) => ErrorKind::Unavailable,
    };
    kind.error(error.code(), &error)
}

pub(crate) fn internal(cause: impl ToString) -> Error {
    ErrorKind::Unavailable.error("internal", cause)
}

pub(crate) fn malformed(message: impl ToString) -> Error {
    ErrorKind::Malformed.error("malformed", message)
}

fn receipt(receipt: Receipt) -> api::Receipt {
    api::Receipt { seq: receipt.seq, sha256: hex::encode(receipt.sha256) }
}

pub(crate) fn timestamp(time: Time) -> String {
    format!("{:.6}", jiff::Timestamp::from_microsecond(time.0).unwrap_or(jiff::Timestamp::MAX))
}
