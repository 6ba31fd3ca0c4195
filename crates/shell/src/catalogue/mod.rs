//! What is known of programs, variables and the calls of inline code. docs/shell.md has the grammar.

mod parse;
mod reading;

use std::collections::HashMap;

pub use parse::Mistake;
pub(crate) use reading::{Reading, Tail};

use crate::Effect;
use crate::glob::matches;

/// An empty catalogue knows no program: [`Catalogue::extend`] adds to it.
#[derive(Clone, Debug, Default)]
pub struct Catalogue {
    lines: Vec<Line>,
    programs: Index,
    variables: Index,
    calls: Index,
    pub(crate) disposable: Names,
    pub(crate) secrets: Names,
    pub(crate) scripts: Names,
    tasks: Vec<(Effect, Names)>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Line {
    /// What the first operands must be.
    subcommands: Vec<Names>,
    /// Of each, one option must be given. An option may end in `=` and a pattern for its value.
    conditions: Vec<Names>,
    pub effect: Option<Effect>,
    pub says: Option<String>,
    operands: Option<Operands>,
    /// A flag has no role.
    options: Vec<(Names, Option<Role>)>,
    prints: Option<Prints>,
    /// The words that stand in for the program and its subcommands.
    alias: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default)]
struct Operands {
    first: Vec<Role>,
    repeated: Option<Role>,
    last: Option<Role>,
    /// Words that the program uses without being given them.
    implied: Vec<(Role, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Text,
    Arg,
    Read,
    Write,
    Delete,
    Erase,
    Move,
    Into,
    Mount,
    Dir,
    Host,
    Task,
    Set,
    Mark,
    Command,
    Tool,
    Each,
    Find,
    Code(Language),
    File(Language),
    Has(Effect),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Language {
    Shell,
    /// Python, JavaScript and the like.
    Inline,
    /// The same, but backquotes run a command.
    Perl,
    Sed,
    Awk,
    Sql,
    Patch,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Prints {
    #[default]
    Text,
    Input,
    Lines,
    Paths,
    Names,
    Word,
    Number,
    Temp,
    Project,
}

/// Patterns, of which those that start with `!` are exceptions.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names(Vec<Box<str>>);

impl Names {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(AsRef::as_ref)
    }

    pub fn has(&self, name: &str) -> bool {
        self.lists(name) && !self.excepts(name)
    }

    fn lists(&self, name: &str) -> bool {
        self.iter().any(|pattern| matches(pattern, name))
    }

    pub fn excepts(&self, name: &str) -> bool {
        self.iter().filter_map(|it| it.strip_prefix('!')).any(|pattern| matches(pattern, name))
    }
}

/// From a name to the numbers of its lines.
#[derive(Clone, Debug, Default)]
struct Index {
    exact: HashMap<Box<str>, Vec<usize>>,
    patterns: Vec<(Box<str>, usize)>,
}

impl Index {
    fn add(&mut self, name: &str, line: usize) {
        if name.contains('*') {
            self.patterns.push((name.into(), line));
        } else {
            self.exact.entry(name.into()).or_default().push(line);
        }
    }

    fn find<'a>(&self, name: &str, lines: &'a [Line]) -> Vec<&'a Line> {
        let mut found = self.exact.get(name).cloned().unwrap_or_default();
        found.extend(self.patterns.iter().filter(|(it, _)| matches(it, name)).map(|(_, line)| line));
        found.sort_unstable();
        found.into_iter().filter_map(|line| lines.get(line)).collect()
    }
}

impl Line {
    /// The role of a variable's value, or of a call's arguments.
    pub fn roles(&self) -> &[Role] {
        self.operands.as_ref().map_or(&[], |operands| &operands.first)
    }
}

impl Catalogue {
    pub(crate) fn program(&self, name: &str) -> Vec<&Line> {
        self.programs.find(name, &self.lines)
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&Line> {
        self.variables.find(name, &self.lines).pop()
    }

    pub(crate) fn call(&self, name: &str) -> Option<&Line> {
        self.calls.find(name, &self.lines).pop()
    }

    /// The worst effect that a word of a task's or script's name suggests, with that word.
    pub(crate) fn task(&self, name: &str) -> Option<(Effect, String)> {
        let mut spaced = String::new();
        for (before, character) in " ".chars().chain(name.chars()).zip(name.chars()) {
            if before.is_lowercase() && character.is_uppercase() {
                spaced.push(' ');
            }
            spaced.push(character.to_ascii_lowercase());
        }
        let lines = self.tasks.iter().filter(|(_, names)| !names.excepts(&spaced));
        let suggested = lines.filter_map(|(effect, names)| {
            let word = spaced.split(|it: char| !it.is_alphanumeric()).find(|word| names.lists(word))?;
            Some((*effect, word.to_owned()))
        });
        suggested.max()
    }
}
