//! Hosts send their prompt event for texts of models and programs too. This tells the user's from those.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use super::Host;
use crate::json::{Object, items, well_formed};

/// Gemini CLI adds the files that were named with `@` after this line.
const FILES_HEADING: &str = "--- Content from referenced files ---";
/// Codex's editors put open files and selections before this.
const REQUEST_HEADINGS: [&str; 2] = ["## My request for Codex:", "## My request:"];

/// The part of a prompt event that the user wrote, as far as the event shows.
pub(super) fn typed(host: Host, event: &Object) -> Option<String> {
    let is_users = event.raw("agent_id").is_none()
        && event.text("source").is_none_or(|source| source == "user" || source == "sdk")
        && !(host == Host::Codex && is_sub_agents(event));
    let prompt: String =
        serde_json::from_str(&well_formed(event.raw("prompt").filter(|_| is_users)?)).ok()?;
    let heading = REQUEST_HEADINGS.iter().filter_map(|it| Some(prompt.rfind(it)? + it.len())).max();
    let prompt =
        prompt.get(heading.filter(|_| host == Host::Codex && prompt.starts_with('#')).unwrap_or(0)..)?;
    let lines = prompt.split_inclusive('\n').take_while(|line| !opens_insertion(line.trim()));
    Some(lines.collect::<String>().trim().to_owned()).filter(|words| !words.is_empty())
}

/// Hosts put what they insert in tags, such as `<task-notification>`. Its text could forge the closing tag.
fn opens_insertion(line: &str) -> bool {
    let after_name = line
        .trim_start_matches('<')
        .trim_start_matches(|c: char| c.is_ascii_alphabetic() || "-_".contains(c));
    line.contains(FILES_HEADING) || (line.starts_with('<') && after_name.starts_with(['>', ' ']))
}

/// Codex's reviews run as sub-agents whose events have no `agent_id`.
fn is_sub_agents(event: &Object) -> bool {
    let first =
        event.text("transcript_path").and_then(|path| lines(Path::new(&path)).next()).unwrap_or_default();
    Object::parse(&first)
        .is_some_and(|entry| entry.object("payload").object("source").raw("subagent").is_some())
}

/// The texts that Claude Code's transcript has as its user's, or `None` if it names no authors.
///
/// The event for a prompt that the model scheduled looks like the user's. The transcript has it only afterwards.
pub(super) fn confirmed(transcript: &Path) -> Option<Vec<String>> {
    let (mut texts, mut names_authors) = (Vec::new(), false);
    for line in lines(transcript) {
        if ![r#""promptSource""#, r#""queued_command""#, "<command-name>"]
            .iter()
            .any(|sign| line.contains(sign))
        {
            continue;
        }
        let entry = Object::parse(&line).unwrap_or_default();
        names_authors |= entry.raw("promptSource").is_some();
        let queued = entry.object("attachment");
        let (marks, content) = match entry.text("type").as_deref() {
            Some("user") => (&entry, entry.object("message").raw("content")),
            _ if queued.text("commandMode").is_some_and(|mode| mode == "prompt") => {
                (&queued, queued.raw("prompt"))
            }
            _ => continue,
        };
        texts.extend(content.filter(|_| is_users(marks) && is_users(&entry)).map(text_of));
    }
    names_authors.then_some(texts)
}

fn is_users(entry: &Object) -> bool {
    let is =
        |value: Option<String>, known: &[&str]| value.is_none_or(|value| known.contains(&value.as_str()));
    !["isMeta", "isSidechain", "isCompactSummary"].iter().any(|flag| entry.is_true(flag))
        && entry.raw("wakeupSource").is_none()
        && is(entry.object("origin").text("kind"), &["human"])
        && is(entry.text("turnOrigin"), &["human", "sdk", "unknown"])
        && is(entry.text("promptSource"), &["typed", "queued", "suggestion_accepted", "sdk"])
}

/// A message's text. A slash command is put back as it was typed.
fn text_of(content: &str) -> String {
    let content = well_formed(content);
    let text = serde_json::from_str(&content).unwrap_or_else(|_| {
        let blocks = items(&content).unwrap_or_default().into_iter().filter_map(Object::parse);
        blocks.filter_map(|block| block.text("text")).collect::<Vec<_>>().join("\n")
    });
    let tagged =
        |tag: &str| Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0);
    match tagged("command-name").zip(tagged("command-args")) {
        Some((name, args)) if text.starts_with("<command-") => format!("{name} {args}"),
        _ => text,
    }
}

fn lines(path: &Path) -> impl Iterator<Item = String> + use<> {
    let file = path.is_file().then(|| File::open(path).ok()).flatten();
    file.into_iter().flat_map(|file| BufReader::new(file).lines().map_while(Result::ok))
}
