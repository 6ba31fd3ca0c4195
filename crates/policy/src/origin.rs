//! Where remembered values came from, so that the journal withholds them wherever it would withhold their source.

use std::collections::{BTreeMap, BTreeSet};

use crate::expr::{Expr, Kind, Name};
use crate::matrix::{Fact, Source};
use crate::{Policy, Tool};

/// By collection.
pub(crate) struct Origins(BTreeMap<String, Origin>);

#[derive(Default)]
struct Origin {
    is_redacted: bool,
    /// The names of the fields that its keys and values were read from.
    fields: BTreeSet<String>,
}

impl Origins {
    pub(crate) fn of(tools: &[Tool]) -> Self {
        let (mut own, mut copies) =
            (BTreeMap::<&str, Origin>::new(), BTreeMap::<&str, BTreeSet<&str>>::new());
        for (tool, entry) in
            tools.iter().flat_map(|tool| tool.remember.iter().map(move |entry| (tool, entry)))
        {
            let origin = own.entry(&entry.into).or_default();
            for expr in [&entry.key, &entry.value].into_iter().chain(&entry.each) {
                origin.is_redacted |= may_hold_redacted(tool, expr);
                origin.fields.extend(expr.walk().filter_map(field).map(str::to_owned));
                copies.entry(&entry.into).or_default().extend(expr.collections());
            }
        }
        let whole = |name: &&str| {
            let (mut origin, mut met, mut pending) = (Origin::default(), BTreeSet::new(), vec![*name]);
            while let Some(name) = pending.pop() {
                let Some(source) = own.get(name).filter(|_| met.insert(name)) else { continue };
                origin.is_redacted |= source.is_redacted;
                origin.fields.extend(source.fields.iter().cloned());
                pending.extend(copies.get(name).into_iter().flatten());
            }
            ((*name).to_owned(), origin)
        };
        Self(own.keys().map(whole).collect())
    }

    fn of_fact<'a>(&'a self, fact: &'a Fact) -> impl Iterator<Item = &'a Origin> {
        let reads = if let Source::Opaque { reads, .. } = &fact.source { reads.as_slice() } else { &[] };
        reads.iter().filter_map(|read| self.0.get(read.strip_prefix("seen.")?))
    }
}

impl Policy {
    /// Whether the fact can come from a redacted argument: one of this call, or a remembered one of any tool.
    pub fn is_redacted(&self, tool: &Tool, fact: &Fact) -> bool {
        tool.redact.iter().any(|name| fact.reads_argument(name))
            || self.origins.of_fact(fact).any(|it| it.is_redacted)
    }

    /// The names of the fields that the remembered values in a fact were read from. A name such as `pin` can be
    /// all that shows a number to be personal data.
    pub fn remembered_fields<'a>(&'a self, fact: &'a Fact) -> impl Iterator<Item = &'a str> {
        self.origins.of_fact(fact).flat_map(|origin| &origin.fields).map(String::as_str)
    }
}

/// A result can repeat its call's arguments.
fn may_hold_redacted(tool: &Tool, expr: &Expr) -> bool {
    let reads = expr.reads();
    let is_read = |name| reads.contains("args") || reads.contains(&format!("args.{name}"));
    tool.redact.iter().any(|name| is_read(name) || expr.reads_name(Name::Result))
}

fn field(expr: &Expr) -> Option<&str> {
    if let Kind::Select { key, .. } = &expr.kind { key.as_text() } else { None }
}
