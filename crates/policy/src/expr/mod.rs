//! Expressions: their syntax, their checked form, and their native evaluation.

mod calendar;
mod check;
mod check_call;
mod decimal;
mod eval;
mod functions;
mod known;
mod lexer;
mod listed;
mod never_equal;
pub(crate) mod numbers;
mod parser;
mod pattern;
mod places;
mod print;
mod recall;
mod shell;
mod texts;
pub(crate) mod time;
mod types;
mod value;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) use calendar::Part;
pub(crate) use check::{Checker, Place, RESERVED_NAMES, Scope};
pub(crate) use eval::Eval;
pub(crate) use functions::{Function, zone_named};
pub(crate) use parser::{Syntax, parse};
pub(crate) use pattern::{Compiled, Patterns};
pub(crate) use print::{Plain, Style, print, show};
pub(crate) use types::Type;
pub(crate) use value::{List, Map, Text, Val};

/// A checked expression: names are resolved, each `let` is written out, and constants are folded.
#[derive(Clone)]
pub(crate) struct Expr {
    pub(crate) kind: Kind,
    pub(crate) ty: Type,
}

#[derive(Clone)]
pub(crate) enum Kind {
    /// With its name, if it is a table or a part of one.
    Const(Val<'static>, Option<Arc<str>>),
    Name(Name),
    /// `seen.NAME`.
    Collection(Arc<str>),
    /// A loop's variable, by its place among the variables in scope.
    Variable(usize, Arc<str>),
    /// A field, a key or a list's item. It is `optional` from the first `?` of its chain onwards.
    Select {
        target: Box<Expr>,
        key: Box<Expr>,
        optional: bool,
    },
    Has(Box<Expr>),
    OrValue(Box<Expr>, Box<Expr>),
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    If(Box<Expr>, Box<Expr>, Box<Expr>),
    Binary(Op, Box<Expr>, Box<Expr>),
    List(Vec<Expr>),
    /// Keys and values in turn.
    Map(Vec<Expr>),
    Call(Function, Vec<Expr>),
    /// Text, pattern, and every pattern that was known at load.
    Matches(Box<Expr>, Box<Expr>, Arc<Compiled>),
    Loop(Box<Loop>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Name {
    Args,
    Agent,
    AgentId,
    Context,
    Tool,
    Tier,
    SessionId,
    Tainted,
    Confirmed,
    Now,
    Result,
    Item,
    Signer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    In,
    Add,
    Sub,
    Mul,
    Div,
    Rem,
}

#[derive(Clone)]
pub(crate) struct Loop {
    pub(crate) kind: LoopKind,
    pub(crate) over: Expr,
    /// One: the item or key. Two: the index or key, and the value.
    pub(crate) variables: Vec<Arc<str>>,
    pub(crate) filter: Option<Expr>,
    pub(crate) body: Expr,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LoopKind {
    All,
    Exists,
    ExistsOne,
    Filter,
    Map,
    TransformList,
}

impl Name {
    pub(crate) fn text(self) -> &'static str {
        match self {
            Self::Args => "args",
            Self::Agent => "agent",
            Self::AgentId => "agent.id",
            Self::Context => "context",
            Self::Tool => "tool",
            Self::Tier => "tier",
            Self::SessionId => "session.id",
            Self::Tainted => "session.tainted",
            Self::Confirmed => "confirmed()",
            Self::Now => "now",
            Self::Result => "result",
            Self::Item => "item",
            Self::Signer => "signer",
        }
    }
}

impl Op {
    pub(crate) fn text(self) -> &'static str {
        match self {
            Self::Eq => "==",
            Self::Ne => "!=",
            Self::Lt => "<",
            Self::Le => "<=",
            Self::Gt => ">",
            Self::Ge => ">=",
            Self::In => "in",
            Self::Add => "+",
            Self::Sub => "-",
            Self::Mul => "*",
            Self::Div => "/",
            Self::Rem => "%",
        }
    }

    pub(crate) fn is_arithmetic(self) -> bool {
        matches!(self, Self::Add | Self::Sub | Self::Mul | Self::Div | Self::Rem)
    }
}

impl LoopKind {
    pub(crate) const NAMED: [(&'static str, Self); 6] = [
        ("all", Self::All),
        ("exists", Self::Exists),
        ("exists_one", Self::ExistsOne),
        ("filter", Self::Filter),
        ("map", Self::Map),
        ("transformList", Self::TransformList),
    ];
}

impl Expr {
    pub(crate) fn new(kind: Kind, ty: Type) -> Self {
        Self { kind, ty }
    }

    pub(crate) fn constant(value: Val<'static>) -> Self {
        Self { ty: Type::of(&value), kind: Kind::Const(value, None) }
    }

    pub(crate) fn text(text: &str) -> Self {
        Self::constant(Val::text(text))
    }

    pub(crate) fn as_const(&self) -> Option<&Val<'static>> {
        if let Kind::Const(value, _) = &self.kind { Some(value) } else { None }
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        self.as_const()?.as_text()
    }

    pub(crate) fn is_optional(&self) -> bool {
        matches!(self.kind, Kind::Select { optional: true, .. })
    }

    /// What a chain of selections starts from, and its keys in order.
    pub(crate) fn chain(&self) -> (&Expr, Vec<&Expr>) {
        let (mut root, mut keys) = (self, Vec::new());
        while let Kind::Select { target, key, .. } = &root.kind {
            keys.push(&**key);
            root = target;
        }
        keys.reverse();
        (root, keys)
    }

    /// The constant that its value is a part of, if there is one. `of_variable` says the same of a loop's variable.
    pub(crate) fn origin(
        &self,
        of_variable: impl FnOnce(usize) -> Option<Val<'static>>,
    ) -> Option<Val<'static>> {
        match &self.chain().0.kind {
            Kind::Const(value, _) => Some(value.clone()),
            Kind::Variable(slot, _) => of_variable(*slot),
            _ => None,
        }
    }

    pub(crate) fn operands_mut(&mut self) -> Vec<&mut Expr> {
        match &mut self.kind {
            Kind::Const(..) | Kind::Name(_) | Kind::Collection(_) | Kind::Variable(..) => Vec::new(),
            Kind::Has(a) | Kind::Not(a) => vec![a],
            Kind::Select { target: a, key: b, .. }
            | Kind::OrValue(a, b)
            | Kind::Binary(_, a, b)
            | Kind::Matches(a, b, _) => vec![a, b],
            Kind::If(a, b, c) => vec![a, b, c],
            Kind::And(all) | Kind::Or(all) | Kind::List(all) | Kind::Map(all) | Kind::Call(_, all) => {
                all.iter_mut().collect()
            }
            Kind::Loop(it) => {
                [&mut it.over].into_iter().chain(&mut it.filter).chain([&mut it.body]).collect()
            }
        }
    }

    pub(crate) fn operands(&self) -> Vec<&Expr> {
        match &self.kind {
            Kind::Const(..) | Kind::Name(_) | Kind::Collection(_) | Kind::Variable(..) => Vec::new(),
            Kind::Has(a) | Kind::Not(a) => vec![a],
            Kind::Select { target: a, key: b, .. }
            | Kind::OrValue(a, b)
            | Kind::Binary(_, a, b)
            | Kind::Matches(a, b, _) => vec![a, b],
            Kind::If(a, b, c) => vec![a, b, c],
            Kind::And(all) | Kind::Or(all) | Kind::List(all) | Kind::Map(all) | Kind::Call(_, all) => {
                all.iter().collect()
            }
            Kind::Loop(it) => [&it.over].into_iter().chain(&it.filter).chain([&it.body]).collect(),
        }
    }

    /// The expression, and every part of it.
    pub(crate) fn walk(&self) -> impl Iterator<Item = &Expr> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|expr| pending.extend(expr.operands())))
    }

    /// The collections of `seen` that it reads.
    pub(crate) fn collections(&self) -> impl Iterator<Item = &str> {
        self.walk()
            .filter_map(|part| if let Kind::Collection(name) = &part.kind { Some(&**name) } else { None })
    }

    /// Whether it calls `shell()`, whose value only a whole policy can give.
    pub(crate) fn is_shell(&self) -> bool {
        matches!(self.kind, Kind::Call(Function::Shell, _))
    }

    pub(crate) fn reads_name(&self, name: Name) -> bool {
        self.any(&|part| matches!(part.kind, Kind::Name(own) if own == name))
    }

    /// Whether the expression or any part of it passes the test.
    pub(crate) fn any(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        test(self) || self.operands().into_iter().any(|operand| operand.any(test))
    }

    /// Whether it can be evaluated outside any loop.
    pub(crate) fn is_closed(&self) -> bool {
        fn is_closed_within(expr: &Expr, bound: &[&Arc<str>]) -> bool {
            match &expr.kind {
                // A loop inside another numbers its variables from the outer one's.
                Kind::Variable(slot, name) => bound.get(*slot).is_some_and(|own| Arc::ptr_eq(own, name)),
                Kind::Loop(it) => {
                    let inner: Vec<_> = bound.iter().copied().chain(&it.variables).collect();
                    is_closed_within(&it.over, bound)
                        && it.filter.iter().chain([&it.body]).all(|part| is_closed_within(part, &inner))
                }
                _ => expr.operands().into_iter().all(|operand| is_closed_within(operand, bound)),
            }
        }
        is_closed_within(self, &[])
    }

    /// What the value depends on, as [`Source::Opaque`](crate::matrix::Source::Opaque) names it.
    pub(crate) fn reads(&self) -> BTreeSet<String> {
        let mut reads = BTreeSet::new();
        let mut pending = vec![self];
        while let Some(expr) = pending.pop() {
            if let Kind::Select { target, key, .. } = &expr.kind
                && let (Kind::Name(root), Some(key)) = (&target.kind, key.as_text())
            {
                reads.insert(format!("{}.{key}", root.text()));
                continue;
            }
            reads.extend(match &expr.kind {
                Kind::Name(name) => Some(name.text().to_owned()),
                Kind::Collection(name) => Some(format!("seen.{name}")),
                Kind::Call(Function::Listed, _) => expr.as_listed().map(|(_, name)| format!("lists.{name}")),
                Kind::Call(function @ (Function::Signed | Function::Known), _) => {
                    Some(function.name().to_owned())
                }
                _ => None,
            });
            pending.extend(expr.operands());
        }
        reads
    }
}
