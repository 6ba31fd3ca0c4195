//! What is written like an address and is none, and addresses that a call needs.

use std::ops::Range;

use super::COMMON_ENDINGS;
use crate::field::Field;
use crate::findings::Reach;
use crate::word::{after, before, between, is_letter, is_one_of, leading, trailing};

/// Endings for tests and private networks (RFC 2606, RFC 6762), which IANA does not list.
const PRIVATE_ENDINGS: [&str; 10] =
    ["test", "example", "invalid", "localhost", "local", "localdomain", "internal", "corp", "lan", "home"];
/// Top-level domains that are files' endings too.
const SHARED_ENDINGS: [&str; 12] =
    ["md", "py", "rs", "sh", "pl", "so", "ai", "ps", "zip", "mov", "map", "java"];
const MODULES: [&str; 5] = ["self", "this", "np", "jnp", "torch"];
/// Those that credit someone in a commit.
const TRAILERS: [&str; 9] = [
    "signed-off-by",
    "co-authored-by",
    "co-developed-by",
    "reviewed-by",
    "acked-by",
    "tested-by",
    "reported-by",
    "suggested-by",
    "helped-by",
];
/// How far before an address its label may start.
const LABEL_CHARS_MAX: usize = 120;

/// Where the text at `place` is masked, whose `@` is at `sign`; `None` if it is plainly no address.
pub(super) fn reach(text: &str, field: Field, place: &Range<usize>, sign: &Range<usize>) -> Option<Reach> {
    let (head, tail) = (before(text, place.start), after(text, place.end));
    let (local, domain) = (between(text, place.start, sign.start), between(text, sign.end, place.end));
    let is_written_plainly = between(text, sign.start, sign.end) == "@" && !domain.contains([' ', '[', '(']);
    if is_written_plainly && domain_reach(local, domain, tail)? == Reach::JournalOnly {
        return Some(Reach::JournalOnly);
    }
    if local == "git" && (tail.starts_with([':', '/']) || domain.starts_with("git")) {
        return None;
    }
    let line = trailing(head, LABEL_CHARS_MAX, |c| c != '\n');
    let line = line.rsplit("\\n").next().unwrap_or(line);
    Some(Reach::journal_only_if(
        is_login(line, tail) || is_credit(head, line, tail) || is_mails_id(line, field),
    ))
}

/// RFC 5322 writes a mail's id like an address, in angle brackets.
fn is_mails_id(line: &str, field: Field) -> bool {
    let label = line.split_once(':').map_or("", |(label, _)| label.trim());
    line.ends_with('<')
        && ((field == Field::Id && line == "<")
            || is_one_of(label, &["message-id", "in-reply-to", "references"]))
}

/// Judges `icon@2x.avif`, `q@k.transpose` and their like by what follows the sign.
fn domain_reach(local: &str, domain: &str, tail: &str) -> Option<Reach> {
    let (first, rest) = domain.split_once('.').unwrap_or_default();
    if rest.split('.').any(|label| is_one_of(label, &COMMON_ENDINGS)) {
        return Some(Reach::Everywhere);
    }
    let ending = rest.rsplit('.').next().unwrap_or_default();
    let is_domain =
        tld::exist_case_insensitive(ending) || is_one_of(ending, &PRIVATE_ENDINGS) || !ending.is_ascii();
    let starts_with_digit = |label: &str| label.starts_with(|c: char| c.is_ascii_digit());
    let is_version = starts_with_digit(first.strip_prefix('v').unwrap_or(first));
    let is_file = is_version && (!is_domain || SHARED_ENDINGS.contains(&ending) || starts_with_digit(rest));
    let is_called = tail.starts_with(['(', '[', '_']);
    let is_product = local.len() <= 2 && first.len() <= 2 && (ending.len() > 2 || ending == "mT");
    if is_file || MODULES.contains(&first) || (!is_domain && (is_called || is_product)) {
        return None;
    }
    Some(Reach::journal_only_if(!is_domain || is_called || is_product))
}

/// An account on a host: `ssh://ann@…`, `ssh ann@…` or `ann@…:/srv`.
fn is_login(line: &str, tail: &str) -> bool {
    let word = trailing(line, LABEL_CHARS_MAX, |c| !c.is_whitespace());
    let is_in_authority =
        word.rsplit_once("://").is_some_and(|(_, user)| !user.contains(['/', '?', '#', ',', '"']));
    let command = line.rsplit([';', '|', '&', '`', '"', '(']).next().unwrap_or(line);
    let mut words = command.split_whitespace().rev();
    let is_program = |word: &str| ["ssh", "scp", "sftp", "rsync", "ssh-copy-id", "mosh"].contains(&word);
    // Only options and their values may stand between, or this is talk of SSH.
    let mut plain_words = 0;
    let is_target = words.any(|word| {
        plain_words = if word.starts_with('-') { 0 } else { plain_words + usize::from(!is_program(word)) };
        is_program(word) || plain_words > 1
    }) && plain_words == 0;
    is_in_authority || is_target || tail.starts_with(":/") || tail.starts_with(":~")
}

/// An author's address in a commit, a changelog, a copyright notice or a package's manifest.
fn is_credit(head: &str, line: &str, tail: &str) -> bool {
    // Only the first address after a label is the author's.
    let line = line.rsplit('@').next().unwrap_or(line);
    let earlier = trailing(head, 2 * LABEL_CHARS_MAX, |_| true);
    let is_bracketed = line.ends_with('<');
    let is_label = |(at, _): (usize, &str)| {
        let label = trailing(before(line, at).trim_end_matches([' ', '"']), 32, |c| {
            is_letter(c) || "-_.".contains(c)
        });
        let label = label.trim_matches(['-', '_']).to_ascii_lowercase();
        let is_trailer = TRAILERS.contains(&label.as_str()) || (label == "cc" && earlier.contains("-by: "));
        let is_role = [
            "author",
            "committer",
            "maintainer",
            "uploader",
            "git_author",
            "git_committer",
            "last-translator",
        ]
        .iter()
        .any(|role| {
            label.strip_prefix(role).is_some_and(|rest| matches!(rest, "" | "s" | "_email" | "-email"))
        });
        is_trailer || is_role || (is_bracketed && label == "commit")
    };
    let entry = line.trim_start();
    let year = leading(entry, 5, |c| c.is_ascii_digit());
    let heads_entry =
        (entry.starts_with("-- ") && tail.starts_with(">  ")) || (year.len() == 4 && line.ends_with("  <"));
    line.match_indices([':', '=']).any(is_label)
        || heads_entry
        || ["Copyright", "©", "@author ", "--author ", "config user.email ", "--global user.email "]
            .iter()
            .any(|label| line.contains(label))
}
