//! Lists, pipelines, conditionals, loops and functions.

use std::mem;
use std::rc::Rc;

use super::world::World;
use super::{Function, Scope, Stream, Walk};
use crate::syntax::{Node, Word};
use crate::word::is_exact;
use crate::{Effect, Step};

/// With more states than this, what differs between them is forgotten.
const MAX_WORLDS: usize = 16;

/// The states after a command, by whether it succeeded.
#[derive(Default)]
pub struct Flow {
    pub ok: Vec<World>,
    pub failed: Vec<World>,
    pub output: Stream,
}

impl Flow {
    pub fn either(worlds: Vec<World>) -> Self {
        Self { ok: worlds.clone(), failed: worlds, output: Stream::Unknown }
    }

    pub fn printing(world: &World, output: Stream) -> Self {
        Self { output, ..Self::either(vec![world.clone()]) }
    }

    fn all(mut self) -> Vec<World> {
        self.ok.append(&mut self.failed);
        self.ok
    }

    pub fn worlds(&mut self) -> impl Iterator<Item = &mut World> {
        self.ok.iter_mut().chain(&mut self.failed)
    }
}

impl Walk<'_> {
    /// A whole shell's work. A trap, or a function that was never called, is judged as if it ran at the end.
    pub(super) fn shell(&mut self, node: &Node, world: &World, input: &Stream) -> Step<Stream> {
        let (mut next, escaped) = (self.functions.len(), self.escaped.len());
        let mut flow = self.node(node, world, input)?;
        let (output, mut worlds) = (mem::take(&mut flow.output), flow.all());
        while let Some(function) = self.functions.get_mut(next) {
            if !mem::replace(&mut function.was_called, true) {
                let body = Rc::clone(&function.body);
                worlds.iter_mut().for_each(|world| world.set("@", None));
                self.each(&body, worlds.clone(), &Stream::Unknown)?;
            }
            next += 1;
        }
        self.escaped.truncate(escaped);
        Ok(output)
    }

    pub(super) fn node(&mut self, node: &Node, world: &World, input: &Stream) -> Step<Flow> {
        self.spend(input.size())?;
        // In a compound command, an earlier part may have read some of the input.
        let is_shared =
            matches!(input, Stream::Text(_)) && !matches!(node, Node::Simple(_) | Node::Pipeline(_));
        let shared = is_shared.then(|| input.some_lines());
        let mut flow = self.nested(|walk| walk.dispatch(node, world, shared.as_ref().unwrap_or(input)))?;
        flow.worlds().for_each(|after| after.is_dead |= world.is_dead);
        Ok(flow)
    }

    fn dispatch(&mut self, node: &Node, world: &World, input: &Stream) -> Step<Flow> {
        let start = vec![world.clone()];
        match node {
            Node::Simple(simple) => self.simple(simple, world, input),
            Node::Pipeline(stages) => self.pipeline(stages, world, input),
            Node::Sequence(nodes) => {
                nodes.iter().try_fold(Flow::either(start), |flow, node| self.each(node, flow.all(), input))
            }
            Node::Chain(first, links) => self.chain(first, links, start, input),
            Node::Not(node) => {
                self.node(node, world, input).map(|flow| Flow { ok: flow.failed, failed: flow.ok, ..flow })
            }
            Node::Subshell(node) => self.shell(node, world, input).map(|_| Flow::either(start)),
            Node::If(branches, otherwise) => self.conditional(branches, otherwise, start, input),
            Node::While(condition, body) => self.while_loop(condition, body, start, input),
            Node::For(name, words, body) => self.for_loop(name, words, body, world, input),
            Node::Case(words, bodies) => self.case(words, bodies, world, input),
            Node::Function(name, body) => self.define(name, body, world),
            Node::Test(words) => self.test(words, world),
            Node::Redirected(node, simple) => self.redirected(node, simple, world, input),
        }
    }

    fn each(&mut self, node: &Node, worlds: Vec<World>, input: &Stream) -> Step<Flow> {
        let mut all = Flow::default();
        for world in self.merged(worlds)? {
            let flow = self.node(node, &world, input)?;
            all.ok.extend(flow.ok);
            all.failed.extend(flow.failed);
        }
        Ok(all)
    }

    fn merged(&mut self, mut worlds: Vec<World>) -> Step<Vec<World>> {
        if worlds.iter().any(|world| !world.is_dead) {
            worlds.retain(|world| !world.is_dead);
        }
        let mut kept: Vec<World> = Vec::new();
        for world in worlds {
            self.spend((1 + kept.len()) * world.size())?;
            if !kept.iter().any(|other| other.covers(&world)) {
                kept.retain(|other| !world.covers(other));
                kept.push(world);
            }
            if kept.len() > MAX_WORLDS {
                kept = widened(kept);
            }
        }
        Ok(kept)
    }

    fn pipeline(&mut self, stages: &[Node], world: &World, input: &Stream) -> Step<Flow> {
        let Some((last, others)) = stages.split_last() else { return Ok(Flow::default()) };
        let mut piped = None;
        for stage in others {
            piped = Some(self.shell(stage, world, piped.as_ref().unwrap_or(input))?);
        }
        // zsh runs the last stage in the shell itself, and bash does not.
        let mut flow = self.node(last, world, piped.as_ref().unwrap_or(input))?;
        let (output, mut worlds) = (mem::take(&mut flow.output), vec![world.clone()]);
        worlds.extend(flow.all());
        Ok(Flow { output, ..Flow::either(worlds) })
    }

    fn chain(
        &mut self,
        first: &Node,
        links: &[(bool, Node)],
        start: Vec<World>,
        input: &Stream,
    ) -> Step<Flow> {
        links.iter().try_fold(self.each(first, start, input)?, |before, (needs_success, node)| {
            let (runs, skips) =
                if *needs_success { (before.ok, before.failed) } else { (before.failed, before.ok) };
            let mut flow = self.each(node, runs, input)?;
            if *needs_success { &mut flow.failed } else { &mut flow.ok }.extend(self.merged(skips)?);
            Ok(flow)
        })
    }

    fn conditional(
        &mut self,
        branches: &[(Node, Node)],
        otherwise: &Node,
        mut untaken: Vec<World>,
        input: &Stream,
    ) -> Step<Flow> {
        let mut after = Vec::new();
        for (condition, body) in branches {
            let tested = self.each(condition, untaken, input)?;
            after.extend(self.each(body, tested.ok, input)?.all());
            untaken = tested.failed;
        }
        after.extend(self.each(otherwise, untaken, input)?.all());
        Ok(Flow::either(after))
    }

    /// Any of the bodies may run, since one can fall through to the next.
    fn case(&mut self, words: &[Word], bodies: &[Node], world: &World, input: &Stream) -> Step<Flow> {
        let mut worlds = self.test(words, world)?.ok;
        for body in bodies {
            worlds.extend(self.each(body, worlds.clone(), input)?.all());
            worlds = self.merged(worlds)?;
        }
        Ok(Flow::either(worlds))
    }

    fn while_loop(&mut self, condition: &Node, body: &Node, start: Vec<World>, input: &Stream) -> Step<Flow> {
        let mut ends = Vec::new();
        let rounds = self.repeat(start, |walk, worlds| {
            let tested = walk.each(condition, worlds, input)?;
            ends = tested.failed;
            walk.each(body, tested.ok, input)
        })?;
        ends.extend(rounds);
        Ok(Flow::either(ends))
    }

    fn for_loop(
        &mut self,
        name: &str,
        words: &[Word],
        body: &Node,
        world: &World,
        input: &Stream,
    ) -> Step<Flow> {
        let mut world = world.clone();
        let values = self.words(words, &mut world)?;
        let (mut worlds, escaped) = (vec![world], self.escaped.len());
        let mut ends = Vec::new();
        for value in values {
            let round = |walk: &mut Self, mut worlds: Vec<World>| {
                for world in &mut worlds {
                    walk.assign(name, vec![value.clone()], world)?;
                }
                walk.each(body, worlds, input)
            };
            worlds = if is_exact(&value) { round(self, worlds)?.all() } else { self.repeat(worlds, round)? };
            ends.extend(self.escaped.drain(escaped..));
            ends = self.merged(ends)?;
            worlds.extend(ends.iter().cloned());
            worlds = self.merged(worlds)?;
        }
        // `break 2` and `return` leave the enclosing loop or function too.
        self.escaped.extend(ends);
        Ok(Flow::either(worlds))
    }

    /// The states after any number of rounds.
    fn repeat(
        &mut self,
        mut seen: Vec<World>,
        mut round: impl FnMut(&mut Self, Vec<World>) -> Step<Flow>,
    ) -> Step<Vec<World>> {
        for count in 0.. {
            let escaped = self.escaped.len();
            let mut next = round(self, seen.clone())?.all();
            next.extend(self.escaped.iter().skip(escaped).cloned());
            next = self.merged(next)?;
            if next.iter().all(|world| world.is_dead || seen.iter().any(|old| old.covers(world))) {
                break;
            }
            seen.extend(next);
            seen = if count == 0 { self.merged(seen)? } else { widened(seen) };
        }
        Ok(seen)
    }

    fn define(&mut self, name: &str, body: &Rc<Node>, world: &World) -> Step<Flow> {
        self.spend(self.functions.len() + world.size())?;
        let known = self.functions.iter().position(|function| Rc::ptr_eq(&function.body, body));
        let number = known.unwrap_or_else(|| {
            self.functions.push(Function { name: name.into(), body: Rc::clone(body), was_called: false });
            self.functions.len() - 1
        });
        let mut world = world.clone();
        world.set_text(&format!("{name}()"), Some(&number.to_string()));
        Ok(Flow::either(vec![world]))
    }

    /// `None` if no function has this name.
    pub(super) fn call(&mut self, name: &str, arguments: &[String], scope: Scope) -> Step<Option<Flow>> {
        self.spend(self.functions.len())?;
        if self.functions.iter().all(|function| function.name != name) {
            return Ok(None);
        }
        let number = scope.world.text(&format!("{name}()")).and_then(|number| number.parse::<usize>().ok());
        let Some(function) = number.and_then(|number| self.functions.get_mut(number)) else {
            self.raise(scope.part, Effect::Unknown, "may or may not call a function");
            return Ok(None);
        };
        function.was_called = true;
        let (body, escaped, locals) = (Rc::clone(&function.body), self.escaped.len(), self.locals.len());
        let mut inside = scope.world.clone();
        inside.set("@", Some(arguments.into()));
        let mut worlds = self.node(&body, &inside, scope.input)?.all();
        worlds.extend(self.escaped.drain(escaped..));
        let (mut worlds, locals) = (self.merged(worlds)?, self.locals.split_off(locals));
        for world in &mut worlds {
            world.set("@", scope.world.get("@"));
            locals.iter().for_each(|name| world.set(name, None));
        }
        Ok(Some(Flow::either(worlds)))
    }
}

fn widened(worlds: Vec<World>) -> Vec<World> {
    worlds.into_iter().reduce(World::widened).into_iter().collect()
}
