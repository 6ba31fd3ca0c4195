//! The cluster's limits.

use std::collections::BTreeMap;
use std::sync::Arc;

use mitr_format::{Caller, Limit, Settings};
use serde_json::json;

use crate::act::Act;
use crate::approvals::keep_enough_admins;
use crate::{Engine, Error};

impl Engine {
    /// Changes some of the limits. Raising `version_min` moves the cluster at once, if it can move.
    pub async fn change_settings(
        self: &Arc<Engine>,
        admin: &Caller,
        values: &BTreeMap<String, u64>,
    ) -> Result<Settings, Error> {
        let changed = |settings: &Settings| {
            let mut settings = settings.clone();
            values
                .iter()
                .try_for_each(|(name, value)| settings.set_named(name, *value))
                .map_err(Error::Malformed)?;
            Ok::<_, Error>(settings)
        };
        let wanted = changed(&self.settings())?.version();
        if wanted > self.state().version() {
            self.upgrade(&admin.label, wanted).await?;
        }
        for limit in values.keys().filter_map(|name| Limit::named(name)) {
            self.require(limit.since(), &format!("the setting {}", limit.name()))?;
        }
        let mut settings = Settings::default();
        let committed = self.change_by(admin, |view| {
            let before = view.settings();
            settings = changed(&before)?;
            if let Some(&required) = values.get(Limit::AdminsRequired.name()) {
                keep_enough_admins(view, u32::try_from(required).unwrap_or(u32::MAX), None)?;
            }
            match settings.version() == before.version() {
                true => Ok(Act::settings(settings.clone()).shown_as(&json!({"settings": values}))),
                false => {
                    Err(Error::malformed("version_min cannot fall; restore a backup from before it rose"))
                }
            }
        });
        committed.await?;
        Ok(settings)
    }
}
