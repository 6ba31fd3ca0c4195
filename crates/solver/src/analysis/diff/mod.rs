//! What a new policy allows that the old one refuses, and the reverse.

mod calls;
mod lists;
mod settings;

use std::fmt;

use mitr_policy::analysis::Sketch;
use mitr_policy::{Policy, Tool, printable};
use serde::Serialize;

use super::for_each;
use super::names::{Region, regions};
use super::question::doubt;
use super::sequence::exposure_of;
use super::side::{Side, Subject};
use super::texts::Constants;

/// `Display` gives it as lines for people.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diff {
    /// The gravest of the tools' changes.
    pub change: Change,
    pub tools: Vec<ToolDiff>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ToolDiff {
    pub tool: String,
    /// The gravest of the findings.
    pub change: Change,
    pub findings: Vec<Finding>,
    /// In words, each way in which its exposure rises.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exposure: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub change: Change,
    pub reason: String,
    /// A call on which the evaluator confirmed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub example: Option<Box<Sketch>>,
    /// What Z3 cannot see into.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub facts: Vec<String>,
}

/// From the mildest to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Same,
    /// It is proved to be no looser, but no call was found that it newly refuses.
    SameOrStricter,
    Stricter,
    /// It may be looser.
    Undecided,
    Looser,
}

pub fn diff(old: &Policy, new: &Policy) -> Diff {
    let mut constants = Constants::default();
    let subjects = [old, new].map(|policy| Subject::new(policy, &mut constants));
    let memory = settings::Memory::of(old, new);
    let (regions, is_complete) = regions([old, new]);
    let mut tools = for_each(&regions, regions.len(), |engine, Region { name, tools }| {
        let ([old, new], [was, is]) = (&subjects, *tools);
        let exact = name.is_exact.then_some(name.example.as_str());
        let (was, is) =
            (was.map(|tool| Side::new(old, tool, exact)), is.map(|tool| Side::new(new, tool, exact)));
        let is_shadow = |side: &Option<Side<'_>>, policy: &Policy| {
            side.as_ref().map_or(policy.is_shadow(), |side| side.matrix.shadow)
        };
        let mut findings = match (is_shadow(&was, old.policy), is_shadow(&is, new.policy)) {
            (false, true) => vec![Finding::new(Change::Looser, "shadow mode lets refused calls proceed")],
            (true, false) => vec![Finding::new(Change::Stricter, "it leaves shadow mode")],
            (true, true) if is.is_none() && was.as_ref().is_some_and(settings::has_effects) => {
                vec![Finding::new(
                    Change::Looser,
                    "its calls still proceed in shadow mode, but no longer taint, spend, teach or forget",
                )]
            }
            _ => calls::compare(engine, name, &constants, was.as_ref(), is.as_ref()),
        };
        if let Some((was, is)) = was.zip(is) {
            findings.extend(settings::compare(&was, &is, &memory));
        }
        ToolDiff::new(&name.label, findings)
    });
    add_rises([old, new], &regions, &mut tools);
    if old.demands_held_keys() != new.demands_held_keys() {
        let finding = match new.demands_held_keys() {
            true => Finding::new(Change::Stricter, "only a signature with a held key counts"),
            false => Finding::new(Change::Looser, "a signature with a token alone counts again"),
        };
        tools.push(ToolDiff::new("(signatures)", vec![finding]));
    }
    tools.extend(lists::compare(old, new));
    if !is_complete {
        let finding = Finding::new(Change::Undecided, "the globs overlap in too many ways to compare");
        tools.push(ToolDiff::new("(any other tool)", vec![finding]));
    }
    Diff { change: tools.iter().map(|tool| tool.change).max().unwrap_or(Change::Same), tools }
}

/// Says by how much the exposure rises. Only a tool that may be looser can have more.
fn add_rises([old, new]: [&Policy; 2], regions: &[Region<'_>], tools: &mut [ToolDiff]) {
    let is_outward = |policy: &Policy, tool: &Tool| policy.matrix_of(tool).highest_tier().is_outward();
    let risen = regions.iter().zip(tools).filter_map(|(Region { tools: [was, is], .. }, diff)| {
        let was_measured = was.map_or(!old.is_shadow(), |was| is_outward(old, was));
        let is = is.filter(|is| diff.change >= Change::Undecided && was_measured && is_outward(new, is))?;
        Some((*was, is, diff))
    });
    let risen: Vec<_> = risen.collect();
    let measured = |policy, tools: Vec<&Tool>| {
        if tools.is_empty() { Some(Vec::new()) } else { exposure_of(policy, &tools) }
    };
    let before = measured(old, risen.iter().filter_map(|(was, ..)| *was).collect());
    let Some((before, after)) = before.zip(measured(new, risen.iter().map(|(_, is, _)| *is).collect()))
    else {
        return;
    };
    let mut before = before.iter();
    for ((was, _, diff), after) in risen.into_iter().zip(after) {
        diff.exposure = after.rises_from(was.and_then(|_| before.next()));
    }
}

impl Diff {
    /// Whether nothing is looser or undecided.
    pub fn is_safe(&self) -> bool {
        self.change < Change::Undecided
    }
}

impl ToolDiff {
    fn new(tool: &str, mut findings: Vec<Finding>) -> Self {
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.change));
        Self {
            tool: tool.into(),
            change: findings.first().map_or(Change::Same, |first| first.change),
            findings,
            exposure: Vec::new(),
        }
    }
}

impl Finding {
    fn new(change: Change, reason: impl Into<String>) -> Self {
        Self { change, reason: reason.into(), example: None, facts: Vec::new() }
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut tools: Vec<_> = self.tools.iter().collect();
        tools.sort_by_key(|tool| tool.change);
        for tool in tools {
            writeln!(f, "{}: {}", printable(&tool.tool), tool.change)?;
            for finding in &tool.findings {
                let mixed = if finding.change == tool.change {
                    String::new()
                } else {
                    format!("({}) ", finding.change)
                };
                writeln!(f, "  {mixed}{}", printable(&finding.reason))?;
                finding.example.iter().try_for_each(|example| writeln!(f, "    {example}"))?;
                if !finding.facts.is_empty() {
                    writeln!(f, "    {}", printable(&doubt(&finding.facts)))?;
                }
            }
            tool.exposure.iter().try_for_each(|rise| writeln!(f, "  {}", printable(rise)))?;
        }
        write!(f, "overall: {}", self.change)
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Same => "same",
            Self::SameOrStricter => "same or stricter",
            Self::Stricter => "stricter",
            Self::Undecided => "undecided",
            Self::Looser => "looser",
        })
    }
}
