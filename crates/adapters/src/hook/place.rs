//! Where the agent works.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::Host;
use super::real::on_disk;

/// Each folder as it is on disk.
pub(super) struct Place {
    pub(super) cwd: Option<PathBuf>,
    pub(super) home: Option<PathBuf>,
    project: Option<PathBuf>,
}

impl Place {
    pub(super) fn of(host: Host, cwd: Option<String>) -> Place {
        let real = |path: PathBuf| on_disk(&path).ok().filter(|_| path.is_absolute()).unwrap_or(path);
        let named = |name| std::env::var_os(name).map(PathBuf::from).filter(|it| it.is_absolute()).map(real);
        let (cwd, home) = (cwd.map(PathBuf::from).map(real), std::env::home_dir().map(real));
        let around = |start: Option<PathBuf>| Some(repository_around(&start?, home.as_deref()));
        let project = match host {
            // Its `cwd` follows the shell.
            Host::ClaudeCode => named("CLAUDE_PROJECT_DIR").or_else(|| around(cwd.clone())),
            Host::Codex => around(cwd.clone()),
            Host::Gemini => around(named("GEMINI_PROJECT_DIR").or(cwd.clone())),
        };
        Place { cwd, home, project }
    }

    /// A `project` or `home` that `--context` gave stays.
    pub(super) fn add_to(&self, context: &mut Map<String, Value>) {
        let text = |path: &Option<PathBuf>| Some(Value::from(path.as_ref()?.to_str()?));
        context.extend(text(&self.cwd).map(|cwd| ("cwd".to_owned(), cwd)));
        for (key, path) in [("project", &self.project), ("home", &self.home)] {
            if let Some(path) = text(path) {
                context.entry(key).or_insert(path);
            }
        }
    }
}

/// The root of the git repository that holds `start`, else `start`. A home folder that is under git is no project.
fn repository_around(start: &Path, home: Option<&Path>) -> PathBuf {
    let is_below_home = |it: &&Path| it.parent().is_some() && !home.is_some_and(|home| home.starts_with(it));
    start
        .ancestors()
        .take_while(is_below_home)
        .find(|it| it.join(".git").exists())
        .unwrap_or(start)
        .to_owned()
}
