//! What the analysis of a policy needs beside its matrix: the settings in a form that two policies can
//! be compared in, and made-up calls to try.

mod absence;
mod disclosure;
mod example_search;
mod masking;
mod measures;
mod pattern;
mod silence;
mod sketch;
mod vouching;
mod writers;

use std::collections::BTreeMap;
use std::time::Duration;

pub use measures::{After, Claim, Equality, Form, Key, Lookup, Measures, Precedent, Sum, Total};
pub use pattern::text_matching;
pub use sketch::Sketch;
pub use writers::Writer;

use crate::expr::{Expr, Kind};
use crate::lower::{Pool, Recipe};
use crate::remember::Remember;
use crate::{Diagnostic, Policy, Tool};

/// A tool's expressions outside the matrix, as texts that are equal only if their values are.
pub struct Expressions<'a> {
    pub untrusted: String,
    pub may_sign: String,
    pub remember: Vec<Remembering<'a>>,
    /// A collection, and a key in it.
    pub forget: Vec<(&'a str, String)>,
    /// By argument: its kind, its `when` and its `value`.
    pub targets: BTreeMap<&'a str, [String; 3]>,
}

pub struct Remembering<'a> {
    pub into: &'a str,
    /// Its `key`, `value` and `each`.
    pub what: Vec<String>,
    pub when: String,
    pub ttl: Option<Duration>,
}

impl Policy {
    /// The warnings that need no solver, in no order and with repeats.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let of_tool = |tool| {
            [absence::warnings(self, tool), disclosure::in_budgets(self, tool), masking::warnings(self, tool)]
                .concat()
        };
        self.tools
            .iter()
            .flat_map(of_tool)
            .chain(disclosure::in_text(self))
            .chain(vouching::warnings(self))
            .chain(self.warnings.clone())
            .collect()
    }

    pub fn expressions<'t>(&self, tool: &'t Tool) -> Expressions<'t> {
        let mut pool = Pool::new(self.zone.clone(), self.programs.as_ref());
        let mut text =
            |expr: Option<&Expr>, default: &str| expr.map_or_else(|| default.into(), |it| pool.canonical(it));
        let remember = tool.remember.iter().map(|entry| Remembering {
            into: &entry.into,
            what: [Some(&entry.key), Some(&entry.value), entry.each.as_ref()]
                .map(|expr| text(expr, ""))
                .into(),
            when: text(entry.when.as_ref(), "true"),
            ttl: entry.ttl,
        });
        Expressions {
            remember: remember.collect(),
            forget: tool.forget.iter().map(|(from, key)| (from.as_str(), text(Some(key), ""))).collect(),
            targets: tool
                .targets
                .iter()
                .map(|it| {
                    (&*it.argument, [it.kind.clone(), text(it.when.as_ref(), ""), text(Some(&it.value), "")])
                })
                .collect(),
            untrusted: text(tool.untrusted.as_ref(), "false"),
            may_sign: text(tool.may_sign.as_ref(), "true"),
        }
    }

    /// The collections that anything reads, each with whether losing one of its facts can only refuse more calls.
    pub fn recalled(&self) -> BTreeMap<&str, bool> {
        let mut found = BTreeMap::new();
        for tool in &self.tools {
            for (index, recipe) in tool.recipes.iter().enumerate() {
                if let Recipe::Value(expr, _) = recipe {
                    recalls(expr, index >= tool.tier_facts, &mut found);
                }
            }
            let entries = tool.remember.iter().flat_map(Remember::expressions);
            let keys = tool
                .forget
                .iter()
                .map(|(_, key)| key)
                .chain(tool.budgets.iter().flat_map(|budget| &budget.per));
            entries.chain(keys).chain(&tool.untrusted).for_each(|expr| recalls(expr, false, &mut found));
        }
        found
    }
}

impl Tool {
    /// The names that a glob has schemas for.
    pub fn imported_names(&self) -> impl Iterator<Item = &str> {
        self.imported.keys().map(String::as_str)
    }
}

/// A missing key makes a plain look-up unknown, which passes no rule. Anything else can tell that it is missing.
fn recalls<'e>(expr: &'e Expr, is_plain: bool, found: &mut BTreeMap<&'e str, bool>) {
    let mut note = |name: &'e str, is_plain| *found.entry(name).or_insert(true) &= is_plain;
    match &expr.kind {
        Kind::Collection(name) => return note(name, false),
        Kind::Select { target, key, optional } => {
            if let Kind::Collection(name) = &target.kind {
                note(name, is_plain && !optional);
                return recalls(key, is_plain, found);
            }
        }
        _ => {}
    }
    let is_plain = is_plain && !matches!(expr.kind, Kind::Has(_) | Kind::OrValue(..));
    expr.operands().into_iter().for_each(|operand| recalls(operand, is_plain, found));
}
