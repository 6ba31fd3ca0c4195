//! The commands that change the shell's own state, or whose output is followed. The catalogue has all others.

use std::rc::Rc;

use super::expand::refuse_subscript;
use super::flow::Flow;
use super::paths::{resolve, within};
use super::world::{BLANKS, World};
use super::{Function, Scope, Stream, Walk, size};
use crate::glob::has_wildcard;
use crate::word::{UNKNOWN, UNKNOWN_WORD, assignment, base_name, is_exact, is_name_character, is_unknown};
use crate::{Effect, Step, Unreadable};

const FOLDERS: &str = "[folders]";
const STRANGE: Unreadable = "changes the shell in a way that the gate does not follow";

/// The options at the start, and the other words.
fn split_options(arguments: &[String]) -> (&[String], &[String]) {
    arguments.split_at(arguments.iter().take_while(|it| it.len() > 1 && it.starts_with('-')).count())
}

fn has_only(options: &[String], letters: &str) -> bool {
    options.iter().flat_map(|option| option.chars()).all(|it| it == '-' || letters.contains(it))
}

fn variable_name(word: &str) -> Step<&str> {
    Some(word).filter(|word| word.chars().all(is_name_character)).ok_or(STRANGE)
}

impl Walk<'_> {
    pub(super) fn dispatch_words(&mut self, mut words: &[String], scope: Scope) -> Step<Flow> {
        if let Some((name, arguments)) = words.split_first()
            && let Some(flow) = self.call(name, arguments, scope)?
        {
            return Ok(flow);
        }
        while let [wrapper, next, ..] = words
            && matches!(wrapper.as_str(), "command" | "builtin")
            && !next.starts_with('-')
        {
            words.split_off_first();
        }
        let mut world = scope.world.clone();
        let Some((name, arguments)) = words.split_first() else { return Ok(Flow::either(vec![world])) };
        self.spend(world.size())?;
        match (name.as_str(), arguments) {
            ("cd" | "pushd" | "popd", _) => return self.change_folder(name, arguments, scope),
            ("exit", [] | [_]) => world.is_dead = true,
            ("break" | "continue" | "return", _) => self.escaped.push(world.clone()),
            ("eval", _) => {
                let node = self.parsed(&arguments.join(" "), scope)?;
                return self.node(&node, &world, scope.input);
            }
            ("trap", _) => self.trap(split_options(arguments).1, scope)?,
            ("printf", [first, ..]) if first.starts_with("-v") || first.starts_with(UNKNOWN) => {
                return Err(STRANGE);
            }
            ("read", _) => return self.read(arguments, scope),
            ("set" | "export" | "declare", []) => {
                self.raise(scope.part, Effect::Secret, "shows the environment")
            }
            ("export" | "local" | "declare", _) => self.declare(name, arguments, &mut world)?,
            ("unset", _) => {
                for name in split_options(arguments).1 {
                    world.set(variable_name(name)?, None);
                    world.set(&format!("{name}()"), None);
                }
            }
            ("shift", []) => {
                self.spend(world.get("@").map_or(0, |arguments| size(&arguments)))?;
                world.set("@", after_shift(&world));
            }
            ("shift", _) => world.set("@", None),
            ("set", _) => {
                world.set("@", None);
                self.program(words, scope)?;
            }
            _ => {
                if matches!(name.as_str(), "test" | "[") {
                    arguments.iter().try_for_each(|word| refuse_subscript(word))?;
                }
                let output = self.program(words, scope)?;
                // A file that the command has just written may have changed anything.
                if let ("source" | ".", [file, ..]) = (name.as_str(), arguments) {
                    let path = self.paths(file, scope)?.and_then(|mut paths| paths.pop()).unwrap_or_default();
                    if path.starts_with("/dev/") || !self.written(&path)?.is_empty() {
                        world = World::default();
                    }
                }
                return Ok(Flow::printing(&world, output));
            }
        }
        Ok(Flow::either(vec![world]))
    }

    fn change_folder(&mut self, name: &str, arguments: &[String], scope: Scope) -> Step<Flow> {
        let before = scope.world;
        let (options, operands) = split_options(arguments);
        let mut stack = before.get(FOLDERS).map(|it| it.to_vec()).unwrap_or_default();
        self.spend(size(&stack))?;
        let popped = if name == "popd" { stack.pop() } else { None };
        let target = match (name, operands) {
            _ if !has_only(options, "LP") => None,
            ("cd", []) => before.text("HOME"),
            ("cd", [back]) if back == "-" => before.text("OLDPWD"),
            ("cd" | "pushd", [target]) if !target.starts_with('+') => Some(target.as_str()),
            ("popd", []) => popped.as_deref(),
            _ => None,
        };
        let mut after = before.clone();
        after.folder = self.enter(target.unwrap_or(UNKNOWN_WORD), scope)?;
        let folder = after.folder.clone();
        after.set_text("PWD", folder.as_deref());
        after.set_text("OLDPWD", before.folder.as_deref());
        if name != "cd" {
            stack.extend((name == "pushd").then(|| before.folder.as_deref().unwrap_or(UNKNOWN_WORD).into()));
            after.set(FOLDERS, Some(stack.into()));
        }
        // A folder is known to exist if the shell or the project lies in it, unless the way there leads through another.
        let is_direct = target.is_some_and(|it| {
            !it.starts_with('~') && it.split('/').skip_while(|name| *name == "..").all(|name| name != "..")
        });
        let known = [before.folder.as_deref().unwrap_or_default(), self.place.cwd, self.place.project];
        let exists = folder
            .is_some_and(|it| !has_wildcard(&it) && known.iter().any(|known| within(known, &it).is_some()));
        let failed = if is_direct && exists { before.dead() } else { before.clone() };
        Ok(Flow { ok: vec![after], failed: vec![failed], output: Stream::Unknown })
    }

    fn declare(&mut self, builtin: &str, arguments: &[String], world: &mut World) -> Step<()> {
        let (options, operands) = split_options(arguments);
        if !has_only(options, "axf") || operands.is_empty() {
            return Err(STRANGE);
        }
        for operand in operands {
            let (name, value) =
                assignment(operand).map_or((operand.as_str(), None), |(it, value)| (it, Some(value)));
            let name = variable_name(name)?;
            match value {
                Some(value) if value.starts_with('(') => return Err(STRANGE),
                Some(value) => self.assign(name, vec![value.into()], world)?,
                None if builtin == "export" => {}
                None => world.set(name, None),
            }
            self.locals.extend((builtin != "export").then(|| name.into()));
        }
        Ok(())
    }

    fn read(&mut self, arguments: &[String], scope: Scope) -> Step<Flow> {
        let (options, operands) = split_options(arguments);
        let mut unknown = scope.world.clone();
        // The values of options are among the operands, and do no harm there.
        for name in operands.iter().map(String::as_str).chain(["REPLY"]) {
            refuse_subscript(name)?;
            self.assign(name, vec![UNKNOWN.into()], &mut unknown)?;
        }
        let is_plain = has_only(options, "r") && matches!(scope.world.text("IFS"), Some("" | BLANKS));
        let ([name], Stream::Lines(lines), true) = (operands, scope.input, is_plain) else {
            return Ok(Flow::either(vec![unknown]));
        };
        let mut flow = Flow::either(vec![unknown]);
        if !lines.is_empty() && lines.iter().all(|line| line.trim() == line && !line.contains('\\')) {
            flow.ok = vec![scope.world.clone(); lines.len()];
            for (world, line) in flow.ok.iter_mut().zip(lines) {
                self.assign(name, vec![line.clone()], world)?;
            }
        }
        Ok(flow)
    }

    /// The action is judged now, and again at the end.
    fn trap(&mut self, operands: &[String], scope: Scope) -> Step<()> {
        let [action, signals @ ..] = operands else { return Ok(()) };
        if signals.iter().any(|it| !is_exact(it) || ["DEBUG", "RETURN", "ERR"].contains(&&*it.to_uppercase()))
        {
            return Err(STRANGE);
        }
        if action != "-" {
            let body = Rc::new(self.parsed(action, scope)?);
            self.shell(&body, scope.world, &Stream::Unknown)?;
            self.functions.push(Function { name: String::new(), body, was_called: false });
        }
        Ok(())
    }
}

fn after_shift(world: &World) -> Option<Rc<[String]>> {
    let arguments = world.get("@")?;
    let (first, rest) = arguments.split_first()?;
    is_exact(first).then(|| rest.into())
}

/// What a program prints, if that follows from its arguments alone.
pub fn printed(name: &str, arguments: &[String], world: &World) -> Option<String> {
    if arguments.iter().any(|word| is_unknown(word)) {
        return None;
    }
    let is_plain = |word: &String| !word.starts_with('-') && !word.contains('\\');
    Some(match (name, arguments) {
        ("pwd", _) => world.folder.as_deref()?.into(),
        ("echo", _) if arguments.iter().all(is_plain) => arguments.join(" ") + "\n",
        ("printf", [format, lines @ ..]) if format == "%s\\n" => lines.join("\n") + "\n",
        ("printf", [format]) if !format.contains('%') => {
            Some(format.replace("\\n", "\n")).filter(is_plain)?
        }
        ("basename", [path]) if is_plain(path) => base_name(path).into(),
        ("basename", [path, suffix]) if is_plain(path) => base_name(path).strip_suffix(suffix)?.into(),
        ("dirname", [path]) if is_plain(path) => match path.trim_end_matches('/').rsplit_once('/') {
            Some((folder, _)) if !folder.is_empty() => folder.into(),
            _ => if path.starts_with('/') { "/" } else { "." }.into(),
        },
        ("realpath", [path]) if is_plain(path) && is_exact(path) => {
            resolve(path, world.folder.as_deref(), "")?.pop()?
        }
        _ => return None,
    })
}
