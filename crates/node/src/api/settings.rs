//! The cluster's limits.

use std::sync::Arc;

use mitr_client::api::{self, ChangeSettingsRequest, ShowSettingsRequest};
use mitr_format::CallerKind::{Admin, Auditor};
use mitr_format::{Caller, Settings};

use super::routes::Routes;
use crate::error::Error;
use crate::node::Node;

pub(super) fn routes(routes: &mut Routes) {
    routes.add(&[Auditor, Admin], show);
    routes.add(&[Admin], change);
}

fn shown(settings: &Settings) -> api::Settings {
    api::Settings { values: settings.named().map(|(name, value)| (name.into(), value)).collect() }
}

async fn show(node: Arc<Node>, _: Arc<Caller>, _: ShowSettingsRequest) -> Result<api::Settings, Error> {
    Ok(shown(&node.engine.settings()))
}

async fn change(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: ChangeSettingsRequest,
) -> Result<api::Settings, Error> {
    Ok(shown(&node.engine.change_settings(&admin, &request.values).await?))
}
