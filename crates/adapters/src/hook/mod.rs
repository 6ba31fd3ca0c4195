//! The hooks that coding agents run before and after each tool.

mod host;
mod waiting;

use std::time::Duration;

use anyhow::Context;
use mitr_client::{Client, Error};
use tracing::warn;

pub use self::host::Host;
use self::waiting::Waiting;
use crate::Options;
use crate::guard::Guard;
use crate::json::{Object, canonical, without_bom};
use crate::outcome::Outcome;

/// Most hosts run the tool if its hook is slow, so the hook refuses long before that.
const GATE_TIMEOUT: Duration = Duration::from_secs(2);
/// For the report that gives back what a call spent that the host cannot run.
const REFUND_TIMEOUT: Duration = Duration::from_millis(500);

/// What all hosts send.
struct Event<'a> {
    fields: Object<'a>,
    session: String,
    tool: String,
    args: String,
}

/// Answers one event of `host`, and gives what the hook is to print.
///
/// An error means that the event cannot be read. Exit with status 2 then, which every host takes as a refusal.
pub async fn answer(
    host: Host,
    client: Result<Client, Error>,
    mut options: Options,
    input: &[u8],
) -> anyhow::Result<Option<String>> {
    let fields =
        without_bom(input).ok().and_then(Object::parse).context("the hook's input is no JSON object")?;
    let name = fields.text("hook_event_name").context("the hook's input has no hook_event_name")?;
    if !Host::is_about_a_tool(&name) {
        return Ok(None);
    }
    anyhow::ensure!(host.events().contains(&name.as_str()), "{name} is another host's event");
    options.context.extend(fields.text("cwd").map(|cwd| ("cwd".to_owned(), cwd.into())));
    let event = Event::read(fields, options.session.clone())?;
    let guard = Guard::new(client, options, GATE_TIMEOUT);
    if host.events().first() == Some(&name.as_str()) {
        return Ok(before(host, &guard, &event).await);
    }
    match Waiting::open().and_then(|waiting| waiting.take(&event.key(&event.args))) {
        Ok(Some(call)) => guard.finish(&call, host.outcome(&event.fields)).await,
        Ok(None) => {}
        Err(error) => warn!("the result was not reported: {error:#}"),
    }
    Ok(None)
}

/// An allow prints no decision, which leaves the host's own prompts in force.
async fn before(host: Host, guard: &Guard, event: &Event<'_>) -> Option<String> {
    let mut call = guard.call(&event.session, &event.tool, &event.args);
    let masked = match guard.decide(&mut call).await {
        Ok(masked) => masked,
        Err(refusal) => return Some(host.refusal(&refusal.text())),
    };
    let rewrite = masked.as_ref().and_then(|masked| host.rewrite(&event.args, masked));
    if let (Some(masked), None) = (&masked, &rewrite) {
        let _ =
            tokio::time::timeout(REFUND_TIMEOUT, guard.finish(&call, Outcome::Failed("null".into()))).await;
        let why = "Not run: the arguments hold personal data. Make the call again with these:";
        return Some(host.refusal(&format!("{why} {masked}")));
    }
    let key = event.key(masked.as_ref().unwrap_or(&event.args));
    if let Err(error) = Waiting::open().and_then(|waiting| waiting.put(&key, &call)) {
        warn!("the result will not be reported: {error:#}");
    }
    rewrite
}

impl<'a> Event<'a> {
    fn read(fields: Object<'a>, session: Option<String>) -> anyhow::Result<Self> {
        let mut keys = std::collections::HashSet::new();
        if let Some(key) = fields.keys().find(|key| !keys.insert(*key)) {
            anyhow::bail!("the hook's input repeats the key {key:?}");
        }
        let text = |key: &str| fields.text(key).with_context(|| format!("the hook's input has no {key}"));
        let args = match fields.raw("tool_input").context("the hook's input has no tool_input")? {
            args if args.starts_with('{') => args.to_owned(),
            // A tool may take free text.
            input => Object::default().with("input", input).to_string(),
        };
        Ok(Event {
            session: session.map_or_else(|| text("session_id"), Ok)?,
            tool: text("tool_name")?,
            args,
            fields,
        })
    }

    /// What the events before and after one call share. `args` are those that run.
    fn key(&self, args: &str) -> String {
        let call = self.fields.text("tool_use_id").unwrap_or_else(|| canonical(args));
        format!("{:?}", (self.fields.raw("session_id"), &self.tool, call))
    }
}
