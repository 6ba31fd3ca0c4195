//! API keys, tokens, passwords and private keys.

mod code;
mod command;
mod named;
mod paired;
mod stand_in;

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

pub(crate) use self::command::{Command, listed_setting};
use self::stand_in::opens_stand_in;
pub(crate) use self::stand_in::{is_another_name, is_path, is_stand_in, is_variable};
use crate::Kind;
use crate::findings::{Findings, Reach};
use crate::word::{after, before, between, is_letter, leading, trailing};

/// No secret that is one bare word is shorter.
pub(crate) const BARE_BYTES_MIN: usize = 20;
/// How much of a candidate is read to judge it. Only a secret is read further, so the search stays linear.
const JUDGED_CHARS_MAX: usize = 64;
/// The most that stands between a name and its value, as in `": "`.
const SIGN_BYTES_MAX: usize = 8;
const TOKEN_CHARS_MIN: usize = 16;

#[derive(Clone, Copy)]
enum Form {
    /// A vendor's prefix, then at least so many characters.
    Prefixed(usize),
    /// The dot before a JSON Web Token's claims.
    Jwt,
    /// The middle of a Telegram bot's token.
    Telegram,
    Pem,
    /// An HTTP authentication scheme.
    Scheme,
    /// A URL, which may hold `user:password@`.
    Url,
    /// The end of a name that a value may follow.
    Named,
    /// What stands right before a secret, which has at least so many characters.
    Lead(usize),
    /// The name of a card's short code.
    Code,
}

const TRIGGERS: &[(Form, &[&str])] = &[
    (
        Form::Prefixed(16),
        &["AKIA", "ASIA", "sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_", "glpat-"],
    ),
    (Form::Prefixed(16), &["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-", "sk-", "mitr_"]),
    (Form::Prefixed(20), &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "GOCSPX-", "ya29.", "SG."]),
    (
        Form::Prefixed(30),
        &["AIza", "hf_", "npm_", "pypi-", "dop_v1_", "shpat_", "gsk_", "xai-", "AQVN", "y0_"],
    ),
    (Form::Prefixed(30), &["AGE-SECRET-KEY-", "hvs.", "ntn_", "dckr_pat_"]),
    (Form::Jwt, &[".eyJ"]),
    (Form::Telegram, &[":AA"]),
    (Form::Pem, &["-----BEGIN "]),
    (Form::Scheme, &["Bearer ", "bearer ", "Basic "]),
    (Form::Url, &["://"]),
    (Form::Named, &["assword", "ASSWORD", "asswd", "assphrase", "ароль", "АРОЛЬ", "ecret", "ECRET"]),
    (Form::Named, &["oken", "OKEN", "окен", "key", "Key", "KEY", "uthorization", "ookie"]),
    // The longest match wins, and `_PASS` starts before `ASSWORD`.
    (Form::Named, &["_PWD", "_PASS", "_PASSWORD", "_PASSWD"]),
    (Form::Lead(4), &[";Pwd=", ";PWD=", ";pwd=", "_PASS=", "_PASS: "]),
    (
        Form::Lead(20),
        &[
            "hooks.slack.com/services/",
            "discord.com/api/webhooks/",
            "?key=",
            "&key=",
            "ключ API: ",
            "API-ключ: ",
        ],
    ),
    (Form::Code, &["CVV", "CVC", "cvv", "cvc", "PIN", "ПИН", "пин-код"]),
];

#[expect(clippy::expect_used, reason = "the patterns are constants")]
static SEARCH: LazyLock<(AhoCorasick, Vec<Form>)> = LazyLock::new(|| {
    let (forms, patterns): (Vec<Form>, Vec<&str>) =
        TRIGGERS.iter().flat_map(|(form, patterns)| patterns.iter().map(|pattern| (*form, *pattern))).unzip();
    let mut builder = AhoCorasick::builder();
    builder.match_kind(MatchKind::LeftmostLongest).kind(Some(AhoCorasickKind::DFA));
    (builder.build(patterns).expect("valid patterns"), forms)
});

/// Where a secret is, and where it is masked.
type Secret = (Range<usize>, Reach);

pub(crate) fn find(text: &str, found: &mut Findings) {
    let (search, forms) = &*SEARCH;
    let (mut taken_to, mut doubted_to) = (0, 0);
    for hit in search.find_iter(text) {
        let Some(form) = forms.get(hit.pattern().as_usize()).filter(|_| hit.start() >= taken_to) else {
            continue;
        };
        let sure = |place: Option<Range<usize>>| place.map(|place| (place, Reach::Everywhere));
        let secret = match form {
            Form::Prefixed(chars_min) => sure(prefixed(text, hit.range(), *chars_min)),
            Form::Jwt => sure(jwt(text, hit.start())),
            Form::Telegram => sure(telegram(text, hit.start())),
            Form::Pem => sure(pem(text, hit.range())),
            Form::Scheme => sure(credentials(text, hit.end())),
            Form::Url => sure(url_password(text, hit.end())),
            // What a call keeps may hold a vendor's key, so only the search for names skips it.
            Form::Named if hit.start() < doubted_to => None,
            Form::Named => named::secret(text, hit.end()).or_else(|| paired::secret(text, hit.end())),
            Form::Lead(chars_min) => sure(led(text, hit.end(), *chars_min)),
            Form::Code => sure(card_code(text, hit.range())),
        };
        if let Some((place, reach)) = secret {
            // A record's value may stand well after its name, and what lies between is still to be read.
            if place.start <= hit.end() + SIGN_BYTES_MAX {
                *(if reach == Reach::Everywhere { &mut taken_to } else { &mut doubted_to }) = place.end;
            } else {
                doubted_to = place.end;
            }
            found.push(Kind::Secret, place, reach);
        }
    }
    command::find(text, found);
}

fn is_key_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// Where the token at `start` ends, less the full stop of its sentence.
fn token_end(text: &str, start: usize, also: &str) -> usize {
    start
        + leading(after(text, start), usize::MAX, |c| is_key_char(c) || also.contains(c))
            .trim_end_matches('.')
            .len()
}

/// Tells a key from a name in code or a slug such as `sk-learn-compatible-model`.
fn looks_random(text: &str) -> bool {
    let has_long_part = text.split(['-', '_', '.']).any(|part| part.len() >= TOKEN_CHARS_MIN);
    let capitals = text.bytes().filter(u8::is_ascii_uppercase).count();
    has_long_part || text.bytes().filter(u8::is_ascii_digit).count() >= 3 || capitals >= 3
}

fn prefixed(text: &str, prefix: Range<usize>, chars_min: usize) -> Option<Range<usize>> {
    let starts_word = match before(text, prefix.start).as_bytes() {
        [.., b'\\', _] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    };
    let prefix_text = between(text, prefix.start, prefix.end);
    let also = if prefix_text.ends_with('.') { "." } else { "" };
    let tail = leading(after(text, prefix.end), JUDGED_CHARS_MAX, |c| is_key_char(c) || also.contains(c));
    // `ASIA_PACIFIC_REGION_NAME` is no AWS key.
    let fits = !matches!(prefix_text, "AKIA" | "ASIA")
        || tail.bytes().take(16).all(|byte| byte.is_ascii_alphanumeric());
    (starts_word && fits && tail.len() >= chars_min && looks_random(tail))
        .then(|| prefix.start..token_end(text, prefix.end, also))
}

fn jwt(text: &str, dot: usize) -> Option<Range<usize>> {
    let word = trailing(before(text, dot), usize::MAX, is_key_char);
    let header = word.len() - word.find("eyJ")?;
    Some(dot - header..token_end(text, dot, "."))
}

fn telegram(text: &str, colon: usize) -> Option<Range<usize>> {
    let bot = trailing(before(text, colon), 12, |c| c.is_ascii_digit());
    let key = leading(after(text, colon + 1), JUDGED_CHARS_MAX, is_key_char);
    (bot.len() >= 8 && key.len() >= 34).then(|| colon - bot.len()..token_end(text, colon + 1, ""))
}

/// A private key's block. One that was cut short runs to the end of the text.
fn pem(text: &str, begin: Range<usize>) -> Option<Range<usize>> {
    let label = leading(after(text, begin.end), JUDGED_CHARS_MAX, |c| c.is_ascii_alphanumeric() || c == ' ');
    if !label.contains("PRIVATE KEY") || !starts_with_key(after(text, begin.end + label.len())) {
        return None;
    }
    let footer =
        after(text, begin.end).split_once("-----END ").and_then(|(_, footer)| footer.split_once("-----"));
    Some(begin.start..text.len() - footer.map_or(0, |(_, rest)| rest.len()))
}

/// Whether a key follows a block's first line. Code that reads keys names that line alone.
fn starts_with_key(rest: &str) -> bool {
    let rest = leading(rest, 4 * JUDGED_CHARS_MAX, |_| true).trim_start_matches('-');
    let body = rest.split("-----").next().unwrap_or_default();
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/=".contains(c);
    let next_line = body.trim_start_matches('\r').strip_prefix('\n').or_else(|| body.strip_prefix("\\n"));
    next_line.is_some_and(|line| line.starts_with(is_base64))
        || body.trim_start().starts_with("MI")
        || body.contains(": ") && body.contains("Proc-Type")
        || body.split(|c| !is_base64(c)).any(|part| part.len() >= 2 * TOKEN_CHARS_MIN)
}

fn credentials(text: &str, start: usize) -> Option<Range<usize>> {
    const ALSO: &str = ".~+/=";
    let token = leading(after(text, start), JUDGED_CHARS_MAX, |c| is_key_char(c) || ALSO.contains(c));
    let is_mixed = token.contains(|c: char| c.is_ascii_digit() || c == '=')
        || (token.bytes().filter(u8::is_ascii_uppercase).count() >= 4 && !token.contains('_'));
    (token.len() >= 12 && is_mixed).then(|| start..token_end(text, start, ALSO))
}

fn url_password(text: &str, start: usize) -> Option<Range<usize>> {
    let authority = leading(after(text, start), usize::MAX, |c| !c.is_whitespace() && !"/?\"<>".contains(c));
    let (user, password) = authority.rsplit_once('@')?.0.split_once(':')?;
    let start = start + user.len() + 1;
    (!password.is_empty() && !opens_stand_in(password)).then_some(start..start + password.len())
}

fn is_unquoted(c: char) -> bool {
    !c.is_whitespace() && !"\"'&,;".contains(c)
}

fn led(text: &str, start: usize, chars_min: usize) -> Option<Range<usize>> {
    let value = leading(after(text, start), JUDGED_CHARS_MAX, is_unquoted);
    let is_key = chars_min < TOKEN_CHARS_MIN || (looks_random(value) && !value.contains('.'));
    (value.len() >= chars_min && is_key && !opens_stand_in(value))
        .then(|| start..start + leading(after(text, start), usize::MAX, is_unquoted).len())
}

fn card_code(text: &str, name: Range<usize>) -> Option<Range<usize>> {
    let rest = after(text, name.end);
    let rest = ["2", "-код", " code"].iter().find_map(|more| rest.strip_prefix(more)).unwrap_or(rest);
    let sign = leading(rest, 6, |c| " :=\"-is".contains(c));
    let code = leading(after(rest, sign.len()), 7, |c| c.is_ascii_alphanumeric());
    let start = text.len() - rest.len() + sign.len();
    let is_code = (3..=6).contains(&code.len()) && code.bytes().all(|byte| byte.is_ascii_digit());
    (is_code && !sign.is_empty() && !before(text, name.start).ends_with(is_letter))
        .then_some(start..start + code.len())
}
