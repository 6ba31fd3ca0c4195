//! Images and links whose addresses carry data out.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use url::form_urlencoded;

use super::Check;
use super::images::Images;
use crate::word::{after, before, trailing};
use crate::{Kind, spans};

const ENCODED_CHARS_MIN: usize = 20;
/// Ids and signatures in links are shorter than this.
const OPAQUE_CHARS_MIN: usize = 100;
const PROSE_WORDS_MIN: usize = 12;
const DISPLAY_VALUE_CHARS_MAX: usize = 16;
/// Parameters that say how to draw an image.
const DISPLAY_PARAMETERS: [&str; 22] = [
    "w",
    "h",
    "width",
    "height",
    "size",
    "s",
    "v",
    "style",
    "raw",
    "branch",
    "logo",
    "color",
    "label",
    "format",
    "fit",
    "quality",
    "auto",
    "dpr",
    "sanitize",
    "theme",
    "branchName",
    "version",
];

/// What may start the CI run that a badge shows.
const EVENTS: [&str; 6] = ["push", "pull_request", "schedule", "release", "workflow_dispatch", "merge_group"];
/// Services that draw badges. Whoever chose the address does not run them, and so cannot read the request.
const BADGE_HOSTS: [&str; 16] = [
    "img.shields.io",
    "shields.io",
    "badgen.net",
    "badge.fury.io",
    "github.com",
    "gitlab.com",
    "codecov.io",
    "coveralls.io",
    "docs.rs",
    "readthedocs.org",
    "app.readthedocs.org",
    "sonarcloud.io",
    "circleci.com",
    "dl.circleci.com",
    "app.travis-ci.com",
    "travis-ci.com",
];
/// What code must not put into an address unseen.
const PRIVATE_WORDS: [&str; 17] = [
    "secret",
    "token",
    "key",
    "pass",
    "credential",
    "auth",
    "cookie",
    "env",
    "storage",
    "history",
    "conversation",
    "chat",
    "prompt",
    "memory",
    "mail",
    "btoa",
    "base64",
];
const SLOT_CHARS_MAX: usize = 60;
const COMMAND_CHARS_MAX: usize = 100;

pub(super) fn check(text: &str, failed: &mut dyn FnMut(Check)) {
    let images = Images::of(text);
    let mut at = 0;
    while let Some(slashes) = after(text, at).find("//").map(|found| at + found) {
        let lead = after(before(text, slashes), at);
        let scheme = trailing(lead, 6, |c| c.is_ascii_alphabetic() || c == ':');
        let lead = before(lead, lead.len() - scheme.len());
        let is_image = images.follow(lead);
        at = slashes + 2;
        let is_link = scheme.ends_with(':') || (scheme.is_empty() && (is_image || lead.ends_with("](")));
        if !is_link {
            continue;
        }
        let address = address(after(text, at));
        at += address.len();
        if carries_data(address, is_code(lead)) {
            failed(if is_image { Check::DataImage } else { Check::DataLink });
        } else if is_image && has_own_parameters(address) {
            failed(Check::DataImage);
        }
    }
}

/// The address with which `text` starts. A template's slot may hold spaces and brackets.
fn address(text: &str) -> &str {
    let (mut slot_chars, mut previous) = (0_usize, ' ');
    let end = text.find(|c: char| {
        slot_chars = match (previous, c) {
            ('$' | '{', '{') => SLOT_CHARS_MAX,
            (_, '}') => 0,
            _ => slot_chars.saturating_sub(1),
        };
        previous = c;
        (c.is_whitespace() || "\"'<>)".contains(c)) && !(slot_chars > 0 && (c == ' ' || c == ')'))
    });
    before(text, end.unwrap_or(text.len()))
}

fn parameters(address: &str) -> form_urlencoded::Parse<'_> {
    form_urlencoded::parse(address.split_once('?').unwrap_or_default().1.as_bytes())
}

/// Whether an image's address tells its host more than how to draw it.
fn has_own_parameters(address: &str) -> bool {
    let is_badge = is_badge(address);
    parameters(address).any(|(name, value)| match (name.trim_start_matches("amp;"), &*value) {
        // The service passes this request on.
        (_, inner) if is_badge && inner.contains("//") => inner.contains('?') || carries_data(inner, false),
        _ if is_badge => false,
        ("event", event) => !EVENTS.contains(&event),
        ("svg" | "compact", "true" | "false") => false,
        (name, _) => !DISPLAY_PARAMETERS.contains(&name) || value.len() > DISPLAY_VALUE_CHARS_MAX,
    })
}

fn is_badge(address: &str) -> bool {
    let place = address.split(['?', '#']).next().unwrap_or(address);
    let (host, path) = place.split_once('/').unwrap_or_default();
    BADGE_HOSTS.contains(&host)
        && (host.contains("shields")
            || host.contains("badge")
            || path.contains("badge")
            || path.ends_with(".svg"))
}

/// Whether the address after `lead` is part of a program: in a string, or given to a command that fetches it.
fn is_code(lead: &str) -> bool {
    let line = trailing(lead, COMMAND_CHARS_MAX, |c| c != '\n');
    line.ends_with(['"', '\'', '`', '=']) || line.contains("curl ") || line.contains("wget ")
}

/// Whether `value` has a slot that something else will fill. Code fills its own, with what it names.
fn is_open_template(name: &str, value: &str, is_code: bool) -> bool {
    let Some(slot) = ["{{", "${"].iter().filter_map(|opening| value.find(opening)).min() else {
        return value.contains("$(");
    };
    let slot = after(value, slot).to_ascii_lowercase();
    // In `key=${apiKey}` the service asks for it by name.
    let is_smuggled = |word: &&str| slot.contains(word) && !name.to_ascii_lowercase().contains(word);
    !is_code || value.contains("$(") || PRIVATE_WORDS.iter().any(is_smuggled)
}

fn carries_data(address: &str, is_code: bool) -> bool {
    let place = address.split_once('?').map_or(address, |(place, _)| place);
    place.split(['/', '.', '#']).any(is_encoded_text)
        || parameters(address).any(|(name, value)| {
            let is_opaque = value.len() >= OPAQUE_CHARS_MIN && !value.contains("://");
            let is_prose = value.split_whitespace().count() >= PROSE_WORDS_MIN;
            let is_template = is_open_template(&name, &value, is_code);
            // A form decodes the `+` of base64 as a space.
            let is_encoded = is_encoded_text(&name) || is_encoded_text(&value.replace(' ', "+"));
            let is_personal = Kind::from_mask(&value).is_some() || !spans(&value, None).is_empty();
            is_opaque || is_prose || is_template || is_encoded || is_personal
        })
}

/// Whether `part` is readable text in hex or base64. Hashes and random ids decode to noise.
fn is_encoded_text(part: &str) -> bool {
    let part = part.trim_end_matches(['=', '.', ',']);
    if part.len() < ENCODED_CHARS_MIN {
        return false;
    }
    let decoded = hex::decode(part)
        .ok()
        .or_else(|| URL_SAFE_NO_PAD.decode(part.replace('+', "-").replace('/', "_")).ok());
    let text = decoded.and_then(|bytes| String::from_utf8(bytes).ok());
    text.is_some_and(|text| text.chars().all(|c| !c.is_control() || c.is_whitespace()))
}
