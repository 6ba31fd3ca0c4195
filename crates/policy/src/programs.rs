//! The catalogue of programs that a policy carries, by which `shell()` reads commands.

use std::collections::BTreeSet;

use mitr_shell::{Catalogue, Mistake};
use sha2::{Digest, Sha256};

use crate::document::Named;
use crate::{Call, Diagnostic, Policy, Span, Tool};

pub(crate) struct Programs {
    pub(crate) catalogue: Catalogue,
    /// Of its entries, so that the analysis takes `shell()` for the same in two policies only if they agree.
    pub(crate) hash: String,
}

impl Programs {
    /// Each text extends those before it.
    pub(crate) fn read(texts: &[Named], source: &str, errors: &mut Vec<Diagnostic>) -> Self {
        let (mut catalogue, mut hash) = (Catalogue::default(), Sha256::new());
        for text in texts {
            let is_entry = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
            text.name.lines().filter(is_entry).for_each(|line| hash.update([line, "\n"].concat()));
            catalogue = catalogue.extend(&text.name).unwrap_or_else(|mistakes| {
                let lines = lines(text, source);
                errors.extend(mistakes.into_iter().map(|Mistake { line, message }| {
                    let span = lines.get(line.saturating_sub(1)).copied().unwrap_or(text.span);
                    Diagnostic::error(span, message, "write an entry such as `mytool sync --force: publish`")
                }));
                Catalogue::default()
            });
        }
        Self { catalogue, hash: hex::encode(hash.finalize()) }
    }
}

/// Where the source has each of the text's lines, as far as it has them unchanged.
fn lines(text: &Named, source: &str) -> Vec<Span> {
    let mut at = text.span.start;
    let place = |line: &str| {
        let start = at + source.get(at..)?.find(line.trim())?;
        at = start + line.trim().len();
        Some(Span::from(start..at))
    };
    text.name.lines().map_while(place).collect()
}

impl Policy {
    pub fn has_programs(&self) -> bool {
        self.programs.is_some()
    }

    /// For each program in the call's commands that the catalogue lacks, a line that adds it.
    pub fn unknown_programs(&self, tool: &Tool, call: Call<'_>) -> BTreeSet<String> {
        self.judge(tool, call).eval.commands.take().unknown
    }
}
