//! A client of the proxy, as one message shows it.

use std::time::Duration;

use mitr_client::{Client, Error};

use super::holder::Holder;
use super::recent::Key;
use crate::Options;
use crate::guard::{Call, Guard};

pub(super) const GATE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct Peer {
    pub(super) guard: Guard,
    pub(super) session: String,
    pub(super) holder: Holder,
    /// Its credential and session: only it may go on with what it began.
    pub(super) owner: String,
    /// What its request ids are unique in. Over HTTP with no MCP session, that is one exchange.
    pub(super) link: Option<String>,
    pub(super) exchange: String,
    /// What its handshake was made on: over HTTP, its MCP session.
    pub(super) connection: Option<String>,
}

impl Peer {
    /// Checks at the start what would otherwise fail at each call. A shadow starts whatever is wrong.
    pub(super) fn guard(client: Result<Client, Error>, options: Options) -> anyhow::Result<Guard> {
        let unwritable = options.record.as_ref().and_then(|path| {
            Some(anyhow::anyhow!("cannot write {}: {}", path.display(), crate::trace::open(path).err()?))
        });
        match client.as_ref().err().cloned().map(anyhow::Error::from).or(unwritable) {
            Some(error) if !options.shadow => return Err(error),
            Some(error) => tracing::warn!("shadow: {error}"),
            None => {}
        }
        Ok(Guard::new(client, options, GATE_TIMEOUT))
    }

    /// The one client of a proxy on stdio.
    pub(super) fn only(guard: Guard, session: String) -> Peer {
        let (holder, owner, exchange) = Default::default();
        Peer {
            guard,
            session,
            holder,
            owner,
            link: Some(String::new()),
            exchange,
            connection: Some(String::new()),
        }
    }

    pub(super) fn is_shadow(&self) -> bool {
        self.guard.options.shadow
    }

    pub(super) fn call(&self, tool: &str, args: &str) -> Call {
        let mut call = self.guard.call(&self.session, tool, args);
        (call.mark, call.teaches_nothing) = (self.holder.mark.clone(), self.holder.is_unknown);
        call
    }

    pub(super) fn request(&self, id: &str) -> Key {
        (self.link.clone().unwrap_or_else(|| format!("{:?}{}", self.owner, self.exchange)), id.to_owned())
    }

    /// Whether the request under `key` may be the one that this client calls `id`.
    pub(super) fn may_mean(&self, id: &str, key: &Key) -> bool {
        key.1 == id
            && self
                .link
                .as_ref()
                .map_or_else(|| key.0.starts_with(&format!("{:?}", self.owner)), |link| key.0 == *link)
    }

    pub(super) fn own(&self, name: String) -> Key {
        (self.owner.clone(), name)
    }
}
