//! A client of the proxy, as one message shows it.

use std::time::Duration;

use mitr_client::{Client, Error, fresh_id};
use mitr_telemetry::TraceContext;

use super::holder::Holder;
use super::recent::Key;
use crate::Options;
use crate::guard::{Call, Guard};

pub(super) const GATE_TIMEOUT: Duration = Duration::from_secs(10);
/// The session of a token's clients that name none.
const UNNAMED_SESSION: &str = "mcp";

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
    /// For a call, if tools are pinned: the digest of its tool's description and schema.
    pub(super) pin: Option<String>,
    /// The trace that its HTTP request names.
    pub(super) trace: Option<TraceContext>,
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
            pin: None,
            trace: None,
        }
    }

    /// `caller` stands for a token of the client's own. `name` is the session that it asks for.
    pub(super) fn over_http(
        guard: Guard,
        caller: Option<&str>,
        name: Option<String>,
        mcp_session: Option<String>,
    ) -> Peer {
        let (session, holder) = match (&guard.options.session, name, &mcp_session) {
            (Some(for_all), ..) => (for_all.clone(), Holder::default()),
            (None, Some(name), _) if name != UNNAMED_SESSION => (name.clone(), Holder::named(&name)),
            (None, _, Some(id)) if id != UNNAMED_SESSION => (id.clone(), Holder::connected(id)),
            // One session for them all, so that none can shed its taint.
            _ => (UNNAMED_SESSION.to_owned(), Holder::unknown()),
        };
        Peer {
            holder: if caller.is_some() { Holder::default() } else { holder },
            guard,
            owner: format!("{caller:?}{session}"),
            link: mcp_session.as_ref().map(|session| format!("{caller:?}{session}")),
            exchange: fresh_id(),
            connection: mcp_session,
            session,
            pin: None,
            trace: None,
        }
    }

    pub(super) fn is_on_stdio(&self) -> bool {
        self.exchange.is_empty()
    }

    pub(super) fn is_shadow(&self) -> bool {
        self.guard.options.shadow
    }

    pub(super) fn call(&self, tool: &str, args: &str) -> Call {
        let mut call = self.guard.call(&self.session, tool, args);
        (call.mark, call.teaches_nothing) = (self.holder.mark.clone(), self.holder.is_unknown);
        call.pin.clone_from(&self.pin);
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
