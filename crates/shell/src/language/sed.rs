//! sed's commands, by the GNU manual.

use super::{Uses, after, after_pattern};
use crate::catalogue::Role;
use crate::word::{NUMBER, span};

pub fn sed(code: &str) -> Uses<'_> {
    let (mut rest, mut uses) = (code, Vec::new());
    loop {
        rest = after_addresses(rest.trim_start_matches([' ', '\t', '\n', ';']))?;
        let mut characters = rest.chars();
        let Some(command) = characters.next() else { return Some(uses) };
        rest = characters.as_str();
        match command {
            's' => {
                let end = characters.next()?;
                rest = after(after_pattern(characters.as_str(), end)?, end)?;
                // The flags `e` and `w` are left, to be read as the commands of those names.
                rest = rest.trim_start_matches(|it: char| is_number(it) || "gpiImM".contains(it));
            }
            'y' => {
                let end = characters.next()?;
                rest = after(after(characters.as_str(), end)?, end)?;
            }
            'r' | 'R' | 'w' | 'W' => {
                let path;
                (path, rest) = span(rest.trim_start_matches(' '), |it| it != '\n');
                uses.push((if matches!(command, 'r' | 'R') { Role::Read } else { Role::Write }, path));
            }
            'a' | 'i' | 'c' => rest = after(rest, '\n').unwrap_or_default(),
            '#' => rest = span(rest, |it| it != '\n').1,
            ':' | 'b' | 't' | 'T' => rest = span(rest.trim_start_matches(' '), |it| !" \t\n;".contains(it)).1,
            _ if "{}=dDgGhHlnNpPqQxzF".contains(command) => {}
            _ => return None,
        }
    }
}

fn is_number(character: char) -> bool {
    character.is_ascii_digit() || character == NUMBER
}

fn after_addresses(mut rest: &str) -> Option<&str> {
    loop {
        rest = rest.trim_start_matches(|it| is_number(it) || "$,~+! ".contains(it));
        let mut characters = rest.chars();
        let end = match characters.next() {
            Some('/') => '/',
            Some('\\') => characters.next()?,
            _ => return Some(rest),
        };
        rest = after_pattern(characters.as_str(), end)?.trim_start_matches(['I', 'M']);
    }
}
