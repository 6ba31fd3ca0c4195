//! Look-ups in constants, as functions with finite domains.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::{Lowering, Pool, Scalar, provided};
use crate::expr::{Expr, Plain, Style, Type, Val};
use crate::matrix::{Number, Sort, Table, Term, Value};

/// Each row's keys so far, and the part of the constant that they lead to.
type Rows = Vec<(Vec<Value>, Val<'static>)>;

/// A constant, and the selections made in it.
struct Route<'e> {
    root: &'e Expr,
    keys: Vec<&'e Expr>,
}

/// What a table says of the parts that its route leads to.
#[derive(Clone, Copy, Debug)]
enum Column {
    Value(Scalar),
    /// That there is a list or a map.
    Container,
    /// The items of a list, or the keys of a map, as one more key. `typed` if the item sought is surely of that kind.
    Members {
        scalar: Scalar,
        typed: bool,
    },
}

impl Lowering<'_> {
    pub(super) fn lookup(&mut self, expr: &Expr, wanted: Scalar) -> Option<Term> {
        let route = Route::of(expr)?;
        let term = Term::Lookup(self.pool.table(&route, Column::Value(wanted))?, self.keys(&route));
        Some(if wanted == Scalar::Bool { self.predicate(term) } else { term })
    }

    pub(super) fn member(&mut self, item: &Expr, within: &Expr) -> Option<Term> {
        let route = Route::of(within)?;
        let scalar = match &within.ty {
            Type::List(element) => Scalar::shared(&item.ty, element),
            _ => Scalar::of(&item.ty),
        }?;
        let members = self.pool.table(&route, Column::Members { scalar, typed: item.ty != Type::Any })?;
        let outer = self.keys(&route);
        let keys = outer.iter().cloned().chain([self.term(item, scalar)]).collect();
        let is_member = self.predicate(Term::Member(members, keys));
        if outer.is_empty() {
            return Some(is_member);
        }
        let containers = self.pool.table(&route, Column::Container)?;
        Some(provided(self.predicate(Term::Member(containers, outer)), is_member))
    }

    fn keys(&mut self, route: &Route<'_>) -> Vec<Term> {
        route.computed().map(|key| self.term(key, key_scalar(key))).collect()
    }
}

impl<'e> Route<'e> {
    fn of(expr: &'e Expr) -> Option<Self> {
        let (root, keys) = expr.chain();
        let is_plain = keys.iter().all(|key| matches!(key.ty, Type::Text | Type::Number | Type::Any));
        (root.as_const().is_some() && is_plain).then_some(Self { root, keys })
    }

    fn computed(&self) -> impl Iterator<Item = &'e Expr> {
        self.keys.iter().copied().filter(|key| key.as_text().is_none())
    }

    fn describe(&self, style: &mut dyn Style, mark: impl Fn(&Expr) -> String) -> String {
        let mut text = style.replace(self.root).unwrap_or_default();
        for key in &self.keys {
            let _ =
                write!(text, "[{}]", key.as_text().map_or_else(|| mark(key), |field| format!("{field:?}")));
        }
        text
    }
}

impl Pool {
    fn table(&mut self, route: &Route<'_>, column: Column) -> Option<usize> {
        let identity = format!("{column:?} {}", route.describe(self, |key| key.ty.to_string()));
        if let Some(made) = self.made.get(&identity) {
            return *made;
        }
        let made = self.make(route, column).map(|table| {
            self.tables.push(table);
            self.tables.len() - 1
        });
        self.made.insert(identity, made);
        made
    }

    /// `None` if a table cannot give what native evaluation would.
    fn make(&mut self, route: &Route<'_>, column: Column) -> Option<Table> {
        let mut rows: Rows = vec![(Vec::new(), route.root.as_const()?.clone())];
        for key in &route.keys {
            rows = self.select(rows, key)?;
        }
        let mut keys: Vec<_> = route.computed().map(|key| key_scalar(key).sort()).collect();
        let mut table = BTreeMap::new();
        for (at, part) in rows {
            match column {
                Column::Value(scalar) => table.extend(self.value(&part, scalar).map(|value| (at, value))),
                _ if !matches!(part, Val::List(_) | Val::Map(_)) => match keys.is_empty() {
                    true => return None,
                    false => continue,
                },
                Column::Container => drop(table.insert(at, Value::Bool(true))),
                Column::Members { scalar, typed } => {
                    let members = self.members(&part, scalar, typed)?.into_iter();
                    table.extend(
                        members.map(|member| ([at.as_slice(), &[member]].concat(), Value::Bool(true))),
                    );
                }
            }
        }
        let sort = if let Column::Value(scalar) = column { scalar.sort() } else { Sort::Bool };
        keys.extend(if let Column::Members { scalar, .. } = column { Some(scalar.sort()) } else { None });
        let name = route.describe(&mut Plain, |_| "_".into());
        let name = crate::explain::cut(name.trim_end_matches("[_]"), super::FACT_NAME_CHARS_MAX);
        (!keys.is_empty()).then_some(Table { name, keys, sort, rows: table })
    }

    fn select(&mut self, rows: Rows, key: &Expr) -> Option<Rows> {
        let mut selected = Vec::new();
        for (at, part) in rows {
            match (&part, key.as_text()) {
                (Val::Map(map), Some(field)) => selected.push((at, map.get(field))),
                (Val::Map(map), None) => {
                    for (name, value) in map.entries() {
                        // A key of unknown type could be a number or a list that is spelt like this name.
                        if key.ty == Type::Any && crate::json::parse(&name, crate::json::NESTING_MAX).is_ok()
                        {
                            return None;
                        }
                        selected.extend(
                            self.key(&name, key_scalar(key))
                                .map(|key| ([at.as_slice(), &[key]].concat(), value)),
                        );
                    }
                }
                (Val::List(_), None) => return None,
                _ => {}
            }
        }
        Some(selected)
    }

    fn members(&mut self, container: &Val<'static>, scalar: Scalar, typed: bool) -> Option<Vec<Value>> {
        match container {
            // Nothing is in an empty list, whatever its type.
            Val::List(items) if typed || items.len() > 0 => {
                items.iter().map(|item| self.value(&item, scalar)).collect()
            }
            Val::Map(map) if typed && matches!(scalar, Scalar::Text | Scalar::Number) => {
                Some(map.entries().iter().filter_map(|(name, _)| self.key(name, scalar)).collect())
            }
            _ => None,
        }
    }

    /// The value that selects this name of a map.
    fn key(&mut self, name: &str, scalar: Scalar) -> Option<Value> {
        match scalar {
            Scalar::Number => {
                Number::parse(name).filter(|number| number.to_string() == name).map(Value::Number)
            }
            _ => self.value(&Val::text(name), Scalar::Text),
        }
    }
}

fn key_scalar(key: &Expr) -> Scalar {
    if key.ty == Type::Number { Scalar::Number } else { Scalar::Text }
}
