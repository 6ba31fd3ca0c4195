//! `mitr policy init` and `mitr policy schema`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use clap::builder::PossibleValuesParser;
use clap::{ArgGroup, Args};
use mitr_adapters::mcp::{Server, list_tools};
use mitr_offline::starter;
use mitr_policy::{Bundle, Policy, json, read_yaml};

use super::cases;
use crate::connection::block_on;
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
  mitr policy init --pack finance -o policy.yaml";

#[derive(Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("source").required(true))]
pub struct Init {
    /// A file with an MCP tools/list result, or the URL of a running MCP server
    #[arg(long, value_name = "TOOLS_JSON", group = "source")]
    from: Option<String>,
    /// A ready policy
    #[arg(long, value_name = "NAME", group = "source", value_parser = PossibleValuesParser::new(PACKS.map(|(name, ..)| name)))]
    pack: Option<String>,
    /// What `mitr mcp --prefix` puts before each tool's name
    #[arg(long, default_value = "", hide_default_value = true, conflicts_with = "pack")]
    prefix: String,
    /// Write a new file, and a pack's cases beside it, in place of printing
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// An MCP server to start and ask
    #[arg(last = true, value_name = "COMMAND", group = "source")]
    command: Vec<String>,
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
        let ask = |server: Server| block_on(async { Ok(list_tools(&server).await?.to_string()) });
        let (name, listed) = match &self.from {
            Some(url) if url.starts_with("http://") || url.starts_with("https://") => {
                (None, ask(Server::Url(url.clone()))?)
            }
            Some(file) => (
                Path::new(file).file_stem(),
                std::fs::read_to_string(file).with_context(|| format!("cannot read {file}"))?,
            ),
            None => (None, ask(Server::Command(self.command.clone()))?),
        };
        let tools = json::tool_list(listed.trim_start_matches('\u{feff}'))
            .map_err(|reason| anyhow!("this is no tools/list result: {reason}"))?;
        let text = starter::policy(
            &name.map_or("tools".into(), |name| name.to_string_lossy()),
            &self.prefix,
            &tools,
        );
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
