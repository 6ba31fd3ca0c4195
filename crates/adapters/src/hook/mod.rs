//! The hooks that coding agents run before and after each tool.

mod author;
mod fork;
mod heard;
mod host;
mod notes;
mod paths;
mod place;
mod real;
mod waiting;
mod wording;

use std::borrow::Cow;
use std::time::Duration;

use anyhow::Context;
use mitr_client::{Client, Error, ErrorKind};
use tracing::warn;

use self::fork::Conversation;
pub use self::host::Host;
use self::paths::{Resolved, resolve};
use self::place::Place;
use self::waiting::Waiting;
use self::wording::Wording;
use crate::Options;
use crate::guard::{Guard, Refusal, User};
use crate::json::{Object, canonical};
use crate::outcome::Outcome;

/// Most hosts run the tool if its hook is slow, so the hook refuses long before that.
const GATE_TIMEOUT: Duration = Duration::from_secs(2);
/// For the report that gives back what a call spent that the host cannot run.
const REFUND_TIMEOUT: Duration = Duration::from_millis(500);

// The Python package has the same two.
const WHEN_HELD: &str =
    "Tell the user that it waits. Once it is signed, make the same call again, and it will run.";
const WITHOUT_QUEUE: &str =
    "You cannot ask for signatures from here. If the call is needed as it is, tell the user.";
const WHEN_DOWN: &str = "No tool runs until the gate answers. Tell the user: they can start a local gate with \
    `mitr dev`, in the folder in which they set it up.";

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
    let text = String::from_utf8_lossy(input);
    let fields =
        Object::parse(text.trim_start_matches('\u{feff}')).context("the hook's input is no JSON object")?;
    let name = fields.text("hook_event_name").context("the hook's input has no hook_event_name")?;
    if name == "SessionStart" && fields.text("source").is_some_and(|source| source == "fork") {
        conversation(host, &fields)?.mark_as_fork()?;
    }
    // An error would make the host drop the user's prompt.
    if name == host.prompt_event()
        && let Err(error) = conversation(host, &fields).and_then(|it| heard::keep(&it, &fields))
    {
        warn!("the user's words were not kept: {error:#}");
    }
    if !Host::is_about_a_tool(&name) {
        return Ok(None);
    }
    anyhow::ensure!(host.events().contains(&name.as_str()), "{name} is another host's event");
    let event = Event::read(host, fields, options.session.clone())?;
    if host.events().first() != Some(&name.as_str()) {
        let notice = after(host, &Guard::new(client, options, GATE_TIMEOUT), &event).await;
        let notice = notice.inspect_err(|error| warn!("the result was not reported: {error:#}"));
        return Ok(notice.ok().flatten().map(|notice| Host::telling(None, &name, &notice)));
    }
    anyhow::ensure!(matches!(text, Cow::Borrowed(_)), "the hook's input is not UTF-8");
    let place = Place::of(host, event.fields.text("cwd"));
    let Resolved { args, links } = match resolve(host, &place, &event.tool, &event.args) {
        Err(unclear) if !options.shadow => return Ok(Some(host.refusal(&format!("Not run: {unclear:#}.")))),
        resolved => resolved?,
    };
    place.add_to(&mut options.context);
    if !links.is_empty() {
        options.context.entry("links").or_insert(links.into());
    }
    Ok(before(host, &Guard::new(client, options, GATE_TIMEOUT), &event, &args).await)
}

/// Gives the notice that the model has not been told yet.
async fn after(host: Host, guard: &Guard, event: &Event<'_>) -> anyhow::Result<Option<String>> {
    let waiting = Waiting::open()?;
    let Some(call) = waiting.take(&event.key(&event.args))? else { return Ok(None) };
    guard.finish(&call, host.outcome(&event.fields)).await;
    guard.owed().iter().try_for_each(|report| waiting.put_owed(&event.session, report))?;
    Ok(call.notice)
}

/// An allow prints no decision, which leaves the host's own prompts in force.
async fn before(host: Host, guard: &Guard, event: &Event<'_>, args: &str) -> Option<String> {
    let mut call = guard.call(&event.session, &event.tool, args);
    match event.words(host, guard.options.session.is_some()) {
        Ok(words) => call.set_words(&words),
        Err(error) => warn!("the user's words cannot be read: {error:#}"),
    }
    let wording = Wording::restore(host, &mut call);
    let waiting = Waiting::open();
    let owed = waiting.as_ref().map(|waiting| waiting.owed(&event.session)).unwrap_or_default();
    owed.iter().for_each(|(_, report)| guard.owe(report.clone()));
    let user =
        if host.can_ask(&event.fields) && !guard.options.shadow { User::Present } else { User::Absent };
    let mut decided = guard.decide(call.with_user(user)).await;
    let question = decided.as_ref().err().and_then(Refusal::question).map(str::to_owned);
    if question.is_some() {
        // The hook has ended by the time that the user answers.
        decided = guard.decide(call.with_user(User::Asked)).await;
    }
    if guard.owed().is_empty() {
        owed.iter().for_each(|(path, _)| _ = std::fs::remove_file(path));
    }
    match (&wording, &decided) {
        (Some(wording), Err(refusal)) if refusal.hold().is_some() => wording.keep(&call),
        (Some(wording), Ok(_)) => wording.forget(),
        _ => {}
    }
    let masked = match decided {
        Ok(masked) => masked,
        Err(refusal) => return Some(host.refusal(&with_steps(&refusal))),
    };
    let rewrite = masked.as_ref().and_then(|masked| host.rewrite(&event.args, masked));
    if let (Some(masked), None) = (&masked, &rewrite) {
        let _ = tokio::time::timeout(REFUND_TIMEOUT, guard.finish(&call, Outcome::not_run("masked"))).await;
        let why = "Not run: the arguments hold personal data, and this tool runs only with it masked, which the user \
            should be told. Make the call again with these:";
        return Some(host.refusal(&format!("{why} {masked}")));
    }
    let key = event.key(masked.as_ref().unwrap_or(&event.args));
    // Gemini CLI takes a text for the model only after the tool.
    let notice = call.notice.take_if(|_| host == Host::ClaudeCode);
    if let Err(error) = waiting.and_then(|waiting| waiting.put(&key, &call)) {
        warn!("the result will teach nothing: {error:#}");
        guard.finish(&call, Outcome::Unreadable).await;
        if !guard.owed().is_empty() && !guard.options.shadow {
            return Some(host.refusal(&format!("Not run: its result could not be reported: {error:#}")));
        }
    }
    let answer = question.map(|question| Host::prompt(&question, masked.as_deref())).or(rewrite);
    notice.map(|notice| Host::telling(answer.as_deref(), "PreToolUse", &notice)).or(answer)
}

/// A refusal's text, with the steps that a hooked model can take.
fn with_steps(refusal: &Refusal) -> String {
    let steps = match refusal {
        Refusal::NoVerdict(error) if error.kind == ErrorKind::Unavailable && error.code == "unreachable" => {
            WHEN_DOWN
        }
        _ if refusal.hold().is_some() => WHEN_HELD,
        _ if refusal.offers("queue") => WITHOUT_QUEUE,
        _ => return refusal.text(),
    };
    format!("{}\n{steps}", refusal.text())
}

fn conversation(host: Host, fields: &Object) -> anyhow::Result<Conversation> {
    let id = fields.text("session_id").context("the hook's input has no session_id")?;
    // Gemini CLI has no forks.
    let transcript = fields.text("transcript_path").filter(|_| host != Host::Gemini).map(Into::into);
    Ok(Conversation { host, id, transcript })
}

impl<'a> Event<'a> {
    fn read(host: Host, fields: Object<'a>, session: Option<String>) -> anyhow::Result<Self> {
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
        let session = session.map_or_else(|| conversation(host, &fields)?.session(), Ok)?;
        Ok(Event { session, tool: text("tool_name")?, args, fields })
    }

    /// They belong to the conversation, also where many share a named session.
    fn words(&self, host: Host, is_session_named: bool) -> anyhow::Result<String> {
        let conversation = conversation(host, &self.fields)?;
        let origin = match is_session_named {
            true => conversation.session().unwrap_or_else(|_| conversation.id.clone()),
            false => self.session.clone(),
        };
        heard::words(&conversation, &origin, &self.args)
    }

    /// What the events before and after one call share. `args` are those that run.
    fn key(&self, args: &str) -> String {
        let call = self.fields.text("tool_use_id").unwrap_or_else(|| canonical(args));
        format!("{:?}", (self.fields.raw("session_id"), &self.tool, call))
    }
}
