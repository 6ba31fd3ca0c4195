//! Rewrites look-alike characters as ASCII, so that each finder knows one spelling.

/// The zero of each script whose decimal digits are folded.
const ZEROS: [u32; 11] =
    [0x660, 0x6f0, 0x966, 0x9e6, 0xe50, 0x2080, 0x1d7ce, 0x1d7d8, 0x1d7e2, 0x1d7ec, 0x1d7f6];

/// A folded text, and the way back to the original.
pub(crate) struct Folded {
    pub(crate) text: String,
    /// For each byte of `text`, and for its end, the offset in the original.
    origins: Vec<usize>,
}

impl Folded {
    /// `None` when folding would change nothing.
    pub(crate) fn of(original: &str) -> Option<Self> {
        if original.is_ascii() || original.chars().all(|c| fold(c) == Some(c)) {
            return None;
        }
        let mut text = String::with_capacity(original.len());
        let mut origins = Vec::with_capacity(original.len() + 1);
        for (at, c) in original.char_indices() {
            text.extend(fold(c));
            origins.resize(text.len(), at);
        }
        origins.push(original.len());
        Some(Self { text, origins })
    }

    pub(crate) fn origin(&self, at: usize) -> usize {
        self.origins.get(at).copied().unwrap_or_default()
    }
}

/// The plain form of `c`; `None` if it is invisible.
pub(crate) fn fold(c: char) -> Option<char> {
    let code = u32::from(c);
    match c {
        '\0'..='\u{9f}' | '\u{400}'..='\u{4ff}' => Some(c),
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(code - 0xfee0),
        '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}' => Some(' '),
        '\u{2010}'..='\u{2015}' | '\u{2212}' | '\u{30fc}' | '\u{fe63}' => Some('-'),
        '\u{ad}'
        | '\u{200b}'..='\u{200f}'
        | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{2069}'
        | '\u{20e3}'
        | '\u{fe00}'..='\u{fe0f}'
        | '\u{feff}'
        | '\u{e0000}'..='\u{e01ef}' => None,
        _ => Some(ZEROS.iter().find_map(|zero| char::from_digit(code.checked_sub(*zero)?, 10)).unwrap_or(c)),
    }
}
