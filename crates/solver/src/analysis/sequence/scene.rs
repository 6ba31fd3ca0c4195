//! Questions about one call of one tool, from which the proofs over many calls are built.

use std::cell::RefCell;

use mitr_policy::analysis::{Key, Sketch};
use mitr_policy::matrix::{Number, Sort, Term};
use mitr_policy::{Policy, Tool};
use z3::ast::Bool;

use crate::analysis::example::Reading;
use crate::analysis::names::Name;
use crate::analysis::question::Outcome;
use crate::analysis::side::{Side, Subject};
use crate::analysis::space::Space;
use crate::analysis::texts::Constants;
use crate::encode::Encoder;
use crate::engine::{Answer, Engine};
use crate::formula::{Encoded, Scalar, all, both, integer, not};

/// A number this large is taken to have no bound but the range of numbers.
const UNBOUNDED: i128 = Number::BOUND / 1000;
/// A key with more values than this is taken to have any number of them.
const VALUES_MAX: usize = 32;

/// Z3 reached its limit.
#[derive(Clone, Copy, Debug)]
pub(in crate::analysis) struct GaveUp;

/// The tools of a measured policy.
pub(in crate::analysis) struct Cast<'a> {
    pub(in crate::analysis) policy: &'a Policy,
    constants: &'a Constants<'a>,
    tools: Vec<(Side<'a>, Name)>,
}

/// Every call of one tool that its rules allow.
pub(in crate::analysis) struct Scene<'a> {
    pub(in crate::analysis) side: &'a Side<'a>,
    pub(in crate::analysis) space: Space<'a>,
    encoder: RefCell<Encoder<'a>>,
    rules: Vec<Bool>,
}

/// Does the work on the policy's measured copy. `None` if that cannot be made.
pub(in crate::analysis) fn with_cast<R>(policy: &Policy, work: impl FnOnce(&Cast<'_>) -> R) -> Option<R> {
    let (policy, mut constants) = (&policy.measured()?, Constants::default());
    let subject = Subject::new(policy, &mut constants);
    let tools = policy.tools().iter().map(|tool| (Side::new(&subject, tool, None), Name::of(policy, tool)));
    Some(work(&Cast { policy, constants: &constants, tools: tools.collect() }))
}

impl<'a> Cast<'a> {
    pub(in crate::analysis) fn scene(&'a self, tool: &Tool) -> Option<Scene<'a>> {
        let (side, name) = self.tools.get(tool.index)?;
        let (space, [mut encoder]) = Space::new([side], name, self.constants);
        let mut rules = encoder.rules();
        // Whether a budget covers a call depends only on the tool's name, which is always known.
        rules.extend(side.matrix.budgets.iter().map(|budget| encoder.term(&budget.applies).is_known()));
        Some(Scene { side, space, rules, encoder: RefCell::new(encoder) })
    }

    pub(in crate::analysis) fn side(&self, tool: &str) -> Option<&Side<'a>> {
        Some(&self.tools.get(self.policy.tool(tool)?.index)?.0)
    }
}

impl Scene<'_> {
    pub(super) fn value(&self, term: &Term) -> Encoded {
        self.encoder.borrow_mut().term(term)
    }

    pub(super) fn number(&self, term: &Term) -> Scalar {
        self.value(term).scalar()
    }

    pub(super) fn is_true(&self, term: &Term) -> Bool {
        self.value(term).truth().yes
    }

    /// Unknown is not false.
    pub(in crate::analysis) fn may_hold(&self, term: &Term) -> Bool {
        not(&self.value(term).truth().no)
    }

    /// That the key has this value, spelt as budgets and collections spell it.
    pub(super) fn has(&self, key: &Key, value: &str) -> Bool {
        let wanted = match key.sort {
            Sort::Text => Encoded::Scalar(Scalar::known(integer(self.space.number_of(value)), 1)),
            Sort::Number => Encoded::constant(Number::parse(value).into(), Sort::Number),
            Sort::Bool => Encoded::constant(value.parse::<bool>().ok().into(), Sort::Bool),
        };
        self.value(&key.term).equals(&wanted).yes
    }

    /// What an example should be like: no screen objects to it, and its budgets' keys and these have values.
    pub(in crate::analysis) fn is_ordinary(&self, keys: &[Key]) -> Bool {
        let keys = self.side.tool.measures.budget_keys.iter().flatten().chain(keys);
        let known = keys.map(|key| self.value(&key.term).is_known());
        all(known.filter(|known| known.as_bool() != Some(false)).chain([not(&self.space.flagged)]))
    }

    pub(in crate::analysis) fn example(
        &self,
        engine: &mut Engine,
        formula: &Bool,
        confirm: impl Fn(&Sketch) -> bool,
    ) -> Option<Sketch> {
        match self.space.ask(engine, formula, &self.rules, confirm) {
            Outcome::Refuted { example } => Some(*example),
            Outcome::Proved | Outcome::Undecided { .. } => None,
        }
    }

    /// False proves that no allowed call is so.
    pub(super) fn is_possible(&self, engine: &mut Engine, formula: &Bool) -> Result<bool, GaveUp> {
        Ok(self.model(engine, formula)?.is_some())
    }

    fn model(&self, engine: &mut Engine, formula: &Bool) -> Result<Option<z3::Model>, GaveUp> {
        if formula.as_bool() == Some(false) {
            return Ok(None);
        }
        match engine.solve_among(&both(&self.space.axioms(), formula), &self.rules, Vec::new) {
            Answer::Sat(model) => Ok(Some(model)),
            Answer::Unsat => Ok(None),
            Answer::Unknown => Err(GaveUp),
        }
    }

    /// A bound on the number among these calls, scaled; `None` if there is none. The number must be known in them.
    pub(super) fn most(
        &self,
        engine: &mut Engine,
        among: &Bool,
        number: &Scalar,
    ) -> Result<Option<i128>, GaveUp> {
        if let Some(constant) = number.constant.and_then(|it| it.as_number()) {
            return Ok(Some(constant.scaled().max(0)));
        }
        let most = largest(|size| self.is_possible(engine, &both(among, &at_least(number, size))))?;
        Ok(Some(most).filter(|most| *most < UNBOUNDED))
    }

    /// The same from below, and no less than zero.
    pub(super) fn least(&self, engine: &mut Engine, among: &Bool, number: &Scalar) -> Result<i128, GaveUp> {
        if let Some(constant) = number.constant.and_then(|it| it.as_number()) {
            return Ok(constant.scaled().max(0));
        }
        largest(|size| Ok(!self.is_possible(engine, &both(among, &not(&at_least(number, size))))?))
    }

    /// Each value that the key takes among these calls, and that it does. `None` if they may be many.
    pub(super) fn values(
        &self,
        engine: &mut Engine,
        among: &Bool,
        key: &Key,
    ) -> Result<Option<Vec<(String, Bool)>>, GaveUp> {
        let (value, mut found) = (self.value(&key.term), Vec::new());
        let mut others = both(among, &value.is_known());
        while key.is_exact && found.len() <= VALUES_MAX {
            let Some(model) = self.model(engine, &others)? else { return Ok(Some(found)) };
            let mut reading = Reading::new(&self.space, &model, 0);
            let json = reading.fact(&value, key.sort);
            // Where one text that the policy does not name will do, any will.
            let is_named = json.as_str().is_none_or(|text| self.space.texts.find(text).is_some());
            let Some(is_it) = reading.fact_is(&value, &json).filter(|_| is_named && !json.is_null()) else {
                break;
            };
            others = both(&others, &not(&is_it));
            found.push((json.to_string(), is_it));
        }
        Ok(None)
    }
}

/// That the number is at least this, which is scaled and not negative.
pub(super) fn at_least(number: &Scalar, size: i128) -> Bool {
    number.count.ge(integer(size / number.unit + i128::from(size % number.unit != 0)))
}

/// The largest size up to [`UNBOUNDED`] that passes a test which all smaller ones pass. It goes digit by digit,
/// since limits are round numbers.
fn largest(mut passes: impl FnMut(i128) -> Result<bool, GaveUp>) -> Result<i128, GaveUp> {
    if passes(UNBOUNDED)? {
        return Ok(UNBOUNDED);
    }
    let mut found = 0;
    while passes(found + 1)? {
        let place = last_of(UNBOUNDED.ilog10(), |power| passes(found + 10_i128.pow(power)))?;
        let step = 10_i128.pow(place);
        found += step * i128::from(1 + last_of(9, |more| passes(found + step * i128::from(1 + more)))?);
    }
    Ok(found)
}

/// The last number below `end` that passes, given that zero does.
fn last_of(mut end: u32, mut passes: impl FnMut(u32) -> Result<bool, GaveUp>) -> Result<u32, GaveUp> {
    let mut last = 0;
    while end - last > 1 {
        let middle = last.midpoint(end);
        *(if passes(middle)? { &mut last } else { &mut end }) = middle;
    }
    Ok(last)
}
