//! From words to paths and hosts.

use std::rc::Rc;

use super::{Scope, WORD_FUEL, Walk};
use crate::catalogue::Role;
use crate::glob::{has_wildcard, overlap, starts};
use crate::word::{ANY, ONE, UNKNOWN_WORD, is_reserved, is_unknown, span, spelt};
use crate::{Effect, Step};

const MAX_PATH_BYTES: usize = 4096;
const DEVICES: [&str; 8] = ["null", "zero", "random", "urandom", "tty", "stdin", "stdout", "stderr"];

/// `None` unless it is absolute.
pub fn normalised(path: &str) -> Option<String> {
    (path.starts_with('/') && !path.contains(is_reserved)).then(|| joined(path.split('/')))
}

fn joined<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut kept = Vec::new();
    for name in names {
        match name {
            "" | "." => {}
            // `**` may be no folder at all.
            ".." => while kept.pop() == Some("**") {},
            _ => kept.push(name),
        }
    }
    format!("/{}", kept.join("/"))
}

/// The paths that a word may name: two if it has a glob such as `.*`, which older shells match with `..`.
pub fn resolve(word: &str, folder: Option<&str>, home: &str) -> Option<Vec<String>> {
    if is_unknown(word) || word.contains('\n') || word.len() > MAX_PATH_BYTES {
        return None;
    }
    // Many programs expand a tilde that the shell has left.
    let (start, word) = match word.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => (home, rest),
        Some(_) => return None,
        None if word.starts_with('/') => ("/", word),
        None => (folder?, word),
    };
    let may_be_parent = |name: &str| {
        let rest = name.strip_prefix('.').unwrap_or("name");
        rest.contains([ANY, ONE]) && matches!(&*rest.replace(ANY, "").replace(ONE, "."), "" | ".")
    };
    let mut words = vec![spelt(word)];
    if word.split('/').any(may_be_parent) {
        let names = word.split('/').map(|name| if may_be_parent(name) { ".." } else { name });
        words.push(spelt(&names.collect::<Vec<_>>().join("/")));
    }
    let paths = words.iter().map(|word| joined(start.split('/').chain(word.split('/'))));
    start.starts_with('/').then(|| paths.collect())
}

/// The rest of `path`, if it is `folder` or lies in it.
pub fn within<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/')).filter(|_| folder.starts_with('/'))?;
    rest.strip_prefix('/').or(rest.is_empty().then_some(rest))
}

/// The host of `scheme://host/…` or `user@host:…`, and also of a bare `host/…` if `is_bare`.
fn host(word: &str, is_bare: bool) -> Option<String> {
    let word = spelt(word);
    let (address, is_address) = match word.split_once("://") {
        Some((scheme, rest)) => (rest, scheme.chars().all(|it| it.is_ascii_alphanumeric() || it == '+')),
        None => {
            (word.as_str(), word.split_once(':').is_some_and(|(it, _)| it.contains('@') && !it.contains('/')))
        }
    };
    let authority = span(address, |it| !"/?#".contains(it)).0;
    let name = authority.rsplit('@').next()?;
    let name =
        name.split_inclusive(']').next().filter(|it| it.starts_with('[')).or(name.split(':').next())?;
    let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || "-._[]:".contains(it));
    let is_clear = is_plain && !name.is_empty() && !authority.contains(['\\', '…', ' ']);
    (is_clear && (is_address || is_bare)).then(|| name.trim_end_matches('.').to_ascii_lowercase())
}

impl Walk<'_> {
    pub(super) fn paths(&mut self, word: &str, scope: Scope) -> Step<Option<Vec<String>>> {
        let folder = scope.world.folder.as_deref();
        self.spend(WORD_FUEL + word.len() + folder.map_or(0, str::len))?;
        Ok(resolve(word, folder, self.place.home))
    }

    /// The folder that the word names. To enter it counts as reading it, since programs then do so unasked.
    pub(super) fn enter(&mut self, word: &str, scope: Scope) -> Step<Option<Rc<str>>> {
        let paths = self.paths(word, scope)?.unwrap_or_default();
        let folder = paths.first().filter(|_| paths.len() == 1).map(|path| path.as_str().into());
        self.note(scope.part, |part| part.reads.extend(paths));
        Ok(folder)
    }

    /// Notes that the part reads, writes or deletes what the word names, and gives those paths.
    pub(super) fn touch(&mut self, role: Role, word: &str, scope: Scope) -> Step<Vec<String>> {
        if word.is_empty() || word == "-" && matches!(role, Role::Read | Role::Write) {
            return Ok(Vec::new());
        }
        let Some(mut paths) = self.paths(word, scope)? else {
            self.raise(scope.part, Effect::Unknown, "uses a path that is not known until it runs");
            return Ok(Vec::new());
        };
        if matches!(role, Role::Read | Role::Write) {
            paths.retain(|path| !self.is_device(path, scope.part));
        }
        for path in &paths {
            let is_many = role == Role::Erase || role == Role::Delete && has_wildcard(path);
            if is_many && !self.is_disposable(path) {
                self.raise(scope.part, Effect::Discard, "deletes files that may not be saved anywhere");
            } else if role == Role::Move && self.may_hold_project(path) {
                self.raise(scope.part, Effect::Discard, "moves the whole project");
            } else if role != Role::Read {
                self.raise(
                    scope.part,
                    Effect::Edit,
                    (role != Role::Write).then_some("moves or deletes files"),
                );
            }
            self.note(scope.part, |part| {
                part.reads.extend(matches!(role, Role::Read | Role::Move).then(|| path.clone()));
                part.writes.extend((role == Role::Write).then(|| path.clone()));
                part.deletes.extend((!matches!(role, Role::Read | Role::Write)).then(|| path.clone()));
            });
        }
        Ok(paths)
    }

    /// Whether the path is no file. Bash opens a connection for `/dev/tcp/HOST/PORT`.
    fn is_device(&mut self, path: &str, part: usize) -> bool {
        let Some(name) = path.strip_prefix("/dev/") else { return false };
        if let Some(address) = name.strip_prefix("tcp/").or(name.strip_prefix("udp/")) {
            self.raise(part, Effect::Publish, "opens a network connection");
            self.note(part, |part| part.hosts.extend(host(address, true)));
            return true;
        }
        DEVICES.contains(&name) || name.strip_prefix("fd/").is_some_and(|it| it.parse::<u32>().is_ok())
    }

    /// A word of no known use may name a host or files, as do `HEAD:.env`, `@body.json` and `a.py::test`.
    pub(super) fn argument(&mut self, word: &str, scope: Scope) -> Step<()> {
        if let Some(host) = host(word, false) {
            self.note(scope.part, |part| part.hosts.extend([host]));
        } else if !word.contains(|it: char| it.is_whitespace() || "%\"'|()^$!\\".contains(it)) {
            for piece in word.split([':', '=', ',', '@', '<']).filter(|it| it.contains(['/', '.', '~'])) {
                let paths = self.paths(piece, scope)?.unwrap_or_default();
                let paths: Vec<_> = paths.into_iter().filter(|it| !self.is_device(it, scope.part)).collect();
                self.note(scope.part, |part| part.reads.extend(paths));
            }
        }
        Ok(())
    }

    pub(super) fn reach(&mut self, word: &str, scope: Scope) -> Step<()> {
        let scheme = word.split_once(':').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("file"));
        if let Some((_, path)) = scheme {
            let is_plain = !path.contains(['%', '{', '[']);
            self.touch(Role::Read, if is_plain { path } else { UNKNOWN_WORD }, scope)?;
        } else if let Some(host) = host(word, true) {
            self.note(scope.part, |part| part.hosts.extend([host]));
        } else {
            self.raise(scope.part, Effect::Unknown, "reaches a host that cannot be read");
        }
        Ok(())
    }

    fn may_hold_project(&self, path: &str) -> bool {
        let mut own = self.place.project.split('/');
        path == "/" || path.split('/').all(|name| own.next().is_some_and(|own| overlap(name, own).is_some()))
    }

    /// In a temporary folder, which a project or a home that lies in one is not.
    pub(super) fn is_temporary(&self, path: &str) -> bool {
        let names: Vec<_> = path.split('/').collect();
        let is_own =
            [self.place.project, self.place.home].iter().any(|folder| within(path, folder).is_some());
        let mut folders = self.catalogue.disposable.iter().filter(|pattern| pattern.starts_with('/'));
        !is_own
            && !self.may_hold_project(path)
            && folders.any(|folder| {
                let inside = names.get(folder.split('/').count());
                starts(&names, folder) && inside.is_some_and(|name| !name.starts_with(['*', '?']))
            })
    }

    fn is_disposable(&self, path: &str) -> bool {
        let Some(rest) = within(path, self.place.project) else { return self.is_temporary(path) };
        // What `find` prints may be nothing, which would make `$found/*` the root's files.
        let rest = if rest.contains("**") && rest.ends_with("/*") { "" } else { rest };
        rest.split('/').any(|name| self.catalogue.disposable.has(name))
    }
}
