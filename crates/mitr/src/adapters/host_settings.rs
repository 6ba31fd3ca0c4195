//! The hook's entries in a host's settings.

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::ValueEnum;
use serde_json::{Map, Value, json};

/// The time-out that the settings give the host, which is far more than the hook takes.
const HOST_TIMEOUT_S: u32 = 30;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Host {
    ClaudeCode,
    Codex,
    Gemini,
}

impl Host {
    pub(super) fn name(self) -> &'static str {
        match self {
            Host::ClaudeCode => "claude-code",
            Host::Codex => "codex",
            Host::Gemini => "gemini",
        }
    }

    /// The user's own settings, which hold in every project and worktree.
    pub(super) fn settings_file(self, home: &Path) -> PathBuf {
        let moved = |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        match self {
            Host::ClaudeCode => {
                moved("CLAUDE_CONFIG_DIR").unwrap_or(home.join(".claude")).join("settings.json")
            }
            Host::Codex => moved("CODEX_HOME").unwrap_or(home.join(".codex")).join("hooks.json"),
            Host::Gemini => moved("GEMINI_CLI_HOME").unwrap_or(home.into()).join(".gemini/settings.json"),
        }
    }

    /// Settings with only the hook. `program` is the shell's text that starts `mitr` with its variables, which so
    /// stay out of the environment that the host's tools inherit.
    pub(super) fn settings(self, program: &str, is_shadow: bool) -> Value {
        json!({"hooks": self.entries(program, is_shadow).map(|(event, entry)| (event, json!([entry]))).collect::<Map<_, _>>()})
    }

    fn entries(self, program: &str, is_shadow: bool) -> impl Iterator<Item = (String, Value)> {
        let (events, timeout): (&[&str], _) = match self {
            Host::ClaudeCode => {
                (&["PreToolUse", "PostToolUse", "PostToolUseFailure", "SessionStart"], HOST_TIMEOUT_S)
            }
            Host::Codex => (&["PreToolUse", "PostToolUse", "SessionStart"], HOST_TIMEOUT_S),
            Host::Gemini => (&["BeforeTool", "AfterTool"], HOST_TIMEOUT_S * 1000),
        };
        // `|| exit 2` turns a missing or crashed program into a refusal.
        let ending = if is_shadow { "--shadow || true" } else { "|| exit 2" };
        let prompt = if self == Host::Gemini { "BeforeAgent" } else { "UserPromptSubmit" };
        // That status would drop the user's prompt, while without it fewer values are known.
        let prompt = (prompt, if is_shadow { ending } else { "|| true" });
        let start = format!("{program} hook {}", self.name());
        events.iter().map(move |event| (*event, ending)).chain([prompt]).map(move |(event, ending)| {
            let hook = json!({"type": "command", "command": format!("{start} {ending}"), "timeout": timeout});
            (event.to_owned(), json!({"matcher": "*", "hooks": [hook]}))
        })
    }

    /// Puts the hook after those that `settings` has, in place of any earlier one of ours.
    pub(super) fn add_to(
        self,
        settings: &mut Map<String, Value>,
        program: &str,
        is_shadow: bool,
    ) -> anyhow::Result<()> {
        self.remove_from(settings);
        let hooks = settings.entry("hooks").or_insert(json!({}));
        let hooks = hooks.as_object_mut().context("its `hooks` is no object")?;
        for (event, entry) in self.entries(program, is_shadow) {
            let entries = hooks.entry(&event).or_insert(json!([])).as_array_mut();
            entries.with_context(|| format!("its `hooks.{event}` is no list"))?.push(entry);
        }
        Ok(())
    }

    /// Takes the hook out, with each list and object that this leaves empty.
    pub(super) fn remove_from(self, settings: &mut Map<String, Value>) {
        let words = format!(" hook {}", self.name());
        let is_ours = |hook: &mut Value| {
            let before = hook.get("command").and_then(Value::as_str).and_then(|text| text.split_once(&words));
            before.is_some_and(|(start, _)| start.contains("MITR_TOKEN=") || start.ends_with("mitr"))
        };
        let Some(Value::Object(events)) = settings.get_mut("hooks") else { return };
        let had_events = !events.is_empty();
        events.retain(|_, entries| {
            !is_emptied(entries, |entry| {
                entry.get_mut("hooks").is_some_and(|hooks| is_emptied(hooks, is_ours))
            })
        });
        if had_events && events.is_empty() {
            settings.retain(|key, _| key != "hooks");
        }
    }
}

/// Removes a list's items that `goes` picks, and gives whether they were all that it had.
fn is_emptied(list: &mut Value, mut goes: impl FnMut(&mut Value) -> bool) -> bool {
    list.as_array_mut().filter(|items| !items.is_empty()).is_some_and(|items| {
        items.retain_mut(|item| !goes(item));
        items.is_empty()
    })
}
