//! `shell()` and `touches()`.

use std::collections::BTreeSet;

use mitr_shell::{Effects, Part, Place};

use super::{Eval, List, Text, Type, Val};

/// How much of the reading's own work takes as long as a step.
const WORK_A_STEP: usize = 16;
/// A path's length times its patterns' lengths, for one step.
const COMPARISONS_A_STEP: usize = 256;

/// The commands that one evaluation has read.
#[derive(Default)]
pub(crate) struct Commands<'a> {
    /// The last one's operands and effects. Each use of a `let` asks for them again.
    last: Option<([Text<'a>; 4], Val<'a>)>,
    /// Lines for the programs that the catalogue lacks.
    pub(crate) unknown: BTreeSet<String>,
}

impl<'a> Eval<'a, '_> {
    pub(super) fn shell(&self, operands: [&Text<'a>; 4]) -> Option<Val<'a>> {
        let mut commands = self.commands.borrow_mut();
        if let Some((last, effects)) = &commands.last
            && last.iter().zip(operands).all(|(a, b)| **a == **b)
        {
            return Some(effects.clone());
        }
        let [command, cwd, project, home] = operands;
        let effects = self.programs?.catalogue.judge(command, Place { cwd, home, project });
        self.spend((effects.work / WORK_A_STEP) as u64)?;
        let value = of_effects(&effects);
        commands.unknown.extend(effects.unknown.into_values());
        commands.last = Some((operands.map(Text::clone), value.clone()));
        Some(value)
    }

    pub(super) fn touches(&self, path: &str, patterns: &List<'a>) -> Option<bool> {
        let patterns: Vec<_> = patterns.iter().collect();
        let patterns = patterns.iter().map(Val::as_text).collect::<Option<Vec<_>>>()?;
        let bytes: usize = patterns.iter().map(|pattern| pattern.len() + 1).sum();
        self.spend((path.len().saturating_mul(bytes) / COMPARISONS_A_STEP) as u64)?;
        Some(mitr_shell::touches(path, patterns))
    }
}

/// The type of what `shell()` gives.
pub(super) fn effects_type() -> Type {
    let record = |texts: &[&str], others: Vec<(&str, Type)>| {
        let fields = texts.iter().map(|name| (*name, Type::Text)).chain(others);
        Type::record(fields.map(|(name, ty)| (name.to_owned(), ty)).collect(), false)
    };
    let lists = ["reads", "writes", "deletes", "hosts"].map(|name| (name, Type::list(Type::Text)));
    let part = record(
        &["text", "program", "tier", "effect", "says"],
        [&lists[..], &[("sends", Type::Bool)]].concat(),
    );
    record(&["tier", "effect", "says"], vec![("parts", Type::list(part))])
}

fn of_effects(effects: &Effects) -> Val<'static> {
    Val::map([
        ("tier".into(), Val::text(effects.tier)),
        ("effect".into(), Val::text(effects.effect.name())),
        ("says".into(), Val::text(&effects.says)),
        ("parts".into(), Val::list(effects.parts.iter().map(of_part))),
    ])
}

fn of_part(part: &Part) -> Val<'static> {
    let texts = |texts: &BTreeSet<String>| Val::list(texts.iter().map(|text| Val::text(text)));
    Val::map([
        ("text".into(), Val::text(&part.text)),
        ("program".into(), Val::text(&part.program)),
        ("tier".into(), Val::text(part.tier)),
        ("effect".into(), Val::text(part.effect.name())),
        ("says".into(), Val::text(&part.says)),
        ("reads".into(), texts(&part.reads)),
        ("writes".into(), texts(&part.writes)),
        ("deletes".into(), texts(&part.deletes)),
        ("hosts".into(), texts(&part.hosts)),
        ("sends".into(), Val::Bool(part.sends)),
    ])
}
