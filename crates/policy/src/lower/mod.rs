//! Splits expressions into terms that Z3 can read, over facts that are computed natively.
//!
//! A term has the value that native evaluation gives, on every call that passes its schemas.

mod numbers;
mod pool;
mod table;

use std::collections::HashMap;

use mitr_format::Tier;
pub(crate) use pool::Pool;
use serde_json::Value as Json;

use crate::expr::{Eval, Expr, Function, Kind, Name, Op, Plain, Type, Val, print};
use crate::matrix::{Fact, Path, Root, Sort, Source, Term, ToolMatrix, Value};
use crate::{Call, Shape, explain, glob};

const FACT_NAME_CHARS_MAX: usize = 200;

/// How a fact is computed.
pub(crate) enum Recipe {
    Schema,
    Tainted,
    Flagged,
    Present(Root, Vec<String>),
    /// The index of one of the tool's budgets.
    Used(usize),
    /// Unknown unless the value is of this kind.
    Value(Expr, Scalar),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scalar {
    Bool,
    Number,
    Text,
    Time,
    Duration,
}

/// One tool's matrix as it is built.
pub(crate) struct Lowering<'a> {
    pub(crate) pool: &'a mut Pool,
    pub(crate) tool: ToolMatrix,
    pub(crate) recipes: Vec<Recipe>,
    /// Of the arguments, the attributes and the context.
    shapes: [Option<&'a Shape>; 3],
    facts: HashMap<(Sort, String), usize>,
    predicates: HashMap<Term, usize>,
}

impl Scalar {
    pub(crate) fn of(ty: &Type) -> Option<Self> {
        match ty {
            Type::Bool => Some(Self::Bool),
            Type::Number => Some(Self::Number),
            Type::Text => Some(Self::Text),
            Type::Time => Some(Self::Time),
            Type::Duration => Some(Self::Duration),
            Type::Any | Type::List(_) | Type::Map(_) => None,
        }
    }

    /// What two operands are compared as. Times and durations share the sort of numbers, so an operand
    /// of unknown type is never read as one.
    fn shared(a: &Type, b: &Type) -> Option<Self> {
        match (a, b) {
            (Type::Any, known) | (known, Type::Any) => {
                Self::of(known).filter(|it| !matches!(it, Self::Time | Self::Duration))
            }
            _ => Self::of(a).filter(|_| a == b),
        }
    }

    pub(crate) fn sort(self) -> Sort {
        match self {
            Self::Bool => Sort::Bool,
            Self::Text => Sort::Text,
            Self::Number | Self::Time | Self::Duration => Sort::Number,
        }
    }

    /// The value in the matrix, if it is of this kind and is no text.
    pub(crate) fn plain(self, value: &Val<'_>) -> Option<Value> {
        match (self, value) {
            (Self::Bool, Val::Bool(value)) => Some(Value::Bool(*value)),
            (Self::Number, value) => value.as_number().map(Value::Number),
            (Self::Time, Val::Time(number)) | (Self::Duration, Val::Duration(number)) => {
                Some(Value::Number(*number))
            }
            _ => None,
        }
    }
}

impl<'a> Lowering<'a> {
    pub(crate) fn new(pool: &'a mut Pool, tool: ToolMatrix, shapes: [Option<&'a Shape>; 3]) -> Self {
        Self { pool, tool, recipes: Vec::new(), shapes, facts: HashMap::new(), predicates: HashMap::new() }
    }

    pub(crate) fn truth(&mut self, expr: &Expr) -> Term {
        self.term(expr, Scalar::Bool)
    }

    /// The expression's value if it is of the wanted kind, and else unknown.
    pub(crate) fn term(&mut self, expr: &Expr, wanted: Scalar) -> Term {
        let term = self.settled(expr, wanted).or_else(|| {
            let has_doubles = expr.may_be_finer() || expr.operands().into_iter().any(Expr::may_be_finer);
            if has_doubles { self.of_doubles(expr, wanted) } else { self.structural(expr, wanted) }
        });
        term.unwrap_or_else(|| self.opaque(expr, wanted))
    }

    pub(crate) fn predicate(&mut self, term: Term) -> Term {
        let predicates = &mut self.tool.predicates;
        Term::Predicate(*self.predicates.entry(term).or_insert_with_key(|term| {
            predicates.push(term.clone());
            predicates.len() - 1
        }))
    }

    /// The index of the fact with this source, which is added if it is new.
    pub(crate) fn fact(
        &mut self,
        name: &str,
        sort: Sort,
        source: Source,
        recipe: impl FnOnce() -> Recipe,
    ) -> usize {
        let identity = match &source {
            Source::Path(path) => format!("path {:?} {:?} {:?}", path.root, path.keys, path.rounded),
            Source::Present(path) => format!("present {:?} {:?}", path.root, path.keys),
            Source::Opaque { text, .. } => format!("opaque {text}"),
            other => format!("{other:?}"),
        };
        *self.facts.entry((sort, identity)).or_insert_with(|| {
            self.tool.facts.push(Fact { name: explain::cut(name, FACT_NAME_CHARS_MAX), sort, source });
            self.recipes.push(recipe());
            self.recipes.len() - 1
        })
    }

    pub(crate) fn tainted(&mut self) -> Term {
        Term::Fact(self.fact("session.tainted", Sort::Bool, Source::Tainted, || Recipe::Tainted))
    }

    /// An expression that reads only constants, the tier and a name that is no glob is computed now.
    fn settled(&mut self, expr: &Expr, wanted: Scalar) -> Option<Term> {
        if let Some(value) = expr.as_const() {
            return Some(self.pool.constant(value, wanted));
        }
        let varies = |part: &Expr| match &part.kind {
            Kind::Name(Name::Tool) => glob::is_glob(&self.tool.name),
            Kind::Name(name) => *name != Name::Tier,
            Kind::Call(function, _) => function.varies(),
            kind => matches!(kind, Kind::Collection(_)),
        };
        if expr.any(&varies) || expr.any(&Expr::is_shell) {
            return None;
        }
        let (name, zone) = (self.tool.name.clone(), self.pool.zone.clone());
        let tiers = Tier::ALL.into_iter().filter(|tier| self.tool.tiers.iter().any(|case| case.is == *tier));
        let mut cases = Vec::new();
        for tier in tiers {
            let eval = Eval::new(Call::of(&name, Call::NOTHING), &zone);
            eval.tier.set(tier);
            cases.push((tier, self.pool.constant(&eval.value(expr), wanted)));
        }
        let (_, highest) = cases.pop()?;
        Some(cases.into_iter().fold(highest, |otherwise, (tier, value)| {
            if value == otherwise {
                return otherwise;
            }
            let is_it = self.predicate(Term::Eq(Term::Tier.into(), number(tier.number().into()).into()));
            Term::If(is_it.into(), value.into(), otherwise.into())
        }))
    }

    fn structural(&mut self, expr: &Expr, wanted: Scalar) -> Option<Term> {
        Some(match (&expr.kind, wanted) {
            (Kind::Not(operand), Scalar::Bool) => Term::Not(self.truth(operand).into()),
            (Kind::And(all), Scalar::Bool) => {
                Term::And(all.iter().map(|operand| self.truth(operand)).collect())
            }
            (Kind::Or(all), Scalar::Bool) => {
                Term::Or(all.iter().map(|operand| self.truth(operand)).collect())
            }
            (Kind::If(condition, then, otherwise), _) => Term::If(
                self.truth(condition).into(),
                self.term(then, wanted).into(),
                self.term(otherwise, wanted).into(),
            ),
            (Kind::Has(operand), Scalar::Bool) => self.has(operand)?,
            (Kind::OrValue(operand, default), _) => Term::If(
                self.has(operand)?.into(),
                self.term(operand, wanted).into(),
                self.term(default, wanted).into(),
            ),
            (Kind::Binary(Op::In, item, within), Scalar::Bool) => self.member(item, within)?,
            (Kind::Binary(op, a, b), _) if op.is_arithmetic() => self.arithmetic(*op, a, b, wanted)?,
            (Kind::Binary(op, a, b), Scalar::Bool) => self.comparison(*op, a, b)?,
            (Kind::Name(Name::Tainted), Scalar::Bool) => self.tainted(),
            (Kind::Name(Name::Confirmed), Scalar::Bool) => self.computed(expr, wanted, Source::Confirmed),
            (Kind::Name(Name::Now), Scalar::Time) => self.computed(expr, wanted, Source::Now),
            (Kind::Call(Function::Signed, role), Scalar::Number) => {
                let role = role.first().map_or(Some(None), |role| role.as_text().map(Some))?;
                self.computed(expr, wanted, Source::Signed(role.map(str::to_owned)))
            }
            (Kind::Call(Function::Abs, operands), Scalar::Number | Scalar::Duration) => {
                Term::Abs(self.term(operands.first()?, wanted).into())
            }
            (Kind::Call(Function::Round(_) | Function::Int, _), Scalar::Number) => self.rounding(expr)?,
            (Kind::Select { .. }, Scalar::Bool | Scalar::Number | Scalar::Text) => match path_of(expr) {
                Some((root, keys)) => self.computed(expr, wanted, Source::Path(self.path(root, keys))),
                None => self.lookup(expr, wanted)?,
            },
            _ => return None,
        })
    }

    fn comparison(&mut self, op: Op, a: &Expr, b: &Expr) -> Option<Term> {
        let scalar = match Scalar::shared(&a.ty, &b.ty)? {
            scalar if matches!(op, Op::Eq | Op::Ne) || scalar.sort() == Sort::Number => scalar,
            _ => return None,
        };
        let (a, b) = (self.term(a, scalar).into(), self.term(b, scalar).into());
        let predicate = self.predicate(match op {
            Op::Lt => Term::Lt(a, b),
            Op::Le => Term::Le(a, b),
            Op::Gt => Term::Lt(b, a),
            Op::Ge => Term::Le(b, a),
            _ => Term::Eq(a, b),
        });
        Some(if op == Op::Ne { Term::Not(predicate.into()) } else { predicate })
    }

    fn arithmetic(&mut self, op: Op, a: &Expr, b: &Expr, wanted: Scalar) -> Option<Term> {
        let (left, right) = match wanted {
            _ if matches!(op, Op::Mul | Op::Div | Op::Rem) => return self.scaling(op, a, b, wanted),
            Scalar::Number => (wanted, wanted),
            Scalar::Time | Scalar::Duration
                if Type::binary(op, &a.ty, &b.ty).and_then(|ty| Scalar::of(&ty)) == Some(wanted) =>
            {
                (Scalar::of(&a.ty)?, Scalar::of(&b.ty)?)
            }
            _ => return None,
        };
        let (a, b) = (self.term(a, left).into(), self.term(b, right).into());
        Some(if op == Op::Add { Term::Add(a, b) } else { Term::Sub(a, b) })
    }

    /// `has(a.b.c)` is unknown if `a.b` is missing, unless a `?` allows that.
    fn has(&mut self, operand: &Expr) -> Option<Term> {
        let Kind::Select { target, key, .. } = &operand.kind else { return None };
        let Some((root, keys)) = path_of(operand) else {
            return matches!(target.as_const(), Some(Val::Map(_))).then(|| self.member(key, target))?;
        };
        let present = self.present(root, keys);
        let mut needed = &**target;
        while let Kind::Select { target, optional: true, .. } = &needed.kind {
            needed = target;
        }
        Some(match path_of(needed) {
            Some((root, keys)) => provided(self.present(root, keys), present),
            None => present,
        })
    }

    fn present(&mut self, root: Root, keys: Vec<String>) -> Term {
        let name = format!("has({}.{})", root.name(), keys.join("."));
        let source = Source::Present(self.path(root, keys.clone()));
        Term::Fact(self.fact(&name, Sort::Bool, source, || Recipe::Present(root, keys)))
    }

    fn path(&self, root: Root, keys: Vec<String>) -> Path {
        let [args, agent, context] = self.shapes;
        let shape = match root {
            Root::Args => args,
            Root::Agent => agent,
            Root::Context => context,
        };
        let found = shape.and_then(|shape| shape.at(&keys));
        let mut schema = found.map(|(schema, _)| schema.clone());
        if let Some(Json::Object(keywords)) = &mut schema {
            keywords.retain(|keyword, _| {
                !["title", "description", "examples", "default"].contains(&keyword.as_str())
            });
        }
        Path { root, keys, schema, required: found.is_some_and(|(_, required)| required), rounded: None }
    }

    fn opaque(&mut self, expr: &Expr, wanted: Scalar) -> Term {
        let source =
            Source::Opaque { text: self.pool.canonical(expr), reads: expr.reads().into_iter().collect() };
        self.computed(expr, wanted, source)
    }

    fn computed(&mut self, expr: &Expr, wanted: Scalar, source: Source) -> Term {
        Term::Fact(
            self.fact(&print(expr, &mut Plain), wanted.sort(), source, || {
                Recipe::Value(expr.clone(), wanted)
            }),
        )
    }
}

pub(crate) fn number(whole: i64) -> Term {
    Term::Const(Value::Number(whole.into()))
}

/// `truth` where `condition` holds, and else unknown.
fn provided(condition: Term, truth: Term) -> Term {
    Term::If(condition.into(), truth.into(), Term::Unknown(Sort::Bool).into())
}

/// The root and the keys of a field such as `args.payee.bank`.
fn path_of(expr: &Expr) -> Option<(Root, Vec<String>)> {
    let (root, keys) = expr.chain();
    let root = match root.kind {
        _ if keys.is_empty() => return None,
        Kind::Name(Name::Args) => Root::Args,
        Kind::Name(Name::Agent) => Root::Agent,
        Kind::Name(Name::Context) => Root::Context,
        _ => return None,
    };
    Some((root, keys.into_iter().map(|key| key.as_text().map(str::to_owned)).collect::<Option<_>>()?))
}
