//! Tildes, variables and substitutions.

use super::fields::{KEEP, SPLIT, unquoted};
use super::world::{BLANKS, World};
use super::{Stream, WORD_FUEL, Walk, size};
use crate::syntax::{Kind, Word};
use crate::word::{
    NUMBER, UNKNOWN, UNKNOWN_WORD, base_name, is_exact, is_name_character, is_unknown, shown, span,
};
use crate::{Effect, Step};

fn unknown() -> Vec<String> {
    vec![UNKNOWN.into()]
}

impl Walk<'_> {
    pub(super) fn words(&mut self, words: &[Word], world: &mut World) -> Step<Vec<String>> {
        let mut fields = Vec::new();
        for word in words {
            let marked = self.expanded(word, world, true)?;
            self.fields(marked, &mut fields)?;
        }
        Ok(fields)
    }

    /// As in an assignment: one text, with no globs or braces.
    pub(super) fn text(&mut self, word: &Word, world: &mut World) -> Step<String> {
        self.expanded(word, world, false)
    }

    /// If it `splits`, the result has the marks that `fields` reads.
    fn expanded(&mut self, word: &Word, world: &mut World, splits: bool) -> Step<String> {
        let mut result = String::new();
        for (at, piece) in word.iter().enumerate() {
            if let Kind::Text(text) = &piece.kind {
                self.spend(WORD_FUEL + text.len())?;
                if piece.is_quoted {
                    result.extend(splits.then_some(KEEP));
                    result.push_str(text);
                } else {
                    let (before, home, after) = tilde(text, at == 0, at + 1 == word.len(), world);
                    let marked = |it| if splits { unquoted(it, true) } else { it };
                    result.extend(
                        before.chars().map(marked).chain(home.chars()).chain(after.chars().map(marked)),
                    );
                }
                continue;
            }
            let values = self.nested(|walk| walk.values(&piece.kind, world))?;
            self.spend(size(&values))?;
            for (at, value) in values.iter().enumerate() {
                result.extend((at > 0).then_some(if splits { SPLIT } else { ' ' }));
                if !splits || piece.is_quoted {
                    result.extend(splits.then_some(KEEP));
                    result.push_str(value);
                } else if is_unknown(value) || world.text("IFS") != Some(BLANKS) {
                    result.extend([UNKNOWN, SPLIT, UNKNOWN]);
                } else {
                    result.extend(value.chars().map(|it| unquoted(it, false)));
                }
            }
        }
        Ok(result)
    }

    fn values(&mut self, kind: &Kind, world: &mut World) -> Step<Vec<String>> {
        Ok(vec![match kind {
            Kind::Text(text) => text.clone(),
            Kind::Variable(name, operator, word) => return self.variable(name, operator, word, world),
            Kind::Output(node) => match self.shell(node, world, &Stream::Unknown)? {
                Stream::Text(text) => text.trim_end_matches('\n').into(),
                Stream::Lines(lines) => lines.join("\n"),
                Stream::Unknown => UNKNOWN.into(),
            },
            Kind::Process(node) => {
                let output = self.shell(node, world, &Stream::Unknown)?;
                let path = format!("/dev/fd/{}", 10 + self.files.len());
                self.files.entry(path.clone()).or_default().push(output);
                path
            }
            Kind::Arithmetic(word) => {
                let expression = self.text(word, world)?;
                self.arithmetic(&expression, world)?;
                NUMBER.into()
            }
        }])
    }

    fn variable(&mut self, name: &str, operator: &str, word: &Word, world: &mut World) -> Step<Vec<String>> {
        let values = lookup(name, world);
        let arguments = world.get("@").filter(|_| name.starts_with(|it: char| it.is_ascii_digit()));
        self.spend(
            size(values.as_deref().unwrap_or_default()) + size(arguments.as_deref().unwrap_or_default()),
        )?;
        if values.is_none() && !operator.ends_with('+') && self.catalogue.secrets.has(name) {
            let part = self.part(&shown(format!("${name}").chars()), "");
            self.raise(part, Effect::Secret, "may hold a secret");
        }
        let argument = self.text(word, world)?;
        if operator.ends_with('=')
            && !values.as_ref().is_some_and(|it| matches!(&**it, [it] if !it.is_empty()))
        {
            self.assign(name, unknown(), world)?;
        }
        let values = values.unwrap_or_else(unknown);
        let value = match (operator, values.as_slice()) {
            ("" | "?" | ":?", _) => return Ok(values),
            (":-", [value]) if value.is_empty() => Some(argument.as_str()),
            (":-" | ":=" | "-" | "=", [value]) if !value.is_empty() => Some(value.as_str()),
            ("%" | "#" | "##", [value]) if !is_unknown(value) => trimmed(value, operator, &argument),
            _ => None,
        };
        Ok(value.map_or_else(unknown, |value| vec![value.to_owned()]))
    }

    /// Notes the variables that it may set.
    fn arithmetic(&mut self, expression: &str, world: &mut World) -> Step<()> {
        refuse_subscript(expression)?;
        let mut rest = expression;
        while !rest.is_empty() {
            let name;
            (name, rest) = span(span(rest, |it| !is_name_character(it)).1, is_name_character);
            let operator = span(rest.trim_start(), |it| "+-*/%=".contains(it)).0;
            if operator.ends_with('=') && operator != "==" || matches!(operator, "++" | "--") {
                self.assign(name, vec![NUMBER.into()], world)?;
            }
        }
        Ok(())
    }
}

/// Bash runs the substitution in `a[$(…)]` wherever it takes that text for a name or a sum, however it was quoted.
pub fn refuse_subscript(text: &str) -> Step<()> {
    let mut pieces = text.split('[');
    let mut before = pieces.next().unwrap_or_default();
    for piece in pieces {
        let subscript = span(piece, |it| it != ']').0;
        if before.ends_with(is_name_character) && (subscript.contains("$(") || subscript.contains('`')) {
            return Err("may run a command from inside an array's subscript");
        }
        before = piece;
    }
    Ok(())
}

fn lookup(name: &str, world: &World) -> Option<Vec<String>> {
    let whole = |name| world.get(name).map(|values| values.to_vec());
    let value = match name {
        "?" | "#" | "$" | "RANDOM" | "UID" => NUMBER.into(),
        // The last job, so that `kill $!` is known to end only what the command started.
        "!" => "%%".into(),
        "@" => return whole("@"),
        _ if name.ends_with("[@]") => return whole(name.trim_end_matches("[@]")),
        _ => match name.parse::<usize>() {
            Ok(number) => {
                let (arguments, at) = (world.get("@")?, number.checked_sub(1)?);
                // After a glob, no word's place is known.
                let is_placed = arguments.iter().take(at).all(|it| is_exact(it));
                is_placed.then(|| arguments.get(at).cloned().unwrap_or_default())?
            }
            Err(_) => world.text(name)?.into(),
        },
    };
    Some(vec![value])
}

/// The usual ways to cut a file's name.
fn trimmed<'a>(value: &'a str, operator: &str, pattern: &str) -> Option<&'a str> {
    match (operator, pattern) {
        ("##", "*/") if !value.ends_with('/') => Some(base_name(value)),
        ("%", ".*" | "/*") if is_exact(value) => Some(value.rsplit_once(pattern.trim_end_matches('*'))?.0),
        _ if pattern.contains(['*', '?', '[']) || !is_exact(pattern) => None,
        ("%", _) => value.strip_suffix(pattern),
        _ => value.strip_prefix(pattern),
    }
}

/// Splits unquoted text around a `~` at its start or after `=`, and gives the folder that it stands for.
fn tilde<'a>(text: &'a str, is_first: bool, is_last: bool, world: &'a World) -> (&'a str, &'a str, &'a str) {
    let at = (is_first && text.starts_with('~')).then_some(0).or_else(|| text.find("=~").map(|at| at + 1));
    let Some(at) = at.filter(|_| !text.starts_with('=')) else { return (text, "", "") };
    let (before, rest) = text.split_at(at);
    let (prefix, after) = span(rest, |it| it != '/');
    let variable = match prefix {
        _ if after.is_empty() && !is_last => None,
        "~" => world.text("HOME"),
        "~+" => world.text("PWD"),
        _ => None,
    };
    (before, variable.unwrap_or(UNKNOWN_WORD), after)
}
