//! Proofs and cores for single calls.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use mitr_policy::matrix::{Evaluator, Matrix, ToolMatrix, Value};
use z3::ast::{Ast, Bool};

use crate::encode::{Encoder, Row};
use crate::engine::{Answer, Engine};
use crate::formula::{Binding, Slot, all};

/// How long Z3 may work on one call.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_millis(100);
/// How many tools' formulas one thread keeps.
const LOADED_TOOLS_MAX: usize = 4096;
/// How many shapes of one tool's calls get a formula of their own.
const SHAPES_MAX: usize = 16;

/// Z3, with the formulas of the tools that it has met. It belongs to the thread that made it.
pub struct Prover {
    pub(crate) engine: Engine,
    pub(crate) timeout: Duration,
    loaded: HashMap<(*const Matrix, usize), Loaded>,
}

/// One call, as the matrix sees it.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub matrix: &'a Arc<Matrix>,
    /// An index into the matrix's tools.
    pub tool: usize,
    /// A fact that is not supplied is unknown.
    pub facts: &'a [Value],
}

/// Z3's answer when asked for a counterexample, `facts ∧ ¬(all rules)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    /// There is none. Only this allows a call.
    Unsat,
    Sat,
    /// Z3 reached its limit.
    Unknown,
}

/// One tool's rules, over variables for its facts.
struct Loaded {
    /// Keeps the matrix's address, which is the cache's key, from being used again.
    matrix: Weak<Matrix>,
    facts: Vec<Slot>,
    rows: Vec<Row>,
    rules: Vec<Bool>,
    broken: Bool,
    /// `broken`, as Z3 has simplified it for the calls of one shape.
    shaped: HashMap<Vec<Shape>, Bool>,
}

/// A value, short of which number or text it is.
#[derive(PartialEq, Eq, Hash)]
enum Shape {
    Unknown,
    Bool(bool),
    Number,
    Text,
}

impl Prover {
    /// With a time-out of zero, nothing is ever proved.
    pub fn new(timeout: Duration) -> Self {
        let mut engine = Engine::new(timeout);
        // Z3 builds its solver at the first check, which no call should wait for.
        engine.check(&Bool::from_bool(true));
        Self { engine, timeout, loaded: HashMap::new() }
    }

    /// Asks Z3 whether the call can break a rule.
    ///
    /// Each fact is an equation with a constant, so Z3 first substitutes it. That keeps the formula
    /// satisfiable exactly when it was, and is several times quicker than asserting the equations.
    pub fn prove(&mut self, case: Case<'_>) -> Proof {
        let Some((loaded, values)) = load(&mut self.loaded, case) else { return Proof::Unknown };
        let broken = loaded.broken_by(&values);
        match self.engine.check(&broken) {
            Answer::Sat(()) => Proof::Sat,
            Answer::Unknown => Proof::Unknown,
            Answer::Unsat => Proof::Unsat,
        }
    }

    /// The indices of a minimal set of rules that cannot hold with the call; `None` if all can, or
    /// Z3 reached its limit.
    ///
    /// The facts fix every variable, so one rule is always enough. Halving finds the first in file
    /// order, where the core that Z3 offers would depend on its release and its earlier checks.
    pub fn core(&mut self, case: Case<'_>) -> Option<Vec<usize>> {
        let (loaded, values) = load(&mut self.loaded, case)?;
        let bindings = loaded.bindings(&values);
        let mut cannot_hold = |rules: &[Bool]| match self.engine.check(&bind(&all(rules.to_vec()), &bindings))
        {
            Answer::Unsat => Some(true),
            Answer::Sat(()) => Some(false),
            Answer::Unknown => None,
        };
        let (mut start, mut rules, mut shown) = (0, loaded.rules.as_slice(), false);
        while rules.len() > 1 {
            let (left, right) = rules.split_at(rules.len() / 2);
            shown = cannot_hold(left)?;
            (start, rules) = if shown { (start, left) } else { (start + left.len(), right) };
        }
        (shown || cannot_hold(rules)?).then(|| vec![start])
    }
}

impl Proof {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unsat => "unsat",
            Self::Sat => "sat",
            Self::Unknown => "unknown",
        }
    }
}

impl<'a> Case<'a> {
    pub(crate) fn tool_matrix(self) -> Option<&'a ToolMatrix> {
        self.matrix.tools.get(self.tool)
    }

    pub(crate) fn fact(self, index: usize) -> Value {
        self.facts.get(index).copied().unwrap_or(Value::Unknown)
    }
}

impl Loaded {
    fn new(matrix: &Arc<Matrix>, tool: &ToolMatrix) -> Self {
        let facts: Vec<_> = tool.facts.iter().take(tool.inputs).map(|fact| Slot::new(fact.sort)).collect();
        let mut encoder =
            Encoder::new(matrix, tool, facts.iter().map(Slot::encoded).collect()).with_single_rows();
        let rules = encoder.rules();
        let broken = all(rules.clone()).not();
        let rows = encoder.into_rows();
        Self { matrix: Arc::downgrade(matrix), facts, rows, rules, broken, shaped: HashMap::new() }
    }

    fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.facts.iter().chain(self.rows.iter().flat_map(|row| row.keys.iter().chain([&row.value])))
    }

    fn bindings(&self, values: &[Value]) -> Vec<Binding> {
        self.slots().zip(values).flat_map(|(slot, value)| slot.bindings(*value)).collect()
    }

    /// That a call with these values breaks a rule. Most of a formula asks which facts are known or true, and
    /// most calls agree on that, so Z3 works it out once for each shape.
    fn broken_by(&mut self, values: &[Value]) -> Bool {
        let shape: Vec<_> = values.iter().map(Shape::of).collect();
        let varies = |value: &Value| matches!(value, Value::Number(_) | Value::Text(_));
        let formula = match self.shaped.get(&shape) {
            Some(formula) => formula.clone(),
            None if self.shaped.len() >= SHAPES_MAX => return bind(&self.broken, &self.bindings(values)),
            None => {
                let fixed = self.slots().zip(values).flat_map(|(slot, value)| {
                    let own = (!varies(value)).then(|| slot.value_binding(*value));
                    own.into_iter().chain([slot.known_binding(*value)])
                });
                let formula = bind(&self.broken, &fixed.collect::<Vec<_>>()).simplify();
                self.shaped.insert(shape, formula.clone());
                formula
            }
        };
        let open = self.slots().zip(values).filter(|(_, value)| varies(value));
        bind(&formula, &open.map(|(slot, value)| slot.value_binding(*value)).collect::<Vec<_>>())
    }
}

impl Shape {
    fn of(value: &Value) -> Self {
        match value {
            Value::Unknown => Self::Unknown,
            Value::Bool(holds) => Self::Bool(*holds),
            Value::Number(_) => Self::Number,
            Value::Text(_) => Self::Text,
        }
    }
}

/// The tool's formulas, and the value that this call gives to each of their slots.
fn load<'a>(
    cache: &'a mut HashMap<(*const Matrix, usize), Loaded>,
    case: Case<'_>,
) -> Option<(&'a mut Loaded, Vec<Value>)> {
    let tool = case.tool_matrix()?;
    let key = (Arc::as_ptr(case.matrix), case.tool);
    if !cache.contains_key(&key) {
        cache.retain(|_, loaded| loaded.matrix.strong_count() > 0);
        if cache.len() >= LOADED_TOOLS_MAX {
            cache.clear();
        }
    }
    let loaded = cache.entry(key).or_insert_with(|| Loaded::new(case.matrix, tool));
    let mut values: Vec<_> = (0..loaded.facts.len()).map(|index| case.fact(index)).collect();
    let evaluator = Evaluator::new(case.matrix, tool, case.facts);
    for row in &loaded.rows {
        let keys: Vec<_> = row.key_terms.iter().map(|key| evaluator.value(key)).collect();
        let value = case.matrix.tables.get(row.table)?.rows.get(&keys).copied();
        if keys.len() != row.keys.len() {
            return None;
        }
        values.extend(keys.into_iter().chain([value.unwrap_or(Value::Unknown)]));
    }
    Some((loaded, values))
}

fn bind(formula: &Bool, bindings: &[Binding]) -> Bool {
    formula.substitute(&bindings.iter().map(|(variable, value)| (variable, value)).collect::<Vec<_>>())
}
