//! `mitr settings`.

use clap::Args;
use mitr_client::api::{ChangeSettingsRequest, ShowSettingsRequest, StatusRequest};
use mitr_format::Limit;

use super::cluster;
use crate::connection::Connection;
use crate::output::{self, Exit};

#[derive(Args)]
#[command(after_help = "Examples:\n  mitr settings\n  mitr settings rounds_max=5 solver_timeout_ms=250")]
pub struct Settings {
    /// Limits to change on all nodes
    #[arg(value_name = "NAME=VALUE", value_parser = parse_setting)]
    changes: Vec<(String, u64)>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn parse_setting(text: &str) -> Result<(String, u64), &'static str> {
    let setting = text.split_once('=').and_then(|(name, value)| Some((name.to_owned(), value.parse().ok()?)));
    setting.ok_or("give a limit's name and a whole number, such as rounds_max=5")
}

impl Settings {
    pub fn run(self) -> anyhow::Result<Exit> {
        let settings = self.connection.run(async |client| {
            if self.changes.iter().any(|(name, count)| name == Limit::AdminsRequired.name() && *count > 1) {
                cluster::exposed(&client.call(StatusRequest {}).await?).into_iter().for_each(output::note);
            }
            Ok(if self.changes.is_empty() {
                client.call(ShowSettingsRequest {}).await?
            } else {
                client.call(ChangeSettingsRequest { values: self.changes.iter().cloned().collect() }).await?
            })
        })?;
        if self.json {
            output::json(&settings)?;
        } else {
            let about = |name: &str| Limit::named(name).map_or("", Limit::about).to_owned();
            let rows =
                settings.values.iter().map(|(name, value)| [name.clone(), value.to_string(), about(name)]);
            output::table(["LIMIT", "VALUE", "ON"], rows)?;
        }
        Ok(Exit::Yes)
    }
}
