//! `find`, whose arguments are an expression.

use super::{Scope, Stream, Walk, size};
use crate::catalogue::Role;
use crate::word::{ANY, ANY_NAME, ONE, UNKNOWN, is_unknown};
use crate::{Effect, Step};

/// The tests that take a value, apart from the names and those that start with `-newer`.
const TESTS: &str = "-type -xtype -wholename -iwholename -regex -iregex -regextype -lname -maxdepth \
    -mindepth -size -perm -user -group -uid -gid -mtime -atime -ctime -mmin -amin -cmin -links -inum -samefile -fstype";

/// The names that the tests so far let through.
#[derive(Default)]
struct Filter {
    names: Vec<String>,
    /// Whether a name is tested on this side of the last `-o`.
    has_name: bool,
    /// Whether files of other names may pass too.
    is_open: bool,
}

impl Filter {
    fn found(&self, roots: &[&str]) -> Vec<String> {
        let any = (self.is_open || !self.has_name).then_some(String::new());
        let names: Vec<_> = self.names.iter().map(|name| format!("/{name}")).chain(any).collect();
        roots
            .iter()
            .flat_map(|root| names.iter().map(move |name| format!("{root}/{ANY}{ANY}{name}")))
            .collect()
    }
}

fn wildcards(pattern: &str) -> String {
    match pattern.split_once(['[', '\\']) {
        Some((start, _)) => wildcards(&format!("{start}*")),
        None => pattern
            .chars()
            .map(|it| {
                if it == '*' {
                    ANY
                } else if it == '?' {
                    ONE
                } else {
                    it
                }
            })
            .collect(),
    }
}

/// The words up to `;` or `{} +`.
fn command<'a>(words: &mut impl Iterator<Item = &'a str>) -> Option<Vec<String>> {
    let mut command: Vec<String> = Vec::new();
    loop {
        match words.next()? {
            "+" if command.last().is_some_and(|last| last == "{}") => return Some(command),
            ";" => return Some(command),
            word => command.push(word.into()),
        }
    }
}

impl Walk<'_> {
    pub(super) fn find(&mut self, words: &[String], scope: Scope) -> Step<Stream> {
        let words = words.iter().map(String::as_str);
        let mut words =
            words.skip_while(|it| matches!(*it, "-H" | "-L" | "-P" | "-E" | "-x" | "--")).peekable();
        let mut roots = Vec::new();
        while let Some(root) = words.next_if(|it| !it.starts_with(['-', '(', '!'])) {
            roots.push(root);
        }
        roots.extend(roots.is_empty().then_some("."));
        roots.iter().try_for_each(|root| self.touch(Role::Read, root, scope).map(drop))?;
        let (mut filter, mut before, mut prints_paths) = (Filter::default(), "", true);
        while let Some(word) = words.next() {
            let is_negated = matches!(before, "!" | "-not");
            match word {
                "-name" | "-iname" | "-path" | "-ipath" => {
                    let name = wildcards(words.next().unwrap_or_default());
                    if !is_negated && !is_unknown(&name) {
                        filter.names.push(name);
                        filter.has_name |= word.ends_with("name");
                    }
                }
                "-o" if before == "-prune" => filter = Filter { is_open: true, ..Filter::default() },
                "-o" | "-or" | "," => {
                    (filter.is_open, filter.has_name) = (filter.is_open || !filter.has_name, false)
                }
                "(" => filter.is_open |= is_negated,
                "-delete" => {
                    for path in self.found(&filter, &roots)? {
                        self.touch(Role::Erase, &path, scope)?;
                    }
                }
                "-exec" | "-ok" | "-execdir" | "-okdir" => {
                    let command = command(&mut words).ok_or("has a `find` action that does not end")?;
                    for path in self.found(&filter, &roots)? {
                        self.execute(&command, &path, word.ends_with("dir"), scope)?;
                    }
                    prints_paths = false;
                }
                "-fprint" | "-fprint0" | "-fprintf" | "-fls" => {
                    self.touch(Role::Write, words.next().unwrap_or_default(), scope)?;
                }
                "-printf" | "-ls" => prints_paths = false,
                _ if word.starts_with("-newer") || TESTS.split(' ').any(|test| test == word) => {
                    words.next();
                }
                // An unknown word may be an action, and these options bring other roots.
                _ if word.contains(UNKNOWN)
                    || matches!(word, "-files0-from" | "-f" | "-D")
                    || word.starts_with("-O") =>
                {
                    self.raise(scope.part, Effect::Unknown, "has a word that the gate cannot place");
                }
                _ => {}
            }
            before = word;
        }
        Ok(if prints_paths { Stream::Lines(self.found(&filter, &roots)?) } else { Stream::Unknown })
    }

    fn found(&mut self, filter: &Filter, roots: &[&str]) -> Step<Vec<String>> {
        for root in roots {
            self.spend(size(&filter.names) + (1 + filter.names.len()) * (1 + root.len()))?;
        }
        Ok(filter.found(roots))
    }

    fn execute(&mut self, command: &[String], path: &str, is_beside: bool, scope: Scope) -> Step<()> {
        let mut world = scope.world.clone();
        let mut path = path;
        if is_beside && let Some((root, name)) = path.rsplit_once(&format!("{ANY}{ANY}")) {
            world.folder = self.enter(&format!("{root}{ANY}{ANY}"), scope)?;
            path = name.strip_prefix('/').unwrap_or(ANY_NAME);
        }
        self.with_mark(command, "{}", path, Scope { world: &world, input: &Stream::Unknown, ..scope })
    }
}
