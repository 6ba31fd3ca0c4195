//! Syntax to checked expressions: names, types and constants.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use jiff::tz::TimeZone;

use super::parser::{DEPTH_MAX, Form, too_deep};
use super::{Eval, Expr, Kind, Name, Op, Plain, Syntax, Type, Val, print};
use crate::call::Call;
use crate::diagnostic::{Diagnostic, Span};
use crate::findings::Findings;

pub(crate) const RESERVED_NAMES: [&str; 12] = [
    "args", "agent", "context", "session", "tables", "seen", "tool", "tier", "now", "result", "item",
    "signer",
];

/// The names that a tool's expressions can use.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub(crate) args: &'a Type,
    pub(crate) agent: &'a Type,
    pub(crate) context: &'a Type,
    pub(crate) tables: &'a Expr,
    pub(crate) lists: &'a [crate::List],
    pub(crate) collections: &'a BTreeSet<String>,
    pub(crate) kinds: &'a BTreeSet<String>,
    pub(crate) targets: &'a [crate::document::TargetText],
    /// The tool's, then the policy's.
    pub(crate) lets: [&'a BTreeMap<String, Syntax>; 2],
    pub(crate) zone: &'a TimeZone,
    pub(crate) has_programs: bool,
}

/// Where an expression stands, which decides the names that it may use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Rule,
    /// A tier's `when`.
    Tier,
    Remember {
        each: bool,
    },
    /// A budget's `refund_failures`.
    Refund,
    MaySign,
}

pub(crate) struct Checker<'a> {
    pub(super) scope: Scope<'a>,
    place: Place,
    /// Whether other tools share the expression.
    shared: bool,
    pub(super) findings: &'a mut Findings,
    pub(super) variables: Vec<Variable>,
    /// A `let` does not see the variables of the loop that it is used in: those below this slot.
    floor: usize,
    expanding: Vec<&'a str>,
    depth: usize,
}

pub(super) struct Variable {
    pub(super) name: Arc<str>,
    pub(super) ty: Type,
    /// The constant that its values are parts of, if there is one.
    pub(super) origin: Option<Val<'static>>,
}

impl<'a> Checker<'a> {
    pub(crate) fn new(scope: Scope<'a>, place: Place, shared: bool, findings: &'a mut Findings) -> Self {
        Self {
            scope,
            place,
            shared,
            findings,
            variables: Vec::new(),
            floor: 0,
            expanding: Vec::new(),
            depth: 0,
        }
    }

    pub(crate) fn typed(&mut self, syntax: &'a Syntax, wanted: &Type) -> Expr {
        let expr = self.check(syntax);
        if expr.ty.can_be(wanted) {
            return expr;
        }
        let help = match wanted {
            Type::Bool => "compare it with something, or test that it is there with `has(…)`",
            Type::Number => "`number(…)` reads a number from a text, and `size(…)` counts",
            Type::Text => "`string(…)` writes a value as a text",
            _ => "check the field's name and its schema",
        };
        self.fail(syntax.span, format!("expected {wanted}, found {}", expr.ty), help)
    }

    pub(super) fn check(&mut self, syntax: &'a Syntax) -> Expr {
        self.findings.count_term(syntax.span);
        if self.findings.is_overgrown() {
            return unknown();
        }
        if self.depth > DEPTH_MAX {
            return self.report(too_deep(syntax.span));
        }
        self.depth += 1;
        let expr = self.form(syntax);
        self.depth -= 1;
        if let Some(text) = expr.as_text() {
            self.findings.count_bytes(syntax.span, text.len());
        }
        self.fold(expr, syntax.span)
    }

    fn form(&mut self, syntax: &'a Syntax) -> Expr {
        let span = syntax.span;
        if let (Form::Binary(Op::In), [value, within]) = (&syntax.form, syntax.operands.as_slice())
            && let Some(key) = self.list_key(within)
        {
            return self.listed(value, key);
        }
        match (&syntax.form, syntax.operands.as_slice()) {
            (Form::Literal(value), _) => Expr::constant(value.clone()),
            (Form::Word(word), _) => self.word(word, span),
            (Form::Select { optional }, [target, key]) => self.select(target, key, *optional),
            (Form::Call(name, name_span), operands) => self.call(name, *name_span, operands),
            (Form::Not, [operand]) => not(self.typed(operand, &Type::Bool)),
            (Form::Negate, [operand]) => {
                let operand = self.check(operand);
                let zero = if operand.ty == Type::Duration { Val::Duration } else { Val::Number };
                self.binary(Op::Sub, Expr::constant(zero(0.into())), operand, span)
            }
            (Form::And, all) => Expr::new(Kind::And(self.all_typed(all, &Type::Bool)), Type::Bool),
            (Form::Or, all) => Expr::new(Kind::Or(self.all_typed(all, &Type::Bool)), Type::Bool),
            (Form::If, [condition, then, otherwise]) => {
                let (condition, then, otherwise) =
                    (self.typed(condition, &Type::Bool), self.check(then), self.check(otherwise));
                let ty = Type::common([then.ty.clone(), otherwise.ty.clone()]);
                Expr::new(Kind::If(condition.into(), then.into(), otherwise.into()), ty)
            }
            (Form::Binary(op @ (Op::Eq | Op::Ne)), [a, null] | [null, a])
                if matches!(null.form, Form::Literal(Val::Missing)) =>
            {
                let has = self.has(a);
                if *op == Op::Eq { not(has) } else { has }
            }
            (Form::Binary(op), [a, b]) => {
                let (a, b) = (self.check(a), self.check(b));
                self.binary(*op, a, b, span)
            }
            (Form::List, items) => list(self.all_typed(items, &Type::Any)),
            (Form::Map, operands) => self.map(operands),
            _ => self.fail(span, "this expression is malformed", "expressions are written as in CEL"),
        }
    }

    pub(super) fn all_typed(&mut self, operands: &'a [Syntax], wanted: &Type) -> Vec<Expr> {
        operands.iter().map(|operand| self.typed(operand, wanted)).collect()
    }

    fn map(&mut self, written: &'a [Syntax]) -> Expr {
        let operands = self.all_typed(written, &Type::Any);
        let mut keys = HashSet::new();
        for (key, syntax) in operands.iter().zip(written).step_by(2) {
            if let Some(key) = key.as_text().filter(|key| !keys.insert(*key)) {
                self.fail(syntax.span, format!("repeated key `{key}`"), "remove or rename one of the two");
            }
        }
        let element = Type::common(operands.iter().skip(1).step_by(2).map(|value| value.ty.clone()));
        Expr::new(Kind::Map(operands), Type::map(element))
    }

    fn binary(&mut self, op: Op, a: Expr, b: Expr, span: Span) -> Expr {
        let Some(ty) = Type::binary(op, &a.ty, &b.ty) else {
            let help = match (op, &a.ty, &b.ty) {
                (Op::In, _, Type::Text) => "to look inside a text, write `text.contains(part)`",
                (_, Type::Time, _) | (_, _, Type::Time) => {
                    "`timestamp(…)` reads a time, and `duration('24h')` is a span"
                }
                (_, Type::Bool, _) => "join two comparisons with `&&`",
                _ => "convert one side with `number(…)` or `string(…)`, or correct its schema",
            };
            return self.fail(span, format!("`{}` cannot take {} and {}", op.text(), a.ty, b.ty), help);
        };
        if matches!(op, Op::Div | Op::Rem) {
            self.findings.features.note(span, format!("the operator `{}`", op.text()));
            if matches!(b.as_const(), Some(Val::Number(by) | Val::Duration(by)) if *by == 0.into()) {
                return self.fail(
                    span,
                    "this divides by zero, so it is always unknown",
                    "correct the divisor",
                );
            }
        } else if op == Op::Mul && ty == Type::Duration {
            self.findings.features.note(span, "a duration times a number");
        }
        self.check_comparison(op, &a, &b, span);
        Expr::new(Kind::Binary(op, a.into(), b.into()), ty)
    }

    fn word(&mut self, word: &'a str, span: Span) -> Expr {
        let mut visible = self.variables.iter().enumerate().skip(self.floor).rev();
        if let Some((slot, variable)) = visible.find(|(_, variable)| *variable.name == *word) {
            return Expr::new(Kind::Variable(slot, variable.name.clone()), variable.ty.clone());
        }
        if let Some(syntax) = self.scope.lets.iter().find_map(|lets| lets.get(word)) {
            return self.expand(word, syntax, span);
        }
        let (name, ty) = match (word, self.place) {
            ("tables", _) => return self.scope.tables.clone(),
            ("args", _) => (Name::Args, self.scope.args.clone()),
            ("agent", _) => (Name::Agent, self.scope.agent.clone()),
            ("context", _) => (Name::Context, self.scope.context.clone()),
            ("tool", _) => (Name::Tool, Type::Text),
            ("now", _) => (Name::Now, Type::Time),
            ("tier", Place::Rule | Place::Remember { .. } | Place::Refund) => (Name::Tier, Type::Text),
            ("result", Place::Remember { .. } | Place::Refund) => (Name::Result, Type::Any),
            ("item", Place::Remember { each: true }) => (Name::Item, Type::Any),
            ("signer", Place::MaySign) => (Name::Signer, Type::map(Type::Any)),
            _ => return self.misplaced(word, span),
        };
        Expr::new(Kind::Name(name), ty)
    }

    /// Whether a variable or a `let` has this name.
    pub(super) fn is_defined(&self, word: &str) -> bool {
        self.variables.iter().skip(self.floor).any(|variable| *variable.name == *word)
            || self.scope.lets.iter().any(|lets| lets.contains_key(word))
    }

    pub(super) fn confirmed(&mut self, span: Span) -> Expr {
        if !self.is_deciding() {
            return self.fail(
                span,
                "`confirmed()` cannot be used here",
                "it is known only while a call is decided",
            );
        }
        self.findings.features.note(span, "`confirmed()`");
        Expr::new(Kind::Name(Name::Confirmed), Type::Bool)
    }

    pub(super) fn misplaced(&mut self, word: &str, span: Span) -> Expr {
        let help = match word {
            "seen" | "session" | "signed" | "tier" if self.place == Place::MaySign => {
                "`may_sign` reads `signer`, `args` and `context`"
            }
            "seen" | "session" | "signed" if self.place == Place::Refund => {
                "`refund_failures` reads `result`, `args`, `agent` and `context`"
            }
            "seen" => "name a collection: `seen.orders`",
            "session" => "write `session.id` or `session.tainted`",
            "lists" => "a rule can only ask whether a value is on a list: `args.payee in lists.NAME`",
            "tier" => "a tier cannot depend on itself",
            "result" => "only `remember` reads a result; a rule reads what was remembered, from `seen`",
            "item" => "`item` belongs to a `remember` entry that has `each`",
            "signer" => "only `may_sign` reads the signer; a rule counts them with `signed('role')`",
            _ => {
                let lets = self.scope.lets.into_iter().flat_map(|lets| lets.keys().map(String::as_str));
                let variables = self.variables.iter().skip(self.floor).map(|variable| &*variable.name);
                let mut error =
                    Diagnostic::unknown(span, "name", word, variables.chain(RESERVED_NAMES).chain(lets));
                if matches!(self.scope.args, Type::Map(record) if record.fields.contains_key(word)) {
                    error.help = format!("did you mean `args.{word}`?");
                } else if error.help.starts_with("expected") {
                    error.help =
                        format!("write a text in quotes, `'{word}'`, or define the name under `let`");
                }
                return self.report(error);
            }
        };
        self.fail(span, format!("`{word}` cannot be used here"), help)
    }

    pub(super) fn is_deciding(&self) -> bool {
        matches!(self.place, Place::Rule | Place::Tier)
    }

    pub(super) fn reads_session(&self) -> bool {
        !matches!(self.place, Place::MaySign | Place::Refund)
    }

    fn expand(&mut self, name: &'a str, syntax: &'a Syntax, span: Span) -> Expr {
        if self.expanding.contains(&name) {
            return self.fail(
                span,
                format!("`{name}` is defined by itself"),
                "a `let` may use only other names",
            );
        }
        self.expanding.push(name);
        let floor = std::mem::replace(&mut self.floor, self.variables.len());
        let expr = self.check(syntax);
        self.floor = floor;
        self.expanding.pop();
        expr
    }

    fn select(&mut self, target: &'a Syntax, key: &'a Syntax, optional: bool) -> Expr {
        let span = key.span;
        let key = self.check(key);
        if let (Form::Word(word), Some(field), true) = (&target.form, key.as_text(), self.reads_session())
            && let Some(expr) = self.of_session(word, field, span)
        {
            return expr;
        }
        let target = self.check(target);
        if matches!(target.kind, Kind::Name(Name::Agent)) && key.as_text() == Some("id") {
            return Expr::new(Kind::Name(Name::AgentId), Type::Text);
        }
        let optional = optional || target.is_optional();
        let ty = match self.selected_type(&target, &key, span) {
            Ok(ty) => ty,
            Err(error) => return self.report(error),
        };
        if let (Kind::Const(Val::Map(map), Some(name)), Some(field)) = (&target.kind, key.as_text())
            && let Some(value) = map.get(field).known()
        {
            return Expr::new(Kind::Const(value, Some(format!("{name}.{field}").into())), ty);
        }
        Expr::new(Kind::Select { target: target.into(), key: key.into(), optional }, ty)
    }

    fn of_session(&mut self, word: &str, field: &str, span: Span) -> Option<Expr> {
        let collections = self.scope.collections;
        Some(match (word, field) {
            ("session", "id") => Expr::new(Kind::Name(Name::SessionId), Type::Text),
            ("session", "tainted") => Expr::new(Kind::Name(Name::Tainted), Type::Bool),
            ("session", _) => self.report(Diagnostic::unknown(span, "field", field, ["id", "tainted"])),
            ("seen", _) if collections.contains(field) => {
                Expr::new(Kind::Collection(field.into()), Type::map(Type::Any))
            }
            ("seen", _) => self.report(Diagnostic::unknown(
                span,
                "collection",
                field,
                collections.iter().map(String::as_str),
            )),
            _ => return None,
        })
    }

    fn selected_type(&mut self, target: &Expr, key: &Expr, span: Span) -> Result<Type, Diagnostic> {
        let (record, field) = match (&target.ty, key.as_text()) {
            (Type::Map(record), Some(field)) => (record, field),
            (Type::Map(_) | Type::Any, _) => return Ok(target.ty.element()),
            (Type::List(_), _) if key.ty.can_be(&Type::Number) => return Ok(target.ty.element()),
            (other, _) => {
                let message = format!("`{}` is {other}, which has no fields", print(target, &mut Plain));
                return Err(Diagnostic::error(
                    span,
                    message,
                    "a list takes a position, `[0]`, and a function ends in `()`",
                ));
            }
        };
        let what = match &target.kind {
            Kind::Name(Name::Args) => "argument",
            Kind::Name(Name::Agent) => "attribute",
            Kind::Name(Name::Context) => "context field",
            Kind::Const(_, Some(name)) if &**name == "tables" => "table",
            _ => "field",
        };
        let is_shared_argument = self.shared && matches!(target.chain().0.kind, Kind::Name(Name::Args));
        if let Some(ty) = record.fields.get(field).or(record.open.then_some(&record.element)) {
            if is_shared_argument {
                self.findings.found.insert(span);
            }
            return Ok(ty.clone());
        }
        let error = || Diagnostic::unknown(span, what, field, record.fields.keys().map(String::as_str));
        if !is_shared_argument {
            return Err(error());
        }
        self.findings.lacking.entry(span).or_insert_with(error);
        Ok(Type::Any)
    }

    /// An operation on constants is done now. One that has no value is a mistake.
    fn fold(&mut self, expr: Expr, span: Span) -> Expr {
        let operands = expr.operands();
        if operands.iter().any(|operand| matches!(operand.as_const(), Some(Val::Unknown))) {
            return unknown();
        }
        let is_operation = !operands.is_empty() || matches!(expr.kind, Kind::List(_) | Kind::Map(_));
        let varies = matches!(expr.kind, Kind::Call(function, _) if function.varies());
        if !is_operation
            || varies
            || expr.is_shell()
            || expr.is_optional()
            || operands.iter().any(|operand| operand.as_const().is_none())
        {
            return expr;
        }
        let eval = Eval::new(Call::of("", Call::NOTHING), self.scope.zone);
        match eval.known(&expr) {
            // The lowering tells a double by the expression that makes it.
            Some(Val::Double(_)) => expr,
            Some(value) => {
                self.findings.count_bytes(span, value.bytes());
                Expr::constant(value)
            }
            None if eval.is_exhausted() => {
                let limit = format!("{} steps to compute one constant", eval.call.steps_max);
                self.findings.pass_limit(span, &limit, "make its texts or lists shorter");
                unknown()
            }
            None => {
                let help = match &expr.kind {
                    Kind::Call(super::Function::Duration, _) => {
                        "write a duration such as `90s`, `1h30m` or `7d`"
                    }
                    Kind::Call(function, _) if function.reads_zone() => {
                        "write a time such as `2025-01-31` or `2025-01-31T09:00:00Z`"
                    }
                    Kind::Call(super::Function::Json, _) => "write well-formed JSON, with no repeated key",
                    Kind::Call(super::Function::Substring, _) => "positions go from 0 to the text's size",
                    _ => "check its operands; a number has at most 20 digits before the point and 18 after",
                };
                self.fail(span, "this is always unknown", help)
            }
        }
    }

    pub(super) fn fail(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) -> Expr {
        self.report(Diagnostic::error(span, message, help))
    }

    pub(super) fn report(&mut self, error: Diagnostic) -> Expr {
        self.findings.errors.push(error);
        unknown()
    }
}

/// Stands for a part that has a mistake. It fits every type, so one mistake is reported once.
pub(super) fn unknown() -> Expr {
    Expr::constant(Val::Unknown)
}

fn not(operand: Expr) -> Expr {
    Expr::new(Kind::Not(operand.into()), Type::Bool)
}

pub(super) fn list(items: Vec<Expr>) -> Expr {
    let element = Type::common(items.iter().map(|item| item.ty.clone()));
    Expr::new(Kind::List(items), Type::list(element))
}
