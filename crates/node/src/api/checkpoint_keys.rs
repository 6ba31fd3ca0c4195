//! Rotating a member's checkpoint key.

use std::sync::Arc;

use mitr_client::api::{self, RotateCheckpointKeyRequest};
use mitr_format::CallerKind::Admin;
use mitr_format::{Caller, Version};

use super::routes::Routes;
use super::shown::receipt;
use crate::audit::checkpoints::covering;
use crate::audit::keys::Rotation;
use crate::audit::question::{Question, ask};
use crate::error::{Class, Error};
use crate::node::Node;

pub(super) fn routes(routes: &mut Routes) {
    routes.add(&[Admin], rotate);
}

async fn rotate(
    node: Arc<Node>,
    admin: Arc<Caller>,
    RotateCheckpointKeyRequest { name }: RotateCheckpointKeyRequest,
) -> Result<api::Receipt, Error> {
    node.engine.require(Version::V2, "rotating a checkpoint key")?;
    if node.engine.state().members().get(&name).is_none_or(|member| member.removed) {
        return Err(mitr_engine::Error::NoSuchMember.into());
    }
    let made = node.engine.in_time(ask(&node, &name, &Question::NextKey)).await?;
    let Rotation { from, to } = made.map_err(|why| {
        Error::new(Class::Conflict, "cannot_rotate", format!("{name} made no new key: {why}"))
    })?;
    let rotated = node.engine.rotate_member_key(&admin, &name, from, to).await?;
    // So that the old key is worthless when this answers. The change stands even if no checkpoint comes in time.
    let _ = node.engine.in_time(covering(&node, rotated.seq + 1)).await;
    Ok(receipt(rotated))
}
