//! Secrets among a command's arguments, given as a list or as one line of text.

use super::stand_in::{is_path, is_stand_in, is_variable, opens_stand_in};
use crate::Kind;
use crate::field::{Field, NAME_BYTES_MAX};
use crate::findings::{Findings, Reach};
use crate::word::{after, before, between, is_one_of, leading};

/// What follows an option's name in a sentence about it.
const PROSE: [&str; 24] = [
    "option",
    "options",
    "flag",
    "argument",
    "parameter",
    "switch",
    "to",
    "is",
    "was",
    "and",
    "or",
    "for",
    "in",
    "with",
    "if",
    "when",
    "not",
    "can",
    "will",
    "must",
    "now",
    "as",
    "the",
    "instead",
];

/// What an option's value is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Takes {
    Secret,
    /// A secret, but only with no space before it, as in `mysql -pSECRET`.
    Attached,
    /// `user:password`.
    Login,
    /// No secret, whatever the option's name suggests.
    Nothing,
}

type Options = &'static [(&'static str, Takes)];

/// The options of a program whose names do not say what they take.
fn options_of(program: &str) -> Option<Options> {
    use Takes::{Attached, Login, Nothing, Secret};
    Some(match program {
        "curl" | "curl.exe" => {
            &[("-u", Login), ("-U", Login), ("--user", Login), ("--proxy-user", Login), ("-b", Secret)]
        }
        "http" | "https" | "xh" => &[("-a", Login)],
        "mysql" | "mysqldump" | "mysqladmin" | "mariadb" | "mariadb-dump" | "7z" => &[("-p", Attached)],
        // `login` is the subcommand of docker, helm, az and others.
        "sshpass" | "login" | "mongo" | "mongosh" | "mongodump" | "mongorestore" => &[("-p", Secret)],
        "redis-cli" => &[("-a", Secret)],
        "sqlcmd" | "zip" | "unzip" | "mosquitto_pub" | "mosquitto_sub" => &[("-P", Secret)],
        "ldapsearch" | "ldapadd" | "ldapmodify" => &[("-w", Secret)],
        "psql" | "pg_dump" | "pg_restore" => &[("--password", Nothing)],
        "docker" | "podman" | "gcloud" => &[("--secret", Nothing)],
        "ssh" | "scp" | "rsync" => &[],
        _ => return None,
    })
}

/// Reads a command's words in order.
#[derive(Clone, Copy, Default)]
pub(crate) struct Command<'a> {
    /// Those of the last program that was named.
    options: Options,
    /// The last word, if it was an option with no value in it.
    open: Option<&'a str>,
}

impl<'a> Command<'a> {
    pub(crate) fn of(program: &'a str) -> Self {
        let mut command = Self::default();
        command.read(program);
        command
    }

    /// This command, or `program` if this one is not known.
    pub(crate) fn or(self, program: &'a str) -> Self {
        if self.options.is_empty() { Self::of(program) } else { self }
    }

    /// Takes the next word, and says where a secret starts in it. The secret runs to the word's end.
    pub(crate) fn read(&mut self, word: &'a str) -> Option<usize> {
        let open = self.open.take();
        let secret = open.filter(|_| !is_option(word) || is_dashed_password(word));
        let secret = secret.and_then(|option| self.value(option, word, false));
        if secret.is_some() {
            return secret;
        }
        if !is_option(word) {
            let program = word.rsplit('/').next().filter(|_| !word.contains("//"));
            self.options = program.and_then(options_of).unwrap_or(self.options);
            return None;
        }
        let short = before(word, 2);
        let (option, start) = match word.split_once('=') {
            _ if word.len() > 2 && self.takes(short).is_some() => (short, 2),
            Some((option, _)) => (option, option.len() + 1),
            None => (word, word.len()),
        };
        self.open = (start == word.len()).then_some(option);
        Some(start + self.value(option, after(word, start), true)?)
    }

    fn takes(&self, option: &str) -> Option<Takes> {
        // `curl -su` ends in `-u`.
        let is_cluster = option.len() <= 6 && !option.starts_with("--");
        let fits = |own: &str| own == option || (is_cluster && own == "-u" && option.ends_with('u'));
        self.options.iter().find(|(own, _)| fits(own)).map(|(_, takes)| *takes)
    }

    fn value(&self, option: &str, value: &str, is_attached: bool) -> Option<usize> {
        if value.is_empty() {
            return None;
        }
        let is_auth = || (option == "--auth" && value.contains(':')).then_some(Takes::Login);
        let start = match self.takes(option).or_else(is_auth) {
            Some(Takes::Secret) => 0,
            // `find mysql -print` and `docker run --name mysql -p3306:3306` start no client.
            Some(Takes::Attached) if ["rint", "rune", "ath", "erm"].contains(&value) => return None,
            Some(Takes::Attached) if is_attached && !is_ports(value) => 0,
            Some(Takes::Attached | Takes::Nothing) => return None,
            // Some APIs take their key as the user, with no password.
            Some(Takes::Login) if value.ends_with(':') => return (!value.starts_with('$')).then_some(0),
            Some(Takes::Login) => value.find(':')? + 1,
            // OpenSSL's way to say that the password itself follows.
            None if option.starts_with("-pass") && value.contains(':') => {
                value.starts_with("pass:").then_some("pass:".len())?
            }
            None if Field::names_secret(option, value) => 0,
            None => return setting(value).filter(|_| !matches!(option, "-m" | "-c" | "--message")),
        };
        let secret = after(value, start);
        (!is_stand_in(secret) && !is_path(secret)).then_some(start)
    }
}

fn is_option(word: &str) -> bool {
    word.starts_with('-') && word.trim_start_matches('-').starts_with(|c: char| c.is_ascii_alphabetic())
}

/// A password can start with a dash.
fn is_dashed_password(word: &str) -> bool {
    !word.starts_with("--")
        && word.len() > 6
        && word.contains(|c: char| c.is_ascii_digit())
        && !word.contains('=')
}

fn is_ports(value: &str) -> bool {
    value.contains(':') && value.bytes().all(|byte| byte.is_ascii_digit() || b":.".contains(&byte))
}

/// Where the secret starts in `db.password=…` or `X-Api-Key: …`.
fn setting(word: &str) -> Option<usize> {
    let name = leading(word, NAME_BYTES_MAX, |c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    let rest = after(word, name.len());
    let value =
        rest.strip_prefix('=').or_else(|| rest.strip_prefix(':').filter(|_| is_header(name)))?.trim_start();
    let is_code = value.starts_with('=') || (value.contains('(') && value.ends_with([')', ',', ';']));
    (!is_code && Field::names_secret(name, value)).then(|| word.len() - value.len())
}

fn is_header(name: &str) -> bool {
    name.contains('-') || is_one_of(name, &["authorization", "cookie", "apikey"])
}

/// The same for an item of a list of variables or headers, where no option says that it is a setting.
pub(crate) fn listed_setting(item: &str) -> Option<usize> {
    let name = leading(item, NAME_BYTES_MAX, |c| c != '=' && c != ':');
    (is_variable(name) || is_header(name)).then(|| setting(item))?
}

fn parts_words(byte: u8) -> bool {
    matches!(byte, 0..=b' ' | b'"' | b'\'' | b'`' | b'\\' | b';' | b'|')
}

/// Finds the secrets of the commands in `text`, also of those that code spells as a list.
pub(super) fn find(text: &str, found: &mut Findings) {
    let bytes = text.as_bytes();
    let opens_option =
        |at: usize| at.checked_sub(1).and_then(|at| bytes.get(at)).is_none_or(|byte| parts_words(*byte));
    if !text
        .match_indices('-')
        .any(|(at, _)| opens_option(at) && is_option(leading(after(text, at), 3, |_| true)))
    {
        return;
    }
    let mut command = Command::default();
    let mut at = 0;
    while let Some(start) = next_word(text, at) {
        let gap = between(text, at, start);
        let quote = gap.chars().next_back().filter(|c| "\"'".contains(*c));
        at = start + after(text, start).bytes().take_while(|byte| !parts_words(*byte)).count();
        if gap != " " {
            if ends_command(gap) {
                command = Command::default();
            } else if gap.contains(',') && quote.is_none() || (gap.len() > 1 && gap.trim().is_empty()) {
                // A variable in a list, or the next column of a help text.
                command.open = None;
            }
        }
        if let Some(end) = quote.and_then(|_| quoted_secret(text, gap, start, command, found)) {
            (at, command.open) = (end, None);
            continue;
        }
        let word = between(text, start, at);
        let Some(secret) = command.read(word).map(|offset| after(word, offset)) else { continue };
        let start = at - secret.len();
        let secret =
            if quote.is_some() { secret } else { secret.trim_end_matches([',', '.', ')', ']', ':']) };
        // `--password PASSWORD` is a usage line.
        let is_label = secret.chars().all(|c| (c.is_alphabetic() && !c.is_lowercase()) || "_-=".contains(c));
        if !is_label
            && !opens_stand_in(secret)
            && !PROSE.contains(&secret)
            && !secret.starts_with(['&', '>', '(', '#'])
        {
            let may_be_prose =
                start == at - word.len() && secret.chars().all(|c| c.is_alphabetic() || c == '-');
            found.push(
                Kind::Secret,
                start..start + secret.len(),
                Reach::journal_only_if(may_be_prose || secret.starts_with('$')),
            );
        }
    }
}

/// Where the next word starts. The commas of a list and the dashes of YAML are no words.
fn next_word(text: &str, from: usize) -> Option<usize> {
    let rest = text.as_bytes().get(from..)?;
    let starts = |(at, byte): (usize, &u8)| match byte {
        b',' => false,
        b'-' => rest.get(at + 1) != Some(&b' '),
        _ => !parts_words(*byte),
    };
    Some(from + rest.iter().enumerate().position(starts)?)
}

fn ends_command(gap: &str) -> bool {
    gap.contains([';', '|', '`']) || (gap.contains('\n') && !gap.contains(['\\', ',', '-']))
}

/// Reads an option's value from `start` to the quote that closes it. Says where it ends, if it holds a secret.
fn quoted_secret<'a>(
    text: &'a str,
    gap: &str,
    start: usize,
    command: Command<'a>,
    found: &mut Findings,
) -> Option<usize> {
    let (option, quote) = (command.open?, gap.chars().next_back()?);
    let quoted = leading(after(text, start), usize::MAX, |c| c != quote && c != '\n');
    let value = quoted.trim_end_matches('\\');
    // In `get("--password")` the quote closes the option's name.
    if value.starts_with([')', ']', '}', ':']) || !after(text, start + quoted.len()).starts_with(quote) {
        return None;
    }
    let offset = if gap.len() == 1 { command.value(option, value, true) } else { { command }.read(value) }?;
    let reach = Reach::journal_only_if(after(value, offset).starts_with(['$', '{', '%']));
    found.push(Kind::Secret, start + offset..start + value.len(), reach);
    Some(start + value.len())
}
