//! Characters that reorder text (Unicode's UAX #9), less their uses in ordinary writing.

use crate::word::{after, leading};

const LEFT_OVERRIDE: char = '\u{202d}';
const RIGHT_OVERRIDE: char = '\u{202e}';
const RIGHT_OPENERS: [char; 2] = ['\u{202b}', '\u{2067}'];
/// Takes its direction from the text in it. Programs put it around each name in a translated message.
const NEUTRAL_OPENER: char = '\u{2068}';
const CLOSERS: [char; 2] = ['\u{202c}', '\u{2069}'];
/// A sentence, and a name inside a quotation inside it.
const DEPTH_MAX: usize = 3;
const NUMBER_CHARS_MAX: usize = 32;

/// Whether `text` is made to show in another order than its letters give it.
pub(super) fn reorders(text: &str) -> bool {
    text.contains(is_control) && {
        let is_bidirectional = text.contains(is_right_to_left);
        // A line's end closes all that is open.
        text.lines().any(|line| reorders_line(line, is_bidirectional))
    }
}

fn reorders_line(line: &str, is_bidirectional: bool) -> bool {
    let (mut depth, mut run) = (0_usize, 0);
    // The depth of an open right-to-left stretch that has shown no such letter yet.
    let mut unexplained = None;
    for (at, c) in line.char_indices() {
        run = if is_control(c) { run + 1 } else { 0 };
        if is_right_to_left(c) {
            unexplained = None;
        } else if CLOSERS.contains(&c) {
            if unexplained == Some(depth) || (depth == 0 && !is_bidirectional) {
                return true;
            }
            depth = depth.saturating_sub(1);
        } else if is_control(c) {
            depth += 1;
            let is_written = match c {
                RIGHT_OVERRIDE => false,
                NEUTRAL_OPENER => true,
                _ if RIGHT_OPENERS.contains(&c) => *unexplained.get_or_insert(depth) == depth,
                _ => (is_bidirectional && c != LEFT_OVERRIDE) || is_number(after(line, at + c.len_utf8())),
            };
            if !is_written {
                return true;
            }
        }
        if depth > DEPTH_MAX || run > DEPTH_MAX {
            return true;
        }
    }
    unexplained.is_some() || (depth > 0 && !is_bidirectional)
}

/// Whether a phone number and a closer come next, as an address book copies them.
fn is_number(text: &str) -> bool {
    let number =
        leading(text, NUMBER_CHARS_MAX, |c| c.is_ascii_digit() || "+-() .\u{a0}\u{2011}".contains(c));
    !number.is_empty() && after(text, number.len()).starts_with(CLOSERS)
}

fn is_control(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn is_right_to_left(c: char) -> bool {
    matches!(c, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}')
        && c.is_alphabetic()
}
