//! A program and its arguments, by the catalogue.

use super::builtins::printed;
use super::paths::within;
use super::world::World;
use super::{Scope, Stream, Walk, size};
use crate::catalogue::{Line, Prints, Reading, Role, Tail};
use crate::word::{
    ANY, ANY_NAME, NUMBER, UNKNOWN, assignment, base_name, is_exact, is_glob, is_unknown, shown,
};
use crate::{Effect, Step};

/// The name that the catalogue knows a program by: no folder, and no version as in `prettier@3`.
pub fn catalogue_name(word: &str) -> &str {
    let name = if word.starts_with('@') { word } else { base_name(word) };
    name.rsplit_once('@').map_or(name, |(package, _)| if package.is_empty() { name } else { package })
}

/// Whether it can stand in a catalogue's line as it is.
fn is_plain(word: &str) -> bool {
    word.starts_with(char::is_alphanumeric)
        && word.chars().all(|it| it.is_alphanumeric() || "-_.:+".contains(it))
}

impl Walk<'_> {
    pub(super) fn program(&mut self, words: &[String], scope: Scope) -> Step<Stream> {
        let Some((word, arguments)) = words.split_first() else { return Ok(Stream::Unknown) };
        let name = catalogue_name(word);
        if name.is_empty() || !is_exact(name) || is_unknown(word) {
            self.raise(scope.part, Effect::Unknown, "runs a program that is not known until then");
            return Ok(Stream::Unknown);
        }
        let (lines, is_path) = (self.catalogue.program(name), word.contains('/') && !word.starts_with('@'));
        // A program named as the project is, such as `my-app` in `my_app`, is taken to be built from it.
        let is_own = || name.split(['-', '_']).eq(base_name(self.place.project).split(['-', '_']));
        if is_path || lines.is_empty() && (self.catalogue.scripts.has(name) || is_own()) {
            self.script(None, word, arguments, scope)?;
        } else if lines.is_empty() {
            self.lacks(name, &[], scope);
        }
        if lines.is_empty() {
            return Ok(Stream::Unknown);
        }
        let output = self.known_program(name, lines, arguments, scope)?;
        Ok(printed(name, arguments, scope.world).map_or(output, Stream::Text))
    }

    fn lacks(&mut self, name: &str, subcommands: &[&str], scope: Scope) {
        self.raise(scope.part, Effect::Unknown, "is not in the catalogue of programs");
        let words: Vec<_> = [name].into_iter().chain(subcommands.iter().copied()).collect();
        if words.iter().all(|word| is_plain(word) && !word.ends_with(':')) {
            self.unknown.insert(words.join(" "), format!("{}: run", words.join(" ")));
        }
    }

    pub(super) fn known_program(
        &mut self,
        name: &str,
        lines: Vec<&Line>,
        arguments: &[String],
        scope: Scope,
    ) -> Step<Stream> {
        self.spend(size(arguments) + arguments.len() * lines.len())?;
        let reading = Reading::new(lines, arguments);
        match reading.effect {
            Some(effect) => self.raise(scope.part, effect, reading.says),
            None => self.lacks(name, &reading.subcommands, scope),
        }
        let world = self.prepared(&reading, scope)?;
        let scope = Scope { world: &world, ..scope };
        if matches!(reading.effect, Some(Effect::Edit | Effect::Run | Effect::Install | Effect::Discard)) {
            self.touch(Role::Write, ".", scope)?;
        }
        let is_fetch = reading.effect == Some(Effect::Fetch);
        self.has_fetched |= is_fetch;
        if reading.uses.iter().any(|(role, _)| *role == Role::Host)
            && arguments.iter().any(|it| is_unknown(it))
        {
            self.raise(scope.part, Effect::Publish, "sends a value that is not known until it runs");
        }
        for &(role, word) in &reading.uses {
            let paths = if role == Role::Into {
                self.copy_into(word, &reading, scope)
            } else {
                self.apply(role, word, scope)
            }?;
            if role == Role::Write && (is_fetch || reading.prints == Prints::Input) {
                let content = if is_fetch { &Stream::Unknown } else { scope.input };
                paths.into_iter().try_for_each(|path| self.remember(path, content))?;
            }
        }
        if let Some(doubt) = &reading.doubt {
            self.raise(scope.part, Effect::Unknown, doubt.as_str());
        }
        match &reading.tail {
            Some(tail) => self.nested(|walk| walk.tail(tail, &reading, scope)),
            None if name == "env" => self.wrapped(&[], scope),
            None => Ok(self.output(&reading, scope)),
        }
    }

    /// The state after options such as `git -C` and `git -c`.
    fn prepared(&mut self, reading: &Reading, scope: Scope) -> Step<World> {
        let mut world = scope.world.clone();
        for &(role, word) in &reading.uses {
            if role == Role::Dir {
                world.folder = self.enter(word, Scope { world: &world, ..scope })?;
            } else if role == Role::Set || role == Role::Task && assignment(word).is_some() {
                let (name, value) = word.split_once('=').unwrap_or((word, ""));
                if !is_exact(name) {
                    self.raise(scope.part, Effect::Unknown, "has a setting that is not known until it runs");
                }
                self.assign(name, vec![value.into()], &mut world)?;
            }
        }
        Ok(world)
    }

    /// An entry for a variable or a call.
    pub(super) fn apply_line(&mut self, line: &Line, values: &[String], scope: Scope) -> Step<()> {
        self.raise(scope.part, line.effect.unwrap_or(Effect::Look), line.says.as_deref());
        line.roles()
            .iter()
            .zip(values)
            .try_for_each(|(role, value)| self.apply(*role, value, scope).map(drop))
    }

    /// Gives the paths that the word names, if its role is a path's.
    pub(super) fn apply(&mut self, role: Role, word: &str, scope: Scope) -> Step<Vec<String>> {
        match role {
            Role::Read | Role::Write | Role::Delete | Role::Erase | Role::Move => {
                return self.touch(role, word, scope);
            }
            Role::Into => return self.touch(Role::Write, word, scope),
            Role::Mount => return self.touch(Role::Write, word.split(':').next().unwrap_or(word), scope),
            Role::Text | Role::Dir | Role::Set | Role::Mark => {}
            Role::Arg => self.argument(word, scope)?,
            Role::Host => self.reach(word, scope)?,
            Role::Task if assignment(word).is_some() => {}
            Role::Task => self.task(word, scope)?,
            Role::Has(effect) => self.raise(scope.part, effect, None),
            Role::Code(language) => drop(self.code(language, word, &[], scope)?),
            Role::File(language) => self.script(Some(language), word, &[], scope)?,
            Role::Command | Role::Tool | Role::Each | Role::Find => {
                drop(self.wrapped(&[word.into()], scope)?)
            }
        }
        Ok(Vec::new())
    }

    /// The target may be a folder, which would get a file of each source's name.
    fn copy_into(&mut self, target: &str, reading: &Reading, scope: Scope) -> Step<Vec<String>> {
        self.spend(reading.uses.len())?;
        for (role, source) in reading.uses.iter().filter(|(role, _)| matches!(role, Role::Read | Role::Move))
        {
            if target == "/dev/null" {
                self.raise(
                    scope.part,
                    if *role == Role::Move { Effect::Discard } else { Effect::Look },
                    None,
                );
            } else if !matches!(base_name(source), "" | "." | "..") {
                self.touch(Role::Write, &format!("{target}/{}", base_name(source)), scope)?;
            }
        }
        self.touch(Role::Write, target, scope)
    }

    pub(super) fn task(&mut self, word: &str, scope: Scope) -> Step<()> {
        if is_unknown(word) || is_glob(base_name(word)) && !base_name(word).contains('.') {
            self.raise(scope.part, Effect::Unknown, "runs a task that is not known until then");
        } else if let Some((effect, cue)) = self.catalogue.task(base_name(word)) {
            self.raise(scope.part, effect, format!("runs something whose name says `{cue}`").as_str());
        }
        self.argument(word, scope)
    }

    fn tail(&mut self, Tail { role, words }: &Tail, reading: &Reading, scope: Scope) -> Step<Stream> {
        let (first, rest) = words.split_first().map_or(("", &[][..]), |(first, rest)| (first.as_str(), rest));
        match *role {
            Role::Code(language) => return self.code(language, first, rest, scope),
            Role::File(language) => self.interpreted(language, first, rest, scope)?,
            Role::Find => return self.find(words, scope),
            Role::Each => self.for_each_input(words, reading, scope)?,
            Role::Tool => {
                self.task(first, scope)?;
                let name = catalogue_name(first);
                if first.contains('/')
                    || self.catalogue.scripts.has(name)
                    || !self.catalogue.program(name).is_empty()
                {
                    return self.wrapped(words, scope);
                }
                self.script_arguments(rest, scope)?;
            }
            _ => return self.wrapped(words, scope),
        }
        Ok(Stream::Unknown)
    }

    /// A command that another runs, as a part of its own.
    pub(super) fn wrapped(&mut self, mut words: &[String], scope: Scope) -> Step<Stream> {
        let mut world = scope.world.clone();
        while let Some((name, value)) = words.first().and_then(|word| assignment(word)) {
            self.assign(name, vec![value.into()], &mut world)?;
            words.split_off_first();
        }
        let Some(first) = words.first() else {
            self.raise(scope.part, Effect::Secret, "shows the environment");
            return Ok(Stream::Unknown);
        };
        let text = words.iter().flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1);
        let part = self.part(&shown(text), &shown(base_name(first).chars()));
        self.nested(|walk| walk.program(words, Scope { part, world: &world, ..scope }))
    }

    /// `xargs`: each line of the input takes the mark's place, or else the input's words are added.
    fn for_each_input(&mut self, words: &[String], reading: &Reading, scope: Scope) -> Step<()> {
        let is_plain = |line: &String| !line.contains(['\'', '"', '\\']);
        let lines = match scope.input.some_lines() {
            Stream::Lines(lines)
                if lines.iter().any(|it| !it.trim().is_empty()) && lines.iter().all(is_plain) =>
            {
                lines
            }
            _ => vec![UNKNOWN.into(); 2],
        };
        let scope = Scope { input: &Stream::Unknown, ..scope };
        if let Some((_, mark)) = reading.uses.iter().rfind(|(role, _)| *role == Role::Mark) {
            return lines.iter().try_for_each(|line| self.with_mark(words, mark, line.trim_start(), scope));
        }
        let added: Vec<_> = lines.iter().flat_map(|line| line.split_whitespace()).map(String::from).collect();
        // They may come all at once, or any of them first.
        added.chunks(added.len().max(1)).chain(added.chunks(1)).try_for_each(|batch| {
            self.spend(size(words))?;
            self.wrapped(&[words, batch].concat(), scope).map(drop)
        })
    }

    pub(super) fn with_mark(&mut self, words: &[String], mark: &str, value: &str, scope: Scope) -> Step<()> {
        let marks: usize = words.iter().map(|word| word.matches(mark).count()).sum();
        self.spend(size(words) + marks.saturating_mul(value.len()))?;
        self.wrapped(&words.iter().map(|word| word.replace(mark, value)).collect::<Vec<_>>(), scope).map(drop)
    }

    fn output(&self, reading: &Reading, scope: Scope) -> Stream {
        let is_file = |(role, word): &&(Role, &str)| matches!(role, Role::Read | Role::Arg) && *word != "-";
        let mut files: Vec<_> = reading.uses.iter().filter(is_file).map(|(_, word)| *word).collect();
        match reading.prints {
            Prints::Input if files.is_empty() => scope.input.clone(),
            Prints::Lines if files.is_empty() => scope.input.some_lines(),
            Prints::Number if files.is_empty() => Stream::Text(NUMBER.into()),
            Prints::Text | Prints::Input | Prints::Lines | Prints::Number => Stream::Unknown,
            Prints::Paths => {
                files.extend(files.is_empty().then_some("."));
                Stream::Lines(files.iter().map(|file| format!("{file}/{ANY}{ANY}")).collect())
            }
            Prints::Names => {
                files.extend(files.iter().all(|file| is_exact(file)).then_some(ANY_NAME));
                Stream::Lines(files.into_iter().map(String::from).collect())
            }
            Prints::Word => Stream::Text(ANY.into()),
            Prints::Temp => Stream::Text(format!("/tmp/tmp.{ANY}")),
            Prints::Project => {
                let is_inside = scope.world.folder.as_deref().and_then(|it| within(it, self.place.project));
                is_inside.map_or(Stream::Unknown, |_| Stream::Text(self.place.project.into()))
            }
        }
    }
}
