//! `mitr hook install`

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, ensure};
use clap::Args;
use mitr_client::api::WhoAmIRequest;
use serde_json::{Map, Value};

use super::host_settings::Host;
use crate::connection::Connection;
use crate::node::dev;
use crate::node::init::quoted;
use crate::output::{self, Exit};

#[derive(Args)]
#[command(after_help = "\
Examples:
  mitr hook install claude-code           for the gate in MITR_URL, or the `mitr dev` of this folder
  mitr hook install claude-code --undo")]
pub(super) struct Install {
    host: Host,
    /// Take the hook out again
    #[arg(long)]
    undo: bool,
    /// Install a hook that asks the gate, but changes no call
    #[arg(long, conflicts_with = "undo")]
    shadow: bool,
    /// The file to change [default: the user's own settings]
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
}

impl Install {
    pub(super) fn run(self, connection: &Connection) -> anyhow::Result<Exit> {
        let home = std::env::home_dir().context("there is no home folder")?;
        let path = absolute(self.settings.clone().unwrap_or_else(|| self.host.settings_file(&home)))?;
        let mut settings = read(&path).with_context(|| format!("{} is left as it was", path.display()))?;
        let token_file = self.token_file(&home, &path);
        if self.undo {
            return self.remove(&path, settings, &token_file);
        }
        let (gate, dev_token) = gate(connection)?;
        let agent = gate.run(async |client| Ok(client.call(WhoAmIRequest {}).await?))?;
        ensure!(
            agent.kind == "agent",
            "the token is of the kind {}, and the agent could read it; make one with `mitr token create NAME --kind agent`",
            agent.kind
        );
        let program = program(&gate, dev_token.as_ref().unwrap_or(&token_file))?;
        let added = self.host.add_to(&mut settings, &program, self.shadow);
        added.with_context(|| format!("{} is left as it was", path.display()))?;
        if dev_token.is_none() {
            replace(&token_file, gate.token().trim())?;
        }
        replace(&path, &serde_json::to_string_pretty(&settings)?)?;

        let (host, url) = (self.host.name(), gate.url.join(","));
        output::say(format!(
            "Added the hook to {}. It asks {url} as the agent {:?}.",
            path.display(),
            agent.name
        ))?;
        if self.host == Host::Codex {
            output::say("Codex runs it only once you have trusted it, under /hooks.")?;
        }
        if self.host == Host::ClaudeCode && dev_token.is_none() && !agent.may_confirm() {
            output::say("The token was made without --may-confirm, so no call is put to you in a prompt.")?;
        }
        if !self.shadow {
            output::say("While that gate is down, no tool runs.")?;
        }
        let file =
            self.settings.map(|_| format!(" --settings {}", quoted(path.display()))).unwrap_or_default();
        output::say(format!("To take it out: mitr hook install {host}{file} --undo"))?;
        Ok(Exit::Yes)
    }

    /// Each settings file has a token of its own, so that no installation changes another.
    fn token_file(&self, home: &Path, settings: &Path) -> PathBuf {
        let of_file = self.settings.as_ref().map(|_| settings.to_string_lossy().replace('/', "-"));
        home.join(format!(".config/mitr/{}{}.token", self.host.name(), of_file.unwrap_or_default()))
    }

    fn remove(
        &self,
        path: &Path,
        mut settings: Map<String, Value>,
        token_file: &Path,
    ) -> anyhow::Result<Exit> {
        let before = settings.clone();
        self.host.remove_from(&mut settings);
        if settings == before {
            output::say(format!("{} has no hook of mitr.", path.display()))?;
            return Ok(Exit::Yes);
        }
        if settings.is_empty() && !path.is_symlink() {
            fs::remove_file(path)?;
        } else {
            replace(path, &serde_json::to_string_pretty(&settings)?)?;
        }
        let _ = fs::remove_file(token_file);
        output::say(format!("Took the hook out of {}.", path.display()))?;
        Ok(Exit::Yes)
    }
}

/// The gate that was named, or else this folder's `mitr dev`, with the file in which that keeps its agent's token.
fn gate(named: &Connection) -> anyhow::Result<(Connection, Option<PathBuf>)> {
    if !named.url.is_empty() || named.token.is_some() {
        return Ok((named.clone(), None));
    }
    let (url, token_file) = dev::running_here()
        .context("no gate is named; set MITR_URL and MITR_TOKEN, or start `mitr dev` in this folder first")?;
    let token = Some(fs::read_to_string(&token_file)?);
    Ok((Connection { url: vec![url], token, ca: None }, Some(absolute(token_file)?)))
}

/// The shell's text that starts this program for that gate, whatever the host's folder and variables are.
fn program(gate: &Connection, token_file: &Path) -> anyhow::Result<String> {
    let ca = gate.ca.as_ref().map(absolute).transpose()?;
    Ok(format!(
        "MITR_URL={} {}MITR_TOKEN=$(cat {}) {}",
        quoted(gate.url.join(",")),
        ca.map(|ca| format!("MITR_CA={} ", quoted(ca.display()))).unwrap_or_default(),
        quoted(token_file.display()),
        quoted(std::env::current_exe()?.display())
    ))
}

fn read(path: &Path) -> anyhow::Result<Map<String, Value>> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        read => read?,
    };
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Ok(Map::new());
    }
    serde_json::from_str(text)
        .context("it is no plain JSON object; merge what `mitr hook HOST --print-settings` prints by hand")
}

/// Replaces a file whole, where its link leads and with its mode. Only its owner can read a new one.
fn replace(path: &Path, text: &str) -> anyhow::Result<()> {
    let write = || {
        let path = path.canonicalize().unwrap_or(path.into());
        let folder = path.parent().context("it is no file")?;
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(draft, "{text}")?;
        if let Ok(old) = path.metadata() {
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.as_file().sync_all()?;
        anyhow::Ok(draft.persist(path)?)
    };
    write().map(drop).with_context(|| format!("cannot write {}", path.display()))
}
