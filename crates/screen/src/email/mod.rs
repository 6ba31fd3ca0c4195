//! Email addresses, also when spaced out, percent-encoded or written with `[at]`.

mod honest;

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use crate::Kind;
use crate::field::Field;
use crate::findings::Findings;
use crate::word::{Lower, after, before, between, is_letter, leading, trailing};

/// RFC 5321 allows 64 characters before the sign; some room is left for what people type.
const LOCAL_CHARS_MAX: usize = 128;
const LABEL_CHARS_MAX: usize = 63;
const LABELS_MAX: usize = 8;
const DOTS: [&str; 8] = [".", "[dot]", "(dot)", "[DOT]", "(DOT)", "[.]", "dot", "точка"];
/// With spaces in it, prose can look like an address, so only these endings count.
const COMMON_ENDINGS: [&str; 18] = [
    "com", "org", "net", "edu", "gov", "info", "biz", "io", "ru", "su", "рф", "ру", "by", "kz", "ua", "uk",
    "de", "fr",
];
/// `logo@2x.png` is a file, and `getty@tty1.service` a systemd unit.
const FILE_ENDINGS: [&str; 10] = ["png", "jpg", "jpeg", "gif", "svg", "webp", "js", "css", "json", "service"];

#[expect(clippy::expect_used, reason = "the patterns are constants")]
static SIGNS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::new(["@", "%40", "[at]", "(at)", "[AT]", "(AT)", " at", "собака"]).expect("valid patterns")
});

pub(crate) fn find(text: &str, field: Field, found: &mut Findings) {
    let mut taken_to = 0;
    for sign in SIGNS.find_iter(text) {
        let Some(head) = text.get(taken_to..sign.start()) else { continue };
        let tail = after(text, sign.end());
        let is_spaced = tail.starts_with(' ');
        // `ask @anna.k` is a mention.
        if head.ends_with(' ') && !is_spaced {
            continue;
        }
        // The word is a sign only where the dot is a word too.
        let is_word = between(text, sign.start(), sign.end()) == " at";
        let Some(domain) = domain_length(tail) else { continue };
        if is_word && !(is_spaced && before(tail, domain).contains(" dot ")) {
            continue;
        }
        let Some(local) = local_length(head, is_spaced) else { continue };
        let (start, end) = (sign.start() - local, sign.end() + domain);
        // `look at the dot com boom`
        if is_word && tail.starts_with(" the ") {
            continue;
        }
        if let Some(reach) = honest::reach(text, field, &(start..end), &sign.range()) {
            found.push(Kind::Email, start..end, reach);
            taken_to = end;
        }
    }
}

fn local_length(head: &str, is_spaced: bool) -> Option<usize> {
    let is_local = |c: char| is_letter(c) || c.is_ascii_digit() || "._%+-'".contains(c);
    let trimmed = head.strip_suffix(' ').unwrap_or(head);
    let local = trailing(trimmed, LOCAL_CHARS_MAX, is_local).trim_start_matches(['.', '\'', '-', '+']);
    let mut start = trimmed.len() - local.len();
    for _ in 0..if is_spaced { LABELS_MAX } else { 0 } {
        let earlier = [" . ", " _ ", " dot ", " точка "]
            .iter()
            .find_map(|joint| before(head, start).strip_suffix(joint));
        let Some(earlier) = earlier else { break };
        let part = trailing(earlier, LABEL_CHARS_MAX, |c| c.is_ascii_alphanumeric());
        if part.is_empty() {
            break;
        }
        start = earlier.len() - part.len();
    }
    (!local.is_empty()).then_some(head.len() - start)
}

fn domain_length(tail: &str) -> Option<usize> {
    let mut rest = tail.strip_prefix(' ').unwrap_or(tail);
    let mut is_spaced = rest.len() < tail.len();
    let mut length = None;
    for labels in 0..LABELS_MAX {
        let label = leading(rest, LABEL_CHARS_MAX, |c| is_letter(c) || c.is_ascii_digit() || c == '-');
        if label.is_empty() {
            break;
        }
        let ending =
            if label.starts_with("xn--") { label } else { leading(label, LABEL_CHARS_MAX, is_letter) };
        if labels > 0 && ending.chars().count() >= 2 {
            let lower = Lower::of(ending);
            if FILE_ENDINGS.contains(&lower.as_str()) {
                length = length.filter(|_| is_spaced);
            } else if !is_spaced || COMMON_ENDINGS.contains(&lower.as_str()) {
                length = Some(tail.len() - rest.len() + ending.len());
            }
        }
        rest = after(rest, label.len());
        let spaced = rest.strip_prefix(' ');
        let hyphen = spaced.filter(|_| length.is_none()).and_then(|rest| rest.strip_prefix('-'));
        let Some(next) = DOTS.iter().find_map(|dot| spaced.unwrap_or(rest).strip_prefix(dot)).or(hyphen)
        else {
            break;
        };
        rest = next.strip_prefix(' ').unwrap_or(next);
        is_spaced |= spaced.is_some() || rest.len() < next.len();
    }
    length
}
