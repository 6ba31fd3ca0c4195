//! The ways in which awk reaches beyond its input and output.

use super::{Uses, after, after_pattern};
use crate::catalogue::Role;
use crate::word::{is_name_character, span};

pub fn awk(code: &str) -> Uses<'_> {
    // Sought in strings too, in case a division is taken for a pattern.
    if code.split("system").skip(1).any(|rest| rest.trim_start().starts_with('(')) {
        return None;
    }
    let (mut rest, mut uses) = (code, Vec::new());
    // The role of the file that `<` or `>` would name in this statement, and the brackets open since.
    let (mut redirection, mut open) = (None, 0);
    let mut follows_value = false;
    while let Some(next) = rest.chars().next() {
        let (name, after_name) = span(rest, is_name_character);
        rest = if name.is_empty() { rest.strip_prefix(next)? } else { after_name };
        match (name, next) {
            ("ARGV" | "ENVIRON", _) | (_, '@') => return None,
            ("print" | "printf", _) => (redirection, open) = (Some(('>', Role::Write)), 0),
            ("getline", _) => (redirection, open) = (Some(('<', Role::Read)), 0),
            (_, '"') => rest = after(rest, '"')?,
            (_, '/') if !follows_value => rest = after_pattern(rest, '/')?,
            (_, '#') => rest = span(rest, |it| it != '\n').1,
            (_, '\\') => rest = rest.strip_prefix('\n')?,
            (_, '|') => rest = rest.strip_prefix('|')?,
            (_, '(') => open += 1,
            (_, ')') => open -= 1,
            (_, ';' | '}') => redirection = None,
            (_, '\n') if follows_value => redirection = None,
            _ => {}
        }
        if let Some((_, role)) = redirection.filter(|(sign, _)| *sign == next && open == 0) {
            let (path, after_path) =
                rest.trim_start_matches(['>', ' ']).strip_prefix('"')?.split_once('"')?;
            rest = after_path.trim_start_matches(' ');
            if path.contains('\\') || !rest.starts_with([';', '}', ')', '\n']) {
                return None;
            }
            uses.push((role, path));
        }
        if next != ' ' && next != '\t' {
            follows_value = !name.is_empty() || ")]\"+-.".contains(next);
        }
    }
    Some(uses)
}
