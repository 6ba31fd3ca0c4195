//! The three tools that the proxy adds to its server's.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::message::with_list;
use super::peer::Peer;
use crate::json::{Object, items};

/// Of a prefix, so that a name stays within the 64 characters that models accept.
const PREFIX_CHARS_MAX: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OwnTool {
    Queue,
    Resume,
    Revoke,
}

impl OwnTool {
    const ALL: [OwnTool; 3] = [OwnTool::Queue, OwnTool::Resume, OwnTool::Revoke];

    /// Its name without the prefix answers too. A shadow has no tools of its own.
    pub(super) fn called(name: &str, peer: &Peer) -> Option<OwnTool> {
        let is_called = |tool: &OwnTool| {
            name == tool.bare_name() || name.ends_with(tool.bare_name()) && name == tool.name(peer)
        };
        OwnTool::ALL.into_iter().find(is_called).filter(|_| !peer.is_shadow())
    }

    /// It differs for each prefix, since some clients refuse two servers' tools with one name.
    pub(super) fn name(self, peer: &Peer) -> String {
        let (prefix, name) = (&peer.guard.options.prefix, self.bare_name());
        let is_accepted = |each: &char| each.is_ascii_alphanumeric() || matches!(each, '_' | '-');
        let kept: String = prefix.chars().filter(is_accepted).take(PREFIX_CHARS_MAX).collect();
        if prefix.is_empty() {
            name.to_owned()
        } else if prefix.strip_suffix('.') == Some(&kept) {
            format!("{kept}_{name}")
        } else {
            format!("{kept}{:.8}_{name}", hex::encode(Sha256::digest(prefix)))
        }
    }

    fn bare_name(self) -> &'static str {
        match self {
            OwnTool::Queue => "mitr_queue",
            OwnTool::Resume => "mitr_resume",
            OwnTool::Revoke => "mitr_revoke",
        }
    }

    fn listed(self, peer: &Peer) -> Value {
        let description = match self {
            OwnTool::Queue => {
                "Queues a call to this server that was refused for lack of signatures. Gives a hold's id."
            }
            OwnTool::Resume => {
                "Waits a few seconds for a hold's signatures. If it has them, runs its call and gives the result."
            }
            OwnTool::Revoke => "Withdraws a hold, so that its call never runs.",
        };
        let property = |name, kind: &str, about: &str| (name, json!({"type": kind, "description": about}));
        let (required, argument) = match self {
            OwnTool::Queue => property("decision", "integer", "The refusal's decision number"),
            OwnTool::Resume | OwnTool::Revoke => property("hold", "string", "The hold's id"),
        };
        let key = peer
            .holder
            .key
            .as_ref()
            .map(|_| property("key", "string", "The key that came with the refusal or the hold"));
        let properties = Value::from_iter([(required, argument)].into_iter().chain(key));
        let schema = json!({"type": "object", "properties": properties, "required": [required]});
        json!({"name": self.name(peer), "description": description, "inputSchema": schema})
    }
}

/// A `tools/list` response with the proxy's tools after the server's.
pub(super) fn with_own_tools(response: &Object, peer: &Peer) -> Option<String> {
    let mut tools = items(response.object("result").raw("tools")?)?;
    // A server may itself be such a proxy.
    let as_own = |tool: &str| OwnTool::called(&Object::parse(tool)?.text("name")?, peer);
    tools.retain(|tool| as_own(tool).is_none());
    let own = OwnTool::ALL.map(|tool| tool.listed(peer).to_string());
    Some(with_list(response, "tools", tools, &own))
}
