//! A tool's `targets` and `vouches`, as they are written.

use super::Named;
use super::reader::{Keys, Reader};
use crate::expr::Syntax;
use crate::yaml::{Body, Field};

pub(crate) struct TargetText {
    pub(crate) argument: Named,
    pub(crate) kind: String,
    pub(crate) when: Option<Syntax>,
    pub(crate) value: Option<Syntax>,
}

impl Reader<'_> {
    pub(super) fn targets(&mut self, keys: Keys<'_>) -> Vec<TargetText> {
        self.entries_of_version_2(keys, "targets").iter().filter_map(|field| self.target(field)).collect()
    }

    /// Each kind, with the expression for its values.
    pub(super) fn vouches(&mut self, keys: Keys<'_>) -> Vec<(Named, Syntax)> {
        let fields = self.entries_of_version_2(keys, "vouches");
        fields.iter().map(|field| (field.into(), self.expression(&field.value))).collect()
    }

    fn entries_of_version_2<'n>(&mut self, keys: Keys<'n>, name: &str) -> &'n [Field] {
        keys.get(name)
            .into_iter()
            .for_each(|node| self.findings.features.note(node.span, format!("`{name}`")));
        self.entries(keys.get(name))
    }

    fn target(&mut self, field: &Field) -> Option<TargetText> {
        let argument = field.into();
        if !matches!(field.value.body, Body::Map(_)) {
            return Some(TargetText {
                argument,
                kind: self.text(&field.value)?.name,
                when: None,
                value: None,
            });
        }
        let keys = self.keys(&field.value, field.span, &["kind", "when", "value"]);
        let (when, value) = (self.optional_expression(keys, "when"), self.optional_expression(keys, "value"));
        let kind = self.required(keys, "kind", "address").and_then(|node| self.text(node))?.name;
        Some(TargetText { argument, kind, when, value })
    }
}
