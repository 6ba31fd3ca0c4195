//! A policy as it is written: every key read and every expression parsed, but no name resolved.

mod lists;
mod origins;
mod reader;
pub(crate) mod schema;
mod sequence;
mod tool;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::tz::TimeZone;
pub(crate) use origins::TargetText;
use reader::{Keys, Reader};
pub(crate) use sequence::{FormText, SequenceText};
pub(crate) use tool::{RememberText, ToolText};

use crate::diagnostic::Span;
use crate::expr::{Expr, Kind, RESERVED_NAMES, Syntax, Type, Val, zone_named};
use crate::findings::Findings;
use crate::programs::Programs;
use crate::yaml::{Body, Field, Node};
use crate::{Shape, Window};

const KEYS: [&str; 16] = [
    "policy",
    "mode",
    "timezone",
    "agent",
    "context",
    "schemas",
    "tables",
    "let",
    "rules",
    "tools",
    "budgets",
    "guarantees",
    "programs",
    "held_keys",
    "nullable",
    "lists",
];
/// Names that the gate's own checks have, or begin with.
const BUILT_IN_RULES: [&str; 4] = ["schema", "frozen", "halted", "personal_data"];
const BUILT_IN_FAMILIES: [&str; 5] = ["tool.", "budget.", "injection.", "solver.", "limit."];

pub(crate) struct Document {
    pub(crate) name: String,
    pub(crate) shadow: bool,
    pub(crate) held_keys: bool,
    pub(crate) zone: TimeZone,
    pub(crate) agent: Shape,
    pub(crate) context: Shape,
    pub(crate) schemas: Vec<Named>,
    /// Whether that keyword counts in `schemas`. Version 1 ignores it there, so it must be asked for.
    pub(crate) nullable: bool,
    pub(crate) programs: Option<Programs>,
    pub(crate) tables: Expr,
    pub(crate) lists: Vec<crate::List>,
    pub(crate) lets: Lets,
    pub(crate) rules: Vec<RuleText>,
    pub(crate) tools: Vec<ToolText>,
    pub(crate) budgets: Vec<BudgetText>,
    pub(crate) guarantees: Vec<RuleText>,
    pub(crate) sequences: Vec<SequenceText>,
}

pub(crate) type Lets = BTreeMap<String, Syntax>;

#[derive(Clone)]
pub(crate) struct Named {
    pub(crate) name: String,
    pub(crate) span: Span,
}

/// A rule, or a guarantee with its `never` as `require`.
pub(crate) struct RuleText {
    pub(crate) name: Named,
    pub(crate) require: Syntax,
    pub(crate) because: Option<Syntax>,
    pub(crate) message: Option<String>,
    pub(crate) secret: bool,
    /// `None` is every tool.
    pub(crate) tools: Option<Vec<Named>>,
}

pub(crate) struct BudgetText {
    pub(crate) name: Named,
    pub(crate) tools: Option<Vec<Named>>,
    pub(crate) per: Vec<Syntax>,
    pub(crate) window: Window,
    pub(crate) spend: Option<Syntax>,
    pub(crate) limit: Syntax,
    /// When a failure gives the spend back. `None` is never.
    pub(crate) refund_failures: Option<Syntax>,
}

impl From<&Field> for Named {
    fn from(field: &Field) -> Self {
        Self { name: field.name.clone(), span: field.span }
    }
}

impl Document {
    pub(crate) fn read(root: &Node, source: &str, findings: &mut Findings) -> Self {
        let mut reader = Reader { source, findings };
        let keys = reader.keys(root, Span::default(), &KEYS);
        let name = reader.required(keys, "policy", "my-policy").and_then(|node| reader.text(node));
        if let Some(id) = keys.get("agent").and_then(|agent| agent.field("id")) {
            reader.fail::<()>(
                id.span,
                "`agent.id` is the token's name",
                "remove it, or give the attribute another name",
            );
        }
        for key in ["held_keys", "nullable"] {
            keys.get(key)
                .into_iter()
                .for_each(|node| reader.findings.features.note(node.span, format!("`{key}`")));
        }
        let (sequences, guarantees): (Vec<_>, Vec<_>) =
            reader.entries(keys.get("guarantees")).iter().partition(|field| sequence::is_sequence(field));
        Self {
            held_keys: reader.flag(keys.get("held_keys")).unwrap_or(false),
            nullable: reader.flag(keys.get("nullable")).unwrap_or(false),
            name: name.map(|named| named.name).unwrap_or_default(),
            shadow: reader.shadow(keys).unwrap_or(false),
            zone: keys.get("timezone").and_then(|node| reader.zone(node)).unwrap_or(TimeZone::UTC),
            agent: Shape::of_fields(reader.fields(keys.get("agent"), false), false),
            context: Shape::of_fields(reader.fields(keys.get("context"), false), false),
            schemas: reader.texts(keys.get("schemas")),
            programs: keys.get("programs").map(|node| reader.programs(node)),
            tables: reader.tables(keys.get("tables")),
            lists: reader.lists(keys.get("lists")),
            lets: reader.lets(keys),
            rules: reader.rules(keys, &["require", "because", "message", "secret", "tools"]),
            tools: reader.entries(keys.get("tools")).iter().map(|field| reader.tool(field)).collect(),
            budgets: reader.entries(keys.get("budgets")).iter().map(|field| reader.budget(field)).collect(),
            guarantees: guarantees.into_iter().map(|field| reader.guarantee(field)).collect(),
            sequences: sequences.into_iter().map(|field| reader.sequence(field)).collect(),
        }
    }
}

impl Reader<'_> {
    fn shadow(&mut self, keys: Keys<'_>) -> Option<bool> {
        self.choice(keys.get("mode")?, "mode", &[("enforce", false), ("shadow", true)])
    }

    fn zone(&mut self, node: &Node) -> Option<TimeZone> {
        let Named { name, span } = self.text(node)?;
        zone_named(&name).or_else(|| {
            self.fail(
                span,
                format!("unknown time zone `{name}`"),
                "write an IANA name, such as `Europe/Moscow`",
            )
        })
    }

    fn programs(&mut self, node: &Node) -> Programs {
        self.findings.features.note(node.span, "the key `programs`");
        Programs::read(&self.texts(Some(node)), self.source, &mut self.findings.errors)
    }

    fn tables(&mut self, node: Option<&Node>) -> Expr {
        let tables = self
            .entries(node)
            .iter()
            .map(|field| (Arc::from(field.name.as_str()), self.constant(&field.value)));
        let tables = Val::map(tables);
        Expr { ty: Type::of(&tables), kind: Kind::Const(tables, Some("tables".into())) }
    }

    fn constant(&mut self, node: &Node) -> Val<'static> {
        match &node.body {
            Body::List(items) => Val::list(items.iter().map(|item| self.constant(item))),
            Body::Map(fields) => {
                Val::map(fields.iter().map(|field| (field.name.as_str().into(), self.constant(&field.value))))
            }
            Body::Scalar { text, .. } => {
                let value = Val::copied(&node.to_json());
                if matches!(value, Val::OutOfRange(_)) {
                    let help =
                        "a number has at most 20 digits before the point and 18 after; put a code in quotes";
                    self.fail::<()>(node.span, format!("`{text}` is no number in range"), help);
                }
                value
            }
        }
    }

    fn lets(&mut self, keys: Keys<'_>) -> Lets {
        let mut lets = Lets::new();
        for Field { name, span, value } in self.entries(keys.get("let")) {
            if RESERVED_NAMES.contains(&name.as_str()) {
                self.fail::<()>(*span, format!("`{name}` is a built-in name"), "choose another name");
            } else {
                lets.insert(name.clone(), self.expression(value));
            }
        }
        lets
    }

    fn rules(&mut self, owner: Keys<'_>, known: &[&str]) -> Vec<RuleText> {
        self.entries(owner.get("rules")).iter().map(|field| self.rule(field, known)).collect()
    }

    fn rule(&mut self, field: &Field, known: &[&str]) -> RuleText {
        let Field { name, span, value } = field;
        if BUILT_IN_RULES.contains(&name.as_str())
            || BUILT_IN_FAMILIES.iter().any(|family| name.starts_with(family))
        {
            self.fail::<()>(*span, format!("`{name}` names a built-in check"), "choose another name");
        }
        if !matches!(value.body, Body::Map(_)) {
            return RuleText {
                name: field.into(),
                require: self.expression(value),
                because: None,
                message: None,
                secret: false,
                tools: None,
            };
        }
        let keys = self.keys(value, *span, known);
        let because = self.optional_expression(keys, "because");
        because.iter().for_each(|syntax| self.findings.features.note(syntax.span, "a rule's `because`"));
        RuleText {
            name: field.into(),
            require: self.required_expression(keys, "require", "args.amount <= 100"),
            because,
            message: keys
                .get("message")
                .and_then(|node| self.text(node))
                .map(|text| text.name.trim().to_owned()),
            secret: self.flag(keys.get("secret")).unwrap_or(false),
            tools: keys.get("tools").map(|node| self.tool_names(node)),
        }
    }

    fn tool_names(&mut self, node: &Node) -> Vec<Named> {
        if self.items(Some(node)).is_empty() {
            self.fail::<()>(node.span, "this names no tool", "list names or globs; `'*'` is every tool");
        }
        self.texts(Some(node))
    }

    fn budget(&mut self, field: &Field) -> BudgetText {
        let keys = self.keys(
            &field.value,
            field.span,
            &["tools", "per", "window", "spend", "limit", "refund_failures"],
        );
        BudgetText {
            name: field.into(),
            tools: keys.get("tools").map(|node| self.tool_names(node)),
            per: self.items(keys.get("per")).into_iter().map(|node| self.expression(node)).collect(),
            window: self
                .required(keys, "window", "day")
                .and_then(|node| self.window(node))
                .unwrap_or(Window::Forever),
            spend: self.optional_expression(keys, "spend"),
            limit: self.required_expression(keys, "limit", "100"),
            refund_failures: keys.get("refund_failures").and_then(|node| self.refund(node)),
        }
    }

    fn refund(&mut self, node: &Node) -> Option<Syntax> {
        match node.to_json().as_bool() {
            Some(false) => return None,
            Some(true) => {}
            None => self.findings.features.note(node.span, "`refund_failures` as an expression"),
        }
        Some(self.expression(node))
    }

    fn window(&mut self, node: &Node) -> Option<Window> {
        match &node.body {
            Body::Scalar { text, .. } if text.starts_with(|first: char| !first.is_alphabetic()) => {
                self.span_of_time(node).map(Window::Rolling)
            }
            _ => self.choice(node, "window", &Window::NAMED).inspect(|window| {
                if matches!(window, Window::Week | Window::Year) {
                    self.findings.features.note(node.span, format!("the window `{window}`"));
                }
            }),
        }
    }

    fn guarantee(&mut self, field: &Field) -> RuleText {
        let keys = self.keys(&field.value, field.span, &["tool", "never"]);
        let tools = self.required(keys, "tool", "wire_transfer").map(|node| self.tool_names(node));
        let require = self.required_expression(keys, "never", "args.amount > 100");
        RuleText {
            name: field.into(),
            require,
            because: None,
            message: None,
            secret: false,
            tools: Some(tools.unwrap_or_default()),
        }
    }
}
