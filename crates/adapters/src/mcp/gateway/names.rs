//! What a server's things are called by the policy, and what by the client.

use sha2::{Digest, Sha256};

/// OpenAI's and Anthropic's models accept so many of `A-Z a-z 0-9 _ -`.
const NAME_CHARS_MAX: usize = 64;
const ALIAS_CHARS_MAX: usize = 24;
const DIGEST_CHARS: usize = 8;
const JOINT: &str = "__";
const URI_SCHEME: &str = "mitr://";

/// By default those of an only server, which change nothing.
#[derive(Default)]
pub(super) struct Names {
    pub(super) server: String,
    /// The server's name as models accept it. It neither holds [`JOINT`] nor ends in `_`.
    alias: String,
}

impl Names {
    pub(super) fn of(server: &str) -> Names {
        let is_plain = fits(server, ALIAS_CHARS_MAX)
            && server.starts_with(|first: char| first.is_ascii_alphabetic())
            && !server.contains(JOINT)
            && !server.ends_with('_');
        let words =
            || server.split(|each: char| !each.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let alias = match words().collect::<Vec<_>>().join("-") {
            _ if is_plain => server.to_owned(),
            kept if kept.starts_with(|first: char| first.is_ascii_alphabetic()) => {
                marked(&kept, server, ALIAS_CHARS_MAX)
            }
            kept => marked(&format!("s{kept}"), server, ALIAS_CHARS_MAX),
        };
        Names { server: server.to_owned(), alias }
    }

    pub(super) fn clashes_with(&self, other: &Names) -> bool {
        let is_within = |one: &Names, other: &Names| one.own_in_policy(&other.server).is_some();
        self.alias == other.alias || is_within(self, other) || is_within(other, self)
    }

    /// For the log, and for errors.
    pub(super) fn about(&self, what: &str) -> String {
        self.joined(&self.server, ": ", what)
    }

    pub(super) fn in_policy(&self, own: &str) -> String {
        self.joined(&self.server, ".", own)
    }

    pub(super) fn own_in_policy<'a>(&self, name: &'a str) -> Option<&'a str> {
        self.after(&self.server, ".", name)
    }

    /// Of a tool or a prompt.
    pub(super) fn shown(&self, own: &str) -> String {
        let room = NAME_CHARS_MAX - JOINT.len() - self.alias.len();
        if self.alias.is_empty() || fits(own, room) {
            return self.joined(&self.alias, JOINT, own);
        }
        let kept: String = own.chars().map(|each| if is_accepted(each) { each } else { '_' }).collect();
        self.joined(&self.alias, JOINT, &marked(&kept, own, room))
    }

    /// The server's own name for it, unless [`Names::shown`] had to change that.
    pub(super) fn own_in_shown<'a>(&self, name: &'a str) -> Option<&'a str> {
        self.after(&self.alias, JOINT, name)
    }

    /// For the id of a task or a request, which another server may use too.
    pub(super) fn tagged(&self, id: &str) -> String {
        self.joined(&self.alias, ":", id)
    }

    pub(super) fn untagged<'a>(&self, id: &'a str) -> Option<&'a str> {
        self.after(&self.alias, ":", id)
    }

    /// For a resource whose URI an earlier server has too.
    pub(super) fn wrapped(&self, uri: &str) -> String {
        format!("{URI_SCHEME}{}/{uri}", self.alias)
    }

    pub(super) fn unwrapped<'a>(&self, uri: &'a str) -> Option<&'a str> {
        uri.strip_prefix(URI_SCHEME)?.strip_prefix(&self.alias)?.strip_prefix('/')
    }

    fn joined(&self, head: &str, joint: &str, rest: &str) -> String {
        if self.server.is_empty() { rest.to_owned() } else { [head, joint, rest].concat() }
    }

    fn after<'a>(&self, head: &str, joint: &str, whole: &'a str) -> Option<&'a str> {
        if self.server.is_empty() { Some(whole) } else { whole.strip_prefix(head)?.strip_prefix(joint) }
    }
}

fn is_accepted(each: char) -> bool {
    each.is_ascii_alphanumeric() || matches!(each, '_' | '-')
}

fn fits(name: &str, room: usize) -> bool {
    name.len() <= room && name.chars().all(is_accepted)
}

/// The start of `kept`, and a digest of `whole` that keeps it apart from others.
fn marked(kept: &str, whole: &str, room: usize) -> String {
    let room = room - DIGEST_CHARS - 1;
    format!("{kept:.room$}-{:.DIGEST_CHARS$}", hex::encode(Sha256::digest(whole)))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_name_is_accepted_by_models_and_leads_to_one_server() {
        let (long, longer) = ("x".repeat(64), "x".repeat(65));
        let words = ["a", "a_", "a__b", "_b", "a b", "a-b", "a/b", "почта", "日本", "7z", &long, &longer];
        let (servers, mut seen) = (words.map(Names::of), HashSet::new());
        for (names, tool) in servers.iter().flat_map(|names| words.map(|tool| (names, tool))) {
            let shown = names.shown(tool);
            assert!(fits(&shown, NAME_CHARS_MAX) && shown.starts_with(char::is_alphabetic), "{shown}");
            let owners: Vec<_> = servers.iter().filter(|it| it.own_in_shown(&shown).is_some()).collect();
            assert_eq!(owners.iter().map(|it| &it.server).collect::<Vec<_>>(), [&names.server]);
            assert!(seen.insert(shown));
        }
        assert_eq!(Names::of("git").shown("git_log"), "git__git_log");
        assert_eq!(Names::default().shown("a.b"), "a.b");
    }
}
