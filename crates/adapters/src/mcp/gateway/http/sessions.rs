//! The clients of a gateway over HTTP, each with its own servers.
//!
//! A session's id outlasts its servers, and the gateway too. A client that was told that its session had expired
//! would begin another unasked, and so shed its taint while its model still holds the text.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::join_all;
use http::StatusCode;
use mitr_client::fresh_id;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::Denial;
use super::access::Caller;
use crate::mcp::gateway::Gateway;
use crate::mcp::gateway::client::Client;
use crate::mcp::gateway::message::Hello;
use crate::mcp::recent::{Key, Recent};

/// For each caller: the clients whose servers may run.
const CLIENTS_MAX: usize = 64;
const IDLE_TIME: Duration = Duration::from_secs(30 * 60);
const SWEEP_PERIOD: Duration = Duration::from_secs(60);
const ID_PREFIX: &str = "mcp-";

pub(super) struct Sessions {
    gateway: Arc<Gateway>,
    /// By caller, and by session id or name: each client, and when it was last in use.
    active: Mutex<HashMap<Key, (Arc<Client>, Instant)>>,
    /// How each client greeted the gateway, or `None` once it has ended its session.
    greeted: Mutex<Recent<Option<Hello>>>,
}

impl Sessions {
    pub(super) fn new(gateway: &Arc<Gateway>) -> Arc<Sessions> {
        let sessions = Arc::new(Sessions {
            gateway: gateway.clone(),
            active: Mutex::default(),
            greeted: Mutex::default(),
        });
        tokio::spawn(sweep(Arc::downgrade(&sessions)));
        sessions
    }

    /// Gives the new session's id.
    pub(super) fn begin(&self, caller: &Caller, hello: Hello) -> Result<(String, Arc<Client>), Denial> {
        let (id, bytes) =
            (format!("{ID_PREFIX}{}", fresh_id()), hello.capabilities.len() + hello.client.len());
        let client = self.client(key(caller, &id), || hello.clone())?;
        self.greeted.lock().insert(key(caller, &id), Some(hello), bytes);
        Ok((id, client))
    }

    pub(super) fn resume(&self, caller: &Caller, id: &str) -> Result<Arc<Client>, Denial> {
        let key = self.check(caller, id)?;
        self.client(key.clone(), || self.greeted.lock().get_mut(&key).cloned().flatten().unwrap_or_default())
    }

    /// The client that stands for all requests without a handshake in the gate's session `name`.
    pub(super) fn named(&self, caller: &Caller, name: &str, hello: Hello) -> Result<Arc<Client>, Denial> {
        self.client(key(caller, &format!("named {name}")), || hello)
    }

    pub(super) fn end(&self, caller: &Caller, id: &str) -> Result<(), Denial> {
        let key = self.check(caller, id)?;
        self.active.lock().remove(&key).into_iter().for_each(|(client, _)| close(client));
        self.greeted.lock().insert(key, None, 0);
        Ok(())
    }

    pub(super) async fn close_all(&self) {
        let active = std::mem::take(&mut *self.active.lock());
        join_all(active.values().map(|(client, _)| client.close())).await;
    }

    fn check(&self, caller: &Caller, id: &str) -> Result<Key, Denial> {
        let is_own = id.strip_prefix(ID_PREFIX).is_some_and(|rest| rest.len() == fresh_id().len());
        if !is_own || self.greeted.lock().get_mut(&key(caller, id)).is_some_and(|hello| hello.is_none()) {
            return Err(Denial::new(StatusCode::NOT_FOUND, "there is no such session"));
        }
        Ok(key(caller, id))
    }

    fn client(&self, key: Key, hello: impl FnOnce() -> Hello) -> Result<Arc<Client>, Denial> {
        let mut active = self.active.lock();
        if let Some((client, used)) = active.get_mut(&key) {
            *used = Instant::now();
            return Ok(client.clone());
        }
        let own = || active.iter().filter(|((caller, _), _)| *caller == key.0);
        if own().count() >= CLIENTS_MAX {
            let idlest =
                own().filter(|(_, (client, _))| !is_in_use(client)).min_by_key(|(_, (_, used))| *used);
            let why = || format!("a caller may have {CLIENTS_MAX} clients at work");
            let idlest = idlest.ok_or_else(|| Denial::new(StatusCode::TOO_MANY_REQUESTS, &why()))?.0.clone();
            active.remove(&idlest).into_iter().for_each(|(client, _)| close(client));
        }
        let client = Client::new(&self.gateway, hello());
        active.insert(key, (client.clone(), Instant::now()));
        Ok(client)
    }
}

fn key(caller: &Caller, session: &str) -> Key {
    (format!("{:?}", caller.name), session.to_owned())
}

/// Each open request and stream holds its client.
fn is_in_use(client: &Arc<Client>) -> bool {
    Arc::strong_count(client) > 1
}

fn close(client: Arc<Client>) {
    tokio::spawn(async move { client.close().await });
}

async fn sweep(sessions: Weak<Sessions>) {
    loop {
        sleep(SWEEP_PERIOD).await;
        let Some(sessions) = sessions.upgrade() else { return };
        let mut active = sessions.active.lock();
        active
            .values_mut()
            .filter(|(client, _)| is_in_use(client))
            .for_each(|(_, used)| *used = Instant::now());
        active
            .extract_if(|_, (_, used)| used.elapsed() > IDLE_TIME)
            .for_each(|(_, (client, _))| close(client));
    }
}
