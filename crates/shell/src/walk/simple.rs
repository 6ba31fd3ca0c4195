//! A simple command's assignments and redirections.

use super::expand::refuse_subscript;
use super::flow::Flow;
use super::world::World;
use super::{Scope, Stream, Walk, size};
use crate::catalogue::Role;
use crate::syntax::{Assignment, Kind, Node, Redirection, Simple, Target, Value, Word};
use crate::word::{UNKNOWN, assignment, base_name, shown};
use crate::{Effect, Step};

#[derive(Default)]
struct Redirected {
    input: Option<Stream>,
    /// The files that get what the command prints.
    outputs: Vec<String>,
    /// Whether what it prints goes anywhere but to its caller.
    is_diverted: bool,
}

impl Walk<'_> {
    pub(super) fn simple(&mut self, simple: &Simple, start: &World, input: &Stream) -> Step<Flow> {
        let mut world = start.clone();
        let words = self.command_words(&simple.words, &mut world)?;
        let part = self.part(&simple.text, &shown(words.first().map_or("", |it| base_name(it)).chars()));
        let redirected = self.redirect(&simple.redirections, part, &mut world)?;
        if redirected.input.is_some() && words == ["exec"] {
            self.raise(part, Effect::Unknown, "changes what later commands read");
        }
        for assignment in &simple.assignments {
            self.assignment(assignment, &mut world)?;
        }
        let scope = Scope { part, world: &world, input: redirected.input.as_ref().unwrap_or(input) };
        let mut flow = self.dispatch_words(&words, scope)?;
        if !words.is_empty() {
            for Assignment { name, .. } in &simple.assignments {
                self.spend(world.size())?;
                flow.worlds().for_each(|after| after.set(name, start.get(name)));
            }
        }
        self.finish(simple, redirected, flow, start)
    }

    /// After `export` and its kind, `NAME=$value` is not split.
    fn command_words(&mut self, words: &[Word], world: &mut World) -> Step<Vec<String>> {
        fn first_text(word: &Word) -> &str {
            match word.first() {
                Some(piece) if !piece.is_quoted => {
                    if let Kind::Text(text) = &piece.kind {
                        text
                    } else {
                        ""
                    }
                }
                _ => "",
            }
        }
        if !words.first().is_some_and(|word| matches!(first_text(word), "export" | "local" | "declare")) {
            return self.words(words, world);
        }
        let mut expanded = Vec::new();
        for word in words {
            if assignment(first_text(word)).is_some() {
                expanded.push(self.text(word, world)?);
            } else {
                expanded.extend(self.words(std::slice::from_ref(word), world)?);
            }
        }
        Ok(expanded)
    }

    pub(super) fn redirected(
        &mut self,
        node: &Node,
        simple: &Simple,
        start: &World,
        input: &Stream,
    ) -> Step<Flow> {
        let (mut world, part) = (start.clone(), self.part(&simple.text, ""));
        let redirected = self.redirect(&simple.redirections, part, &mut world)?;
        let flow = self.node(node, &world, redirected.input.as_ref().unwrap_or(input))?;
        self.finish(simple, redirected, flow, start)
    }

    fn finish(
        &mut self,
        simple: &Simple,
        redirected: Redirected,
        mut flow: Flow,
        start: &World,
    ) -> Step<Flow> {
        // If a redirection fails, the command does not run.
        flow.failed.extend((!simple.redirections.is_empty()).then(|| start.clone()));
        for path in redirected.outputs {
            self.remember(path, &flow.output)?;
        }
        Ok(if redirected.is_diverted { Flow { output: Stream::Unknown, ..flow } } else { flow })
    }

    pub(super) fn remember(&mut self, path: String, content: &Stream) -> Step<()> {
        self.spend(content.size())?;
        self.files.entry(path).or_default().push(content.clone());
        Ok(())
    }

    fn redirect(&mut self, redirections: &[Redirection], part: usize, world: &mut World) -> Step<Redirected> {
        let mut redirected = Redirected::default();
        for Redirection { descriptor, target } in redirections {
            let mut input = Stream::Unknown;
            match target {
                Target::Text(body) => {
                    input = Stream::Text(body.get().map_or(Ok(String::new()), |it| self.text(it, world))?);
                }
                Target::Read(word) | Target::Write(word) | Target::Copy(word) => {
                    let role = if matches!(target, Target::Read(_)) { Role::Read } else { Role::Write };
                    for name in self.words(std::slice::from_ref(word), world)? {
                        let is_descriptor = name.chars().all(|it| it.is_ascii_digit() || it == '-');
                        if is_descriptor && matches!(target, Target::Copy(_)) {
                            continue;
                        }
                        let paths = self.touch(role, &name, Scope { part, world, input: &input })?;
                        if role == Role::Write {
                            redirected.outputs.extend(paths);
                        } else if let Some([content]) = self.files.get(&name).map(Vec::as_slice) {
                            input = content.clone();
                            self.spend(input.size())?;
                        }
                    }
                }
            }
            match descriptor {
                0 => redirected.input = Some(input),
                _ => redirected.is_diverted |= *descriptor == 1,
            }
        }
        Ok(redirected)
    }

    fn assignment(
        &mut self,
        Assignment { name, appends, value }: &Assignment,
        world: &mut World,
    ) -> Step<()> {
        let mut values = world.get(name).map_or_else(|| vec![UNKNOWN.into()], |values| values.to_vec());
        self.spend(size(&values))?;
        match (value, values.first_mut()) {
            (Value::Array(words), _) if *appends => values.extend(self.words(words, world)?),
            (Value::Array(words), _) => values = self.words(words, world)?,
            (Value::Scalar(word), Some(first)) if *appends => first.push_str(&self.text(word, world)?),
            (Value::Scalar(word), Some(first)) => *first = self.text(word, world)?,
            (Value::Scalar(word), None) => values.push(self.text(word, world)?),
        }
        self.assign(name, values, world)
    }

    /// Any variable may be in the environment already, so each assignment counts as if it were exported.
    pub(super) fn assign(&mut self, name: &str, values: Vec<String>, world: &mut World) -> Step<()> {
        self.spend(size(&values) + world.size())?;
        values.iter().try_for_each(|value| refuse_subscript(value))?;
        if let Some(line) = self.catalogue.variable(name) {
            let value = values.join(" ");
            let part = self.part(&shown(name.chars().chain(['=']).chain(value.chars())), "");
            let scope = Scope { part, world, input: &Stream::Unknown };
            self.nested(|walk| walk.apply_line(line, &[value], scope))?;
        }
        world.set(name, Some(values.into()));
        Ok(())
    }

    pub(super) fn test(&mut self, words: &[Word], world: &World) -> Step<Flow> {
        let mut world = world.clone();
        for word in words {
            refuse_subscript(&self.text(word, &mut world)?)?;
        }
        Ok(Flow::either(vec![world]))
    }
}
