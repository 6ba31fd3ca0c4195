//! That a call runs only after another has succeeded.
//!
//! A collection starts empty, and only a reported success writes it. So if a call passes only when it finds a fact,
//! and only the earlier tool stores such facts, that tool has succeeded. If the call also erases the fact, and one
//! success stores only one, each success lets one call run.

use std::collections::BTreeSet;

use mitr_policy::analysis::{After, Key, Lookup, Precedent, Sketch, Writer};
use mitr_policy::matrix::{Term, Value};
use mitr_policy::{Judgement, Policy, Tool};
use z3::ast::Bool;

use super::run::{EXAMPLE, Run, Search, Step, time_of, usual_time};
use super::scene::{GaveUp, Scene};
use crate::engine::Engine;
use crate::formula::{all, any, both, not};

/// How many of a collection's writers are tried as the one that breaks the guarantee.
const WRITERS_MAX: usize = 16;

pub(super) struct Order<'s, 'a> {
    pub(super) name: &'a str,
    pub(super) policy: &'a Policy,
    pub(super) tools: Vec<(&'a After, &'s Scene<'a>)>,
}

/// What a proof lacks, from the first step to the last.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Lack {
    Fact(String),
    Writer { collection: String, tool: String },
    Match { collection: String, value: String },
    Forget { collection: String, key: String },
    Single(String),
    Shared,
    GaveUp,
}

impl<'a> Order<'_, 'a> {
    pub(super) fn prove(&self, engine: &mut Engine) -> Result<(), Lack> {
        let mut shared: Option<BTreeSet<&str>> = None;
        for (after, scene) in &self.tools {
            if !scene.is_possible(engine, &scene.may_hold(&after.when))? {
                continue;
            }
            let (mut proving, mut lack) = (BTreeSet::new(), Lack::Fact(scene.side.matrix.name.clone()));
            for lookup in &after.lookups {
                match self.by_lookup(engine, after, scene, lookup) {
                    Ok(()) => drop(proving.insert(lookup.collection.as_str())),
                    Err(own) => lack = lack.max(own),
                }
            }
            if proving.is_empty() {
                return Err(lack);
            }
            // Two tools that use up two collections would each run once.
            let shared = shared.get_or_insert_with(|| proving.clone());
            shared.retain(|collection| proving.contains(collection));
            if after.once && shared.is_empty() {
                return Err(Lack::Shared);
            }
        }
        Ok(())
    }

    fn by_lookup(
        &self,
        engine: &mut Engine,
        after: &After,
        scene: &Scene<'_>,
        lookup: &Lookup,
    ) -> Result<(), Lack> {
        let (counts, collection) = (scene.may_hold(&after.when), lookup.collection.clone());
        let lacking = any(lookup.without.iter().map(|facts| are_so(scene, facts)));
        if scene.is_possible(engine, &both(&counts, &lacking))? {
            return Err(Lack::Fact(scene.side.matrix.name.clone()));
        }
        let mut ties = Vec::new();
        for equality in
            lookup.equalities.iter().filter(|it| after.values.iter().any(|own| own.text == it.other))
        {
            if !scene.is_possible(engine, &both(&counts, &not(&scene.is_true(&equality.holds))))? {
                ties.push(equality);
            }
        }
        let writers = self.policy.writers(&collection);
        for writer in &writers {
            let Some(precedent) = self.precedent(writer.tool).filter(|it| it.is_whole) else {
                return Err(Lack::Writer {
                    collection,
                    tool: self.policy.matrix_of(writer.tool).name.clone(),
                });
            };
            let is_tied = |(own, earlier): &(&Key, &Key)| {
                own.text == lookup.key && writer.key() == earlier.text
                    || ties.iter().any(|it| it.other == own.text && writer.part(&it.path) == earlier.text)
            };
            if let Some((own, _)) = after.values.iter().zip(&precedent.values).find(|pair| !is_tied(pair)) {
                return Err(Lack::Match { collection, value: own.name.clone() });
            }
        }
        let forgets = self.policy.expressions(scene.side.tool).forget;
        if after.once && !forgets.iter().any(|(from, key)| *from == collection && *key == lookup.key) {
            return Err(Lack::Forget { collection, key: lookup.key.clone() });
        }
        let stores_many = |it: &Writer<'_>| {
            it.has_each()
                || writers.iter().any(|other| other.tool.index == it.tool.index && other.key() != it.key())
        };
        if after.once && writers.iter().any(stores_many) { Err(Lack::Single(collection)) } else { Ok(()) }
    }

    fn precedent<'t>(&self, tool: &'t Tool) -> Option<&'t Precedent> {
        tool.measures.precedents.iter().find(|precedent| precedent.name == self.name)
    }

    /// Sequences that seem to break the guarantee, the shortest first.
    pub(super) fn sequences(&self, engine: &mut Engine, search: &Search<'a>) -> Vec<Vec<Step>> {
        let mut found = Vec::new();
        for (after, scene) in &self.tools {
            let wide = all([scene.may_hold(&after.when), scene.is_ordinary(&after.values)]);
            let absent = all(after.lookups.iter().map(|lookup| are_so(scene, &lookup.without[0])));
            let writers = after.lookups.iter().map(|lookup| self.policy.writers(&lookup.collection).len());
            let tries =
                (0..writers.max().unwrap_or(0).clamp(1, WRITERS_MAX)).map(|writer| (wide.clone(), writer));
            let others = [absent, differs_from_facts(scene, after)].map(|formula| (both(&wide, &formula), 0));
            for (formula, first_writer) in others.into_iter().chain(tries) {
                let Some((mut run, call)) = self.first(engine, search, scene, &formula, first_writer) else {
                    continue;
                };
                if !self.is_broken_by(search, &run.steps) && after.once {
                    run = self.second(engine, search, &run, &call).unwrap_or(run);
                }
                found.extend(self.is_broken_by(search, &run.steps).then_some(run.steps));
            }
        }
        found.sort_by_key(Vec::len);
        found
    }

    /// One call that counts, after those that it needs.
    fn first<'r>(
        &self,
        engine: &mut Engine,
        search: &'r Search<'a>,
        scene: &Scene<'a>,
        formula: &Bool,
        first_writer: usize,
    ) -> Option<(Run<'r, 'a>, Sketch)> {
        search.spend(EXAMPLE)?;
        let start = |call: &Sketch| search.start(call.now.map_or_else(usual_time, time_of));
        let counts = |_: &Sketch, judged: &Judgement<'_>| self.values(judged).is_some();
        let call = scene.example(engine, formula, |call| start(call).place(call, &counts).is_some())?;
        let mut run = start(&call);
        run.avoided = search.judged(&call, |_, judged| self.values(judged))??.into_iter().flatten().collect();
        run.first_writer = first_writer;
        run.play(engine, &call, &counts).map(|call| (run, call))
    }

    /// The sequence with a second call that lives on the success which the first had.
    fn second<'r>(
        &self,
        engine: &mut Engine,
        search: &Search<'a>,
        run: &Run<'r, 'a>,
        first: &Sketch,
    ) -> Option<Run<'r, 'a>> {
        let values = search.judged(first, |_, judged| self.values(judged))??;
        let is_alike = |_: &Sketch, judged: &Judgement<'_>| self.values(judged).as_ref() == Some(&values);
        let after = |call: &Sketch| {
            let call =
                Sketch { agent_id: first.agent_id.clone(), session: first.session.clone(), ..call.clone() };
            [Some(run.now), run.next_room()].into_iter().flatten().find_map(|now| {
                let mut run = run.clone();
                run.now = now;
                run.play_alone(&call, &is_alike).map(|()| run)
            })
        };
        after(first).or_else(|| {
            self.tools.iter().find_map(|(own, scene)| {
                search.spend(EXAMPLE)?;
                let same = own
                    .values
                    .iter()
                    .zip(&values)
                    .filter_map(|(key, value)| Some(scene.has(key, value.as_deref()?)));
                let formula = all(same.chain([scene.may_hold(&own.when), scene.is_ordinary(&own.values)]));
                after(&scene.example(engine, &formula, |call| after(call).is_some())?)
            })
        })
    }

    /// The call's side of `matching`, if it needs an earlier one.
    fn values(&self, judged: &Judgement<'_>) -> Option<Vec<Option<String>>> {
        let (after, _) =
            self.tools.iter().find(|(_, scene)| std::ptr::eq(scene.side.matrix, judged.matrix()))?;
        let counts = judged.evaluator().value(&after.when) != Value::Bool(false);
        counts.then(|| after.values.iter().map(|key| judged.key(key)).collect())
    }

    fn is_broken_by(&self, search: &Search<'_>, steps: &[Step]) -> bool {
        let once = self.tools.iter().any(|(after, _)| after.once);
        let mut successes = Vec::<Vec<Option<String>>>::new();
        steps.iter().any(|Step { call, result, .. }| {
            if let Some(values) = search.judged(call, |_, judged| self.values(judged)).flatten() {
                match successes.iter().position(|it| *it == values && !values.contains(&None)) {
                    Some(place) if once => drop(successes.remove(place)),
                    Some(_) => {}
                    None => return true,
                }
            }
            if let Some((tool, result)) = self.policy.tool(&call.tool).zip(result.as_ref()) {
                let value = |key| self.policy.key_after(tool, call, result, key);
                successes.extend(self.precedent(tool).map(|it| it.values.iter().map(value).collect()));
            }
            false
        })
    }
}

/// That each of these facts has its constant value.
fn are_so(scene: &Scene<'_>, facts: &[(usize, Term)]) -> Bool {
    all(facts.iter().map(|(index, constant)| match (scene.value(&Term::Fact(*index)), constant) {
        (fact, Term::Unknown(_)) => not(&fact.is_known()),
        (fact, _) => fact.equals(&scene.value(constant)).yes,
    }))
}

/// That none of the call's values is one that it finds remembered.
fn differs_from_facts(scene: &Scene<'_>, after: &After) -> Bool {
    let facts = after.lookups.iter().flat_map(|lookup| &lookup.without[0]).map(|(index, _)| *index);
    let pairs = facts.flat_map(|fact| after.values.iter().map(move |key| (fact, key)));
    let alike =
        pairs.filter(|(fact, key)| scene.side.matrix.facts.get(*fact).is_some_and(|it| it.sort == key.sort));
    all(alike.map(|(fact, key)| not(&scene.value(&Term::Fact(fact)).equals(&scene.value(&key.term)).yes)))
}

impl Lack {
    /// The reason, and what would mend it.
    pub(super) fn words(&self) -> [String; 2] {
        match self {
            Self::Fact(tool) => [
                format!("no rule of `{tool}` needs a fact under one key of `seen`"),
                "have the earlier tool `remember` a fact under the matching value, and require `VALUE in seen.NAME`".into(),
            ],
            Self::Writer { collection, tool } => [
                format!("`{tool}` also writes `seen.{collection}`"),
                format!("give `{tool}` a collection of its own, or list it under `after`"),
            ],
            Self::Match { collection, value } => [
                format!("nothing ties `{value}` to the earlier call"),
                format!("make it the key in `seen.{collection}`, or require that it equals what is remembered there"),
            ],
            Self::Forget { collection, key } => [
                format!("the fact in `seen.{collection}` is not used up"),
                format!("add `forget: [{{from: {collection}, key: {key}}}]`"),
            ],
            Self::Single(collection) => [
                format!("one success can store several facts in `seen.{collection}`"),
                "remember one fact for each success".into(),
            ],
            Self::Shared => [
                "its tools use up different collections".into(),
                "have them all require and forget the same fact".into(),
            ],
            Self::GaveUp => ["Z3 reached its limit".into(), "simplify the rules".into()],
        }
    }
}

impl From<GaveUp> for Lack {
    fn from(_: GaveUp) -> Self {
        Self::GaveUp
    }
}
