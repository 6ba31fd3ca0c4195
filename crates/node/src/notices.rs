//! The leader runs a courier for each webhook. What a later leader needs is in the replicated notes, whose text never
//! enters the journal.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use mitr_format::Time;
use mitr_notices::{Cluster, Courier, Cursor, Trouble, Webhook};
use mitr_state::State;
use serde::de::DeserializeOwned;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;

use crate::node::Node;

const TICK: Duration = Duration::from_millis(250);

/// The notes of a webhook. Each holds JSON.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    Webhook,
    Cursor,
    Trouble,
}

impl Part {
    pub fn key(self, name: &str) -> String {
        match self {
            Part::Webhook => format!("webhook/{name}"),
            Part::Cursor => format!("webhook.cursor/{name}"),
            Part::Trouble => format!("webhook.trouble/{name}"),
        }
    }

    pub fn read<T: DeserializeOwned>(self, state: &State, name: &str) -> Option<T> {
        serde_json::from_str(state.note(&self.key(name))?).ok()
    }

    /// This part of each webhook that has it, by name.
    pub fn all<T: DeserializeOwned>(self, state: &State) -> BTreeMap<String, T> {
        let prefix = self.key("");
        let read = |(key, text): (&str, &str)| {
            Some((key.strip_prefix(&prefix)?.to_owned(), serde_json::from_str(text).ok()?))
        };
        state.notes(&prefix).filter_map(read).collect()
    }
}

pub(crate) async fn run(node: Arc<Node>) {
    let (mut couriers, mut running) = (JoinSet::new(), BTreeMap::<String, (Webhook, AbortHandle)>::new());
    loop {
        sleep(TICK).await;
        while couriers.try_join_next().is_some() {}
        let wanted: BTreeMap<String, Webhook> =
            if node.is_leader() { Part::Webhook.all(&node.engine.state()) } else { BTreeMap::new() };
        running.retain(|name, (webhook, courier)| {
            if wanted.get(name) != Some(webhook) {
                courier.abort();
            }
            !courier.is_finished()
        });
        for (name, webhook) in wanted {
            running.entry(name.clone()).or_insert_with(|| {
                let keeper = Keeper { node: node.clone(), name, webhook: webhook.clone() };
                (webhook, couriers.spawn(keeper.serve()))
            });
        }
    }
}

/// The cluster, as one webhook's courier sees it.
struct Keeper {
    node: Arc<Node>,
    name: String,
    webhook: Webhook,
}

impl Keeper {
    async fn serve(self) {
        // An earlier cursor would do, but would send notices again.
        if self.node.engine.catch_up().await.is_err() {
            return;
        }
        let (cursor, trouble) = {
            let state = self.node.engine.state();
            (Part::Cursor.read(&state, &self.name), Part::Trouble.read(&state, &self.name))
        };
        let (cluster_id, webhook) = (self.node.config.cluster.clone(), self.webhook.clone());
        let cursor = cursor.unwrap_or(Cursor { place: webhook.start, open: Vec::new() });
        Courier { cluster: Arc::new(self), cluster_id, webhook, trouble }.run(cursor).await
    }

    /// Sets a part, unless the webhook was changed or removed meanwhile.
    async fn keep(&self, part: Part, text: Option<String>) {
        let marked = self.node.engine.mark(|view| {
            let now =
                view.note(&Part::Webhook.key(&self.name)).and_then(|text| serde_json::from_str(&text).ok());
            match now.as_ref() == Some(&self.webhook) {
                true => Ok(vec![(part.key(&self.name), text.clone())]),
                false => Err(mitr_engine::Error::Overtaken("the webhook has changed")),
            }
        });
        if let Err(error) = marked.await {
            tracing::debug!(webhook = self.name, %error, "cannot keep a webhook's progress");
        }
    }
}

impl Cluster for Keeper {
    fn now(&self) -> Time {
        self.node.engine.now()
    }

    fn written(&self) -> (u64, Time) {
        let (time, size) = {
            let state = self.node.engine.state();
            (state.time(), state.size())
        };
        // The state is ahead of the file while an entry is applied.
        let head = self.node.head();
        (head.bytes, if head.records >= size { time } else { Time(head.ts_micros) })
    }

    fn line(&self, seq: u64) -> io::Result<String> {
        self.node.index.line(seq).map_err(io::Error::other)
    }

    fn piece(&self, offset: u64, most: u64) -> io::Result<Vec<u8>> {
        self.node.index.piece(offset, most).map_err(io::Error::other)
    }

    async fn save(&self, cursor: Cursor) {
        self.keep(Part::Cursor, serde_json::to_string(&cursor).ok()).await
    }

    async fn report(&self, trouble: Option<&Trouble>) {
        let known: Option<Trouble> = Part::Trouble.read(&self.node.engine.state(), &self.name);
        if known.as_ref() == trouble {
            return;
        }
        match trouble {
            Some(Trouble { cause, .. }) => tracing::warn!(webhook = self.name, cause, "notices wait"),
            None => tracing::info!(webhook = self.name, "notices are delivered again"),
        }
        self.keep(Part::Trouble, trouble.and_then(|trouble| serde_json::to_string(trouble).ok())).await
    }
}
