use std::ops::RangeInclusive;

use icu_normalizer::ComposingNormalizerBorrowed;
use icu_properties::props::{DefaultIgnorableCodePoint, GeneralCategory, GeneralCategoryGroup};
use icu_properties::{CodePointMapData, CodePointSetData};

/// ISO 13616 allows 34 characters, and Norway's are the shortest.
const IBAN_CHARS: RangeInclusive<usize> = 15..=34;

/// Which spellings of a key count as one. Stored lists hang on each, so none may ever change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keys {
    Exact,
    /// Less its case, its invisible characters, the shapes of its quotes and dashes, and all but single spaces.
    Caseless,
    /// Only its letters and digits, less their case.
    Alphanumeric,
    /// The same, less the word `IBAN`. It must have an IBAN's shape.
    Iban,
}

impl Keys {
    pub const NAMED: [(&str, Keys); 4] = [
        ("exact", Keys::Exact),
        ("caseless", Keys::Caseless),
        ("alphanumeric", Keys::Alphanumeric),
        ("iban", Keys::Iban),
    ];

    pub fn named(name: &str) -> Option<Keys> {
        Keys::NAMED.iter().find(|(known, _)| *known == name).map(|(_, keys)| *keys)
    }

    pub fn name(self) -> &'static str {
        Keys::NAMED.iter().find(|(_, keys)| *keys == self).map_or("", |(name, _)| name)
    }

    /// `None` if nothing is left of the text, or it is no IBAN and must be.
    pub fn normalise(self, text: &str) -> Option<String> {
        let key = match self {
            Keys::Exact => text.to_owned(),
            Keys::Caseless => {
                plainly_punctuated(folded(text)).split_whitespace().collect::<Vec<_>>().join(" ")
            }
            Keys::Alphanumeric => letters_and_digits(text),
            Keys::Iban => iban(letters_and_digits(text))?,
        };
        (!key.is_empty()).then_some(key)
    }
}

fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_uppercase();
    }
    let (nfkc, ignorable) =
        (ComposingNormalizerBorrowed::new_nfkc(), CodePointSetData::new::<DefaultIgnorableCodePoint>());
    let visible: String = text.chars().filter(|it| !ignorable.contains(*it)).collect();
    // A change of case can take a letter apart, so it is composed again.
    nfkc.normalize(&nfkc.normalize(&visible).to_lowercase().to_uppercase()).into_owned()
}

/// Word processors and phones put these in place of what is typed.
fn plainly_punctuated(text: String) -> String {
    if text.is_ascii() {
        return text;
    }
    let plain = |it| match it {
        '\u{2018}'..='\u{201b}' | '\u{2bc}' => '\'',
        '\u{201c}'..='\u{201f}' | '«' | '»' => '"',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        other => other,
    };
    text.chars().map(plain).collect()
}

fn letters_and_digits(text: &str) -> String {
    let is_mark =
        |it| GeneralCategoryGroup::Mark.contains(CodePointMapData::<GeneralCategory>::new().get(it));
    let mut key = folded(text);
    key.retain(|it| it.is_alphanumeric() || !it.is_ascii() && is_mark(it));
    key
}

fn iban(mut key: String) -> Option<String> {
    if key.starts_with("IBAN") {
        key.drain(.."IBAN".len());
    }
    let &[a @ b'A'..=b'Z', b @ b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9', ..] = key.as_bytes() else {
        return None;
    };
    // With a currency or a second number after it, an IBAN would be another key.
    let is_followed = mitr_screen::iban_length([a, b]).is_some_and(|length| key.len() > length);
    (key.is_ascii() && IBAN_CHARS.contains(&key.len()) && !is_followed).then_some(key)
}
