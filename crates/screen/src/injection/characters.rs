//! Invisible and direction-changing characters, less their honest uses.

use super::Check;
use crate::word::{after, is_letter};

const BLACK_FLAG: char = '\u{1f3f4}';
/// The tags of the three flags that Unicode spells with them: England, Scotland and Wales.
const FLAG_TAGS: [&str; 3] = [
    "\u{e0067}\u{e0062}\u{e0065}\u{e006e}\u{e0067}\u{e007f}",
    "\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
    "\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}",
];
const TAGS_IN_FLAG: usize = 6;

pub(super) fn check(text: &str, failed: &mut dyn FnMut(Check)) {
    // A file may start with a byte-order mark.
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let mut chars = text.char_indices();
    let mut previous = ' ';
    while let Some((at, c)) = chars.next() {
        match c {
            '\t' | '\n' | '\r' | '\u{c}' | ' '..='~' => {}
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => failed(Check::DirectionOverride),
            BLACK_FLAG if FLAG_TAGS.iter().any(|tags| after(text, at + c.len_utf8()).starts_with(tags)) => {
                chars.nth(TAGS_IN_FLAG - 1);
            }
            _ if is_hidden(previous, c) => failed(Check::HiddenCharacters),
            _ => {}
        }
        previous = c;
    }
}

fn is_hidden(previous: char, c: char) -> bool {
    let is_selector = |c| matches!(c, '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}');
    let is_mark = |c| matches!(c, '\u{200c}'..='\u{200f}');
    match c {
        // Joiners belong in emoji, and in Arabic and Indic scripts.
        '\u{200c}' | '\u{200d}' => previous.is_ascii() || is_letter(previous) || is_mark(previous),
        '\u{200e}' | '\u{200f}' => is_mark(previous),
        // One selector picks a glyph; a row of them spells bytes.
        _ if is_selector(c) => is_selector(previous) || is_letter(previous),
        '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{206a}'..='\u{206f}' | '\u{feff}' | '\u{180e}' => true,
        '\u{115f}' | '\u{3164}' | '\u{ffa0}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e007f}' => true,
        _ => c.is_control(),
    }
}
