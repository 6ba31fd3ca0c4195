//! Mistakes and warnings, each at its place in the policy's text.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// Bytes of the policy's text, after its line ends were made `\n` and its byte-order mark was dropped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub(crate) fn to(self, last: Self) -> Self {
        Self { start: self.start, end: last.end }
    }
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        Self { start: range.start, end: range.end }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Warning {
    NeverFails,
    Implied,
    NeverAllowed,
    NeverEqual,
    NoSchema,
    NoBudget,
    NeverUsedUp,
    AbsentFact,
    RefundsAll,
    UnicodeClass,
    PersonalData,
    RedactedBudget,
    MaskedArgument,
    UnusedVouch,
    IgnoredNullable,
    FreeText,
    BadSilence,
}

impl Warning {
    /// Policies silence warnings by these names, so they stay.
    pub const NAMED: [(&'static str, Self); 17] = [
        ("never_fails", Self::NeverFails),
        ("implied", Self::Implied),
        ("never_allowed", Self::NeverAllowed),
        ("never_equal", Self::NeverEqual),
        ("no_schema", Self::NoSchema),
        ("no_budget", Self::NoBudget),
        ("never_used_up", Self::NeverUsedUp),
        ("absent_fact", Self::AbsentFact),
        ("refunds_all", Self::RefundsAll),
        ("unicode_class", Self::UnicodeClass),
        ("personal_data", Self::PersonalData),
        ("redacted_budget", Self::RedactedBudget),
        ("masked_argument", Self::MaskedArgument),
        ("unused_vouch", Self::UnusedVouch),
        ("ignored_nullable", Self::IgnoredNullable),
        ("free_text", Self::FreeText),
        ("bad_silence", Self::BadSilence),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMED.iter().find(|(_, warning)| *warning == self).map_or("", |(name, _)| name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    pub span: Span,
    /// `None` for an error.
    pub warning: Option<Warning>,
    /// One lower-case line.
    pub message: String,
    pub help: String,
}

impl Diagnostic {
    pub fn error(span: Span, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { span, warning: None, message: message.into(), help: help.into() }
    }

    pub fn warning(
        warning: Warning,
        span: Span,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        Self { warning: Some(warning), ..Self::error(span, message, help) }
    }

    /// "unknown WHAT `name`", with the nearest of the known names as its help.
    pub(crate) fn unknown<'a>(
        span: Span,
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        const COMPARED_MAX: usize = 2_000;
        const LISTED_MAX: usize = 20;
        let known: Vec<_> = known.into_iter().take(COMPARED_MAX).collect();
        let length = name.chars().count();
        let nearest = known
            .iter()
            .filter(|other| length <= 100 && other.chars().count().abs_diff(length) <= length)
            .map(|other| (strsim::osa_distance(&name.to_lowercase(), &other.to_lowercase()), other))
            .min_by_key(|(distance, _)| *distance)
            .filter(|(distance, _)| *distance <= length.div_ceil(3));
        let help = match nearest {
            Some((_, other)) => format!("did you mean `{other}`?"),
            None if known.is_empty() => format!("no {what} is declared here"),
            None => {
                let listed: Vec<_> =
                    known.iter().take(LISTED_MAX).map(|other| format!("`{other}`")).collect();
                format!(
                    "expected one of {}{}",
                    listed.join(", "),
                    if known.len() > LISTED_MAX { ", …" } else { "" }
                )
            }
        };
        Self::error(span, format!("unknown {what} `{name}`"), help)
    }
}

/// Diagnostics with the text that they point into, in the order of that text. `Display` shows them all.
#[derive(Clone, Debug)]
pub struct Diagnostics {
    file: String,
    source: String,
    line_starts: Vec<usize>,
    list: Vec<Diagnostic>,
}

impl Diagnostics {
    pub(crate) fn new(file: &str, source: &str, mut list: Vec<Diagnostic>) -> Self {
        // An expression that several tools share is checked once for each.
        list.sort();
        list.dedup_by(|a, b| a.span == b.span && a.message == b.message);
        let line_starts =
            std::iter::once(0).chain(source.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { file: file.to_owned(), source: source.to_owned(), line_starts, list }
    }

    pub fn list(&self) -> &[Diagnostic] {
        &self.list
    }

    pub fn file(&self) -> &str {
        &self.file
    }

    pub fn text(&self, span: Span) -> &str {
        self.source.get(span.start..span.end).unwrap_or_default()
    }

    /// The line and column at which a span starts, both from 1; the column in characters.
    pub fn position(&self, span: Span) -> (usize, usize) {
        let (line, start) = self.line_of(span.start);
        (line, self.text((start..span.start).into()).chars().count() + 1)
    }

    fn line_of(&self, offset: usize) -> (usize, usize) {
        let line = self.line_starts.partition_point(|start| *start <= offset);
        (line, self.line_starts.get(line.saturating_sub(1)).copied().unwrap_or(0))
    }

    fn render(&self, diagnostic: &Diagnostic) -> String {
        let (line, start) = self.line_of(diagnostic.span.start);
        let end = self.line_starts.get(line).map_or(self.source.len(), |next| next - 1);
        let marked = diagnostic.span.start.min(end) - start..diagnostic.span.end.clamp(start, end) - start;
        let snippet = Snippet::source(self.text((start..end).into()))
            .line_start(line)
            .path(&self.file)
            .annotation(AnnotationKind::Primary.span(marked));
        let level = if diagnostic.warning.is_none() { Level::ERROR } else { Level::WARNING };
        let silence = diagnostic.warning.filter(|warning| *warning != Warning::BadSilence);
        let group = level
            .primary_title(printable(&diagnostic.message))
            .element(snippet)
            .element(Level::HELP.message(printable(&diagnostic.help)))
            .elements(silence.map(|it| {
                Level::NOTE.message(format!("if it is meant, add `# silence {}: REASON`", it.name()))
            }));
        Renderer::plain().render(&[group])
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rendered: Vec<_> = self.list.iter().map(|diagnostic| self.render(diagnostic)).collect();
        f.write_str(&rendered.join("\n\n"))
    }
}

impl std::error::Error for Diagnostics {}

/// The text with its control characters escaped, so that it is safe on a terminal and stays one line.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\0'..' ' | '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                shown.extend(character.escape_default());
            }
            _ => shown.push(character),
        }
    }
    shown
}
