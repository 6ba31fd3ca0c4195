//! Says what a shell command would do, by a catalogue of programs. It runs nothing and opens no file.
//!
//! `syntax` parses the text, and `walk` follows it through every state that the shell may be in. For each program,
//! `catalogue` gives every argument a role, and `language` reads the arguments that are code.

mod catalogue;
mod effects;
mod glob;
mod language;
mod syntax;
mod walk;
mod word;

pub use catalogue::{Catalogue, Mistake};
pub use effects::{Effect, Effects, Part};
pub use glob::touches;

/// Where a command runs. A folder that is not absolute is not known, and neither is a path that depends on it.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    pub cwd: &'a str,
    pub home: &'a str,
    pub project: &'a str,
}

impl Catalogue {
    /// Never fails: what cannot be read, or is past a limit, is a part whose effect is unknown.
    pub fn judge(&self, command: &str, place: Place) -> Effects {
        walk::judge(self, command, place)
    }
}

/// Why a command cannot be judged, as the rest of a sentence that starts with the command.
type Unreadable = &'static str;
type Step<T> = Result<T, Unreadable>;

const MAX_BYTES: usize = 256 << 10;
const MAX_DEPTH: usize = 48;
const TOO_DEEP: Unreadable = "nests too deeply to be read";
