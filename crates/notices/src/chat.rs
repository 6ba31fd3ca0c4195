//! A notice as a sentence, for the incoming webhooks of Slack and Mattermost.
//!
//! Slack shows `blocks`, where `plain_text` has no markup, mentions or links. Mattermost shows `text`, always as
//! Markdown, so there a name is a code span. Both read `<…>` as a link or a mention.

use mitr_format::Time;
use serde_json::json;

use crate::notice::{Ending, Event, Held, Notice, Order, Scope, timestamp};

/// Four names and a sentence stay well within the 3,000 characters of a Slack section.
const NAME_BYTES_MAX: usize = 200;
/// Letters that show nothing.
const FILLERS: [char; 4] = ['\u{115f}', '\u{1160}', '\u{3164}', '\u{ffa0}'];

pub(crate) fn body(notice: &Notice, console: &str) -> String {
    let link = format!("<{}|Open in the console>", notice.link(console));
    let plain = json!({"type": "plain_text", "text": sentence(&notice.event, '"'), "emoji": false});
    json!({
        "text": format!("{} {link}", sentence(&notice.event, '`')),
        "blocks": [
            {"type": "section", "text": plain},
            {"type": "section", "text": {"type": "mrkdwn", "text": link}},
        ],
        "unfurl_links": false,
    })
    .to_string()
}

fn sentence(event: &Event, quote: char) -> String {
    let name = |text: &str| format!("{quote}{}{quote}", inert(text));
    let call = |Held { hold, caller, tool, change, .. }: &Held| {
        let what = if change.is_some() { "change" } else { "call" };
        let subject = change.as_deref().or(tool.as_deref()).unwrap_or_default();
        format!("{hold}, a {what} of {} by {},", name(subject), name(caller))
    };
    let calls = |scope: &Scope| {
        let parts = [(" of ", &scope.tool), (" by ", &scope.agent), (" in the session ", &scope.session)];
        let parts = parts.iter().filter_map(|(word, part)| Some(format!("{word}{}", name(part.as_ref()?))));
        format!("all calls{}", parts.collect::<String>())
    };
    let order = |did: &str, Order { scope, by }: &Order| format!("{} {did} {}.", name(by), calls(scope));
    match event {
        Event::Held(held) => format!("{} waits for signatures until {}.", call(held), minute(held.expires)),
        Event::Closed { held, outcome, by } => {
            let ended = match outcome {
                Ending::Allowed => "was allowed",
                Ending::Rejected => "was rejected",
                Ending::Revoked => "was withdrawn",
                Ending::Expired => "has expired",
                Ending::Voided => "was voided",
            };
            let by = by.as_ref().map(|by| format!(" by {}", name(by))).unwrap_or_default();
            format!("{} {ended}{by}.", call(held))
        }
        Event::Halted { scope, until } => {
            format!("Too many refusals in a row halted {} until {}.", calls(scope), minute(*until))
        }
        Event::Released(it) => order("ended the halts on", it),
        Event::Frozen(it) => order("froze", it),
        Event::Unfrozen(it) => order("lifted the freeze on", it),
    }
}

fn minute(time: Time) -> String {
    timestamp(time).strftime("%Y-%m-%d %H:%M UTC").to_string()
}

/// Keeps letters, digits and a few signs, and writes the rest as JSON does: `\u0040`.
fn inert(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        if shown.len() >= NAME_BYTES_MAX {
            return shown + "…";
        } else if character.is_alphanumeric() && !FILLERS.contains(&character)
            || " _-.:/#[]".contains(character)
        {
            shown.push(character);
        } else {
            shown.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    shown
}
