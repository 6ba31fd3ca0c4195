//! Three-valued truths and exact decimals, as formulas of linear integer arithmetic.

use mitr_policy::matrix::{Number, Rounding, Sort, Value};
use z3::ast::{Bool, Dynamic, Int};

/// What a fact or a term comes to.
#[derive(Clone)]
pub(crate) enum Encoded {
    Truth(Truth),
    Scalar(Scalar),
}

/// A boolean on two rails. It is unknown when neither holds, and they never both do.
#[derive(Clone)]
pub(crate) struct Truth {
    pub(crate) yes: Bool,
    pub(crate) no: Bool,
}

/// A number or a text. While `known` holds, it is `count * unit` in the matrix's scale.
///
/// Keeping the unit aside leaves Z3 with small coefficients, and without the divisibility
/// questions that would make its integer search slow.
#[derive(Clone)]
pub(crate) struct Scalar {
    pub(crate) known: Bool,
    pub(crate) count: Int,
    /// A divisor of [`Number::SCALE`]; one for a text.
    pub(crate) unit: i128,
    pub(crate) constant: Option<Value>,
}

/// The two variables of one value, which a call replaces with constants.
pub(crate) struct Slot {
    sort: Sort,
    known: Bool,
    value: Dynamic,
}

/// A variable, and the constant that replaces it.
pub(crate) type Binding = (Dynamic, Dynamic);

impl Slot {
    pub(crate) fn new(sort: Sort) -> Self {
        let value = match sort {
            Sort::Bool => Bool::fresh_const("value").into(),
            Sort::Number | Sort::Text => Int::fresh_const("value").into(),
        };
        Self { sort, known: Bool::fresh_const("known"), value }
    }

    pub(crate) fn named(name: &str, sort: Sort) -> Self {
        let value = match sort {
            Sort::Bool => Bool::new_const(name).into(),
            Sort::Number | Sort::Text => Int::new_const(name).into(),
        };
        Self { sort, known: Bool::new_const(format!("{name}.known")), value }
    }

    pub(crate) fn encoded(&self) -> Encoded {
        match (self.value.as_bool(), self.value.as_int()) {
            (Some(value), _) => Encoded::Truth(Truth::when(&self.known, &value)),
            (_, Some(count)) => {
                Encoded::Scalar(Scalar { known: self.known.clone(), ..Scalar::known(count, 1) })
            }
            _ => Encoded::Scalar(Scalar::unknown()),
        }
    }

    /// Each variable with its constant. A value of another sort is unknown.
    pub(crate) fn bindings(&self, value: Value) -> [Binding; 2] {
        [self.known_binding(value), self.value_binding(value)]
    }

    pub(crate) fn known_binding(&self, value: Value) -> Binding {
        let known = matches!(
            (self.sort, value),
            (Sort::Bool, Value::Bool(_)) | (Sort::Number, Value::Number(_)) | (Sort::Text, Value::Text(_))
        );
        (self.known.clone().into(), Bool::from_bool(known).into())
    }

    pub(crate) fn value_binding(&self, value: Value) -> Binding {
        let constant = match (self.sort, value) {
            (Sort::Bool, _) => Bool::from_bool(value == Value::Bool(true)).into(),
            (Sort::Number, Value::Number(number)) => integer(number.scaled()).into(),
            (Sort::Text, Value::Text(index)) => Int::from(index).into(),
            _ => integer(0).into(),
        };
        (self.value.clone(), constant)
    }
}

impl Encoded {
    pub(crate) fn constant(value: Value, sort: Sort) -> Self {
        match (sort, value) {
            (Sort::Bool, _) => Self::Truth(Truth::constant(value.as_bool())),
            (Sort::Number, Value::Number(number)) => Self::Scalar(Scalar::number(number)),
            (Sort::Text, Value::Text(index)) => {
                Self::Scalar(Scalar { constant: Some(value), ..Scalar::known(index.into(), 1) })
            }
            _ => Self::Scalar(Scalar::unknown()),
        }
    }

    /// A value about which nothing is assumed.
    pub(crate) fn free(sort: Sort) -> Self {
        Slot::new(sort).encoded()
    }

    pub(crate) fn truth(self) -> Truth {
        match self {
            Self::Truth(truth) => truth,
            Self::Scalar(_) => Truth::constant(None),
        }
    }

    pub(crate) fn scalar(self) -> Scalar {
        match self {
            Self::Scalar(scalar) => scalar,
            Self::Truth(_) => Scalar::unknown(),
        }
    }

    pub(crate) fn as_constant(&self) -> Option<Value> {
        match self {
            Self::Truth(truth) => match (truth.yes.as_bool()?, truth.no.as_bool()?) {
                (false, false) => Some(Value::Unknown),
                (yes, _) => Some(Value::Bool(yes)),
            },
            Self::Scalar(scalar) => scalar.constant,
        }
    }

    pub(crate) fn is_known(&self) -> Bool {
        match self {
            Self::Truth(truth) => any([truth.yes.clone(), truth.no.clone()]),
            Self::Scalar(scalar) => scalar.known.clone(),
        }
    }

    pub(crate) fn equals(&self, other: &Self) -> Truth {
        match (self, other) {
            (Self::Truth(a), Self::Truth(b)) => Truth {
                yes: any([both(&a.yes, &b.yes), both(&a.no, &b.no)]),
                no: any([both(&a.yes, &b.no), both(&a.no, &b.yes)]),
            },
            (Self::Scalar(a), Self::Scalar(b)) => a.compare(b, |a, b| a.eq(b)),
            _ => Truth::constant(None),
        }
    }

    pub(crate) fn choose(condition: &Truth, then: Self, otherwise: Self) -> Self {
        let pick = |a: &Bool, b: &Bool| any([both(&condition.yes, a), both(&condition.no, b)]);
        match (then, otherwise) {
            (Self::Truth(a), Self::Truth(b)) => {
                Self::Truth(Truth { yes: pick(&a.yes, &b.yes), no: pick(&a.no, &b.no) })
            }
            (a, b) => {
                let (a, b) = (a.scalar(), b.scalar());
                let (then, otherwise, unit) = a.aligned(&b);
                let count = condition.yes.ite(&then, &otherwise);
                Self::Scalar(Scalar { known: pick(&a.known, &b.known), count, unit, constant: None })
            }
        }
    }
}

impl Truth {
    pub(crate) fn constant(value: Option<bool>) -> Self {
        Self { yes: Bool::from_bool(value == Some(true)), no: Bool::from_bool(value == Some(false)) }
    }

    pub(crate) fn certain(value: &Bool) -> Self {
        Self { yes: value.clone(), no: not(value) }
    }

    pub(crate) fn when(known: &Bool, value: &Bool) -> Self {
        Self { yes: both(known, value), no: both(known, &not(value)) }
    }

    pub(crate) fn negated(self) -> Self {
        Self { yes: self.no, no: self.yes }
    }

    pub(crate) fn conjunction(operands: impl IntoIterator<Item = Self>) -> Self {
        let (yes, no): (Vec<_>, Vec<_>) = operands.into_iter().map(|truth| (truth.yes, truth.no)).unzip();
        Self { yes: all(yes), no: any(no) }
    }
}

impl Scalar {
    pub(crate) fn known(count: Int, unit: i128) -> Self {
        Self { known: Bool::from_bool(true), count, unit, constant: None }
    }

    pub(crate) fn unknown() -> Self {
        let zero = Self::known(integer(0), Number::SCALE);
        Self { known: Bool::from_bool(false), constant: Some(Value::Unknown), ..zero }
    }

    pub(crate) fn number(number: Number) -> Self {
        let unit = gcd(number.scaled(), Number::SCALE);
        Self { constant: Some(Value::Number(number)), ..Self::known(integer(number.scaled() / unit), unit) }
    }

    /// The number `steps * step`.
    pub(crate) fn multiple(steps: &Int, step: Number) -> Self {
        let unit = gcd(step.scaled(), Number::SCALE);
        Self::known(times(step.scaled() / unit, steps), unit)
    }

    pub(crate) fn compare(&self, other: &Self, relation: impl Fn(&Int, &Int) -> Bool) -> Truth {
        let (a, b, _) = self.aligned(other);
        Truth::when(&both(&self.known, &other.known), &relation(&a, &b))
    }

    /// A sum or a difference.
    pub(crate) fn combine(&self, other: &Self, operation: impl Fn(&Int, &Int) -> Int) -> Self {
        let (a, b, unit) = self.aligned(other);
        let known = both(&self.known, &other.known);
        Self { known, count: operation(&a, &b), unit, constant: None }.unknown_out_of_range()
    }

    pub(crate) fn scaled_by(&self, factor: Number) -> Self {
        let (numerator, denominator) = factor.ratio();
        let cancelled = gcd(self.unit, denominator);
        let (known, quotient) = match denominator / cancelled {
            1 => (self.known.clone(), self.count.clone()),
            rest => {
                let exact = self.count.modulo(integer(rest)).eq(integer(0));
                (both(&self.known, &exact), self.count.div(integer(rest)))
            }
        };
        let count = times(numerator, &quotient);
        Self { known, count, unit: self.unit / cancelled, constant: None }.unknown_out_of_range()
    }

    /// The quotient, cut after 18 places and then rounded to `places`.
    ///
    /// The two steps are one division here, since Z3 is slow on the large numbers that lie between them.
    pub(crate) fn quotient(&self, divisor: Number, places: u32, rounding: Rounding) -> Self {
        let (numerator, denominator) = divisor.ratio();
        let Some(step) =
            Number::PLACES.checked_sub(places).filter(|_| numerator != 0).map(|rest| 10_i128.pow(rest))
        else {
            return Self::unknown();
        };
        // The size of the scaled quotient is that of `count`, times `top`, over `bottom`.
        let common = gcd(self.unit * denominator, numerator);
        let (top, bottom) = (self.unit * denominator / common, numerator.abs() / common);
        let count = times(numerator.signum(), &self.count);
        if bottom == 1 && top % step == 0 {
            let unit = gcd(top, Number::SCALE);
            return self.with(times(top / unit, &count), unit).unknown_out_of_range();
        }
        let Some(each) = bottom.checked_mul(step) else {
            return self.quotient(divisor, Number::PLACES, rounding).quotient(Number::ONE, places, rounding);
        };
        let common = gcd(top, each);
        let [above, below] = match rounding {
            Rounding::Down => [0, step - 1],
            Rounding::Up => [step - 1, 0],
            Rounding::TowardZero => [0, 0],
            Rounding::Nearest => [step / 2; 2],
        }
        .map(|ahead| integer(ahead * bottom / common));
        let ahead = if above == below { above } else { count.ge(0).ite(&above, &below) };
        let steps =
            symmetric(&count, |size| (times(top / common, size) + &ahead).div(integer(each / common)));
        self.with(steps, step).unknown_out_of_range()
    }

    pub(crate) fn remainder(&self, divisor: Number) -> Self {
        if divisor == Number::ZERO {
            return Self::unknown();
        }
        let unit = gcd(self.unit, divisor.scaled());
        let modulus = integer(divisor.scaled().abs() / unit);
        self.with(symmetric(&self.count_in(unit), |size| size.modulo(&modulus)), unit)
    }

    /// The absolute value.
    pub(crate) fn size(&self) -> Self {
        self.with(with_sign(&self.count, &self.count), self.unit)
    }

    fn with(&self, count: Int, unit: i128) -> Self {
        Self { known: self.known.clone(), count, unit, constant: None }
    }

    pub(crate) fn is_in_range(&self) -> Bool {
        let largest = (Number::BOUND - 1) / self.unit;
        both(&self.count.ge(integer(-largest)), &self.count.le(integer(largest)))
    }

    fn unknown_out_of_range(self) -> Self {
        Self { known: both(&self.known, &self.is_in_range()), ..self }
    }

    /// Both counts in a common unit, and that unit.
    fn aligned(&self, other: &Self) -> (Int, Int, i128) {
        let unit = gcd(self.unit, other.unit);
        (self.count_in(unit), other.count_in(unit), unit)
    }

    /// The count in a unit that divides this one's.
    pub(crate) fn count_in(&self, unit: i128) -> Int {
        match self.constant {
            _ if unit == self.unit => self.count.clone(),
            Some(Value::Number(number)) => integer(number.scaled() / unit),
            _ => times(self.unit / unit, &self.count),
        }
    }
}

pub(crate) fn integer(value: i128) -> Int {
    i64::try_from(value).map_or_else(|_| Int::from_i128(value), Int::from_i64)
}

fn times(factor: i128, term: &Int) -> Int {
    if factor == 1 { term.clone() } else { integer(factor) * term }
}

/// The function of the term's size, with the term's sign.
fn symmetric(term: &Int, function: impl Fn(&Int) -> Int) -> Int {
    with_sign(term, &function(&with_sign(term, term)))
}

/// The value, negated where `sign` is negative.
fn with_sign(sign: &Int, value: &Int) -> Int {
    sign.ge(0).ite(value, &value.unary_minus())
}

pub(crate) fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

pub(crate) fn not(operand: &Bool) -> Bool {
    operand.as_bool().map_or_else(|| operand.not(), |value| Bool::from_bool(!value))
}

pub(crate) fn both(a: &Bool, b: &Bool) -> Bool {
    all([a.clone(), b.clone()])
}

pub(crate) fn implies(condition: &Bool, result: Bool) -> Bool {
    any([not(condition), result])
}

pub(crate) fn all(operands: impl IntoIterator<Item = Bool>) -> Bool {
    junction(operands, false, Bool::and)
}

pub(crate) fn any(operands: impl IntoIterator<Item = Bool>) -> Bool {
    junction(operands, true, Bool::or)
}

/// Drops constants, since SMT-LIB wants two operands or more and small formulas are quick.
fn junction(operands: impl IntoIterator<Item = Bool>, decisive: bool, join: fn(&[Bool]) -> Bool) -> Bool {
    let mut open = Vec::new();
    for operand in operands {
        match operand.as_bool() {
            Some(value) if value == decisive => return operand,
            Some(_) => {}
            None => open.push(operand),
        }
    }
    match open.as_slice() {
        [] => Bool::from_bool(!decisive),
        [only] => only.clone(),
        _ => join(&open),
    }
}
