//! `mitr policy replay`: recorded sessions through the real gate, in shadow mode.

use std::collections::{BTreeMap, HashMap};
use std::io::BufReader;
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use mitr_format::Tier;
use mitr_offline::traces::{self, Judged, session_name};
use mitr_policy::{cut, printable};
use serde_json::json;

use super::check::{counted, load};
use crate::list::file;
use crate::output::{self, Exit};

const EXAMPLE_CHARS_MAX: usize = 160;

#[derive(Args)]
#[command(
    after_help = "Example:\n  mitr policy replay policy.yaml traces.jsonl --attrs '{\"role\":\"clerk\"}'"
)]
pub struct Replay {
    file: PathBuf,
    /// JSON Lines or one JSON array, of sessions: {"id", "calls": [{"tool", "args", "result", "error"}]}
    traces: PathBuf,
    /// The clock; a time with no offset is in the policy's zone [default: the present]
    #[arg(long, value_name = "TIME")]
    now: Option<String>,
    /// The agent's attributes
    #[arg(long, value_name = "JSON", default_value = "{}")]
    attrs: String,
    /// The context of calls that were recorded without one
    #[arg(long, value_name = "JSON", default_value = "{}")]
    context: String,
    /// Fill one of the policy's lists from a file. One that is not filled is unknown
    #[arg(long = "list", value_name = "NAME=FILE")]
    lists: Vec<String>,
    /// Print a line of JSON for each call
    #[arg(long)]
    json: bool,
}

#[derive(Default)]
struct Tally {
    sessions: usize,
    masked: usize,
    /// Calls and refusals.
    tiers: BTreeMap<Option<Tier>, (usize, usize)>,
    /// Refusals, and the first of them.
    rules: HashMap<String, (usize, String)>,
    /// The calls that each line for the catalogue would cover.
    programs: BTreeMap<String, usize>,
}

impl Replay {
    pub fn run(self) -> anyhow::Result<Exit> {
        let policy = load(&self.file)?;
        let parse =
            |text: &String| policy.time(text).context("--now takes a time such as 2026-01-15T09:30:00Z");
        let now = self.now.as_ref().map_or_else(|| Ok(jiff::Timestamp::now()), parse)?;
        let replay = traces::Replay::new(policy, now, &self.attrs, &self.context)?;
        for given in &self.lists {
            let (name, path) = given.split_once('=').context("--list takes NAME=FILE")?;
            let list = replay.sandbox().declared_list(name)?;
            let rows = file::read(path.as_ref(), &Default::default(), list.keys, list.column.as_deref())?;
            let buckets: Vec<_> = rows.buckets.keys().map(|number| rows.in_bucket(*number)).collect();
            replay.sandbox().load_list(list, &buckets.concat())?;
        }
        let name = self.traces.display().to_string();
        let file = std::fs::File::open(&self.traces).with_context(|| format!("cannot read {name}"))?;
        let mut tally = Tally::default();
        tally.sessions = replay.run(&name, BufReader::new(file), |judged| {
            if self.json {
                let Judged { session, index, tool, .. } = judged;
                let rules: Vec<_> = judged.violated.iter().map(|(rule, _)| rule).collect();
                let verdict = if rules.is_empty() { "allow" } else { "deny" };
                let mut row = json!({"id": session, "call": index, "tool": tool, "verdict": verdict, "violated": rules});
                if let Some(row) = row.as_object_mut() {
                    let programs = Some(&judged.unknown_programs).filter(|lines| !lines.is_empty());
                    row.extend(judged.runs.clone().map(|args| ("runs".into(), args)));
                    row.extend(programs.map(|lines| ("unknown_programs".into(), json!(lines))));
                }
                output::json(&row)?;
            }
            tally.add(judged);
            Ok(())
        })?;
        if !self.json {
            tally.print()?;
        }
        Ok(Exit::Yes)
    }
}

impl Tally {
    fn add(&mut self, judged: Judged<'_>) {
        let place = || format!("{}, call {}: {}", session_name(judged.session), judged.index, judged.tool);
        let (calls, refused) = self.tiers.entry(judged.tier).or_default();
        *calls += 1;
        self.masked += usize::from(judged.runs.is_some());
        *refused += usize::from(!judged.violated.is_empty());
        judged.unknown_programs.into_iter().for_each(|line| *self.programs.entry(line).or_default() += 1);
        for (rule, why) in judged.violated {
            self.rules
                .entry(rule)
                .or_insert_with(|| (0, cut(&format!("{} {why}", place()), EXAMPLE_CHARS_MAX)))
                .0 += 1;
        }
    }

    fn print(self) -> std::io::Result<()> {
        let (calls, refused) =
            self.tiers.values().fold((0, 0), |sum, (calls, refused)| (sum.0 + calls, sum.1 + refused));
        let masked = if self.masked > 0 { format!(", {} masked", self.masked) } else { String::new() };
        output::say(format!(
            "{} in {}: {refused} refused{masked}\n",
            counted(calls, "call"),
            counted(self.sessions, "session")
        ))?;
        let name = |tier: Option<Tier>| tier.map_or("none", Tier::name).to_string();
        let tiers = self
            .tiers
            .into_iter()
            .map(|(tier, (calls, refused))| [name(tier), calls.to_string(), refused.to_string()]);
        output::table(["TIER", "CALLS", "REFUSED"], tiers)?;
        print_rules(self.rules)?;
        print_programs(self.programs)
    }
}

fn print_programs(programs: BTreeMap<String, usize>) -> std::io::Result<()> {
    if programs.is_empty() {
        return Ok(());
    }
    let mut programs = Vec::from_iter(programs);
    programs.sort_by_key(|(_, calls)| std::cmp::Reverse(*calls));
    output::say(
        "\nUnknown programs, the most used first. Correct each effect, then add the lines to `programs`:",
    )?;
    programs.iter().try_for_each(|(line, _)| output::say(format!("  {}", printable(line))))
}

fn print_rules(rules: HashMap<String, (usize, String)>) -> std::io::Result<()> {
    if rules.is_empty() {
        return Ok(());
    }
    let mut rules: Vec<_> = rules.into_iter().collect();
    rules.sort_by(|(a, (a_count, _)), (b, (b_count, _))| b_count.cmp(a_count).then(a.cmp(b)));
    output::say("")?;
    output::table(
        ["RULE", "REFUSED", "EXAMPLE"],
        rules.into_iter().map(|(rule, (count, example))| [rule, count.to_string(), example]),
    )
}
