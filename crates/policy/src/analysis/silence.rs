//! Comments that silence a warning: `# silence NAME: REASON`.
//!
//! They are comments so that they change neither what a policy compiles to nor the version that it needs.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::{Diagnostic, Policy, Span, Warning};

static COMMENT: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?m)(?:^|[ \t])(#[ \t]*silence[ \t]+([a-z_]+)[ \t]*(?::(.*))?)$").ok());

struct Silence<'a> {
    comment: Span,
    name: &'a str,
    has_reason: bool,
    covers: Range<usize>,
}

impl Policy {
    /// The warnings that no comment silences, and one for each comment that is wrong or has nothing to silence.
    pub fn unsilenced(&self, mut warnings: Vec<Diagnostic>) -> Vec<Diagnostic> {
        let silences = silences(&self.bundle.source);
        let faults: Vec<_> = silences.iter().filter_map(|silence| silence.fault(&warnings)).collect();
        warnings
            .retain(|warning| !silences.iter().any(|silence| silence.has_reason && silence.meets(warning)));
        warnings.extend(faults);
        warnings
    }
}

impl Silence<'_> {
    fn meets(&self, warning: &Diagnostic) -> bool {
        warning.warning.is_some_and(|own| own.name() == self.name)
            && self.covers.contains(&warning.span.start)
    }

    fn fault(&self, warnings: &[Diagnostic]) -> Option<Diagnostic> {
        let (name, known) = (self.name, Warning::NAMED.map(|(name, _)| name));
        let (message, help) = if !known.contains(&name) {
            let Diagnostic { message, help, .. } = Diagnostic::unknown(self.comment, "warning", name, known);
            (message, help)
        } else if !self.has_reason {
            (
                "this gives no reason, so it silences nothing".into(),
                format!("write `# silence {name}: REASON`"),
            )
        } else if !warnings.iter().any(|warning| self.meets(warning)) {
            let help = "remove it, or move it to the line that the warning shows";
            (format!("there is no `{name}` warning to silence here"), help.into())
        } else {
            return None;
        };
        Some(Diagnostic::warning(Warning::BadSilence, self.comment, message, help))
    }
}

fn silences(source: &str) -> Vec<Silence<'_>> {
    let found = COMMENT.iter().flat_map(|comment| comment.captures_iter(source));
    let silences = found.filter_map(|parts| {
        let comment = parts.get(1)?.range();
        let line = source.get(..comment.start)?.rfind('\n').map_or(0, |end| end + 1);
        Some(Silence {
            name: parts.get(2)?.as_str(),
            has_reason: parts.get(3).is_some_and(|reason| !reason.as_str().trim().is_empty()),
            covers: line..line + entry_bytes(source.get(line..)?),
            comment: comment.into(),
        })
    });
    silences.collect()
}

/// The length of a text's first line that is no comment, with all before it and all that is indented under it.
fn entry_bytes(text: &str) -> usize {
    let mut first = None;
    let lines = text.split_inclusive('\n').take_while(|line| {
        let content = line.trim_start();
        if content.is_empty() || content.starts_with('#') {
            return true;
        }
        let indent = line.len() - content.len();
        let is_inside = first.is_none_or(|first| indent > first);
        first.get_or_insert(indent);
        is_inside
    });
    lines.map(str::len).sum()
}
