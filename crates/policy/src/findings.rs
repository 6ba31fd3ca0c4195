//! What reading and checking a policy have found so far.

use std::collections::{HashMap, HashSet};

use crate::diagnostic::{Diagnostic, Span};
use crate::language::Features;

#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) errors: Vec<Diagnostic>,
    pub(crate) features: Features,
    /// An argument in a shared expression is a mistake only if no tool that shares it has that argument.
    pub(crate) lacking: HashMap<Span, Diagnostic>,
    pub(crate) found: HashSet<Span>,
    pub(crate) nodes: usize,
}

impl Findings {
    pub(crate) fn take_errors(&mut self) -> Vec<Diagnostic> {
        let lacking = self.lacking.drain().filter(|(span, _)| !self.found.contains(span));
        self.errors.drain(..).chain(lacking.map(|(_, error)| error)).collect()
    }
}
