//! Proofs and cores for single calls.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use mitr_policy::matrix::{Evaluator, Matrix, ToolMatrix, Value};
use z3::ast::{Ast, Bool, Dynamic};

use crate::encode::{Encoder, Row};
use crate::engine::{Answer, Engine};
use crate::formula::{Slot, all};

/// How long Z3 may work on one call.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_millis(100);
/// How many tools' formulas one thread keeps.
const LOADED_TOOLS_MAX: usize = 4096;
/// From this tier up, a proof also shows that it is not vacuous.
const WITNESSED_TIER: u8 = 5;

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
    /// Z3 reached its limit, or could not show that the facts are satisfiable.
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
    pub fn prove(&mut self, case: Case<'_>, tier: u8) -> Proof {
        let Some((loaded, bindings)) = load(&mut self.loaded, case) else { return Proof::Unknown };
        let broken = bind(&loaded.broken, &bindings);
        match self.engine.check(&broken) {
            Answer::Sat(()) => Proof::Sat,
            Answer::Unknown => Proof::Unknown,
            Answer::Unsat if tier < WITNESSED_TIER => Proof::Unsat,
            Answer::Unsat => match self.engine.check(&broken.not()) {
                Answer::Sat(()) => Proof::Unsat,
                Answer::Unsat | Answer::Unknown => Proof::Unknown,
            },
        }
    }

    /// The indices of a minimal set of rules that cannot hold with the call; `None` if all can, or
    /// Z3 reached its limit.
    ///
    /// The facts fix every variable, so one rule is always enough. Halving finds the first in file
    /// order, where the core that Z3 offers would depend on its release and its earlier checks.
    pub fn core(&mut self, case: Case<'_>) -> Option<Vec<usize>> {
        let (loaded, bindings) = load(&mut self.loaded, case)?;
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
        Self { matrix: Arc::downgrade(matrix), facts, rows: encoder.into_rows(), rules, broken }
    }
}

type Bindings = Vec<(Dynamic, Dynamic)>;

/// The tool's formulas, and the constants that this call gives to their variables.
fn load<'a>(
    cache: &'a mut HashMap<(*const Matrix, usize), Loaded>,
    case: Case<'_>,
) -> Option<(&'a Loaded, Bindings)> {
    let tool = case.tool_matrix()?;
    let key = (Arc::as_ptr(case.matrix), case.tool);
    if !cache.contains_key(&key) {
        cache.retain(|_, loaded| loaded.matrix.strong_count() > 0);
        if cache.len() >= LOADED_TOOLS_MAX {
            cache.clear();
        }
    }
    let loaded = cache.entry(key).or_insert_with(|| Loaded::new(case.matrix, tool));
    let facts = loaded.facts.iter().enumerate();
    let mut bindings: Bindings = facts.flat_map(|(index, slot)| slot.bindings(case.fact(index))).collect();
    let evaluator = Evaluator::new(case.matrix, tool, case.facts);
    for row in &loaded.rows {
        let keys: Vec<_> = row.key_terms.iter().map(|key| evaluator.value(key)).collect();
        let value = case.matrix.tables.get(row.table)?.rows.get(&keys).copied();
        bindings.extend(row.keys.iter().zip(keys).flat_map(|(slot, key)| slot.bindings(key)));
        bindings.extend(row.value.bindings(value.unwrap_or(Value::Unknown)));
    }
    Some((loaded, bindings))
}

fn bind(formula: &Bool, bindings: &Bindings) -> Bool {
    formula.substitute(&bindings.iter().map(|(variable, value)| (variable, value)).collect::<Vec<_>>())
}
