//! `lists`, as it is written.

use mitr_lists::Keys;

use super::reader::Reader;
use crate::List;
use crate::yaml::{Field, Node};

const LISTS_MAX: usize = 64;
const NAME_BYTES_MAX: usize = 64;

impl Reader<'_> {
    pub(super) fn lists(&mut self, node: Option<&Node>) -> Vec<List> {
        node.into_iter().for_each(|node| self.findings.features.note(node.span, "the key `lists`"));
        let fields = self.entries(node);
        if let Some(field) = fields.get(LISTS_MAX) {
            self.findings.pass_limit(field.span, &format!("{LISTS_MAX} lists"), "join some of them");
        }
        fields.iter().map(|field| self.list(field)).collect()
    }

    fn list(&mut self, Field { name, span, value }: &Field) -> List {
        let is_word = name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_')
            && name.starts_with(|first: char| first.is_ascii_alphabetic());
        if !is_word || name.len() > NAME_BYTES_MAX {
            let help =
                format!("use up to {NAME_BYTES_MAX} ASCII letters, digits and `_`, with a letter first");
            self.fail::<()>(*span, format!("`{name}` cannot name a list"), help);
        }
        let keys = self.keys(value, *span, &["keys", "max_age", "column"]);
        let spelling = self.required(keys, "keys", "caseless");
        List {
            name: name.clone(),
            keys: spelling
                .and_then(|node| self.choice(node, "spelling", &Keys::NAMED))
                .unwrap_or(Keys::Exact),
            max_age: keys.get("max_age").and_then(|node| self.span_of_time(node)),
            column: keys.get("column").and_then(|node| self.text(node)).map(|text| text.name),
        }
    }
}
