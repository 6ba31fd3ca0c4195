//! Reads YAML nodes as what a policy expects there. A mistake is noted, and reading goes on.

use std::rc::Rc;
use std::time::Duration;

use super::Named;
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{self, Syntax, time};
use crate::findings::Findings;
use crate::yaml::{Body, Field, Node};

pub(super) struct Reader<'a> {
    pub(super) source: &'a str,
    pub(super) findings: &'a mut Findings,
}

/// A map whose keys were checked.
#[derive(Clone, Copy)]
pub(super) struct Keys<'n> {
    fields: &'n [Field],
    /// Where a missing key is reported.
    owner: Span,
    /// A key that is missing may be one that was misspelt, which is reported already.
    has_mistake: bool,
}

impl<'n> Keys<'n> {
    pub(super) fn get(self, name: &str) -> Option<&'n Node> {
        self.fields.iter().find(|field| field.name == name).map(|field| &*field.value)
    }
}

impl Reader<'_> {
    pub(super) fn fail<T>(
        &mut self,
        span: Span,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Option<T> {
        self.findings.errors.push(Diagnostic::error(span, message, help));
        None
    }

    /// A map with names of the author's choice. Nothing at all is an empty one.
    pub(super) fn entries<'n>(&mut self, node: Option<&'n Node>) -> &'n [Field] {
        match node.filter(|node| !node.is_null()) {
            Some(Node { body: Body::Map(fields), .. }) => fields,
            Some(other) => self
                .fail(other.span, "expected a map", "write each entry as `name: value`")
                .unwrap_or_default(),
            None => &[],
        }
    }

    pub(super) fn keys<'n>(&mut self, node: &'n Node, owner: Span, known: &[&str]) -> Keys<'n> {
        let before = self.findings.errors.len();
        let fields = self.entries(Some(node));
        for field in fields.iter().filter(|field| !known.contains(&field.name.as_str())) {
            self.findings.errors.push(Diagnostic::unknown(
                field.span,
                "key",
                &field.name,
                known.iter().copied(),
            ));
        }
        Keys { fields, owner, has_mistake: self.findings.errors.len() > before }
    }

    pub(super) fn required<'n>(&mut self, keys: Keys<'n>, name: &str, example: &str) -> Option<&'n Node> {
        match keys.get(name) {
            None if !keys.has_mistake => {
                self.fail(keys.owner, format!("`{name}` is missing"), format!("add it: `{name}: {example}`"))
            }
            found => found,
        }
    }

    /// A list, or one item in place of a list.
    pub(super) fn items<'n>(&mut self, node: Option<&'n Node>) -> Vec<&'n Node> {
        match node.filter(|node| !node.is_null()) {
            Some(Node { body: Body::List(items), .. }) => items.iter().map(Rc::as_ref).collect(),
            one => one.into_iter().collect(),
        }
    }

    pub(super) fn text(&mut self, node: &Node) -> Option<Named> {
        match &node.body {
            Body::Scalar { text, .. } if !node.is_null() && !text.is_empty() => {
                Some(Named { name: text.clone(), span: node.span })
            }
            _ => self.fail(
                node.span,
                "expected a text",
                "write one, in quotes if it holds `: ` or starts with a symbol",
            ),
        }
    }

    pub(super) fn texts(&mut self, node: Option<&Node>) -> Vec<Named> {
        self.items(node).into_iter().filter_map(|item| self.text(item)).collect()
    }

    pub(super) fn flag(&mut self, node: Option<&Node>) -> Option<bool> {
        let node = node?;
        node.to_json().as_bool().or_else(|| {
            self.fail(node.span, "expected `true` or `false`", "write one of the two, without quotes")
        })
    }

    pub(super) fn choice<T: Copy>(&mut self, node: &Node, what: &str, named: &[(&str, T)]) -> Option<T> {
        let Named { name, span } = self.text(node)?;
        let found = named.iter().find(|(known, _)| *known == name).map(|(_, value)| *value);
        if found.is_none() {
            let mut error = Diagnostic::unknown(span, what, &name, named.iter().map(|(known, _)| *known));
            // `R7` is as near to one tier as to another.
            if name.len() <= 2 {
                error.help = Diagnostic::unknown(span, what, "", named.iter().map(|(known, _)| *known)).help;
            }
            self.findings.errors.push(error);
        }
        found
    }

    pub(super) fn span_of_time(&mut self, node: &Node) -> Option<Duration> {
        let Named { name, span } = self.text(node)?;
        let help = "write whole seconds, up to a century: `90s`, `24h`, `7d`";
        time::parse_span(&name).or_else(|| self.fail(span, format!("`{name}` is no span of time"), help))
    }

    /// One that does not parse stands as an unknown, which fits wherever it is used.
    pub(super) fn expression(&mut self, node: &Node) -> Syntax {
        expr::parse(node, self.source).unwrap_or_else(|error| {
            self.findings.errors.push(error);
            Syntax::unknown(node.span)
        })
    }

    pub(super) fn optional_expression(&mut self, keys: Keys<'_>, name: &str) -> Option<Syntax> {
        keys.get(name).map(|node| self.expression(node))
    }

    pub(super) fn required_expression(&mut self, keys: Keys<'_>, name: &str, example: &str) -> Syntax {
        self.required(keys, name, example)
            .map_or_else(|| Syntax::unknown(keys.owner), |node| self.expression(node))
    }
}
