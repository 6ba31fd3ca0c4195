//! The paths in a call of one of the host's own tools, as the host will read them.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use percent_encoding::percent_decode_str;

use super::Host;
use super::place::Place;
use super::real::{as_text, on_disk};
use crate::json::{Object, quoted};

/// The lines on which a Codex patch names its files.
const PATCH_HEADS: [&str; 4] = ["*** Add File:", "*** Update File:", "*** Move to:", DELETE_HEAD];
const DELETE_HEAD: &str = "*** Delete File:";

/// A call's arguments with each path that misleads replaced by the one that it leads to.
pub(super) struct Resolved {
    pub(super) args: String,
    /// The paths that led through a link, as they were named.
    pub(super) links: Vec<String>,
}

/// An error says why it is unclear which file the host would take.
pub(super) fn resolve(host: Host, place: &Place, tool: &str, args: &str) -> anyhow::Result<Resolved> {
    let (object, key) = (Object::parse(args).unwrap_or_default(), path_argument(host, tool));
    let cwd = place.cwd.as_deref().filter(|cwd| cwd.is_absolute());
    let (Some(key), Some(cwd), Some(sent)) = (key, cwd, key.and_then(|key| object.text(key))) else {
        return Ok(Resolved { args: args.to_owned(), links: Vec::new() });
    };
    let mut reader = Reader { cwd, home: place.home.as_deref(), links: Vec::new() };
    let read = match (host, key) {
        (Host::Codex, "command") => reader.patch(&sent)?,
        (Host::Gemini, "file_path") => {
            let named = cwd.join(without_at_sign(&sent.replace('\0', ""), cwd));
            // It would then edit any file in the workspace whose path ends so.
            let is_sought = tool == "replace" && !sent.starts_with('/') && !as_text(&named).exists();
            let makes_it = object.text("old_string").is_some_and(|old| old.is_empty());
            ensure!(!is_sought || makes_it, "there is no file {sent}; give its whole path");
            reader.followed(&sent, &decoded(&named)?)?
        }
        (Host::Gemini, _) => {
            let named = cwd.join(&sent);
            // Its tools differ on whether they decode a folder's name.
            ensure!(decoded(&named)? == named, "{sent} has a % escape; name the folder without one");
            reader.followed(&sent, &named)?
        }
        _ => reader.followed(&sent, &reader.absolute(sent.trim()))?,
    };
    let args = if read == sent { args.to_owned() } else { object.with(key, &quoted(&read)).to_string() };
    Ok(Resolved { args, links: reader.links })
}

fn path_argument(host: Host, tool: &str) -> Option<&'static str> {
    Some(match (host, tool) {
        (Host::ClaudeCode, "Read" | "Write" | "Edit" | "MultiEdit") => "file_path",
        (Host::ClaudeCode, "NotebookEdit") => "notebook_path",
        (Host::ClaudeCode, "LSP") => "filePath",
        (Host::ClaudeCode, "Glob" | "Grep" | "EnterWorktree") | (Host::Codex, "view_image") => "path",
        (Host::Codex, "apply_patch") => "command",
        (Host::Gemini, "read_file" | "write_file" | "replace") => "file_path",
        (Host::Gemini, "list_directory" | "glob" | "grep_search" | "search_file_content") => "dir_path",
        (Host::Gemini, "run_shell_command") => "dir_path",
        _ => return None,
    })
}

struct Reader<'a> {
    cwd: &'a Path,
    home: Option<&'a Path>,
    links: Vec<String>,
}

impl Reader<'_> {
    fn absolute(&self, path: &str) -> PathBuf {
        match Path::new(path).strip_prefix("~").ok().zip(self.home) {
            Some((rest, home)) => home.join(rest),
            None => self.cwd.join(path),
        }
    }

    /// The file that `named` leads to. That is given as `sent`, if a policy that reads `sent` comes to the same.
    fn followed(&mut self, sent: &str, named: &Path) -> anyhow::Result<String> {
        let (plain, real) = (as_text(named), on_disk(named)?);
        // A host may take `..` away before it follows links, or leave it to the system.
        ensure!(
            plain == named || on_disk(&plain)? == real,
            "{sent} has `..` after a link; name the file itself"
        );
        if real != plain {
            self.links.push(plain.to_string_lossy().into_owned());
        }
        if real == as_text(&self.absolute(sent)) {
            return Ok(sent.to_owned());
        }
        let text = real.to_str().filter(|text| !text.contains(char::is_control) && text.trim() == *text);
        Ok(text.with_context(|| format!("{sent} leads to a name that is no plain text"))?.to_owned())
    }

    fn patch(&mut self, patch: &str) -> anyhow::Result<String> {
        let lines = patch.split('\n').map(|line| {
            let header = |head: &'static str| Some((head, line.trim().strip_prefix(head)?.trim()));
            let Some((head, sent)) = PATCH_HEADS.into_iter().find_map(header) else {
                return Ok(line.to_owned());
            };
            // A link is deleted itself.
            let (followed, kept) = match sent.rfind('/') {
                _ if head != DELETE_HEAD => (sent, ""),
                Some(slash) if slash > 0 => sent.split_at(slash),
                _ => return Ok(line.to_owned()),
            };
            let read = self.followed(followed, &self.absolute(followed))?;
            Ok(if read == followed { line.to_owned() } else { format!("{head} {read}{kept}") })
        });
        Ok(lines.collect::<anyhow::Result<Vec<_>>>()?.join("\n"))
    }
}

/// Gemini CLI takes a leading `@` for a mention of the file, unless something by that name is there.
fn without_at_sign<'a>(path: &'a str, cwd: &Path) -> &'a str {
    let Some(rest) = path.strip_prefix('@') else { return path };
    let bare = rest.trim_start_matches(['/', '\\']);
    let first = path.split(['/', '\\']).next().filter(|first| *first != "@");
    let is_literal = first.into_iter().chain([path]).any(|name| as_text(&cwd.join(name)).exists());
    if is_literal || bare.is_empty() { path } else { bare }
}

/// Gemini CLI decodes a path's `%` escapes, unless one of them is malformed.
fn decoded(path: &Path) -> anyhow::Result<PathBuf> {
    let once = |text: &str| {
        let is_escape =
            |rest: &str| rest.get(..2).is_some_and(|it| it.bytes().all(|b| b.is_ascii_hexdigit()));
        let decoded = percent_decode_str(text).decode_utf8().ok();
        decoded.filter(|decoded| text.split('%').skip(1).all(is_escape) && decoded != text).map(String::from)
    };
    let Some(decoded) = once(&as_text(path).to_string_lossy()) else { return Ok(path.to_owned()) };
    ensure!(once(&decoded).is_none(), "{} is encoded twice; name the file itself", path.display());
    Ok(as_text(Path::new(&decoded)))
}
