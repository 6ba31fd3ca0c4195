//! The journal's evidence: checkpoints, the comparison of replicas, seals and anchors. None of it is on a call's path.

mod anchors;
mod calendar;
pub(crate) mod checkpoints;
mod compare;
pub(crate) mod keys;
pub(crate) mod question;
pub(crate) mod seals;

use std::sync::Arc;

use crate::node::Node;

pub(crate) async fn run(node: Arc<Node>) {
    let node = &node;
    tokio::join!(
        checkpoints::run(node),
        node.probes.read(),
        compare::probe(node),
        compare::run(node),
        keys::run(node),
        seals::run(node),
        anchors::run(node)
    );
}
