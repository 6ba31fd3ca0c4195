//! A client's wish to hear of changes.

use std::sync::{Arc, Weak};

use futures_util::future::join_all;
use serde_json::{Map, Value};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::client::{Asked, Client};
use super::message::{Failure, Reply, SUBSCRIPTION_KEY, with_meta};
use super::news::{News, Subscription};
use crate::json::Object;
use crate::mcp::message::INVALID_PARAMS;

const FILTERS: [&str; 4] =
    ["toolsListChanged", "promptsListChanged", "resourcesListChanged", "resourceSubscriptions"];
const URIS_MAX: usize = 1024;
const QUEUED_MAX: usize = 256;

/// Ends a subscription, also when its request is cancelled.
struct Listening<'a>(&'a News, Weak<Subscription>);

impl Client {
    pub(super) async fn watch(&self, uri: &str, is_wanted: bool) -> Reply {
        let (server, own) = self.find_resource(uri).await?;
        let result = server.watch(&own, is_wanted).await?;
        if own != uri {
            let (mut wrapped, entry) = (self.news.wrapped.lock(), (server.names().server.clone(), own));
            wrapped.retain(|other| *other != entry);
            wrapped.extend(is_wanted.then_some(entry));
        }
        Ok(result)
    }

    /// `subscriptions/listen`. A resource stays watched at its server for as long as the client lasts.
    pub(super) async fn listen(&self, asked: &Asked<'_>) -> Reply {
        let mut filter: Map<String, Value> =
            serde_json::from_str(asked.params.raw("notifications").unwrap_or("{}"))
                .map_err(|_| Failure::error(INVALID_PARAMS, "`notifications` must be an object"))?;
        filter.retain(|key, _| FILTERS.contains(&key.as_str()));
        let (to_client, mut heard) = mpsc::channel(QUEUED_MAX);
        let subscription = Arc::new(Subscription { id: asked.id.clone(), filter: filter.into(), to_client });
        if subscription.uris().count() > URIS_MAX {
            return Err(Failure::error(
                INVALID_PARAMS,
                &format!("at most {URIS_MAX} resources can be watched"),
            ));
        }
        let watching = join_all(subscription.uris().map(|uri| self.watch(uri, true)));
        let _ = timeout(2 * self.gateway.wait, watching).await;
        let filter = subscription.filter.to_string();
        subscription.send(
            "notifications/subscriptions/acknowledged",
            &Object::default().with("notifications", &filter),
        );
        let _listening = Listening(&self.news, Arc::downgrade(&subscription));
        self.news.subscriptions.lock().push(subscription);
        while let Some(message) = heard.recv().await {
            let _ = asked.to_client.send(message).await;
        }
        Ok(with_meta(&Object::default(), SUBSCRIPTION_KEY, &asked.id))
    }

    pub(super) fn end_subscriptions(&self) {
        self.news.subscriptions.lock().clear();
    }
}

impl Drop for Listening<'_> {
    fn drop(&mut self) {
        self.0.subscriptions.lock().retain(|other| Arc::as_ptr(other) != self.1.as_ptr());
    }
}
