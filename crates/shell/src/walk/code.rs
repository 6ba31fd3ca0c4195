//! Code that a command carries, and scripts that it runs.

use std::iter::successors;

use super::paths::within;
use super::program::catalogue_name;
use super::{COMMAND_FUEL, Scope, Stream, Walk, size};
use crate::catalogue::{Language, Role};
use crate::language::{self, Call};
use crate::syntax::{Node, parse};
use crate::word::{UNKNOWN, is_exact, is_unknown};
use crate::{Effect, Step};

const HIDDEN: &str = "runs code that is not known until then";
/// Reading a byte of code costs this much more than copying it.
const CODE_FUEL: usize = 4;

impl Walk<'_> {
    pub(super) fn parsed(&mut self, code: &str, scope: Scope) -> Step<Node> {
        self.spend(CODE_FUEL * code.len())?;
        if is_unknown(code) {
            self.raise(scope.part, Effect::Unknown, HIDDEN);
            return Ok(Node::Sequence(Vec::new()));
        }
        parse(code, false)
    }

    /// A shell's `arguments` start with `$0`.
    pub(super) fn code(
        &mut self,
        language: Language,
        code: &str,
        arguments: &[String],
        scope: Scope,
    ) -> Step<Stream> {
        self.spend(CODE_FUEL * code.len())?;
        let uses = match language {
            _ if is_unknown(code) => {
                self.raise(scope.part, Effect::Unknown, HIDDEN);
                return Ok(Stream::Unknown);
            }
            Language::Shell => {
                let (node, mut world) = (self.parsed(code, scope)?, scope.world.child());
                world.set(
                    "@",
                    arguments.split_first().filter(|(name, _)| is_exact(name)).map(|(_, it)| it.into()),
                );
                return self.shell(&node, &world, scope.input);
            }
            Language::Inline | Language::Perl => {
                self.raise(scope.part, Effect::Run, "runs inline code");
                self.touch(Role::Write, ".", scope)?;
                let scope = Scope { input: &Stream::Unknown, ..scope };
                for call in language::calls(code, language == Language::Perl) {
                    self.nested(|walk| walk.inline_call(call, scope))?;
                }
                Some(Vec::new())
            }
            Language::Sed => language::sed(code),
            Language::Awk => language::awk(code),
            Language::Sql => language::sql(code),
            Language::Patch => language::patch(code),
        };
        match uses {
            Some(uses) => {
                uses.into_iter().try_for_each(|(role, word)| self.apply(role, word, scope).map(drop))?
            }
            None => self.raise(scope.part, Effect::Unknown, "has a script that may run other commands"),
        }
        Ok(Stream::Unknown)
    }

    fn inline_call(&mut self, Call { name, method, mut arguments }: Call, scope: Scope) -> Step<()> {
        self.spend(name.len() + size(&arguments))?;
        let is_mode = |word: &String| word.len() <= 3 && word.contains(['w', 'a', 'x', '+', '>']);
        let opens_to_write = name.ends_with("open") && arguments.iter().any(is_mode);
        let line = self.catalogue.call(&name).or_else(|| {
            let (name, receiver) = method?;
            arguments.insert(0, receiver);
            self.catalogue.call(&name)
        });
        let Some(line) = line else { return Ok(()) };
        if line.roles() == [Role::Code(Language::Shell)] {
            arguments = vec![arguments.join(" ")];
        }
        // A path that is worked out is read or written as freely as by the project's code. A deletion must be plain.
        for (role, argument) in line.roles().iter().zip(&mut arguments) {
            if matches!(role, Role::Read | Role::Write | Role::Task) {
                let is_blank = argument.trim_matches(UNKNOWN).is_empty()
                    || argument.contains('\n') && *role != Role::Task;
                *argument = if is_blank { String::new() } else { argument.replace(UNKNOWN, "*") };
            }
        }
        if let Some(path) = arguments.first().filter(|_| opens_to_write && line.roles() == [Role::Read]) {
            self.touch(Role::Write, path, scope)?;
        }
        self.apply_line(line, &arguments, scope)
    }

    /// A script given to an interpreter. If the catalogue has an entry for its name, that reads the arguments.
    pub(super) fn interpreted(
        &mut self,
        language: Language,
        word: &str,
        arguments: &[String],
        scope: Scope,
    ) -> Step<()> {
        self.script(Some(language), word, arguments, scope)?;
        let lines = self.catalogue.program(catalogue_name(word));
        if !lines.is_empty() {
            self.known_program(catalogue_name(word), lines, arguments, scope)?;
        }
        Ok(())
    }

    /// With no language, the file is run as a program.
    pub(super) fn script(
        &mut self,
        language: Option<Language>,
        word: &str,
        arguments: &[String],
        scope: Scope,
    ) -> Step<()> {
        if matches!(word, "-" | "/dev/stdin" | "/dev/fd/0") {
            arguments.iter().try_for_each(|word| self.argument(word, scope))?;
            return self.content(language, scope.input, true, scope);
        }
        let is_known = !self.catalogue.program(catalogue_name(word)).is_empty();
        let is_program = matches!(language, None | Some(Language::Shell | Language::Inline | Language::Perl));
        let paths = self.paths(word, scope)?.filter(|_| !word.contains("://"));
        for path in paths.unwrap_or_else(|| vec![UNKNOWN.into()]) {
            let contents = self.written(&path)?;
            let is_installed = is_known
                && language.is_none()
                && path.rsplit('/').nth(1).is_some_and(|it| it.ends_with("bin"));
            let is_own = within(&path, self.place.project).is_some() || self.is_temporary(&path);
            for content in &contents {
                self.content(language, content, !is_own || !is_program, scope)?;
            }
            if is_own && is_program {
                self.raise(scope.part, Effect::Run, None);
                self.touch(Role::Read, word, scope)?;
                self.touch(Role::Write, ".", scope)?;
            } else if contents.is_empty() && !is_installed {
                let says = if is_program {
                    "runs code from outside the project"
                } else {
                    "runs a file that the gate cannot see"
                };
                self.raise(scope.part, Effect::Unknown, says);
            }
        }
        if !is_known && is_program {
            self.task(word, scope)?;
            self.script_arguments(arguments, scope)?;
        }
        Ok(())
    }

    /// What the command has put at the path, or downloaded into a folder above it.
    pub(super) fn written(&mut self, path: &str) -> Step<Vec<Stream>> {
        let mut contents = Vec::new();
        for path in successors(Some(path), |path| Some(path.rsplit_once('/')?.0)) {
            let found = self.files.get(path).cloned().unwrap_or_default();
            self.spend(path.len() + found.iter().map(|it| COMMAND_FUEL + it.size()).sum::<usize>())?;
            contents.extend(found);
        }
        Ok(contents)
    }

    /// The first bare words are taken for the script's subcommands, as in `manage.py flush`.
    pub(super) fn script_arguments(&mut self, arguments: &[String], scope: Scope) -> Step<()> {
        let is_bare = |word: &&String| {
            word.starts_with(char::is_alphabetic) && is_exact(word) && !word.contains([' ', '.', '/', '='])
        };
        arguments.iter().filter(is_bare).take(2).try_for_each(|word| self.task(word, scope))?;
        arguments.iter().try_for_each(|word| self.argument(word, scope))
    }

    /// What the command itself has put into a file or a pipe, and now runs.
    fn content(
        &mut self,
        language: Option<Language>,
        content: &Stream,
        must_be_read: bool,
        scope: Scope,
    ) -> Step<()> {
        let Stream::Text(code) = content else {
            if must_be_read
                || self.has_fetched
                || !matches!(language, Some(Language::Inline | Language::Perl))
            {
                self.raise(scope.part, Effect::Unknown, HIDDEN);
            }
            return Ok(());
        };
        let interpreter = code.lines().next().and_then(|line| line.strip_prefix("#!"));
        let implied =
            if interpreter.is_none_or(|it| it.contains("sh")) { Language::Shell } else { Language::Inline };
        let scope = Scope { input: &Stream::Unknown, ..scope };
        self.nested(|walk| walk.code(language.unwrap_or(implied), code, &[], scope)).map(drop)
    }
}
