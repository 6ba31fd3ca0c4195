//! The catalogue's text.

use super::{Catalogue, Language, Line, Names, Operands, Prints, Role};
use crate::effects::EFFECTS;

const VERSION: &str = "1";

const ROLES: [(&str, Role); 18] = [
    ("text", Role::Text),
    ("arg", Role::Arg),
    ("read", Role::Read),
    ("write", Role::Write),
    ("delete", Role::Delete),
    ("erase", Role::Erase),
    ("move", Role::Move),
    ("into", Role::Into),
    ("mount", Role::Mount),
    ("dir", Role::Dir),
    ("host", Role::Host),
    ("task", Role::Task),
    ("set", Role::Set),
    ("mark", Role::Mark),
    ("command", Role::Command),
    ("tool", Role::Tool),
    ("each", Role::Each),
    ("find", Role::Find),
];
const LANGUAGES: [(&str, Language); 7] = [
    ("shell", Language::Shell),
    ("code", Language::Inline),
    ("perl", Language::Perl),
    ("sed", Language::Sed),
    ("awk", Language::Awk),
    ("sql", Language::Sql),
    ("patch", Language::Patch),
];
const OUTPUTS: [(&str, Prints); 9] = [
    ("text", Prints::Text),
    ("input", Prints::Input),
    ("lines", Prints::Lines),
    ("paths", Prints::Paths),
    ("names", Prints::Names),
    ("word", Prints::Word),
    ("number", Prints::Number),
    ("temp", Prints::Temp),
    ("project", Prints::Project),
];

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct Mistake {
    /// Where the entry starts in the text given, from 1.
    pub line: usize,
    pub message: String,
}

type Checked<T> = Result<T, String>;

impl Catalogue {
    /// Adds the entries of `text`, which win over earlier ones. It fails with all the mistakes in the text.
    pub fn extend(mut self, text: &str) -> Result<Self, Vec<Mistake>> {
        let mut entries: Vec<(usize, String)> = Vec::new();
        for (line, text) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
            match entries.last_mut() {
                _ if text.trim().is_empty() || text.trim_start().starts_with('#') => {}
                Some((_, entry)) if text.starts_with([' ', '\t']) => entry.extend([" ", text]),
                _ => entries.push((line, text.to_owned())),
            }
        }
        let (mut names, mut mistakes) = ("", Vec::new());
        for &(line, ref entry) in &entries {
            if let Err(message) = self.add(entry.trim(), &mut names) {
                mistakes.push(Mistake { line, message });
            }
        }
        if mistakes.is_empty() { Ok(self) } else { Err(mistakes) }
    }

    /// `above` has the names of the entry above.
    fn add<'a>(&mut self, entry: &'a str, above: &mut &'a str) -> Checked<()> {
        let (head, body) = entry.split_once(": ").ok_or("expected an entry such as `mytool build: run`")?;
        let mut head = head.split_whitespace();
        let names = head.next().map_or("", |names| if names == "&" { above } else { names });
        *above = names;
        if names.is_empty() {
            return Err("expected a program's name before the colon".into());
        }
        if names.starts_with('@') {
            return self.add_list(names, &head.collect::<Vec<_>>(), body);
        }
        let mut line = line(body)?;
        for word in head {
            if word.starts_with('-') {
                line.conditions.push(options(word)?);
            } else if line.conditions.is_empty() {
                line.subcommands.push(alternatives(word)?);
            } else {
                return Err(format!("the subcommand `{word}` must come before the options"));
            }
        }
        if line.alias.is_some() && !line.conditions.is_empty() {
            return Err("an entry with `=` cannot depend on an option".into());
        }
        let is_plain = line.subcommands.is_empty() && line.conditions.is_empty() && line.options.is_empty();
        for name in alternatives(names)?.iter() {
            let (index, key) = match (name.strip_prefix('$'), name.strip_suffix("()")) {
                (None, None) => (&mut self.programs, name),
                _ if !is_plain => return Err(format!("`{name}` takes no subcommands or options")),
                (Some(variable), _) => (&mut self.variables, variable),
                (_, Some(call)) => (&mut self.calls, call),
            };
            index.add(key, self.lines.len());
        }
        self.lines.push(line);
        Ok(())
    }

    fn add_list(&mut self, name: &str, rest: &[&str], body: &str) -> Checked<()> {
        let words = body.split_whitespace().map(Box::from);
        match (name, rest) {
            ("@version", []) if body.trim() == VERSION => {}
            ("@version", _) => {
                return Err(format!("this release reads only version {VERSION} of the catalogue"));
            }
            ("@disposable", []) => self.disposable.0.extend(words),
            ("@secret", []) => self.secrets.0.extend(words),
            ("@script", []) => self.scripts.0.extend(words),
            ("@task", [effect]) => {
                self.tasks.push((named("effect", effect, &EFFECTS)?, Names(words.collect())))
            }
            _ => {
                return Err(
                    "expected `@version`, `@disposable`, `@secret`, `@script` or `@task EFFECT`".into()
                );
            }
        }
        Ok(())
    }
}

fn line(body: &str) -> Checked<Line> {
    let mut line = Line::default();
    if let Some(words) = body.trim_start().strip_prefix("= ") {
        line.alias = Some(words.split_whitespace().map(String::from).collect());
        return Ok(line);
    }
    let (items, says) = body.split_once('"').map_or((body, None), |(items, says)| (items, Some(says)));
    if let Some(says) = says {
        line.says =
            Some(says.strip_suffix('"').ok_or("the sentence must come last, and end in `\"`")?.into());
    }
    for item in items.split_whitespace() {
        if item.starts_with('-') {
            let (names, value) = item.split_once('=').map_or((item, None), |(names, it)| (names, Some(it)));
            line.options.push((options(names)?, value.map(bracketed).transpose()?));
        } else if item.starts_with('<') {
            add_operand(line.operands.get_or_insert_default(), item)?;
        } else if let Some(output) = item.strip_prefix('>') {
            line.prints = Some(named("output", output, &OUTPUTS)?);
        } else if let Some((name, word)) = item.split_once(':') {
            line.operands.get_or_insert_default().implied.push((role(name)?, word.into()));
        } else if line.effect.replace(named("effect", item, &EFFECTS)?).is_some() {
            return Err(format!("`{item}` is a second effect"));
        }
    }
    if line.says.is_some() && line.effect.is_none() {
        return Err("a sentence needs an effect".into());
    }
    Ok(line)
}

fn add_operand(operands: &mut Operands, item: &str) -> Checked<()> {
    let repeated = item.strip_suffix("...");
    let role = bracketed(repeated.unwrap_or(item))?;
    match (operands.repeated, operands.last, repeated) {
        (None, _, None) => operands.first.push(role),
        (None, _, Some(_)) => operands.repeated = Some(role),
        (Some(_), None, None) => operands.last = Some(role),
        _ => return Err(format!("only one operand may follow `...`, and `{item}` would be more")),
    }
    Ok(())
}

fn alternatives(word: &str) -> Checked<Names> {
    if word.split(',').any(str::is_empty) {
        return Err(format!("`{word}` has an empty name: put no space after a comma"));
    }
    Ok(Names(word.split(',').map(Box::from).collect()))
}

fn options(word: &str) -> Checked<Names> {
    let names = alternatives(word)?;
    if let Some(name) = names.iter().find(|name| !name.starts_with('-')) {
        return Err(format!("the option `{name}` must start with `-`"));
    }
    Ok(names)
}

fn bracketed(item: &str) -> Checked<Role> {
    let name = item.strip_prefix('<').and_then(|name| name.strip_suffix('>'));
    role(name.ok_or_else(|| format!("expected a role such as `<read>`, not `{item}`"))?)
}

fn role(name: &str) -> Checked<Role> {
    if let Some(language) = name.strip_prefix('@') {
        return named("language", language, &LANGUAGES).map(Role::File);
    }
    let found =
        find(name, &ROLES).or(find(name, &LANGUAGES).map(Role::Code)).or(find(name, &EFFECTS).map(Role::Has));
    found.ok_or_else(|| {
        format!(
            "unknown role `{name}`; expected an effect, or one of {}, {}",
            listed(&ROLES),
            listed(&LANGUAGES)
        )
    })
}

fn find<T: Copy>(name: &str, table: &[(&str, T)]) -> Option<T> {
    table.iter().find(|(known, _)| *known == name).map(|(_, value)| *value)
}

fn named<T: Copy>(what: &str, name: &str, table: &[(&str, T)]) -> Checked<T> {
    find(name, table).ok_or_else(|| format!("unknown {what} `{name}`; expected one of {}", listed(table)))
}

fn listed<T>(table: &[(&str, T)]) -> String {
    table.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
}
