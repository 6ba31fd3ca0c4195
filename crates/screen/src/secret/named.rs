//! Secrets that follow their name in prose, settings or code.

use super::code::Assignment;
use super::stand_in::{is_path, is_variable, opens_stand_in};
use super::{JUDGED_CHARS_MAX, Secret, TOKEN_CHARS_MIN, is_key_char, is_unquoted};
use crate::field::{Field, last_word};
use crate::findings::Reach;
use crate::word::{after, before, is_letter, is_one_of, leading, trailing};

const PASSWORD_CHARS_MIN: usize = 6;

/// The value in `password: …`, `API_KEY="…"` or `the password is …`.
pub(super) fn secret(text: &str, name_end: usize) -> Option<Secret> {
    let rest = after(text, name_end);
    let sign = leading(rest, 8, |c| " \t\"'\\:=".contains(c));
    // In `password=""` and `find("PRIVATE KEY")!=1` no value follows.
    if sign.is_empty()
        || sign.ends_with("\"\"") && !sign.ends_with("\"\"\"")
        || sign.ends_with("''")
        || after(rest, sign.len()).starts_with(')') && !sign.contains([':', '='])
    {
        return None;
    }
    let name = trailing(before(text, name_end), 32, |c| is_letter(c) || "_- ".contains(c));
    let identifier = trailing(before(text, name_end), 32, is_key_char);
    let is_assigned = sign.contains([':', '=']);
    let is_exported = is_variable(identifier) && sign.trim_end_matches(['"', '\'', '\\']) == "=";
    let field = Field::of(if is_exported { identifier } else { name });
    // These are words of ordinary prose too.
    let is_header = is_one_of(last_word(name), &["authorization", "cookie"]);
    let chars_min = match field {
        _ if is_header && !is_assigned => return None,
        Field::Password if is_exported => 1,
        Field::Password if is_assigned || !name.ends_with("ecret") => PASSWORD_CHARS_MIN,
        Field::Password | Field::Token | Field::Key => TOKEN_CHARS_MIN,
        _ => return None,
    };
    let rest = after(rest, sign.len());
    let rest = if is_assigned { rest } else { past_owner(rest).unwrap_or(rest) };
    let rest = ["is: ", "is ", "- "].iter().find_map(|word| rest.strip_prefix(word)).unwrap_or(rest);
    let quote = sign.chars().next_back().filter(|c| is_assigned && "\"'".contains(*c));
    let is_inside = |c: char| match quote {
        Some(quote) => c != quote && c != '\n',
        None => is_unquoted(c),
    };
    let value = leading(rest, JUDGED_CHARS_MAX, is_inside);
    let has_digit = value.contains(|c: char| c.is_ascii_digit());
    let is_code = quote.is_none() && value.contains(['(', '[']);
    // In `password=word` and in quotes any word is the password; in prose and in code most are not.
    let is_literal =
        field == Field::Password && (quote.is_some() || (sign == "=" && !value.contains(['.', '_'])));
    // A shell's `DB_PASSWORD=my_word` and YAML's `DB_PASSWORD: word` could be code as well.
    let ends_line = after(rest, value.len()).chars().next().is_none_or(|c| c == '\n' || c == '\r');
    let is_setting = field == Field::Password
        && (is_exported || (is_variable(identifier) && sign == ": " && ends_line))
        && !is_path(value);
    let is_secret = value.chars().count() >= chars_min && (has_digit || is_literal || is_setting) && !is_code;
    if !is_secret || opens_stand_in(value) || value.starts_with("0x") {
        return None;
    }
    let head = before(text, name_end - identifier.len());
    let assignment = Assignment { head, name: identifier, sign, value, rest };
    let reach = match quote {
        Some(quote) => assignment.quoted_reach(quote)?,
        None if is_assigned => assignment.bare_reach()?,
        // A log's `password reset_at=1715109426` sets another name.
        None => Reach::journal_only_if(value.split_once('=').is_some_and(|(name, value)| {
            name.chars().all(|c| c.is_ascii_lowercase() || c == '_') && value.parse::<u64>().is_ok()
        })),
    };
    let is_doubtful = is_header || field == Field::Key || !(has_digit || is_literal);
    let secret = leading(rest, usize::MAX, is_inside).trim_end_matches(['.', '\\']);
    // The bracket closes the call in which this stands.
    let secret =
        if quote.is_none() && assignment.is_in_brackets() { secret.trim_end_matches(')') } else { secret };
    let start = text.len() - rest.len();
    Some((start..start + secret.len(), if is_doubtful { Reach::JournalOnly } else { reach }))
}

/// What follows `for the admin account is` or `от почты:`.
fn past_owner(rest: &str) -> Option<&str> {
    let owner = ["for ", "to ", "от ", "для "].iter().find_map(|word| rest.strip_prefix(word))?;
    let words = leading(owner, 40, |c| is_letter(c) || " -:".contains(c));
    let end = [" is ", ": ", " - "].iter().find_map(|sign| Some(words.find(sign)? + sign.len()))?;
    Some(after(owner, end))
}
