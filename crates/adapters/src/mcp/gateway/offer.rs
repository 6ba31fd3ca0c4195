//! Which tools a model is shown.
//!
//! The gate decides that, as it decides the calls. It gets each tool's pin in the context, so a rule of the policy can
//! refuse a tool whose description or schema is not the one that a person saw.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use mitr_client::Error;
use mitr_client::api::{CheckToolsRequest, OfferedTool};
use parking_lot::Mutex;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tracing::warn;

use super::Care;
use super::message::{Failure, object};
use super::news::News;
use super::upstream::listing::{Item, Kind};
use super::upstream::server::Server;
use crate::guard::{Guard, PIN_KEY};
use crate::json::{Object, canonical};

/// How soon a client hears that another policy shows it other tools.
const CHECK_PERIOD: Duration = Duration::from_secs(5);
const TOOLS_IN_REQUEST_MAX: usize = 500;
const PIN_DIGITS: usize = 32;

/// By a tool's name in the policy, the rule that refuses it.
type Refused = BTreeMap<String, String>;

/// What the gate was last asked for a client.
#[derive(Default)]
pub(super) struct Offer(Mutex<Option<Checked>>);

#[derive(Clone)]
struct Checked {
    guard: Guard,
    tools: Arc<[OfferedTool]>,
    /// `None` if the gate did not answer.
    refused: Option<Refused>,
}

/// The description and the input schema of a tool, as JSON text that is the same however its server spells them.
pub fn pinned_part(tool: &str) -> String {
    let tool = object(tool);
    let parts = ["description", "inputSchema"].into_iter().filter_map(|key| Some((key, tool.raw(key)?)));
    canonical(&parts.fold(Object::default(), |kept, (key, value)| kept.with(key, value)).to_string())
}

/// The digest of a [`pinned_part`].
pub fn pin(part: &str) -> String {
    format!("{:.PIN_DIGITS$}", hex::encode(Sha256::digest(part)))
}

impl Offer {
    pub(super) fn new(news: &Arc<News>) -> Arc<Offer> {
        let offer = Arc::default();
        tokio::spawn(follow_policy(Arc::downgrade(&offer), news.clone()));
        offer
    }

    /// A client's token may have been renewed.
    pub(super) fn renew(&self, guard: &Guard) {
        self.0.lock().iter_mut().for_each(|checked| checked.guard = guard.clone());
    }

    pub(super) async fn shown<'a>(
        &self,
        care: Care,
        guard: &Guard,
        mut tools: Vec<(&'a Server, &'a Item)>,
    ) -> Result<Vec<(&'a Server, &'a Item)>, Failure> {
        if !care.hides_tools || guard.options.shadow {
            return Ok(tools);
        }
        let name = |(server, tool): &(&Server, &Item)| {
            format!("{}{}", guard.options.prefix, server.names().in_policy(&tool.own))
        };
        let offered = tools.iter().map(|it| {
            let mut context = guard.options.context.clone();
            context.extend(care.pins_tools.then(|| (PIN_KEY.to_owned(), it.1.pin.clone().into())));
            OfferedTool { name: name(it), context: Value::from(context).to_string() }
        });
        let offered: Arc<[OfferedTool]> = offered.collect();
        let refused = check(guard, &offered).await;
        let checked = Checked { guard: guard.clone(), tools: offered, refused: refused.clone().ok() };
        let before = self.0.lock().replace(checked).and_then(|it| it.refused).unwrap_or_default();
        // A description that nobody has seen must not reach the model because the gate is away.
        let refused = refused
            .map_err(|error| Failure::Unsent(format!("the gate did not say which tools to show: {error}")))?;
        for (tool, rule) in refused.iter().filter(|(tool, _)| !before.contains_key(*tool)) {
            warn!("the tool {tool:?} is left out, since the rule `{rule}` would refuse each call of it");
        }
        tools.retain(|tool| !refused.contains_key(&name(tool)));
        Ok(tools)
    }
}

async fn check(guard: &Guard, tools: &[OfferedTool]) -> Result<Refused, Error> {
    let mut refused = Refused::new();
    for tools in tools.chunks(TOOLS_IN_REQUEST_MAX) {
        match guard.ask(CheckToolsRequest { tools: tools.to_vec() }).await {
            // The nodes are of release 0.1.
            Err(error) if error.code == "no_such_route" => break,
            answer => refused.extend(answer?.refused),
        }
    }
    Ok(refused)
}

async fn follow_policy(offer: Weak<Offer>, news: Arc<News>) {
    loop {
        tokio::time::sleep(CHECK_PERIOD).await;
        let Some(offer) = offer.upgrade() else { return };
        let Some(last) = offer.0.lock().clone().filter(|_| news.is_heard()) else { continue };
        if let Ok(refused) = check(&last.guard, &last.tools).await
            && last.refused.as_ref() != Some(&refused)
        {
            // The client's next list starts this again.
            offer.0.lock().take_if(|newest| Arc::ptr_eq(&newest.tools, &last.tools));
            news.list_changed(Kind::Tools);
        }
    }
}
