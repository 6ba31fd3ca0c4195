//! Products, quotients, rounding, and doubles.
//!
//! The matrix holds 18 places. A double is compared with such a number exactly, by rounding it to the side that
//! keeps the answer: `x <= 5` just when `ceil(x, 18) <= 5`.

use super::{Lowering, Recipe, Scalar, path_of};
use crate::expr::{Expr, Function, Kind, Op, Plain, Type, Val, numbers, print};
use crate::matrix::{Number, Path, Rounding, Sort, Source, Term};

impl Lowering<'_> {
    /// The expression as a number. A double is rounded to 18 places.
    pub(crate) fn amount(&mut self, expr: &Expr, rounding: Rounding) -> Term {
        match expr.may_be_finer() {
            true => self.term(&to_18_places(expr, rounding), Scalar::Number),
            false => self.term(expr, Scalar::Number),
        }
    }

    /// What a call adds to a total. A field that was sent with more than 18 places is rounded up.
    pub(crate) fn total(&mut self, expr: &Expr) -> Term {
        let field = path_of(expr).and_then(|_| self.at_18_places(expr, Rounding::Up));
        field.unwrap_or_else(|| self.amount(expr, Rounding::Up))
    }

    /// `*`, `/` and `%`, which are linear only with a constant.
    pub(super) fn scaling(&mut self, op: Op, a: &Expr, b: &Expr, wanted: Scalar) -> Option<Term> {
        Scalar::of(&Type::binary(op, &a.ty, &b.ty)?).filter(|own| *own == wanted)?;
        let (constant, other) = match a.as_const() {
            Some(constant) if op == Op::Mul => (constant, b),
            _ => (b.as_const()?, a),
        };
        let (constant, scalar) = match constant {
            Val::Number(number) => (*number, wanted),
            Val::Duration(seconds) if op == Op::Mul => (*seconds, Scalar::Number),
            Val::Duration(seconds) if other.ty == Type::Duration => (*seconds, Scalar::Duration),
            _ => return None,
        };
        let other = self.term(other, scalar).into();
        Some(match op {
            Op::Mul => Term::Mul(constant, other),
            Op::Div => Term::Div(constant, other),
            _ => Term::Rem(constant, other),
        })
    }

    /// An expression that may be a double with more than 18 places, or has one as an operand.
    pub(super) fn of_doubles(&mut self, expr: &Expr, wanted: Scalar) -> Option<Term> {
        let (op, a, b) = match (&expr.kind, wanted) {
            (Kind::Call(Function::Round(_) | Function::Int, _), Scalar::Number) => {
                return self.rounding(expr);
            }
            (Kind::Binary(op, a, b), Scalar::Bool) if !(a.may_be_finer() && b.may_be_finer()) => {
                (*op, &**a, &**b)
            }
            _ => return None,
        };
        Scalar::shared(&a.ty, &b.ty).filter(|scalar| *scalar == Scalar::Number)?;
        let mut at_most = |a: &Expr, b: &Expr| {
            let term = Term::Le(self.amount(a, Rounding::Up).into(), self.amount(b, Rounding::Down).into());
            self.predicate(term)
        };
        let not = |term: Term| Term::Not(term.into());
        Some(match op {
            Op::Le => at_most(a, b),
            Op::Ge => at_most(b, a),
            Op::Gt => not(at_most(a, b)),
            Op::Lt => not(at_most(b, a)),
            Op::Eq => Term::And(vec![at_most(a, b), at_most(b, a)]),
            Op::Ne => not(Term::And(vec![at_most(a, b), at_most(b, a)])),
            _ => return None,
        })
    }

    pub(super) fn rounding(&mut self, call: &Expr) -> Option<Term> {
        let Kind::Call(function, operands) = &call.kind else { return None };
        let (operand, rounding, places) = match (*function, operands.as_slice()) {
            (Function::Int, [operand]) if operand.ty == Type::Number => (operand, Rounding::TowardZero, 0),
            (Function::Round(rounding), [operand]) => (operand, rounding, 0),
            (Function::Round(rounding), [operand, count]) => {
                (operand, rounding, numbers::places(count.as_const()?)?)
            }
            _ => return None,
        };
        match (rounding, places) {
            (Rounding::Nearest, Number::PLACES) => None,
            (_, Number::PLACES) => self.at_18_places(operand, rounding),
            // Cutting takes no value across a half, so the two steps round as one does.
            _ => {
                let first = if rounding == Rounding::Nearest { Rounding::TowardZero } else { rounding };
                Some(Term::Round(places, rounding, self.at_18_places(operand, first)?.into()))
            }
        }
    }

    /// What a rounding function reads, which includes a field that was sent with more places.
    fn at_18_places(&mut self, expr: &Expr, rounding: Rounding) -> Option<Term> {
        match (&expr.kind, path_of(expr)) {
            (_, Some((root, keys))) => {
                let source = Source::Path(Path { rounded: Some(rounding), ..self.path(root, keys) });
                let name = format!("{}18({})", rounding.function(), print(expr, &mut Plain));
                let recipe = || Recipe::Value(to_18_places(expr, rounding), Scalar::Number);
                Some(Term::Fact(self.fact(&name, Sort::Number, source, recipe)))
            }
            // `double()` of anything else may read a text.
            (Kind::Call(Function::Double, operands), _) => {
                self.at_18_places(operands.first().filter(|it| it.ty == Type::Number)?, rounding)
            }
            (Kind::OrValue(field, default), _) if path_of(field).is_some() && !default.may_be_finer() => {
                Some(Term::If(
                    self.has(field)?.into(),
                    self.at_18_places(field, rounding)?.into(),
                    self.term(default, Scalar::Number).into(),
                ))
            }
            (Kind::Select { .. }, _) if !matches!(expr.chain().0.kind, Kind::Const(_, Some(_))) => None,
            (Kind::OrValue(..) | Kind::Call(Function::Json, _), _) => None,
            _ => (!expr.may_be_finer()).then(|| self.term(expr, Scalar::Number)),
        }
    }
}

fn to_18_places(expr: &Expr, rounding: Rounding) -> Expr {
    let places = Expr::constant(Val::Number(i64::from(Number::PLACES).into()));
    Expr::new(Kind::Call(Function::Round(rounding), vec![expr.clone(), places]), Type::Number)
}
