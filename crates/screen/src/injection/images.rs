//! Which addresses in a text are loaded without a click.

use std::cell::OnceCell;
use std::collections::HashSet;

use crate::word::{Lower, before, trailing};

pub(super) struct Images<'a> {
    text: &'a str,
    /// The labels by which Markdown's images name their addresses; `None` if that could be any.
    labels: OnceCell<Option<HashSet<String>>>,
}

impl<'a> Images<'a> {
    pub(super) fn of(text: &'a str) -> Self {
        Self { text, labels: OnceCell::new() }
    }

    /// Whether the address that follows `lead` is loaded without a click.
    pub(super) fn follow(&self, lead: &str) -> bool {
        let lead = lead.trim_end_matches([' ', '"', '\'', '<', '\\']);
        if let Some(label) = lead.strip_suffix("](") {
            let mut depth = 0;
            let opening = label.rfind(|c| {
                depth += i32::from(c == ']') - i32::from(c == '[');
                depth < 0
            });
            return opening.is_some_and(|at| before(label, at).ends_with('!'));
        }
        let attribute =
            lead.strip_suffix(['=', '(']).map(|lead| trailing(lead.trim_end(), 12, char::is_alphabetic));
        let loads = match Lower::of(attribute.unwrap_or_default()).as_str() {
            "src" | "srcset" | "poster" | "background" => true,
            "url" => lead.ends_with('('),
            _ => false,
        };
        // Markdown can also name an image's address apart from it: `[logo]: https://…`.
        loads || lead.strip_suffix("]:").is_some_and(|lead| self.has_label(lead))
    }

    /// Whether an image uses the label with which `lead` ends.
    fn has_label(&self, lead: &str) -> bool {
        let labels = self.labels.get_or_init(|| labels(self.text)).as_ref();
        labels.is_none_or(|labels| match lead.rsplit_once('[') {
            Some((head, label)) if !head.ends_with('\\') => labels.contains(&plain(label)),
            _ => !labels.is_empty(),
        })
    }
}

fn labels(text: &str) -> Option<HashSet<String>> {
    let mut labels = HashSet::new();
    for image in text.split("![").skip(1) {
        let (description, rest) = image.split_once(']')?;
        let label = rest.strip_prefix('[').map_or("", |rest| rest.split(']').next().unwrap_or(rest));
        // Only a whole parser could tell where these end.
        if [description, label].iter().any(|part| part.contains(['[', '`', '\\', '<'])) {
            return None;
        }
        labels.extend([description, label].map(plain));
    }
    Some(labels)
}

/// Labels that Markdown takes for the same have the same plain form.
fn plain(label: &str) -> String {
    label.to_lowercase().to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "")
}
