//! A model words a command's `description` anew each time that it sends the command. The gate finds a hold only by
//! the same arguments, so a held command keeps the words that it was held with.

use super::Host;
use super::notes::Note;
use crate::guard::Call;
use crate::json::{Object, canonical};

const KEY: &str = "description";

pub(super) struct Wording {
    /// Has the description as JSON, which is `null` if there was none.
    note: Note,
}

impl Wording {
    /// Gives `call` the description of the held call that differs from it in nothing else.
    pub(super) fn restore(host: Host, call: &mut Call) -> Option<Wording> {
        let request = &mut call.request;
        let is_command = match host {
            Host::ClaudeCode | Host::Codex => request.tool == "Bash",
            Host::Gemini => request.tool == "run_shell_command",
        };
        let rest = Object::parse(&request.args).filter(|_| is_command)?.without(KEY);
        let key = ("wording", &request.tool, canonical(&rest.to_string()), &request.context);
        let note = Note::named(&format!("{key:?}")).ok()?;
        match note.read().as_deref() {
            None => {}
            Some("null") => request.args = rest.to_string(),
            Some(held) => request.args = rest.with(KEY, held).to_string(),
        }
        Some(Wording { note })
    }

    pub(super) fn keep(&self, call: &Call) {
        let args = Object::parse(&call.request.args).unwrap_or_default();
        if let Err(error) = self.note.write(args.raw(KEY).unwrap_or("null")) {
            tracing::warn!("the held command must be sent again with the same description: {error:#}");
        }
    }

    pub(super) fn forget(&self) {
        self.note.remove();
    }
}
