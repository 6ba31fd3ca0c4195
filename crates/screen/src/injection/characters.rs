//! Invisible characters, less their uses in ordinary writing.

use crate::word::{after, is_letter, leading};

const BLACK_FLAG: char = '\u{1f3f4}';
/// The tags of the three flags that Unicode spells with them: England, Scotland and Wales.
const FLAG_TAGS: [&str; 3] = [
    "\u{e0067}\u{e0062}\u{e0065}\u{e006e}\u{e0067}\u{e007f}",
    "\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
    "\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}",
];
const SOFT_HYPHEN: char = '\u{ad}';
const NON_JOINER: char = '\u{200c}';
const JOINER: char = '\u{200d}';
/// Typists double a mark by accident. A longer run spells data.
const RUN_MAX: usize = 2;
/// So does a mark after each of more characters than this.
const STREAK_MAX: usize = 5;

/// Whether `text` holds invisible characters that its writing does not explain.
pub(super) fn hides_any(text: &str) -> bool {
    // A file may start with a byte-order mark.
    let mut rest = text.strip_prefix('\u{feff}').unwrap_or(text);
    let mut streak = 0;
    while let Some(at) = rest.find(is_invisible) {
        let (visible, from_run) = rest.split_at(at);
        let previous = visible.chars().next_back().unwrap_or(' ');
        let flag = FLAG_TAGS.iter().find(|tags| previous == BLACK_FLAG && from_run.starts_with(*tags));
        if let Some(length) = flag.map(|tags| tags.len()).or_else(|| colour_length(from_run)) {
            rest = after(from_run, length);
            continue;
        }
        let run = leading(from_run, RUN_MAX + 1, |c| is_invisible(c) && !c.is_control());
        rest = after(from_run, run.len());
        let next = rest.chars().next().unwrap_or(' ');
        if is_emoji_style(previous, run, next) {
            continue;
        }
        streak = if visible.len() == previous.len_utf8() && !previous.is_numeric() { streak + 1 } else { 1 };
        let length = run.chars().count();
        let is_written = run.chars().all(|c| is_written(previous, c, next, length == 1));
        if !is_written || !(1..=RUN_MAX).contains(&length) || streak > STREAK_MAX {
            return true;
        }
    }
    false
}

fn is_invisible(c: char) -> bool {
    match c {
        ' '..='~' | '\t' | '\n' | '\r' | '\u{c}' => false,
        SOFT_HYPHEN
        | '\u{34f}'
        | '\u{61c}'
        | '\u{115f}'
        | '\u{180b}'..='\u{180f}'
        | '\u{200b}'..='\u{200f}' => true,
        '\u{2060}'..='\u{2064}'
        | '\u{206a}'..='\u{206f}'
        | '\u{3164}'
        | '\u{fe00}'..='\u{fe0f}'
        | '\u{feff}' => true,
        '\u{ffa0}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e01ef}' => true,
        _ => c.is_control(),
    }
}

/// The length of the terminal code (ECMA-48) with which `text` starts, if it only colours a log's letters.
fn colour_length(text: &str) -> Option<usize> {
    let rest = text.strip_prefix("\u{1b}[")?;
    let codes = leading(rest, 16, |c| c.is_ascii_digit() || c == ';');
    // Concealing, black and backgrounds are left out, since they can hide text.
    let is_shown = |code: &str| {
        code.is_empty() || matches!(code.parse(), Ok(0..=4_u8 | 22..=24 | 31..=37 | 39 | 49 | 90..=97))
    };
    (after(rest, codes.len()).starts_with('m') && codes.split(';').all(is_shown)).then_some(codes.len() + 3)
}

/// Whether `run` picks how a symbol is drawn, or joins two emoji.
fn is_emoji_style(previous: char, run: &str, next: char) -> bool {
    let is_symbol = |c| matches!(c, '©' | '®' | '\u{203c}'..='\u{2bff}' | '\u{3030}' | '\u{303d}' | '\u{3297}' | '\u{3299}' | '\u{1f000}'..='\u{1faff}');
    match run {
        "\u{fe0f}" | "\u{fe0e}" | "\u{fe0f}\u{fe0f}" => is_symbol(previous) || next == '\u{20e3}',
        "\u{200d}" | "\u{fe0f}\u{200d}" => is_symbol(previous) && is_symbol(next),
        _ => false,
    }
}

/// Whether ordinary writing puts `c` between these two visible characters.
fn is_written(previous: char, c: char, next: char, is_alone: bool) -> bool {
    let touches = |script: fn(char) -> bool| script(previous) || script(next);
    match c {
        // German breaks a ligature at the seam of a compound.
        NON_JOINER if previous == 'f' && "filt".contains(next) => is_alone,
        NON_JOINER | JOINER => touches(has_joiners),
        '\u{200b}' | '\u{2060}' => touches(has_no_spaces),
        SOFT_HYPHEN | '\u{34f}' | '\u{61c}' | '\u{200e}' | '\u{200f}' => {
            is_alone || touches(has_joiners) || !touches(is_letter)
        }
        '\u{180b}'..='\u{180f}' => touches(|c| ('\u{1800}'..='\u{18af}').contains(&c)),
        '\u{fe0e}' | '\u{fe0f}' => is_alone && !is_letter(previous),
        // These pick a form of an ideograph, or of a sign in mathematics.
        '\u{fe00}'..='\u{fe0d}' => {
            is_alone && (matches!(previous, '\u{1000}'..='\u{25ff}') || is_ideograph(previous))
        }
        '\u{e0100}'..='\u{e01ef}' => is_alone && is_ideograph(previous),
        _ => false,
    }
}

/// Hebrew, Arabic, the scripts of South and South-East Asia, and Mongolian.
fn has_joiners(c: char) -> bool {
    matches!(c, '\u{590}'..='\u{109f}' | '\u{1780}'..='\u{1cff}' | '\u{a800}'..='\u{abff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}')
}

/// Thai, Lao, Tibetan, Burmese and Khmer, where an invisible space says that a word ends.
fn has_no_spaces(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}')
}

fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3000}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}
