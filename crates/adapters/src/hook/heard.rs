//! The user's messages, kept from each prompt event for the calls that follow.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::fork::Conversation;
use super::notes::{Note, hashed};
use super::{Host, author};
use crate::json::Object;
use crate::words::{BYTES_MAX, newest};

/// Claude Code writes its transcript in the background. A message that is missing for longer is not the user's.
const TRANSCRIPT_WAIT: Duration = Duration::from_secs(10);
const MODELS_PROMPTS_MAX: usize = 256;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Heard {
    messages: Vec<Message>,
    /// The hashes of prompts that the model gave to tools, which may come back as prompt events.
    models_prompts: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Message {
    text: String,
    is_confirmed: bool,
    missing_since: Option<SystemTime>,
}

/// Keeps what the user wrote in a prompt event.
pub(super) fn keep(conversation: &Conversation, event: &Object) -> anyhow::Result<()> {
    let Some(text) = author::typed(conversation.host, event) else { return Ok(()) };
    let origin = conversation.origin_so_far();
    let _lock = Note::lock_words()?;
    change(&origin, |heard| {
        if !heard.models_prompts.contains(&hashed(&text)) {
            let is_confirmed = conversation.host != Host::ClaudeCode;
            heard.messages.push(Message {
                text: newest(&text).to_owned(),
                is_confirmed,
                missing_since: None,
            });
        }
    })
    .map(drop)
}

/// The user's words for a call with these arguments. A fork shares them with its origin.
pub(super) fn words(conversation: &Conversation, origin: &str, args: &str) -> anyhow::Result<String> {
    let _lock = Note::lock_words()?;
    // A fork's first prompt comes before anything says where it is from.
    let own = Note::of_words(&conversation.id)?;
    let early = if origin == conversation.id { Heard::default() } else { read(&own) };
    let prompt = Object::parse(args).and_then(|args| args.text("prompt"));
    let heard = change(origin, |heard| {
        heard.messages.extend(early.messages);
        heard.models_prompts.extend(prompt.map(|prompt| hashed(prompt.trim())));
        heard.confirm(conversation);
    })?;
    if origin != conversation.id {
        own.remove();
    }
    let texts = heard.messages.iter().filter(|message| message.is_confirmed).map(|message| &*message.text);
    Ok(texts.collect::<Vec<_>>().join("\n"))
}

/// `ann@example.com` is no part of `joann@example.com`.
fn has_whole(text: &str, part: &str) -> bool {
    let is_edge = |c: Option<char>| c.is_none_or(char::is_whitespace);
    text.split_once(part)
        .is_some_and(|(before, after)| is_edge(before.chars().next_back()) && is_edge(after.chars().next()))
}

fn read(note: &Note) -> Heard {
    note.read().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}

fn change(origin: &str, edit: impl FnOnce(&mut Heard)) -> anyhow::Result<Heard> {
    let note = Note::of_words(origin)?;
    let before = read(&note);
    let mut heard = before.clone();
    edit(&mut heard);
    heard.forget_oldest();
    if heard != before {
        note.write(&serde_json::to_string(&heard)?)?;
    }
    Ok(heard)
}

impl Heard {
    fn confirm(&mut self, conversation: &Conversation) {
        if self.messages.iter().all(|message| message.is_confirmed) {
            return;
        }
        let (users, now) =
            (conversation.transcript.as_deref().and_then(author::confirmed), SystemTime::now());
        self.messages.retain_mut(|message| {
            let is_in = |texts: &Vec<String>| texts.iter().any(|text| has_whole(text, &message.text));
            message.is_confirmed = message.is_confirmed || users.as_ref().is_none_or(is_in);
            message.is_confirmed || now < *message.missing_since.get_or_insert(now) + TRANSCRIPT_WAIT
        });
    }

    fn forget_oldest(&mut self) {
        let mut bytes = 0;
        let is_sent = |message: &&Message| {
            let has_room = bytes < BYTES_MAX;
            bytes += message.text.len() + 1;
            has_room
        };
        let kept = self.messages.iter().rev().take_while(is_sent).count();
        self.messages.drain(..self.messages.len() - kept);
        self.models_prompts.drain(..self.models_prompts.len().saturating_sub(MODELS_PROMPTS_MAX));
    }
}
