//! What needs no token, and answers even while the node serves no calls.

use std::convert::Infallible;
use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::response::IntoResponse;
use axum::routing::get;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use mitr_client::api::DESCRIPTORS;
use tokio::time::sleep;
use tonic::server::NamedService;
use tonic::{Response, Status};
use tonic_health::ServingStatus::{self, NotServing, Serving};
use tonic_health::pb::health_server::{Health, HealthServer};
use tonic_health::pb::{self, HealthCheckRequest, HealthCheckResponse, health_check_response};
use tonic_reflection::server::Builder;
use tower::Service;

use super::openapi;
use crate::console;
use crate::metrics::scrape::scrape;
use crate::node::Node;

const WATCH_PERIOD: Duration = Duration::from_secs(1);

pub(crate) fn router(node: Option<&Arc<Node>>) -> Router {
    let node = node.map_or_else(Weak::new, Arc::downgrade);
    let mut router = with_grpc(console::pages(), HealthServer::new(Readiness(node.clone())))
        .route("/healthz", get("ok\n"))
        .route("/metrics", get(move || scrape(node.upgrade())));
    let reflection = || {
        Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(pb::FILE_DESCRIPTOR_SET)
    };
    // The descriptors are compiled in, so these cannot fail. Many clients still ask for v1alpha.
    if let (Ok(v1), Ok(v1alpha)) = (reflection().build_v1(), reflection().build_v1alpha()) {
        router = with_grpc(with_grpc(router, v1), v1alpha);
    }
    router
}

fn with_grpc<S>(router: Router, service: S) -> Router
where
    S: NamedService + Service<Request, Error = Infallible> + Clone + Send + Sync + 'static,
    S::Response: IntoResponse,
    S::Future: Send,
{
    router.route_service(&format!("/{}/{{rpc}}", S::NAME), service)
}

/// gRPC's health service, which says what `/readyz` says.
#[derive(Clone)]
struct Readiness(Weak<Node>);

impl Readiness {
    async fn status(&self) -> ServingStatus {
        match self.0.upgrade() {
            Some(node) if node.is_ready().await => Serving,
            _ => NotServing,
        }
    }
}

fn is_known(request: &HealthCheckRequest) -> bool {
    request.service.is_empty() || openapi::services().any(|name| name == request.service)
}

fn answer(status: impl Into<health_check_response::ServingStatus>) -> HealthCheckResponse {
    HealthCheckResponse { status: status.into().into() }
}

#[tonic::async_trait]
impl Health for Readiness {
    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

    async fn check(
        &self,
        request: tonic::Request<HealthCheckRequest>,
    ) -> Result<Response<HealthCheckResponse>, Status> {
        if !is_known(request.get_ref()) {
            return Err(Status::not_found("no such service"));
        }
        Ok(Response::new(answer(self.status().await)))
    }

    async fn watch(
        &self,
        request: tonic::Request<HealthCheckRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        if !is_known(request.get_ref()) {
            let unknown = answer(health_check_response::ServingStatus::ServiceUnknown);
            return Ok(Response::new(stream::iter([Ok(unknown)]).chain(stream::pending()).boxed()));
        }
        let changes = stream::unfold((self.clone(), None), |(readiness, last)| async move {
            loop {
                let status = readiness.status().await;
                if Some(status) != last {
                    return Some((Ok(answer(status)), (readiness, Some(status))));
                }
                sleep(WATCH_PERIOD).await;
            }
        });
        Ok(Response::new(changes.boxed()))
    }
}
