//! Joins a policy's parts: which rules, budgets, guarantees and schemas belong to which tool.

mod imports;
mod lookups;
mod measures;
mod origins;
mod reads;
mod tool;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Span};
use crate::document::{Document, Named, ToolText};
use crate::expr::{Expr, Function, Kind, Name, Op, Type};
use crate::findings::Findings;
use crate::lower::Pool;
use crate::matrix::{Matrix, Sort};
use crate::origin::Origins;
use crate::policy::Names;
use crate::{Bundle, Limits, Policy, Shape, glob, yaml};

/// What every tool is compiled against.
struct Whole<'a> {
    document: &'a Document,
    names: &'a Names,
    agent: Type,
    context: Type,
    collections: BTreeSet<String>,
    /// Of all targets and vouched values.
    kinds: BTreeSet<String>,
    /// Whether each tool gets its measures.
    is_measured: bool,
}

/// What one tool takes from the rest of the policy.
#[derive(Default)]
struct Shares {
    /// By the name of the tool that each is for.
    schemas: HashMap<String, Arc<Shape>>,
    rules: Vec<Share>,
    budgets: Vec<Share>,
    guarantees: Vec<Share>,
    sequences: Vec<Share>,
    /// The sequences that name it under `after`.
    precedents: Vec<Share>,
}

/// A shared rule, a budget or a guarantee that covers a tool.
struct Share {
    index: usize,
    /// When it applies, if the tool is a glob that it covers only in part.
    condition: Option<Expr>,
}

pub(crate) fn policy(bundle: &Bundle, limits: Limits) -> Result<Policy, Vec<Diagnostic>> {
    build(bundle, limits, false)
}

pub(crate) fn measured(bundle: &Bundle, limits: Limits) -> Result<Policy, Vec<Diagnostic>> {
    build(bundle, limits, true)
}

fn build(bundle: &Bundle, limits: Limits, is_measured: bool) -> Result<Policy, Vec<Diagnostic>> {
    if bundle.bytes() > limits.policy_bytes {
        let message = format!("the policy passes the limit policy_bytes of {}", limits.policy_bytes);
        return Err(vec![Diagnostic::error(
            Span::default(),
            message,
            "shorten its tables or its `schemas` files",
        )]);
    }
    let mut findings = Findings::new(limits);
    let Some(root) = yaml::parse(&bundle.source, &mut findings.errors) else { return Err(findings.errors) };
    let document = Document::read(&root, &bundle.source, &mut findings);
    if let Some(rule) =
        document.rules.iter().chain(document.tools.iter().flat_map(|tool| &tool.rules)).nth(limits.rules)
    {
        let message = format!("the policy passes the limit policy_rules of {}", limits.rules);
        return Err(vec![Diagnostic::error(rule.name.span, message, "move what rules differ in to a table")]);
    }

    let names = names(&document);
    let whole = Whole {
        document: &document,
        names: &names,
        is_measured,
        agent: Type::record(
            document.agent.field_types().into_iter().chain([("id".into(), Type::Text)]).collect(),
            false,
        ),
        context: Type::record(document.context.field_types(), false),
        kinds: document.tools.iter().flat_map(kinds).cloned().collect(),
        collections: document
            .tools
            .iter()
            .flat_map(|tool| &tool.remember)
            .map(|entry| entry.into.clone())
            .collect(),
    };
    let mut pool = Pool::new(document.zone.clone(), document.programs.as_ref());
    let shares = whole.shares(bundle, &mut findings);
    let compiled = document.tools.iter().zip(shares).enumerate();
    let (mut tools, matrices): (Vec<_>, Vec<_>) = compiled
        .map(|(index, (text, shares))| tool::compile(&whole, index, text, shares, &mut pool, &mut findings))
        .unzip();
    if let Some(table) =
        pool.tables.iter().find(|it| it.sort != Sort::Bool && it.rows.len() > limits.table_rows)
    {
        let limit = format!("{} rows for a look-up, in `{}`", limits.table_rows, table.name);
        findings.pass_limit(
            Span::default(),
            &limit,
            "list only the rows that differ from a default, with `orValue`",
        );
    }
    let errors = findings.take_errors();
    if !errors.is_empty() {
        return Err(errors);
    }
    let sequences = document.sequences.iter().map(|it| (it.name.name.clone(), it.name.span)).collect();
    let Document { name, shadow, held_keys, zone, programs, lists, agent, context, .. } = document;
    let (memory, origins) = (reads::survey(&mut tools, &matrices), Origins::of(&tools));
    let version = findings.features.version();
    let matrix = Arc::new(Matrix { version, texts: pool.texts, tables: pool.tables, tools: matrices });
    Ok(Policy {
        name,
        hash: bundle.hash(),
        bundle: bundle.clone(),
        shadow,
        held_keys,
        zone,
        programs,
        lists,
        matrix,
        features: findings.features,
        texts: pool.numbers,
        warnings: findings.warnings,
        memory,
        origins,
        sequences,
        names,
        tools,
        agent,
        context,
    })
}

fn kinds(tool: &ToolText) -> impl Iterator<Item = &String> {
    tool.targets.iter().map(|target| &target.kind).chain(tool.vouches.iter().map(|(kind, _)| &kind.name))
}

fn names(document: &Document) -> Names {
    let mut names = Names::default();
    for (index, tool) in document.tools.iter().enumerate() {
        let name = tool.name.name.clone();
        if glob::is_glob(&name) {
            names.globs.push((name, index));
        } else {
            names.exact.insert(name, index);
        }
    }
    names
}

impl Whole<'_> {
    fn shares(&self, bundle: &Bundle, findings: &mut Findings) -> Vec<Shares> {
        let document = self.document;
        let mut shares: Vec<_> = document.tools.iter().map(|_| Shares::default()).collect();
        imports::deal(self, bundle, &mut shares, findings);
        let mut deal = |lists: Vec<&Option<Vec<Named>>>, pile: fn(&mut Shares) -> &mut Vec<Share>| {
            for (index, patterns) in lists.into_iter().enumerate() {
                for (tool, condition) in self.covered(patterns.as_deref(), &mut findings.errors) {
                    shares
                        .get_mut(tool)
                        .map(pile)
                        .into_iter()
                        .for_each(|pile| pile.push(Share { index, condition: condition.clone() }));
                }
            }
        };
        deal(document.rules.iter().map(|rule| &rule.tools).collect(), |shares| &mut shares.rules);
        deal(document.budgets.iter().map(|budget| &budget.tools).collect(), |shares| &mut shares.budgets);
        deal(document.guarantees.iter().map(|rule| &rule.tools).collect(), |shares| &mut shares.guarantees);
        deal(document.sequences.iter().map(|it| &it.tools).collect(), |shares| &mut shares.sequences);
        deal(document.sequences.iter().map(|it| &it.after).collect(), |shares| &mut shares.precedents);
        shares
    }

    /// The tools that these names and globs cover, each with its condition.
    fn covered(
        &self,
        patterns: Option<&[Named]>,
        errors: &mut Vec<Diagnostic>,
    ) -> Vec<(usize, Option<Expr>)> {
        let Some(patterns) = patterns else {
            return (0..self.document.tools.len()).map(|tool| (tool, None)).collect();
        };
        let mut covered = std::collections::BTreeMap::<usize, Vec<Option<Expr>>>::new();
        for pattern in patterns {
            let reached = self.reached(&pattern.name);
            if reached.is_empty() {
                errors.push(self.unknown_tool(pattern));
            }
            reached
                .into_iter()
                .for_each(|(tool, condition)| covered.entry(tool).or_default().push(condition));
        }
        let either = |conditions: Vec<Option<Expr>>| {
            Some(Expr::new(Kind::Or(conditions.into_iter().collect::<Option<_>>()?), Type::Bool))
        };
        covered.into_iter().map(|(tool, conditions)| (tool, either(conditions))).collect()
    }

    fn reached(&self, pattern: &str) -> Vec<(usize, Option<Expr>)> {
        let (called, wanted) = (Expr::new(Kind::Name(Name::Tool), Type::Text), Expr::text(pattern));
        if !glob::is_glob(pattern) {
            let is_it = Expr::new(Kind::Binary(Op::Eq, called.into(), wanted.into()), Type::Bool);
            let condition = (!self.names.exact.contains_key(pattern)).then_some(is_it);
            return self.names.find(pattern).map(|tool| (tool, condition)).into_iter().collect();
        }
        let matches = Expr::new(Kind::Call(Function::Glob, vec![called, wanted]), Type::Bool);
        let reach = |(tool, name): (usize, &str)| match glob::covers(pattern, name) {
            true => Some((tool, None)),
            false => (glob::is_glob(name) && glob::may_overlap(pattern, name))
                .then(|| (tool, Some(matches.clone()))),
        };
        self.tool_names().enumerate().filter_map(reach).collect()
    }

    fn tool_names(&self) -> impl Iterator<Item = &str> {
        self.document.tools.iter().map(|tool| tool.name.name.as_str())
    }

    fn unknown_tool(&self, named: &Named) -> Diagnostic {
        Diagnostic::unknown(named.span, "tool", &named.name, self.tool_names())
    }
}
