//! A recorded decision as SMT-LIB 2 text, for any solver.

use std::collections::HashMap;

use mitr_policy::matrix::{Matrix, VERSIONS, Value};
use serde_json::Value as Json;
use z3::ast::{Ast, Bool};

use crate::encode::Encoder;
use crate::formula::{Slot, all};

/// Why a record's facts do not fit its matrix.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RecordError {
    #[error("the matrix has version {0}, which this release cannot read")]
    Version(u32),
    #[error("the matrix has no tool {0}")]
    NoSuchTool(usize),
    #[error("the matrix takes {expected} facts, but the record has {found}")]
    FactCount { expected: usize, found: usize },
    #[error("fact {0} of the record is not a value of the matrix")]
    BadFact(usize),
}

/// The question that decided a call, from the `facts` of its record: `unsat` means that every rule holds.
pub fn smt2(matrix: &Matrix, tool: usize, recorded: &[Json]) -> Result<String, RecordError> {
    if !VERSIONS.contains(&matrix.version) {
        return Err(RecordError::Version(matrix.version));
    }
    let tool = matrix.tools.get(tool).ok_or(RecordError::NoSuchTool(tool))?;
    if recorded.len() != tool.inputs {
        return Err(RecordError::FactCount { expected: tool.inputs, found: recorded.len() });
    }
    let record = Record::read(matrix, recorded)?;
    let mut lines = vec![
        format!("; Can this call of {} break a rule? unsat: no. sat: yes.", tool.name.escape_debug()),
        "; Numbers count units of 10^-18, and texts are numbered. A fact means nothing unless it is known."
            .into(),
    ];
    let (mut facts, mut logic) = (Vec::new(), "QF_UFLIA");
    for (index, (fact, value)) in tool.facts.iter().zip(record.values).enumerate() {
        let slot = Slot::named(&format!("fact{index}"), fact.sort);
        lines.push(format!("\n; {} = {}", fact.name.escape_debug(), describe(matrix, value)));
        for (variable, constant) in slot.bindings(value) {
            lines.push(format!("(declare-const {variable} {})", variable.get_sort()));
            lines.push(format!("(assert (= {variable} {constant}))"));
        }
        facts.push(slot.encoded());
    }
    let mut encoder = Encoder::new(matrix, tool, facts);
    for (predicate, value) in record.given {
        encoder.assume(predicate, value);
    }
    let mut names = Vec::new();
    for (index, (rule, formula)) in tool.rules.iter().zip(encoder.rules()).enumerate() {
        let formula = formula.to_string();
        // SMT-LIB leaves division out of its linear logics, even by a constant.
        if formula.contains("(mod") || formula.contains("(div") {
            logic = "QF_UFNIA";
        }
        lines.push(format!("\n; {}\n(define-fun rule{index} () Bool\n{formula})", rule.name.escape_debug()));
        names.push(Bool::new_const(format!("rule{index}")));
    }
    lines.push(format!("\n(assert (not {}))\n(check-sat)\n", all(names)));
    lines.insert(2, format!("(set-logic {logic})"));
    Ok(lines.join("\n"))
}

struct Record {
    values: Vec<Value>,
    /// The results of the predicates that read a withheld number.
    given: Vec<(usize, Option<bool>)>,
}

impl Record {
    fn read(matrix: &Matrix, recorded: &[Json]) -> Result<Self, RecordError> {
        let mut hashes = HashMap::new();
        let mut record = Self { values: Vec::new(), given: Vec::new() };
        for (index, entry) in recorded.iter().enumerate() {
            let bad = || RecordError::BadFact(index);
            record.values.push(match entry {
                Json::String(hash) if hash.starts_with('#') => {
                    let next = matrix.texts.len() + hashes.len();
                    Value::Text((*hashes.entry(hash).or_insert(next)).try_into().map_err(|_| bad())?)
                }
                Json::Object(results) => {
                    for (predicate, result) in results {
                        record.given.push((predicate.parse().map_err(|_| bad())?, result.as_bool()));
                    }
                    Value::Unknown
                }
                plain => Value::try_from(plain.clone()).map_err(|_| bad())?,
            });
        }
        Ok(record)
    }
}

fn describe(matrix: &Matrix, value: Value) -> String {
    match value {
        Value::Unknown => "unknown or withheld".into(),
        Value::Bool(value) => value.to_string(),
        Value::Number(number) => number.to_string(),
        Value::Text(index) => match matrix.texts.get(index as usize) {
            Some(text) => format!("{text:?}"),
            None => "a text that the policy does not name".into(),
        },
    }
}
