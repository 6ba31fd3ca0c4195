//! What a field's name says about its value.

use crate::Kind;
use crate::cue::Cue;
use crate::findings::{Reach, Use};
use crate::secret::{is_path, is_stand_in, is_variable};
use crate::word::{Lower, after, before, is_letter, is_one_of};

/// A name is judged by its last words, so a long one costs no more than a short one.
const WORDS_READ_MAX: usize = 4;
/// A longer text is no name for a value that stands apart from it.
pub(crate) const NAME_BYTES_MAX: usize = 64;
/// Words that make a secret's name the name of a switch, as in `--no-password` or `REQUIRE_TOKEN`.
const SWITCHES: [&str; 14] = [
    "no", "ask", "prompt", "require", "use", "has", "is", "show", "hide", "skip", "allow", "enable",
    "forgot", "max",
];
/// Under a name such as `token`, a shorter value is more likely a currency or a label.
const OPAQUE_CHARS_MIN: usize = 16;
/// Wallet addresses are at least this long.
const WALLET_CHARS_MIN: usize = 26;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Field {
    #[default]
    Plain,
    /// The name counts as a word that stands before the value.
    Cue(Cue),
    /// An id or a reading, whose digits can pass a checksum by chance.
    Id,
    Password,
    /// A secret if the value is long and opaque.
    Token,
    /// A name such as `STRIPE_KEY`, which keys that are no secrets have too.
    Key,
    Name,
    Address,
}

impl Field {
    pub(crate) fn of(name: &str) -> Self {
        let mut words = words_backwards(name).take(WORDS_READ_MAX).map(Lower::of);
        let mut next = words.next();
        let mut is_head = true;
        while let Some(word) = next {
            next = words.next();
            let (first, word) = (next.as_ref().map_or("", Lower::as_str), word.as_str());
            let whole = if is_head {
                Self::whole(first, word).or_else(|| Self::variable(name, first, word))
            } else {
                None
            };
            if let Some(field) = whole.or_else(|| Self::cue(first, word)) {
                return field;
            }
            is_head &= matches!(word, "line" | "value" | "регистрации" | "проживания" | "доставки")
                || matches!(word, "prod" | "production" | "staging" | "dev" | "confirmation" | "base");
        }
        Self::Plain
    }

    /// The field of `value` under a name that is no key of it, but an option, a variable or a header.
    pub(crate) fn apart(name: &str, value: &str) -> Self {
        let is_name = name.len() <= NAME_BYTES_MAX
            && name.bytes().filter(|byte| *byte == b' ').count() < WORDS_READ_MAX;
        let is_ticker = value.len() <= 5 && value.bytes().all(|byte| byte.is_ascii_uppercase());
        let field = match name.trim_start_matches('-') {
            _ if !is_name => Self::Plain,
            // ffmpeg counts its passes.
            "pass" | "pwd" | "pw" if value.len() > 1 => Self::Password,
            _ => Self::of(name),
        };
        match field {
            Self::Password | Self::Token | Self::Key
                if is_path(value) || words_backwards(name).skip(1).any(|word| is_one_of(word, &SWITCHES)) =>
            {
                Self::Plain
            }
            Self::Token if !is_ticker && !value.starts_with("0x") => Self::Password,
            _ => field,
        }
    }

    pub(crate) fn names_secret(name: &str, value: &str) -> bool {
        Self::apart(name, value).kind_of(value, Use::Call) == Some(Kind::Secret)
    }

    /// Words that name a secret only at the end of a variable's name: `first_pass` is none.
    fn variable(name: &str, first: &str, head: &str) -> Option<Self> {
        match (first, head) {
            ("" | "public" | "pub" | "idempotency" | "cache" | "partition" | "old" | "first" | "last", _) => {
                None
            }
            (_, "pass" | "pwd" | "pw") if is_variable(name) => Some(Self::Password),
            (_, "key" | "pat" | "auth") if is_variable(name) => Some(Self::Key),
            _ => None,
        }
    }

    /// The field of a value under `key`, inside this one: `passport.number` is still about a passport.
    pub(crate) fn child(self, key: &str) -> Self {
        match (Self::of(key), self) {
            (Self::Plain, Self::Id | Self::Cue(Cue::Reference | Cue::Other | Cue::Contact)) => Self::Plain,
            // These say where a secret is kept: `{"secret": {"secretName": "db"}}`.
            (Self::Plain, Self::Password | Self::Token | Self::Key)
                if is_one_of(last_word(key), &["name", "from", "file", "path", "type"]) =>
            {
                Self::Plain
            }
            (Self::Plain, parent) => parent,
            (own, _) => own,
        }
    }

    fn cue(first: &str, word: &str) -> Option<Self> {
        let cue = Cue::of_pair(first, word).or_else(|| Cue::of(word)).filter(|cue| *cue != Cue::Payment)?;
        Some(match cue {
            Cue::Other if Cue::of(first) == Some(Cue::Reference) => Self::Cue(Cue::Reference),
            // `text` and `message` hold prose; their names say nothing of the numbers in it.
            Cue::Contact | Cue::Line if word != "contact" && word != "number" => Self::Plain,
            _ => Self::Cue(cue),
        })
    }

    fn whole(first: &str, head: &str) -> Option<Self> {
        Some(match (first, head) {
            (
                _,
                "password" | "passwd" | "passphrase" | "пароль" | "cvv" | "cvc" | "apikey" | "authorization",
            )
            | ("" | "card", "pin")
            | ("db" | "smtp" | "admin" | "user" | "root" | "mysql" | "redis" | "proxy", "pass" | "pwd")
            | (_, "storepass" | "keypass" | "requirepass" | "bearer" | "clientsecret" | "secretkey")
            | (_, "accesstoken" | "authtoken" | "apitoken")
            | ("client" | "api" | "app" | "webhook", "secret")
            | (
                "api" | "private" | "secret" | "access" | "signing" | "master" | "encryption"
                | "subscription",
                "key",
            )
            | ("access" | "refresh" | "auth" | "api" | "bearer" | "bot", "token")
            | ("seed" | "recovery", "phrase") => Self::Password,
            (
                "page" | "next" | "continuation" | "pagination" | "cursor" | "sync" | "progress"
                | "idempotency" | "client" | "from" | "to",
                "token",
            ) => Self::Plain,
            (_, "token" | "токен" | "cookie" | "credential" | "credentials") | ("account", "key") => {
                Self::Token
            }
            (_, "secret") => Self::Password,
            (
                _,
                "id" | "ids" | "gid" | "uid" | "pid" | "oid" | "guid" | "timestamp" | "ts" | "seq" | "seed",
            )
            | (_, "nonce" | "hash" | "inode" | "offset" | "cursor" | "size" | "sizes" | "bytes" | "count")
                if !matches!(Cue::of(first), Some(Cue::Card | Cue::Reference))
                    && Cue::of_pair(first, head).is_none() =>
            {
                Self::Id
            }
            // `PGPASSWORD`
            _ if head.ends_with("password") && head != "nopassword" => Self::Password,
            (
                "first" | "last" | "middle" | "given" | "family" | "maiden" | "full" | "legal" | "customer"
                | "patient" | "person" | "passenger" | "employee" | "holder" | "cardholder" | "contact"
                | "recipient",
                "name",
            )
            | (_, "firstname" | "lastname" | "fullname" | "surname" | "patronymic" | "cardholder" | "fio")
            | (_, "фио" | "фамилия" | "имя" | "отчество") => Self::Name,
            (
                "ip" | "mac" | "email" | "mail" | "wallet" | "contract" | "server" | "host" | "listen"
                | "bind" | "remote" | "memory" | "cell" | "range",
                "address",
            ) => Self::Plain,
            (_, "address" | "addresses" | "street" | "адрес" | "улица") => Self::Address,
            _ => return None,
        })
    }

    /// The kind that all of `value` is, by this field's name alone.
    pub(crate) fn kind_of(self, value: &str, usage: Use) -> Option<Kind> {
        let is_one_word = || !value.contains(char::is_whitespace);
        let kind = match self {
            Self::Plain | Self::Id | Self::Cue(_) => return None,
            Self::Password | Self::Token | Self::Key if is_stand_in(value) => return None,
            Self::Password => Kind::Secret,
            Self::Key
                if usage == Use::Call || !is_one_word() || !value.contains(|c: char| c.is_ascii_digit()) =>
            {
                return None;
            }
            Self::Token | Self::Key if value.len() < OPAQUE_CHARS_MIN || value.starts_with("0x") => {
                return None;
            }
            Self::Token | Self::Key => Kind::Secret,
            // A repository's `full_name` is `owner/name`.
            Self::Name if is_one_word() && value.contains('/') => return None,
            Self::Name => Kind::Name,
            Self::Address
                if is_one_word()
                    && value.is_ascii()
                    && (value.contains(['.', ':', '@', '/']) || value.len() >= WALLET_CHARS_MIN) =>
            {
                return None;
            }
            Self::Address => Kind::Address,
        };
        (!value.trim().is_empty() && Kind::from_mask(value).is_none()).then_some(kind)
    }

    /// Whether the name speaks for personal data or a secret, and not against.
    pub(crate) fn is_personal(self) -> bool {
        !matches!(self, Self::Plain | Self::Id | Self::Cue(Cue::Reference | Cue::Other))
    }

    /// Whether the name can make a short number personal data.
    pub(crate) fn speaks_for_numbers(self) -> bool {
        !matches!(self.as_cue(), None | Some(Cue::Account | Cue::Reference | Cue::Other))
    }

    pub(crate) fn as_cue(self) -> Option<Cue> {
        match self {
            Self::Cue(cue) => Some(cue),
            Self::Id => Some(Cue::Other),
            _ => None,
        }
    }
}

/// If `key` is one whose value names another entry's value, how far that name can be trusted.
pub(crate) fn holds_name(key: &str) -> Option<Reach> {
    match Lower::of(last_word(key)).as_str() {
        "name" | "key" | "k" | "header" | "field" | "variable" | "var" | "env" | "param" | "parameter"
        | "option" | "flag" | "setting" | "property" | "attribute" => Some(Reach::Everywhere),
        "id" | "label" | "type" | "path" | "selector" | "element" | "column" => Some(Reach::JournalOnly),
        _ => None,
    }
}

pub(crate) fn last_word(name: &str) -> &str {
    words_backwards(name).next().unwrap_or_default()
}

/// The words of `snake_case`, `kebab-case`, `camelCase` or plain text, last first.
fn words_backwards(name: &str) -> impl Iterator<Item = &str> {
    let mut rest = name;
    std::iter::from_fn(move || {
        rest = rest.trim_end_matches(|c| !is_letter(c));
        let mut start = rest.len();
        let (mut has_lower, mut has_upper) = (false, false);
        for (at, c) in rest.char_indices().rev() {
            let is_upper = c.is_uppercase();
            if !is_letter(c) || (has_upper && (has_lower || !is_upper)) {
                break;
            }
            has_lower |= !is_upper;
            has_upper |= is_upper;
            start = at;
        }
        let word = after(rest, start);
        rest = before(rest, start);
        (!word.is_empty()).then_some(word)
    })
}
