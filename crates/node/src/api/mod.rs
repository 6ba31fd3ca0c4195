//! The API. Each RPC has one handler, served over both HTTP and gRPC. The wire's types stop here.

mod archive;
mod callers;
mod calls;
mod candidate;
mod checkpoint_keys;
mod cluster;
mod holds;
mod identity;
mod journal;
mod lists;
mod openapi;
mod overview;
mod policy;
mod policy_history;
mod public;
mod routes;
mod settings;
mod shown;
mod spans;
mod stops;
mod stream;
mod tools;
mod usage;
mod webhooks;
pub(crate) mod wire;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;
use http::header::CONTENT_TYPE;

pub(crate) use self::identity::credentials::known_caller;
pub(crate) use self::identity::issuers::follow_issuers;
use self::routes::Routes;
use self::wire::refuse;
use crate::error::{Class, Error};
use crate::node::Node;

pub(crate) fn router(node: &Arc<Node>) -> Router {
    let mut routes = Routes::default();
    calls::routes(&mut routes);
    stream::routes(&mut routes);
    tools::routes(&mut routes);
    holds::routes(&mut routes);
    callers::routes(&mut routes);
    identity::issuers::routes(&mut routes);
    identity::sign_in::routes(&mut routes);
    policy::routes(&mut routes);
    candidate::routes(&mut routes);
    policy_history::routes(&mut routes);
    lists::routes(&mut routes);
    stops::routes(&mut routes);
    settings::routes(&mut routes);
    usage::routes(&mut routes);
    cluster::routes(&mut routes);
    checkpoint_keys::routes(&mut routes);
    webhooks::routes(&mut routes);
    journal::routes(&mut routes);
    archive::routes(&mut routes);
    overview::routes(&mut routes);
    let openapi = Bytes::from(format!("{:#}\n", openapi::document(&routes.kinds)));
    let unknown = |request: Request| {
        refuse(
            request,
            Error::new(Class::NotFound, "no_such_route", "no such route; /openapi.json lists them"),
        )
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
    if node.is_ready().await {
        "ready\n".into_response()
    } else {
        refuse(request, node.engine.late().into()).await
    }
}
