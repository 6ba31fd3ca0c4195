//! Expressions as text again: for names of facts, for canonical forms, and for refusals.

use super::{Expr, Function, Kind, LoopKind, Op, Val, time};
use crate::diagnostic::printable;

pub(crate) trait Style {
    /// What to write in place of this part, if anything. It must need no parentheses.
    fn replace(&mut self, expr: &Expr) -> Option<String>;

    /// Whether a loop's variables keep their names, or go by position.
    fn names_variables(&self) -> bool {
        true
    }
}

/// Much as the author wrote it.
pub(crate) struct Plain;

impl Style for Plain {
    fn replace(&mut self, expr: &Expr) -> Option<String> {
        match &expr.kind {
            Kind::Const(Val::List(_) | Val::Map(_), Some(name)) => Some(name.to_string()),
            Kind::Const(value, _) => Some(show(value, 10)),
            _ => None,
        }
    }
}

pub(crate) fn print(expr: &Expr, style: &mut dyn Style) -> String {
    Printer { style, variables: 0 }.at(Level::If, expr)
}

/// A value as a literal, with at most `items_max` items of each list and map.
pub(crate) fn show(value: &Val<'_>, items_max: usize) -> String {
    let join =
        |items: Vec<String>, count: usize| items.join(", ") + if count > items_max { ", …" } else { "" };
    match value {
        Val::Unknown | Val::OutOfRange(_) => "unknown".to_owned(),
        Val::Missing => "null".to_owned(),
        Val::Bool(value) => value.to_string(),
        Val::Number(number) => number.to_string(),
        Val::Double(double) => double.to_string(),
        Val::Time(seconds) => match time::timestamp(*seconds) {
            Some(time) => format!("timestamp('{time}')"),
            None => format!("timestamp({seconds})"),
        },
        Val::Duration(seconds) => format!("duration('{}')", time::show_duration(*seconds)),
        Val::Text(text) => quote(text),
        Val::List(list) => {
            format!(
                "[{}]",
                join(list.iter().take(items_max).map(|item| show(&item, items_max)).collect(), list.len())
            )
        }
        Val::Map(map) => {
            let entries = map.entries();
            let shown = entries
                .iter()
                .take(items_max)
                .map(|(key, value)| format!("{}: {}", quote(key), show(value, items_max)));
            format!("{{{}}}", join(shown.collect(), entries.len()))
        }
    }
}

fn quote(text: &str) -> String {
    format!("'{}'", printable(&text.replace('\\', "\\\\").replace('\'', "\\'")))
}

/// From the loosest binding to the tightest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    If,
    Or,
    And,
    Relation,
    Sum,
    Product,
    Unary,
    Member,
}

struct Printer<'s> {
    style: &'s mut dyn Style,
    variables: usize,
}

impl Printer<'_> {
    fn at(&mut self, needed: Level, expr: &Expr) -> String {
        if let Some(text) = self.style.replace(expr) {
            return text;
        }
        let (level, text) = self.form(expr);
        if level < needed { format!("({text})") } else { text }
    }

    fn form(&mut self, expr: &Expr) -> (Level, String) {
        if let Some((value, list)) = expr.as_listed() {
            return (Level::Relation, format!("{} in lists.{list}", self.at(Level::Sum, value)));
        }
        match &expr.kind {
            Kind::Not(operand) => (Level::Unary, format!("!{}", self.at(Level::Unary, operand))),
            Kind::And(all) => (Level::And, self.join(Level::And, all, " && ")),
            Kind::Or(all) => (Level::Or, self.join(Level::Or, all, " || ")),
            Kind::If(condition, then, otherwise) => {
                let (condition, then) = (self.at(Level::Or, condition), self.at(Level::Or, then));
                (Level::If, format!("{condition} ? {then} : {}", self.at(Level::If, otherwise)))
            }
            Kind::Binary(op, a, b) => {
                let (level, left, right) = match op {
                    Op::Mul | Op::Div | Op::Rem => (Level::Product, Level::Product, Level::Unary),
                    Op::Add | Op::Sub => (Level::Sum, Level::Sum, Level::Product),
                    _ => (Level::Relation, Level::Sum, Level::Sum),
                };
                (level, format!("{} {} {}", self.at(left, a), op.text(), self.at(right, b)))
            }
            _ => (Level::Member, self.member(expr)),
        }
    }

    fn member(&mut self, expr: &Expr) -> String {
        match &expr.kind {
            Kind::Const(value, _) => show(value, usize::MAX),
            Kind::Name(name) => name.text().to_owned(),
            Kind::Collection(name) => format!("seen.{name}"),
            Kind::Variable(slot, name) => self.variable(*slot, name),
            Kind::Select { target, key, optional } => {
                let mark = if *optional && !target.is_optional() { "?" } else { "" };
                let target = self.at(Level::Member, target);
                match key.as_text().filter(|key| is_word(key)) {
                    Some(field) => format!("{target}.{mark}{field}"),
                    None => format!("{target}[{mark}{}]", self.at(Level::If, key)),
                }
            }
            Kind::Has(operand) => format!("has({})", self.at(Level::If, operand)),
            Kind::OrValue(a, b) => {
                format!("{}.orValue({})", self.at(Level::Member, a), self.at(Level::If, b))
            }
            Kind::Matches(a, b, _) => {
                format!("{}.matches({})", self.at(Level::Member, a), self.at(Level::If, b))
            }
            Kind::List(items) => format!("[{}]", self.join(Level::If, items, ", ")),
            Kind::Map(operands) => {
                let entries: Vec<_> =
                    operands.chunks(2).map(|pair| self.join(Level::Or, pair, ": ")).collect();
                format!("{{{}}}", entries.join(", "))
            }
            Kind::Call(function, operands) => match operands.split_first() {
                Some((receiver, rest)) if is_method(*function) => {
                    format!(
                        "{}.{}({})",
                        self.at(Level::Member, receiver),
                        function.name(),
                        self.join(Level::If, rest, ", ")
                    )
                }
                _ => format!("{}({})", function.name(), self.join(Level::If, operands, ", ")),
            },
            Kind::Loop(it) => {
                let over = self.at(Level::Member, &it.over);
                let name =
                    LoopKind::NAMED.iter().find(|(_, kind)| *kind == it.kind).map_or("", |(name, _)| name);
                let slots = it.variables.iter().zip(self.variables..);
                let mut parts: Vec<_> = slots.map(|(name, slot)| self.variable(slot, name)).collect();
                self.variables += it.variables.len();
                parts.extend(it.filter.iter().chain([&it.body]).map(|part| self.at(Level::If, part)));
                self.variables -= it.variables.len();
                format!("{over}.{name}({})", parts.join(", "))
            }
            Kind::Not(_) | Kind::And(_) | Kind::Or(_) | Kind::If(..) | Kind::Binary(..) => {
                self.at(Level::Member, expr)
            }
        }
    }

    fn variable(&self, slot: usize, name: &str) -> String {
        if self.style.names_variables() { name.to_owned() } else { format!("${slot}") }
    }

    fn join(&mut self, needed: Level, operands: &[Expr], separator: &str) -> String {
        operands.iter().map(|operand| self.at(needed, operand)).collect::<Vec<_>>().join(separator)
    }
}

fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}

fn is_method(function: Function) -> bool {
    use Function::*;
    matches!(
        function,
        Sum | Sort
            | Distinct
            | Flatten
            | StartsWith
            | EndsWith
            | Contains
            | Split
            | LowerAscii
            | Trim
            | UpperAscii
            | Replace
            | Substring
            | Get(_)
            | AddMonths
            | AddYears
    )
}
