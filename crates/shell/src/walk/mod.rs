//! Follows a command through every state that the shell may be in, and notes what each part would do.

mod builtins;
mod code;
mod expand;
mod fields;
mod find;
mod flow;
mod paths;
mod program;
mod simple;
mod world;

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use self::world::World;
use crate::syntax::{Node, parse};
use crate::word::{is_reserved, shown};
use crate::{Catalogue, Effect, Effects, MAX_BYTES, MAX_DEPTH, Part, Place, Step, TOO_DEEP};

/// Loops, functions and braces can multiply work without end, so it is counted, in about the cost of a byte.
const BASE_FUEL: usize = 1_000_000;
const FUEL_PER_BYTE: usize = 32;
const COMMAND_FUEL: usize = 200;
const WORD_FUEL: usize = 30;

/// What a command prints, or is given to read.
#[derive(Clone, Default, PartialEq)]
enum Stream {
    #[default]
    Unknown,
    Text(String),
    /// Any number of lines, of which each fits one of these words.
    Lines(Vec<String>),
}

impl Stream {
    /// What is left when some lines may have been taken out or moved.
    fn some_lines(&self) -> Self {
        match self {
            Self::Text(text) => Self::Lines(text.lines().map(String::from).collect()),
            other => other.clone(),
        }
    }

    fn size(&self) -> usize {
        match self {
            Self::Unknown => 0,
            Self::Text(text) => text.len(),
            Self::Lines(lines) => size(lines),
        }
    }
}

fn size(words: &[String]) -> usize {
    words.iter().map(|word| WORD_FUEL + word.len()).sum()
}

/// The part that is being judged, and what it runs with.
#[derive(Clone, Copy)]
struct Scope<'a> {
    part: usize,
    world: &'a World,
    input: &'a Stream,
}

struct Function {
    name: String,
    body: Rc<Node>,
    was_called: bool,
}

struct Walk<'a> {
    catalogue: &'a Catalogue,
    place: Place<'a>,
    fuel: usize,
    depth: usize,
    parts: Vec<Part>,
    /// From a part's text and program to its place in `parts`.
    known_parts: HashMap<(String, String), usize>,
    unknown: BTreeMap<String, String>,
    functions: Vec<Function>,
    /// The names that `local` has declared in the calls under way.
    locals: Vec<String>,
    /// The states in which `break`, `continue` and `return` were met.
    escaped: Vec<World>,
    /// All that the command has written to each path, in case it goes on to run the file.
    files: HashMap<String, Vec<Stream>>,
    has_fetched: bool,
}

pub fn judge(catalogue: &Catalogue, command: &str, place: Place) -> Effects {
    let fuel = BASE_FUEL + FUEL_PER_BYTE * command.len().min(MAX_BYTES);
    let mut walk = Walk {
        catalogue,
        place,
        fuel,
        depth: 0,
        parts: Vec::new(),
        known_parts: HashMap::new(),
        unknown: BTreeMap::new(),
        functions: Vec::new(),
        locals: Vec::new(),
        escaped: Vec::new(),
        files: HashMap::new(),
        has_fetched: false,
    };
    if let Err(why) = walk.whole(command) {
        let part = walk.part(&shown(command.trim_start().chars()), "");
        walk.raise(part, Effect::Unknown, why);
    }
    Effects::new(walk.parts, walk.unknown, fuel - walk.fuel + command.len().min(MAX_BYTES))
}

impl Walk<'_> {
    fn whole(&mut self, command: &str) -> Step<()> {
        if command.len() > MAX_BYTES {
            return Err("is longer than 256 KiB");
        }
        if command.contains(is_reserved) {
            return Err("holds a control character");
        }
        self.shell(&parse(command, true)?, &World::new(self.place), &Stream::Unknown).map(drop)
    }

    fn spend(&mut self, fuel: usize) -> Step<()> {
        self.fuel = self.fuel.checked_sub(fuel).ok_or("expands to more than can be read")?;
        Ok(())
    }

    fn nested<T>(&mut self, walk: impl FnOnce(&mut Self) -> Step<T>) -> Step<T> {
        if self.depth == MAX_DEPTH {
            return Err(TOO_DEEP);
        }
        self.spend(COMMAND_FUEL)?;
        self.depth += 1;
        let result = walk(self);
        self.depth -= 1;
        result
    }

    fn part(&mut self, text: &str, program: &str) -> usize {
        *self.known_parts.entry((text.into(), program.into())).or_insert_with(|| {
            self.parts.push(Part::new(text.into(), program.into()));
            self.parts.len() - 1
        })
    }

    fn note(&mut self, part: usize, change: impl FnOnce(&mut Part)) {
        self.parts.get_mut(part).map(change);
    }

    fn raise<'s>(&mut self, part: usize, effect: Effect, says: impl Into<Option<&'s str>>) {
        self.note(part, |part| part.raise(effect, says.into()));
    }
}
