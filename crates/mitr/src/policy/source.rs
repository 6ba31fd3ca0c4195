//! Where `mitr policy init` and `mitr policy pins` find tools.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use clap::Args;
use mitr_adapters::mcp::gateway::{Servers, pinned_part, survey};
use mitr_policy::json;
use serde_json::Value;

use crate::adapters::mcp::read_servers;
use crate::adapters::start_log;
use crate::connection::block_on;
use crate::files;

// The command must have a group named "source". A doc comment would become its help.
#[derive(Args)]
pub struct Source {
    /// A file with an MCP tools/list result, or the URL of a running MCP server
    #[arg(long, value_name = "TOOLS_JSON", group = "source")]
    from: Option<String>,
    /// An `mcpServers` file, as for `mitr mcp --config`. All its servers are asked
    #[arg(long, value_name = "FILE", group = "source")]
    pub config: Option<PathBuf>,
    /// What `mitr mcp --prefix` puts before each tool's name
    #[arg(long, default_value = "", hide_default_value = true)]
    pub prefix: String,
    /// An MCP server to start and ask
    #[arg(last = true, value_name = "COMMAND", group = "source")]
    command: Vec<String>,
}

pub struct Offered {
    /// By their names without the prefix, as are the reads.
    pub tools: Vec<(String, Value)>,
    pub reads: Vec<String>,
    /// Each tool's name in the policy, and its [`pinned_part`].
    pub pins: Vec<(String, String)>,
}

impl Source {
    /// For the policy.
    pub fn name(&self) -> String {
        let file =
            self.config.as_deref().or(self.from.as_deref().filter(|from| !is_url(from)).map(Path::new));
        file.and_then(Path::file_stem).map_or("tools".into(), |name| name.to_string_lossy().into_owned())
    }

    pub fn offered(&self) -> anyhow::Result<Offered> {
        start_log();
        let ask = |servers: Servers| {
            let found = block_on(survey(&servers))?;
            anyhow::Ok((format!("[{}]", found.tools.join(",")), found.reads))
        };
        let token = std::env::var("MITR_TOKEN").unwrap_or_default();
        let (listed, reads) = match (&self.config, &self.from) {
            (Some(path), _) => ask(read_servers(path, &token)?)?,
            (_, Some(url)) if is_url(url) => ask(Servers::url(url)?)?,
            (_, Some(file)) => (files::read_text(Path::new(file))?, Vec::new()),
            _ => ask(Servers::program(&self.command, &token))?,
        };
        let tools =
            json::tool_list(&listed).map_err(|reason| anyhow!("this is no tools/list result: {reason}"))?;
        let mut named = HashSet::new();
        let firsts = tools.iter().filter(|(name, _)| named.insert(name));
        let pins = firsts
            .map(|(name, tool)| (format!("{}{name}", self.prefix), pinned_part(&tool.to_string())))
            .collect();
        Ok(Offered { tools, reads, pins })
    }
}

fn is_url(text: &str) -> bool {
    text.starts_with("http://") || text.starts_with("https://")
}
