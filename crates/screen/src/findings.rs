//! What the finders found, and how much of it each use masks.

use std::ops::Range;

use crate::Kind;

/// What a text is masked for. A wrong mask costs a record little, but it spoils a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// The arguments that will run. What may well be code, an id or an author's credit stays.
    Call,
    /// Whatever is stored or logged. All that may be personal data or a secret is masked.
    Journal,
}

impl Use {
    pub(crate) fn masks(self, reach: Reach) -> bool {
        self == Self::Journal || reach == Reach::Everywhere
    }
}

/// Where a finding is masked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    Everywhere,
    JournalOnly,
}

impl Reach {
    pub(crate) fn journal_only_if(may_be_honest: bool) -> Self {
        if may_be_honest { Self::JournalOnly } else { Self::Everywhere }
    }
}

/// Where some personal data is, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
}

pub(crate) struct Findings {
    usage: Use,
    spans: Vec<Span>,
}

impl Findings {
    pub(crate) fn new(usage: Use) -> Self {
        Self { usage, spans: Vec::new() }
    }

    pub(crate) fn push(&mut self, kind: Kind, Range { start, end }: Range<usize>, reach: Reach) {
        if start < end && self.usage.masks(reach) {
            self.spans.push(Span { kind, start, end });
        }
    }

    /// The spans in order. Those that overlap are joined, under the kind of the first and longest.
    pub(crate) fn merged(mut self) -> Vec<Span> {
        // Each finder's spans are nearly in order already, and this sort merges such runs in linear time.
        self.spans.sort_by_key(|span| (span.start, std::cmp::Reverse(span.end)));
        self.spans.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
                // In `user:password@host` it must not pass for an address that a policy keeps.
                if next.kind == Kind::Secret && next.start == kept.start {
                    kept.kind = Kind::Secret;
                }
            }
            overlaps
        });
        self.spans
    }
}
