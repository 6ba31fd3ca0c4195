//! What the user wrote, by which the gate tells the values that they named from those that outsiders supplied.

pub(crate) const BYTES_MAX: usize = 64 << 10;

/// The end of `words` that the gate takes. Half a word could pass for another address, so none is cut.
pub(crate) fn newest(words: &str) -> &str {
    let Some(start) = words.len().checked_sub(BYTES_MAX + 1) else { return words };
    let space = words.bytes().skip(start).position(|byte| byte.is_ascii_whitespace());
    space.and_then(|space| words.get(start + space + 1..)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::{BYTES_MAX, newest};

    #[test]
    fn the_newest_words_fit_and_none_is_cut() {
        let full = "я".repeat(BYTES_MAX / 2);
        assert_eq!(newest(&full), full);
        assert_eq!(newest(&format!("old\n{full}")), full);
        assert_eq!(newest(&format!("joann@example.com{full} new")), "new");
        assert_eq!(newest(&format!("a{full}")), "");
    }
}
