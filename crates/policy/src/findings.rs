//! What reading and checking a policy have found so far, and how large it has grown.

use std::collections::{HashMap, HashSet};

use crate::Limits;
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::Patterns;
use crate::language::Features;

/// Of all expressions, once every `let` and shared rule is written out for each tool.
const TERMS_MAX: usize = 2_000_000;

pub(crate) struct Findings {
    pub(crate) errors: Vec<Diagnostic>,
    pub(crate) warnings: Vec<Diagnostic>,
    pub(crate) features: Features,
    pub(crate) patterns: Patterns,
    /// An argument in a shared expression is a mistake only if no tool that shares it has that argument.
    pub(crate) lacking: HashMap<Span, Diagnostic>,
    pub(crate) found: HashSet<Span>,
    limits: Limits,
    terms: usize,
    bytes: usize,
    /// The first limit that the policy passed. Nothing more is compiled after that.
    overgrown: Option<Diagnostic>,
}

impl Findings {
    pub(crate) fn new(limits: Limits) -> Self {
        Self {
            errors: Vec::new(),
            warnings: Vec::new(),
            features: Features::default(),
            patterns: Patterns::within(limits.pattern_bytes),
            lacking: HashMap::new(),
            found: HashSet::new(),
            limits,
            terms: 0,
            bytes: 0,
            overgrown: None,
        }
    }

    pub(crate) fn is_overgrown(&self) -> bool {
        self.overgrown.is_some()
    }

    pub(crate) fn count_term(&mut self, span: Span) {
        self.terms += 1;
        if self.terms > TERMS_MAX {
            let limit = format!("{TERMS_MAX} terms, written out for each tool");
            self.pass_limit(span, &limit, "use a `let` fewer times, or share a rule among fewer tools");
        }
    }

    /// Counts a constant that is written out or computed.
    pub(crate) fn count_bytes(&mut self, span: Span, bytes: usize) {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > self.limits.constant_bytes {
            let limit =
                format!("{} MiB of constants, written out for each use", self.limits.constant_bytes >> 20);
            self.pass_limit(
                span,
                &limit,
                "join or repeat long texts and lists fewer times; a table is held only once",
            );
        }
    }

    pub(crate) fn check_patterns(&mut self, span: Span) {
        if self.patterns.is_full() {
            let limit = format!("{} MiB of compiled patterns", self.limits.pattern_bytes >> 20);
            self.pass_limit(
                span,
                &limit,
                "repeat large classes fewer times, or write ASCII ones such as `[A-Za-z]`",
            );
        }
    }

    pub(crate) fn pass_limit(&mut self, span: Span, limit: &str, help: &str) {
        let error = || Diagnostic::error(span, format!("the policy passes the limit of {limit}"), help);
        self.overgrown.get_or_insert_with(error);
    }

    /// Past a limit, the other errors may only be its results.
    pub(crate) fn take_errors(&mut self) -> Vec<Diagnostic> {
        if let Some(error) = self.overgrown.take() {
            return vec![error];
        }
        let lacking = self.lacking.drain().filter(|(span, _)| !self.found.contains(span));
        self.errors.drain(..).chain(lacking.map(|(_, error)| error)).collect()
    }
}
