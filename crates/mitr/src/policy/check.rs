//! `mitr policy check`.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use clap::Args;
use mitr_policy::{Diagnostics, Policy};
use mitr_solver::{Guaranteed, Sequential, Standing};
use serde_json::{Value, json};

use super::{listing, read_bundle};
use crate::output::{self, Exit};

const CASES_NOTE: &str = "# The gate allows all of these calls. Once the policy is mended, it refuses one.";

#[derive(Args)]
#[command(
    after_help = "Examples:\n  mitr policy check policy.yaml\n  mitr policy check policy.yaml --matrix --tool wire_transfer"
)]
pub struct Check {
    file: PathBuf,
    /// Print each tool's facts, predicates and rules
    #[arg(long)]
    matrix: bool,
    /// With --matrix, print only this tool's
    #[arg(long, value_name = "NAME", requires = "matrix")]
    tool: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// A policy that a node would take.
pub(super) fn load(path: &Path) -> anyhow::Result<Policy> {
    let policy = Policy::compile(&read_bundle(path)?)
        .and_then(|policy| mitr_solver::require_guarantees(&policy).map(|_| policy));
    policy.map_err(|errors| anyhow!("{} does not load\n\n{errors}", path.display()))
}

impl Check {
    pub fn run(self) -> anyhow::Result<Exit> {
        let policy = match Policy::compile(&read_bundle(&self.file)?) {
            Ok(policy) => policy,
            Err(errors) => return self.refuse(&errors, &[]),
        };
        let (single, sequences) = (mitr_solver::guarantees(&policy), mitr_offline::cases::sequences(&policy));
        let errors =
            single.iter().filter_map(Guaranteed::error).chain(sequences.iter().filter_map(Sequential::error));
        let errors = policy.diagnostics(errors.collect());
        if !errors.list().is_empty() {
            return self.refuse(&errors, &sequences);
        }
        let chosen = self
            .tool
            .as_ref()
            .map(|name| policy.tool(name).with_context(|| format!("the policy does not name `{name}`")));
        let tools = chosen.transpose()?.map_or(policy.tools(), std::slice::from_ref);
        let warnings = policy.diagnostics(mitr_solver::warnings(&policy));
        if self.json {
            let guarantees: Vec<_> =
                single.iter().map(|it| json!(it)).chain(sequences.iter().map(|it| json!(it))).collect();
            let mut report = json!({"ok": true, "name": policy.name(), "hash": policy.hash(), "errors": [], "warnings": listed(&warnings), "guarantees": guarantees});
            if let (true, Value::Object(fields)) = (self.matrix, &mut report) {
                let mut matrix = (**policy.matrix()).clone();
                matrix.tools = tools.iter().map(|tool| policy.matrix_of(tool).clone()).collect();
                fields.insert("matrix".into(), json!(matrix));
            }
            output::json(&report)?;
            return Ok(Exit::Yes);
        }
        for tool in tools.iter().filter(|_| self.matrix) {
            output::say(listing::tool(policy.matrix(), policy.matrix_of(tool)))?;
        }
        if !warnings.list().is_empty() {
            output::note(format!("{warnings}\n"));
        }
        single.iter().try_for_each(|guarantee| output::say(guarantee.to_string()))?;
        sequences.iter().try_for_each(|guarantee| output::say(guarantee.to_string()))?;
        if !sequences.is_empty() {
            output::say(Sequential::ASSUMPTIONS)?;
        }
        let (tools, warnings) =
            (counted(policy.tools().len(), "tool"), counted(warnings.list().len(), "warning"));
        output::say(format!("policy {} loads: {tools}, {warnings}", policy.name()))?;
        Ok(Exit::Yes)
    }

    fn refuse(&self, errors: &Diagnostics, sequences: &[Sequential]) -> anyhow::Result<Exit> {
        if self.json {
            output::json(
                &json!({"ok": false, "errors": listed(errors), "warnings": [], "guarantees": sequences}),
            )?;
        } else {
            output::note(format!("{errors}\n"));
            let cases = sequences.iter().filter_map(|it| match &it.outcome {
                Standing::Refuted { case, .. } => case.strip_prefix("cases:\n"),
                _ => None,
            });
            let cases: Vec<_> = cases.collect();
            if !cases.is_empty() {
                output::say(format!("{CASES_NOTE}\ncases:\n{}\n", cases.join("\n")))?;
            }
            output::note(format!(
                "{} does not load: {}",
                errors.file(),
                counted(errors.list().len(), "error")
            ));
        }
        Ok(Exit::No)
    }
}

fn listed(diagnostics: &Diagnostics) -> Value {
    let entries = diagnostics.list().iter().map(|diagnostic| {
        let (line, column) = diagnostics.position(diagnostic.span);
        let mut entry = json!({"file": diagnostics.file(), "line": line, "column": column, "message": diagnostic.message, "help": diagnostic.help});
        if let (Some(warning), Value::Object(fields)) = (diagnostic.warning, &mut entry) {
            fields.insert("name".into(), warning.name().into());
        }
        entry
    });
    entries.collect()
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
