//! Which version of the language a policy needs.
//!
//! Version 1 is what release 0.1 loads. Whatever reads a key, a function or a window that 0.1 would refuse calls
//! [`Features::note`], so that such a policy never reaches a node that cannot load it.

use crate::Span;

/// The first thing in a policy's text that version 1 lacks.
#[derive(Default)]
pub(crate) struct Features(Option<(Span, String)>);

impl Features {
    /// `words` name the feature as its author would: "the window `week`".
    pub(crate) fn note(&mut self, span: Span, words: impl Into<String>) {
        if self.0.as_ref().is_none_or(|(first, _)| span < *first) {
            self.0 = Some((span, words.into()));
        }
    }

    pub(crate) fn first(&self) -> Option<&str> {
        self.0.as_ref().map(|(_, words)| words.as_str())
    }

    pub(crate) fn version(&self) -> u32 {
        if self.0.is_some() { 2 } else { 1 }
    }
}
