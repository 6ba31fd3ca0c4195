//! A guarantee over any sequence of calls, as it is written.

use serde_json::Value as Json;

use super::Named;
use super::reader::{Keys, Reader};
use crate::Window;
use crate::expr::Syntax;
use crate::yaml::{Body, Field, Node};

const TOTAL_KEYS: [&str; 6] = ["tool", "when", "total", "per", "window", "at_most"];
const AFTER_KEYS: [&str; 5] = ["tool", "when", "after", "matching", "once"];

pub(crate) struct SequenceText {
    pub(crate) name: Named,
    pub(crate) tools: Option<Vec<Named>>,
    /// The tools that must come first. A total names none.
    pub(crate) after: Option<Vec<Named>>,
    pub(crate) when: Option<Syntax>,
    pub(crate) form: FormText,
}

pub(crate) enum FormText {
    Total {
        total: Syntax,
        per: Vec<Syntax>,
        window: Window,
        at_most: Box<Syntax>,
        /// A budget that keeps it, as YAML.
        budget: String,
    },
    After {
        /// An expression over this call, and one over the earlier call and its result.
        matching: Vec<(Syntax, Syntax)>,
        once: bool,
    },
}

/// Whether a guarantee is about more than one call.
pub(super) fn is_sequence(field: &Field) -> bool {
    !has_any(field, &["never"]) && (has_any(field, &TOTAL_KEYS[2..]) || has_any(field, &AFTER_KEYS[2..]))
}

fn has_any(field: &Field, keys: &[&str]) -> bool {
    keys.iter().any(|key| field.value.field(key).is_some())
}

impl Reader<'_> {
    pub(super) fn sequence(&mut self, field: &Field) -> SequenceText {
        self.findings.features.note(field.span, "a guarantee over a sequence of calls");
        let is_total = has_any(field, &["total"]) || !has_any(field, &AFTER_KEYS[2..]);
        let keys = self.keys(&field.value, field.span, if is_total { &TOTAL_KEYS } else { &AFTER_KEYS });
        let mut names = |key, example| {
            Some(self.required(keys, key, example).map(|node| self.tool_names(node)).unwrap_or_default())
        };
        SequenceText {
            name: field.into(),
            tools: names("tool", "wire_transfer"),
            after: if is_total { Some(Vec::new()) } else { names("after", "get_order") },
            when: self.optional_expression(keys, "when"),
            form: if is_total { self.total(keys) } else { self.after(keys) },
        }
    }

    fn total(&mut self, keys: Keys<'_>) -> FormText {
        let list = |key| self.items(keys.get(key)).into_iter().map(flow).collect::<Vec<_>>().join(", ");
        let [tools, per] = ["tool", "per"].map(list);
        let [total, window, limit] =
            ["total", "window", "at_most"].map(|key| keys.get(key).map(written).unwrap_or_default());
        let spend = keys.get("when").map_or(total.clone(), |when| {
            let when = written(when);
            if when.contains(" ? ") {
                format!("({when}) ? {total} : 0")
            } else {
                format!("{when} ? {total} : 0")
            }
        });
        let [spend, limit] = [spend, limit].map(|text| quoted(&text));
        FormText::Total {
            budget: format!(
                "{{tools: [{tools}], per: [{per}], window: {window}, spend: {spend}, limit: {limit}}}"
            ),
            total: self.required_expression(keys, "total", "args.amount"),
            per: self.items(keys.get("per")).into_iter().map(|node| self.expression(node)).collect(),
            window: self
                .required(keys, "window", "day")
                .and_then(|node| self.window(node))
                .unwrap_or(Window::Forever),
            at_most: self.required_expression(keys, "at_most", "100").into(),
        }
    }

    /// A list under `matching` has the expressions that are the same for both calls.
    fn after(&mut self, keys: Keys<'_>) -> FormText {
        let matching = match keys.get("matching") {
            Some(Node { body: Body::Map(fields), .. }) => fields
                .iter()
                .map(|it| (self.expression(&it.name_as_node()), self.expression(&it.value)))
                .collect(),
            list => {
                self.items(list).into_iter().map(|it| (self.expression(it), self.expression(it))).collect()
            }
        };
        FormText::After { matching, once: self.flag(keys.get("once")).unwrap_or(false) }
    }
}

fn written(node: &Node) -> String {
    match &node.body {
        Body::Scalar { text, .. } => text.trim().to_owned(),
        _ => flow(node),
    }
}

/// The node as YAML on one line.
fn flow(node: &Node) -> String {
    match &node.body {
        Body::Scalar { text, .. } => quoted(text.trim()),
        Body::List(items) => format!("[{}]", items.iter().map(|it| flow(it)).collect::<Vec<_>>().join(", ")),
        Body::Map(_) => node.to_json().to_string(),
    }
}

fn quoted(text: &str) -> String {
    let is_plain = text.chars().all(|it| it.is_ascii_alphanumeric() || "._".contains(it));
    if is_plain { text.to_owned() } else { Json::from(text).to_string() }
}
