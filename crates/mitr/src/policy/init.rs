//! `mitr policy init` and `mitr policy schema`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use clap::builder::PossibleValuesParser;
use clap::{ArgGroup, Args};
use mitr_offline::starter;
use mitr_policy::{Bundle, Policy, read_yaml};

use super::source::Source;
use super::{cases, pins};
use crate::output::{self, Exit};

macro_rules! packs {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../../policies/", $name, ".yaml")), include_str!(concat!("../../../../policies/", $name, ".test.yaml")))),*]
    };
}

/// Each pack's name, policy and cases.
const PACKS: [(&str, &str, &str); 5] = packs!["finance", "legal", "coding-agent", "filesystem", "github"];

const EXAMPLES: &str = "\
Examples:
  mitr policy init --from tools.json > policy.yaml
  mitr policy init --from http://127.0.0.1:8000/mcp -o policy.yaml
  mitr policy init -o policy.yaml -- mcp-server-git --repository .
  mitr policy init --config mcp.json -o policy.yaml
  mitr policy init --pack finance -o policy.yaml";

#[derive(Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("source").required(true))]
pub struct Init {
    #[command(flatten)]
    source: Source,
    /// A ready policy
    #[arg(long, value_name = "NAME", group = "source", conflicts_with_all = ["prefix", "pin_tools", "judge_reads"])]
    #[arg(value_parser = PossibleValuesParser::new(PACKS.map(|(name, ..)| name)))]
    pack: Option<String>,
    /// Pin each tool's description and schema, as with --config, for `mitr mcp --pin-tools`
    #[arg(long)]
    pin_tools: bool,
    /// Name the reading of resources and prompts too, as with --config, for `mitr mcp --judge-reads`
    #[arg(long)]
    judge_reads: bool,
    /// Write a new file, and a pack's cases beside it, in place of printing
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Init {
    pub fn run(self) -> anyhow::Result<Exit> {
        let (policy, cases) = match PACKS.iter().find(|(name, ..)| Some(*name) == self.pack.as_deref()) {
            Some((_, policy, cases)) => ((*policy).to_owned(), Some(*cases)),
            None => (self.starter()?, None),
        };
        let Some(path) = &self.output else {
            output::raw(&policy)?;
            return Ok(Exit::Yes);
        };
        let cases_path = cases::pair(path).1;
        let files: Vec<_> =
            [(path, policy.as_str())].into_iter().chain(cases.map(|cases| (&cases_path, cases))).collect();
        for (path, _) in &files {
            ensure!(!path.exists(), "{} exists already; name another file", path.display());
        }
        for (path, text) in files {
            let written =
                std::fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
            written.with_context(|| format!("cannot write {}", path.display()))?;
            output::note(format!("wrote {}", path.display()));
        }
        Ok(Exit::Yes)
    }

    fn starter(&self) -> anyhow::Result<String> {
        let (offered, is_gateway) = (self.source.offered()?, self.source.config.is_some());
        let mut text = starter::policy(&self.source.name(), &self.source.prefix, &offered.tools);
        if is_gateway || self.judge_reads {
            text += &starter::reads(&self.source.prefix, &offered.reads);
        }
        if is_gateway || self.pin_tools {
            text += &pins::section(&offered.pins);
        }
        Policy::compile(&Bundle::new("the new policy", &text))
            .map_err(|errors| anyhow!("these tools give no policy that loads\n\n{errors}"))?;
        Ok(text)
    }
}

pub fn print_schema() -> anyhow::Result<Exit> {
    let schema = read_yaml("schema.yaml", include_str!("schema.yaml"))?;
    output::say(serde_json::to_string_pretty(&schema)?)?;
    Ok(Exit::Yes)
}
