//! The texts and tables that all of a policy's tools share.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::tz::TimeZone;
use sha2::{Digest, Sha256};

use super::Scalar;
use crate::expr::{Expr, Kind, List, Map, Style, Val, print, show};
use crate::matrix::{Table, Term, Value};
use crate::programs::Programs;

/// A longer constant goes by its hash in canonical text.
const CONSTANT_BYTES_MAX: usize = 120;

pub(crate) struct Pool {
    pub(crate) zone: TimeZone,
    /// The hash of the catalogue of programs.
    programs: String,
    pub(crate) texts: Vec<String>,
    pub(crate) numbers: HashMap<String, u32>,
    pub(crate) tables: Vec<Table>,
    /// By what each was made from; `None` is one that could not be made.
    pub(super) made: HashMap<String, Option<usize>>,
    /// The canonical text of each list and map by its address, which the value keeps from being used again.
    contents: HashMap<*const (), (Val<'static>, String)>,
}

impl Pool {
    pub(crate) fn new(zone: TimeZone, programs: Option<&Programs>) -> Self {
        Self {
            zone,
            programs: programs.map(|programs| programs.hash.clone()).unwrap_or_default(),
            texts: Vec::new(),
            numbers: HashMap::new(),
            tables: Vec::new(),
            made: HashMap::new(),
            contents: HashMap::new(),
        }
    }

    /// A text that is equal for two expressions only if their values are, in different policies too.
    pub(crate) fn canonical(&mut self, expr: &Expr) -> String {
        let mut text = print(expr, self);
        if expr.any(&Expr::is_shell) {
            text = format!("{text} // programs {}", self.programs);
        }
        match expr.any(&|part| matches!(part.kind, Kind::Call(function, _) if function.reads_zone())) {
            true => format!("{text} // {}", self.zone.iana_name().unwrap_or("UTC")),
            false => text,
        }
    }

    pub(crate) fn constant(&mut self, value: &Val<'_>, wanted: Scalar) -> Term {
        self.value(value, wanted).map_or(Term::Unknown(wanted.sort()), Term::Const)
    }

    pub(super) fn value(&mut self, value: &Val<'_>, wanted: Scalar) -> Option<Value> {
        let (Val::Text(text), Scalar::Text) = (value, wanted) else { return wanted.plain(value) };
        Some(Value::Text(*self.numbers.entry(text.to_string()).or_insert_with_key(|text| {
            self.texts.push(text.clone());
            (self.texts.len() - 1) as u32
        })))
    }
}

impl Style for Pool {
    fn replace(&mut self, expr: &Expr) -> Option<String> {
        let value = expr.as_const()?;
        let address = match value {
            Val::List(List::Shared(items)) => Arc::as_ptr(items).cast(),
            Val::Map(Map::Shared(entries)) => Arc::as_ptr(entries).cast(),
            _ => return None,
        };
        let (_, text) = self.contents.entry(address).or_insert_with(|| {
            let whole = show(value, usize::MAX);
            let is_long = whole.len() > CONSTANT_BYTES_MAX;
            (
                value.clone(),
                if is_long { format!("table('{}')", hex::encode(Sha256::digest(&whole))) } else { whole },
            )
        });
        Some(text.clone())
    }

    fn names_variables(&self) -> bool {
        false
    }
}
