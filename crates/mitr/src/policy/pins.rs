//! `mitr policy pins`, and the part of a policy that it keeps.
//!
//! The pins are a table and a rule like any other. The comment above each pin is the text whose digest it is.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, anyhow, bail};
use clap::{ArgGroup, Args};
use mitr_adapters::mcp::gateway::{pin, pinned_part};
use mitr_offline::starter::scalar;
use mitr_policy::{Bundle, Policy, read_yaml};
use serde_json::{Map, Value};

use super::read_bundle;
use super::source::Source;
use crate::files;
use crate::output::{self, Exit, visible};

const EXAMPLES: &str = "\
Examples:
  mitr policy pins policy.yaml --config mcp.json             show what has changed
  mitr policy pins policy.yaml --config mcp.json --accept    write the new pins; then `mitr policy apply`";

const SECTION: &str = "
# A gateway sends the digest of each tool's description and schema. A tool that is new or has changed is hidden and
# refused. `mitr policy pins` shows the difference from the comment above its pin, and renews the table.
context:
  mitr_pin: {type: string}

rules:
  pinned:
    require: \"!has(context.mitr_pin) || context.mitr_pin == tables.pins[tool]\"
    message: This tool is new, or its description or schema has changed. A person must look at it first.
    secret: true

tables:
";
const HEAD: &str = "pins:";
/// Unchanged lines that are shown before and after a change.
const CONTEXT_LINES: usize = 2;

#[derive(Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("source").required(true))]
pub struct Pins {
    /// The policy
    file: PathBuf,
    #[command(flatten)]
    source: Source,
    /// Write the pins of the tools as they are now into the policy
    #[arg(long)]
    accept: bool,
}

/// A tool's name, its pin, and the text that was pinned if that is known.
type Entry<'a> = (&'a str, String, Option<&'a str>);

impl Pins {
    pub fn run(self) -> anyhow::Result<Exit> {
        let (text, file) = (files::read_text(&self.file)?, self.file.display().to_string());
        let (policy, offered) = (read_yaml(&file, &text)?, self.source.offered()?.pins);
        let Some(pinned) = policy.pointer("/tables/pins").and_then(Value::as_object) else {
            output::raw(&section(&offered))?;
            output::note(format!("{file} has no pins; merge the lines above into it"));
            return Ok(Exit::No);
        };
        let comments =
            text.lines().filter_map(|line| line.trim().strip_prefix("# ").filter(|it| it.starts_with('{')));
        let seen: HashMap<String, String> =
            comments.map(pinned_part).map(|part| (pin(&part), part)).collect();
        let mut entries: Vec<Entry> = pinned.iter().map(|(name, old)| entry(name, old, &seen)).collect();
        let mut changes = 0;
        for (name, part) in &offered {
            let new = (name.as_str(), pin(part), Some(part.as_str()));
            let (what, old) = match entries.iter_mut().find(|(other, ..)| other == name) {
                Some((_, old, _)) if *old == new.1 => continue,
                Some(entry) => ("has changed", std::mem::replace(entry, new).2),
                None => {
                    entries.push(new);
                    ("is new", None)
                }
            };
            changes += 1;
            output::say(format!("{} {what}\n{}", visible(name), difference(old, part)))?;
        }
        if changes == 0 {
            output::say(format!("each tool is as pinned ({} in all)", offered.len()))?;
        } else if self.accept {
            self.write(&text, &entries)?;
            output::note(format!("wrote {file}; activate it with `mitr policy apply --allow-looser`"));
        } else {
            output::note("if these changes are harmless, run this again with --accept");
        }
        Ok((changes == 0 || self.accept).into())
    }

    /// Replaces the table's lines, and makes sure that nothing else has changed.
    fn write(&self, text: &str, entries: &[Entry]) -> anyhow::Result<()> {
        let (lines, file): (Vec<&str>, _) =
            (text.split_inclusive('\n').collect(), self.file.display().to_string());
        let indent = |line: &str| line.len() - line.trim_start_matches(' ').len();
        let pins: Map<String, Value> =
            entries.iter().map(|(name, pin, _)| ((*name).into(), pin.clone().into())).collect();
        let mut wanted = read_yaml(&file, text)?;
        *wanted.pointer_mut("/tables/pins").context("the policy has no pins")? = pins.into();
        for (start, head) in lines.iter().enumerate().filter(|(_, line)| line.trim_start().starts_with(HEAD))
        {
            let (before, rest) = lines.split_at(start);
            let within =
                rest.iter().skip(1).take_while(|line| line.trim().is_empty() || indent(line) > indent(head));
            let length = within
                .enumerate()
                .filter(|(_, line)| !line.trim().is_empty())
                .last()
                .map_or(0, |(at, _)| at + 1);
            let new = [before.concat(), table(indent(head), entries), rest.split_at(length + 1).1.concat()]
                .concat();
            if read_yaml(&file, &new).is_ok_and(|read| read == wanted) {
                let bundle = Bundle { source: new, ..read_bundle(&self.file)? };
                Policy::compile(&bundle)
                    .map_err(|errors| anyhow!("with the new pins it would not load\n\n{errors}"))?;
                let rights = std::fs::metadata(&self.file)?.permissions();
                files::replace(&self.file, &bundle.source)?;
                return Ok(std::fs::set_permissions(&self.file, rights)?);
            }
        }
        bail!("cannot find the table's lines in {file}; give `{HEAD}` a line of its own under `tables:`")
    }
}

fn entry<'a>(name: &'a str, pin: &Value, seen: &'a HashMap<String, String>) -> Entry<'a> {
    let pin = pin.as_str().unwrap_or_default();
    (name, pin.to_owned(), seen.get(pin).map(String::as_str))
}

/// The end of a new policy, from each tool's name and pinned text.
pub fn section(tools: &[(String, String)]) -> String {
    let entries: Vec<Entry> =
        tools.iter().map(|(name, part)| (name.as_str(), pin(part), Some(part.as_str()))).collect();
    format!("{SECTION}{}", table(2, &entries))
}

fn table(indent: usize, entries: &[Entry]) -> String {
    let margin = " ".repeat(indent);
    let mut text = format!("{margin}{HEAD}{}\n", if entries.is_empty() { " {}" } else { "" });
    for (name, pin, part) in entries {
        // YAML forbids the first two even in a comment, and the third could start one that silences a warning.
        let escape = |text: String, odd: char| text.replace(odd, &format!("\\u{:04x}", u32::from(odd)));
        let comment = part.map(|part| ['\u{fffe}', '\u{ffff}', '#'].into_iter().fold(visible(part), escape));
        text.extend(comment.map(|comment| format!("{margin}  # {comment}\n")));
        text += &format!("{margin}  {}: {}\n", scalar(name), Value::from(pin.as_str()));
    }
    text
}

/// Everything from the first line that differs to the last, so that no change can hide between two others.
fn difference(old: Option<&str>, new: &str) -> String {
    let (old, new) = (old.map(lines).unwrap_or_default(), lines(new));
    let same = |(a, b): &(&String, &String)| a == b;
    let start = old.iter().zip(&new).take_while(same).count();
    let ((before, old), new) = (old.split_at(start), new.split_at(start).1);
    let end = old.iter().rev().zip(new.iter().rev()).take_while(same).count();
    let ((old, after), new) = (old.split_at(old.len() - end), new.split_at(new.len() - end).0);
    let (before, after) =
        (before.split_at(start.saturating_sub(CONTEXT_LINES)).1, after.split_at(end.min(CONTEXT_LINES)).0);
    let marked = [(' ', before), ('-', old), ('+', new), (' ', after)];
    marked
        .iter()
        .flat_map(|(mark, lines)| lines.iter().map(move |line| format!("{mark} {}\n", visible(line))))
        .collect()
}

fn lines(part: &str) -> Vec<String> {
    let pretty =
        serde_json::from_str::<Value>(part).map_or_else(|_| part.to_owned(), |value| format!("{value:#}"));
    pretty.lines().flat_map(|line| line.split_inclusive(r"\n")).map(str::to_owned).collect()
}
