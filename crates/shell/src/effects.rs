//! The answer.

use std::collections::{BTreeMap, BTreeSet};

/// From the most reversible to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Look,
    Edit,
    Run,
    Fetch,
    Install,
    Discard,
    System,
    Secret,
    Publish,
    Unknown,
}

pub(crate) const EFFECTS: [(&str, Effect); 10] = [
    ("look", Effect::Look),
    ("edit", Effect::Edit),
    ("run", Effect::Run),
    ("fetch", Effect::Fetch),
    ("install", Effect::Install),
    ("discard", Effect::Discard),
    ("system", Effect::System),
    ("secret", Effect::Secret),
    ("publish", Effect::Publish),
    ("unknown", Effect::Unknown),
];

impl Effect {
    /// As a catalogue and a rule spell it.
    pub fn name(self) -> &'static str {
        EFFECTS.iter().find(|(_, effect)| *effect == self).map_or("unknown", |(name, _)| name)
    }

    /// The tier, and what is said of a part when the catalogue has no sentence for it.
    fn meaning(self) -> (&'static str, &'static str) {
        match self {
            Self::Look => ("R0", "only looks"),
            Self::Edit => ("R1", "edits files"),
            Self::Run => ("R1", "runs the project's code"),
            Self::Fetch => ("R2", "reads from the network"),
            Self::Install => ("R2", "installs packages"),
            Self::Discard => ("R3", "discards work or data"),
            Self::System => ("R4", "changes this machine"),
            Self::Secret => ("R4", "shows secrets"),
            Self::Publish => ("R4", "publishes, or changes a remote system"),
            Self::Unknown => ("R5", "can do anything"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Effects {
    /// `tier`, `effect` and `says` are those of the worst part.
    pub tier: &'static str,
    pub effect: Effect,
    pub says: String,
    pub parts: Vec<Part>,
    /// Each program or subcommand that the catalogue lacks, with a line that adds it.
    pub unknown: BTreeMap<String, String>,
    /// What the reading cost, in units of about a byte's work.
    pub work: usize,
}

impl Effects {
    pub(crate) fn new(parts: Vec<Part>, unknown: BTreeMap<String, String>, work: usize) -> Self {
        // From the end, so that the first of equals speaks.
        let (effect, says) = match parts.iter().rev().max_by_key(|part| part.effect) {
            Some(worst) => (worst.effect, worst.says.clone()),
            None => (Effect::Look, "The command does nothing".to_owned()),
        };
        Self { tier: effect.meaning().0, effect, says, parts, unknown, work }
    }
}

/// One simple command, over all the folders and values that it may run with.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    /// Shortened to one line.
    pub text: String,
    /// Without its folder. Empty if the part runs none.
    pub program: String,
    pub tier: &'static str,
    pub effect: Effect,
    /// A sentence that names the part and its effect, with no full stop.
    pub says: String,
    /// Paths are absolute and hold no `.` or `..`. They may hold wildcards: ask [`crate::touches`] about names.
    pub reads: BTreeSet<String>,
    pub writes: BTreeSet<String>,
    pub deletes: BTreeSet<String>,
    /// Those that the command names, in lower case and without a port.
    pub hosts: BTreeSet<String>,
    pub sends: bool,
}

impl Part {
    pub(crate) fn new(text: String, program: String) -> Self {
        let (tier, says) = Effect::Look.meaning();
        let says = ["`", &text, "` ", says].concat();
        let [reads, writes, deletes, hosts] = Default::default();
        Self { text, program, tier, effect: Effect::Look, says, reads, writes, deletes, hosts, sends: false }
    }

    pub(crate) fn raise(&mut self, effect: Effect, says: Option<&str>) {
        self.sends |= effect == Effect::Publish;
        if effect > self.effect {
            let (tier, usual) = effect.meaning();
            (self.effect, self.tier) = (effect, tier);
            self.says = ["`", &self.text, "` ", says.unwrap_or(usual)].concat();
        }
    }
}
