//! The cluster's limits.

use std::sync::Arc;

use mitr_client::Error;
use mitr_client::api::{self, ChangeSettingsRequest, ShowSettingsRequest};
use mitr_state::CallerKind::{Admin, Auditor};
use mitr_state::{Caller, Limit, Settings};

use super::{Routes, malformed};
use crate::node::Node;
use crate::record;

pub(super) fn routes(routes: &mut Routes) {
    routes.add(&[Auditor, Admin], show);
    routes.add(&[Admin], change);
}

fn shown(settings: &Settings) -> api::Settings {
    api::Settings {
        values: Limit::ALL.iter().map(|limit| (limit.name().into(), settings.value(*limit))).collect(),
    }
}

async fn show(node: Arc<Node>, _: Arc<Caller>, _: ShowSettingsRequest) -> Result<api::Settings, Error> {
    Ok(shown(node.state.read().settings()))
}

async fn change(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: ChangeSettingsRequest,
) -> Result<api::Settings, Error> {
    let mut settings = Settings::default();
    node.change_by(&admin, |view| {
        settings = Settings::clone(&view.settings());
        for (name, value) in &request.values {
            settings.set_named(name, *value).map_err(malformed)?;
        }
        Ok(record::settings(settings.clone()))
    })
    .await?;
    Ok(shown(&settings))
}
