//! What nodes ask each other beside Raft.

use std::sync::Arc;

use bytes::Bytes;
use mitr_raft::{NodeId, node_id};
use serde::{Deserialize, Serialize};

use crate::node::Node;
use crate::{audit, mend};

/// New variants go at the end.
#[derive(Serialize, Deserialize)]
pub(crate) enum Question {
    /// The next piece of the journal's file.
    Journal {
        offset: u64,
        end: u64,
    },
    Audit(Bytes),
}

impl Question {
    pub fn encode(&self) -> Bytes {
        // Numbers and bytes always serialise.
        postcard::to_stdvec(self).unwrap_or_default().into()
    }
}

impl Node {
    pub async fn ask_peer(&self, name: &str, question: Question) -> Result<Bytes, String> {
        self.peers.ask(node_id(name).ok_or("no such node")?, question.encode(), false).await
    }
}

pub(crate) async fn answer(node: Arc<Node>, _from: NodeId, question: Bytes) -> Result<Bytes, String> {
    match postcard::from_bytes(&question).map_err(|_| "the question needs a later release of mitr")? {
        Question::Journal { offset, end } => {
            mend::piece(&node, offset, end, None).await.map_err(|e| e.to_string())
        }
        Question::Audit(question) => audit::answer(&node, question).await,
    }
}
