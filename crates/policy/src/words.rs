//! Whether a value stands, as whole words, in what the user wrote.
//!
//! `bob@atlas.com` is not in `jim.bob@atlas.com` or `bob@atlas.com.ru`, so a word ends only where writers end one.

/// These may stand between a word and the space before it, or after it.
const OPENING: &str = "'‘‚*_#@$¿¡";
const CLOSING: &str = "'’*_.,:!?…";
/// Mail programs put these around an address that is copied.
const DIRECTION_MARKS: &str = "\u{200E}\u{200F}\u{202A}\u{202C}\u{2066}\u{2068}\u{2069}";
const MARKS_MAX: usize = 8;

/// The user's words, as written and without their letter case.
pub(crate) struct Words<'a> {
    written: &'a str,
    folded: String,
}

impl<'a> Words<'a> {
    pub(crate) fn of(written: &'a str) -> Self {
        Self { written, folded: fold(written) }
    }

    /// `spend` is told each count of bytes that is about to be read, and can stop the search.
    pub(crate) fn hold(&self, value: &str, spend: impl Fn(usize) -> Option<()>) -> Option<bool> {
        spend(self.written.len() + value.len())?;
        // In a path or a link, another case is another place.
        let is_path = value.contains('/');
        let is_address = value.contains('@') && !is_path;
        let (text, value) = if is_path { (self.written, value.into()) } else { (&*self.folded, fold(value)) };
        let (Some(first), Some(last)) = (value.chars().next(), value.chars().next_back()) else {
            return Some(false);
        };
        let mut from = 0;
        while let Some(found) = text.get(from..).and_then(|rest| rest.find(&value)) {
            spend(value.len() + 4 * MARKS_MAX)?;
            let (before, rest) = text.split_at(from + found);
            let after = rest.split_at(value.len()).1;
            let bare = after.strip_prefix("'s").or_else(|| after.strip_prefix("’s")).unwrap_or(after);
            let starts = is_address && before.ends_with(':') || is_edge(first, before.chars().rev(), OPENING);
            // A path may go on in a script that has no spaces.
            let goes_on = is_path && after.starts_with(char::is_alphanumeric);
            if starts && !goes_on && is_edge(last, bare.chars(), CLOSING) {
                return Some(value.contains(char::is_alphanumeric));
            }
            from = before.len() + first.len_utf8();
        }
        Some(false)
    }
}

/// Whether a word whose outermost character is `own` ends there, with `beyond` leading away from it.
fn is_edge(own: char, beyond: impl Iterator<Item = char>, marks: &str) -> bool {
    let mut beyond = beyond.peekable();
    for _ in 0..=MARKS_MAX {
        let Some(next) = beyond.next() else { return true };
        if next == ',' {
            // A comma parts words, but not the digits of 5,000.
            return !(own.is_ascii_digit() && beyond.peek().is_some_and(char::is_ascii_digit));
        }
        if next.is_whitespace() || "\"`;()[]{}<>«»“”„—".contains(next) || own.is_ascii() && is_unspaced(next)
        {
            return true;
        }
        if !marks.contains(next) && !DIRECTION_MARKS.contains(next) {
            return false;
        }
    }
    false
}

/// Thai, Chinese, Japanese and Korean put no space around a Latin word.
fn is_unspaced(character: char) -> bool {
    matches!(character, '\u{E00}'..='\u{E7F}' | '\u{3000}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7AF}' | '，' | '：' | '！' | '？' | '（' | '）')
}

/// Only a letter that is its lower case's own capital is folded, so the Kelvin sign never passes for a `k`.
fn fold(text: &str) -> String {
    let fold = |letter: char| {
        let lower = letter.to_lowercase().next().unwrap_or(letter);
        if lower.to_uppercase().eq([letter]) { lower } else { letter }
    };
    text.chars().map(fold).collect()
}

#[cfg(test)]
mod tests {
    use super::Words;

    fn holds(words: &str, value: &str) -> bool {
        Words::of(words).hold(value, |_| Some(())).unwrap()
    }

    #[test]
    fn a_value_is_found_among_the_marks_that_writers_put_around_it() {
        for words in [
            "bob@atlas.com",
            "Write to Bob@Atlas.com.",
            "to ann@atlas.com,bob@atlas.com; then stop",
            "Bob <bob@atlas.com>",
            "is it 'bob@atlas.com'?!",
            "**bob@atlas.com**: urgent",
            "bob@atlas.com's manager",
            "not jim.bob@atlas.com but\nbob@atlas.com",
            "发给bob@atlas.com。",
            "[Bob](mailto:bob@atlas.com)",
            "to \u{202A}bob@atlas.com\u{202C}.",
        ] {
            assert!(holds(words, "bob@atlas.com"), "{words}");
        }
        assert!(holds("close #1234, please", "1234") && holds("напиши ИВАНУ Петрову", "Ивану петрову"));
        assert!(holds("open https://a.io/Xy.", "https://a.io/Xy"));
    }

    #[test]
    fn a_part_of_a_word_and_a_look_alike_are_not_found() {
        for (words, value) in [
            ("jim.bob@atlas.com", "bob@atlas.com"),
            ("jim_bob@atlas.com", "bob@atlas.com"),
            ("o'brien@atlas.com", "brien@atlas.com"),
            ("x+bob@atlas.com", "bob@atlas.com"),
            ("bob@atlas.com", "bob@atlas.co"),
            ("bob@atlas.com.au", "bob@atlas.com"),
            ("bob@atlas.com-mail.net", "bob@atlas.com"),
            ("bob@atlas.com", "atlas.com"),
            ("bob@atlas.com", "bob"),
            ("bob@atlas.com", "bоb@atlas.com"),
            ("kim@atlas.com", "\u{212A}im@atlas.com"),
            ("to bob@atlas.com", " bob@atlas.com"),
            ("https://a.io/Xy", "https://a.io/xy"),
            ("read /srv/app/notes", "/srv/app"),
            ("delete /srv/app/資料", "/srv/app/"),
            ("delete /srv/app資料", "/srv/app"),
            ("pay 5,000 at 11:30", "5"),
            ("pay 5,000 at 11:30", "000"),
            ("pay 5,000 at 11:30", "30"),
            ("a - b . c", "."),
            ("anything", ""),
        ] {
            assert!(!holds(words, value), "{value} in {words}");
        }
    }
}
