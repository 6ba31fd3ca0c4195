//! `mitr screen`

use anyhow::Context;
use clap::Args;
use mitr_screen::{Use, spans_for};
use serde::{Deserialize, Serialize};

use crate::output::{self, Exit};

const EXAMPLES: &str = r#"Reads JSON Lines of {"text"}, with an optional "field": the name under which the text stands.
Prints {"text": masked, "spans": [{"kind", "start", "end"}]} for each, counting characters.

Example:
  echo '{"text": "write to ann@example.com"}' | mitr screen"#;

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Command {
    /// Mask as the journal does: also what may be code, an id or an author's address
    #[arg(long)]
    journal: bool,
}

#[derive(Deserialize)]
struct Input {
    text: String,
    field: Option<String>,
}

#[derive(Default, Serialize)]
struct Screened {
    text: String,
    spans: Vec<Span>,
}

#[derive(Serialize)]
struct Span {
    kind: &'static str,
    start: usize,
    end: usize,
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        let usage = if self.journal { Use::Journal } else { Use::Call };
        for (number, line) in mitr_offline::lines(std::io::stdin().lock()) {
            let line = line.with_context(|| format!("cannot read line {number}"))?;
            // The parser's own message would quote the text.
            let input: Input = serde_json::from_str(&line).map_err(|error| {
                anyhow::anyhow!(r#"line {number}, column {}: expected {{"text": "…"}}"#, error.column())
            })?;
            output::json(&screen(usage, &input))?;
        }
        Ok(Exit::Yes)
    }
}

fn screen(usage: Use, Input { text, field }: &Input) -> Screened {
    let (mut screened, mut bytes, mut chars) = (Screened::default(), 0, 0);
    let part = |start: usize, end: usize| text.get(start..end).unwrap_or_default();
    for found in spans_for(usage, text, field.as_deref()) {
        let (kind, clean) = (found.kind.name(), part(bytes, found.start));
        let start = chars + clean.chars().count();
        (bytes, chars) = (found.end, start + part(found.start, found.end).chars().count());
        screened.text.extend([clean, "[", kind, "]"]);
        screened.spans.push(Span { kind, start, end: chars });
    }
    screened.text.push_str(part(bytes, text.len()));
    screened
}
