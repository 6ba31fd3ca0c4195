//! What commands print. Text from users and agents reaches a terminal only through this module.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use mitr_client::ErrorKind;
use serde::Serialize;

/// A command's answer. An `Err` is the third: could not tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Yes,
    No,
    /// A status that another contract fixes.
    Status(u8),
}

impl From<bool> for Exit {
    fn from(yes: bool) -> Exit {
        if yes { Exit::Yes } else { Exit::No }
    }
}

pub fn finish(result: anyhow::Result<Exit>) -> ExitCode {
    let error = match result {
        Ok(Exit::Yes) => return ExitCode::SUCCESS,
        Ok(Exit::No) => return ExitCode::from(1),
        Ok(Exit::Status(status)) => return ExitCode::from(status),
        Err(error) => error,
    };
    let from_gate = error.downcast_ref::<mitr_client::Error>();
    // A reader that has had enough, such as `head`, needs no message.
    if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        note(format!("error: {error:#}{}", from_gate.map_or("", advice)));
    }
    let kind = from_gate.map(|error| error.kind);
    let refused = matches!(kind, Some(ErrorKind::Forbidden | ErrorKind::NotFound | ErrorKind::Conflict));
    ExitCode::from(if refused { 1 } else { 2 })
}

/// What to do about an error whose message cannot know that it came to a command.
pub fn advice(error: &mitr_client::Error) -> &'static str {
    match error.code.as_str() {
        "unreachable" if error.message.contains("certificate") => "; check MITR_CA, and the host in MITR_URL",
        "unreachable" if error.message.ends_with("no answer in time") => {
            "; `mitr cluster status` shows whether the cluster has a quorum"
        }
        "unauthenticated" | "forbidden" if error.message.contains("an administrator") => "",
        "unreachable" => "; check MITR_URL, and that a node runs there",
        "unauthenticated" | "forbidden" => "; set MITR_TOKEN to one from `mitr token create`",
        "no_such_hold" => "; `mitr queue list` shows the open ones",
        "no_quorum" => "; `mitr cluster status` shows who answers",
        _ => "",
    }
}

/// Prints lines for people, with control and hidden characters made visible.
pub fn say(text: impl AsRef<str>) -> io::Result<()> {
    writeln!(io::stdout(), "{}", visible_lines(text.as_ref()))
}

/// Like [`say`], on the standard error.
pub fn note(text: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "{}", visible_lines(text.as_ref()));
}

/// Prints text whose bytes matter, such as a file's. Only on a terminal is it made visible.
pub fn raw(text: &str) -> io::Result<()> {
    let mut out = io::stdout();
    if out.is_terminal() {
        out.write_all(visible_lines(text).as_bytes())
    } else {
        out.write_all(text.as_bytes())
    }
}

/// Prints one line of JSON, with hidden characters escaped.
pub fn json(value: &impl Serialize) -> anyhow::Result<()> {
    // Raw line ends and tabs can only be the spacing of embedded JSON.
    let text = serde_json::to_string(value)?.replace(['\n', '\r', '\t'], " ");
    Ok(say(text)?)
}

/// Prints aligned columns. A cell stays on its line.
pub fn table<const N: usize>(head: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> io::Result<()> {
    let cells = rows.into_iter().map(|row| row.map(|cell| visible(&cell)));
    let rows: Vec<[String; N]> = std::iter::once(head.map(str::to_owned)).chain(cells).collect();
    let mut widths = [0; N];
    for row in &rows {
        widths.iter_mut().zip(row).for_each(|(width, cell)| *width = cell.chars().count().max(*width));
    }
    for row in &rows {
        let padded = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width - cell.chars().count() + 2)));
        say(padded.collect::<String>().trim_end())?;
    }
    Ok(())
}

/// One line of text, with each character that a reader could miss written as JSON writes it: `\u001b`.
pub fn visible(text: &str) -> String {
    escaped(text, &[])
}

fn visible_lines(text: &str) -> String {
    escaped(text, &['\n', '\t'])
}

fn escaped(text: &str, kept: &[char]) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_hidden(character) && !kept.contains(&character) {
            shown.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Controls, separators of lines, and Unicode's Default_Ignorable_Code_Point.
fn is_hidden(character: char) -> bool {
    character.is_control()
        || matches!(character,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
            | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
            | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}'
            | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}

#[cfg(test)]
mod tests {
    use super::visible;

    #[test]
    fn escapes_and_hidden_characters_become_json_escapes() {
        assert_eq!(visible("a\u{1b}[2J\u{202e}б\n\u{e0041}"), r"a\u001b[2J\u202eб\u000a\udb40\udc41");
    }
}
