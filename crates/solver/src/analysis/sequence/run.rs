//! A sequence of calls as it is made up, with what they leave behind.
//!
//! This only guesses what the engine would do. The engine itself runs a sequence before it is called a refutation.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use mitr_policy::analysis::{Key, Sketch, Writer};
use mitr_policy::matrix::Number;
use mitr_policy::{Change, Charge, Judgement, Outcome, Tool, Window};
use serde_json::{Map, Value as Json};

use super::scene::Cast;
use crate::engine::Engine;
use crate::formula::{all, not};

/// The names that a case has unless it gives others.
pub(super) const AGENT: &str = "agent";
pub(super) const SESSION: &str = "test";
/// How long a chain of calls may be, each of which teaches what the next needs.
const DEPTH_MAX: usize = 3;
/// The work that one guarantee's search may do, in calls judged. An example from Z3 counts as [`EXAMPLE`].
const EFFORT_MAX: usize = 60_000;
pub(super) const EXAMPLE: usize = 150;
/// How long a session that makes no call keeps its facts, by default.
const FACTS_KEPT: Duration = Duration::from_secs(24 * 3600);

/// What all the sequences of one search share.
pub(super) struct Search<'a> {
    pub(super) cast: &'a Cast<'a>,
    effort: Cell<usize>,
}

#[derive(Clone)]
pub(super) struct Run<'s, 'a> {
    search: &'s Search<'a>,
    pub(super) now: Timestamp,
    pub(super) steps: Vec<Step>,
    /// By budget and key.
    pub(super) uses: BTreeMap<(&'a str, String), Use>,
    sessions: BTreeMap<[String; 2], Session>,
    /// Which of a collection's writers is tried first.
    pub(super) first_writer: usize,
    /// Values that a call which only teaches should not have under the keys that `after` matches.
    pub(super) avoided: Vec<String>,
}

#[derive(Clone)]
pub(super) struct Step {
    /// With all that it found in its session.
    pub(super) call: Sketch,
    pub(super) at: Timestamp,
    /// What is reported as its success.
    pub(super) result: Option<Json>,
}

#[derive(Clone, Default)]
pub(super) struct Use {
    pub(super) keys: Vec<Option<String>>,
    /// Each spend, by when it stops counting.
    parts: BTreeMap<Timestamp, i128>,
}

#[derive(Clone, Default)]
struct Session {
    tainted: bool,
    /// By collection and key, each with its expiry.
    facts: BTreeMap<[String; 2], (Json, Timestamp)>,
}

pub(super) type Test<'t> = &'t dyn Fn(&Sketch, &Judgement<'_>) -> bool;

impl<'a> Search<'a> {
    pub(super) fn new(cast: &'a Cast<'a>) -> Self {
        Self { cast, effort: Cell::new(0) }
    }

    pub(super) fn spend(&self, effort: usize) -> Option<()> {
        self.effort.set(self.effort.get() + effort);
        (self.effort.get() <= EFFORT_MAX).then_some(())
    }

    pub(super) fn start(&self, now: Timestamp) -> Run<'_, 'a> {
        let (uses, sessions) = Default::default();
        Run { search: self, now, steps: Vec::new(), uses, sessions, first_writer: 0, avoided: Vec::new() }
    }

    pub(super) fn judged<R>(
        &self,
        call: &Sketch,
        read: impl FnOnce(&Tool, &Judgement<'_>) -> R,
    ) -> Option<R> {
        let side = self.cast.side(&call.tool)?;
        Some(read(side.tool, &side.judge(call)?))
    }
}

impl Use {
    pub(super) fn at(&self, now: Timestamp) -> i128 {
        self.parts
            .range(now..)
            .filter(|(until, _)| **until > now)
            .fold(0, |sum, (_, part)| part.saturating_add(sum))
    }
}

impl<'a> Run<'_, 'a> {
    /// When a budget next has more room.
    pub(super) fn next_room(&self) -> Option<Timestamp> {
        let ends = self
            .uses
            .values()
            .filter_map(|it| it.parts.range(self.now..).find(|(until, _)| **until > self.now));
        ends.map(|(until, _)| *until).min().filter(|until| *until < Timestamp::MAX)
    }

    /// The call as it would pass now, if its session held what it asks for. It keeps the last caller if it can, and
    /// else takes a new session or a new agent.
    pub(super) fn place(&self, call: &Sketch, test: Test<'_>) -> Option<Sketch> {
        let [agent, session] = self.steps.last().map_or_else(|| caller(call), |last| caller(&last.call));
        let [new_agent, new_session] =
            ["agent", "session"].map(|kind| format!("{kind}-{}", self.steps.len() + 1));
        let callers =
            [[&agent, &session], [&agent, &new_session], [&new_agent, &session], [&new_agent, &new_session]];
        let callers = callers.map(|names| names.map(String::clone)).into_iter().chain([caller(call)]);
        let calls = callers.map(|[agent, session]| Sketch {
            agent_id: Some(agent),
            session: Some(session),
            ..call.clone()
        });
        let placed = calls.map(|call| self.with_budgets(call)).find(|call| self.passes(call, test))?;
        // A call that passes unsigned is never held.
        let unsigned = (!placed.signers.is_empty()).then(|| Sketch { signers: Vec::new(), ..placed.clone() });
        match unsigned.map(|call| self.with_budgets(call)) {
            Some(call) if self.passes(&call, &|_, _| true) => self.passes(&call, test).then_some(call),
            _ => Some(placed),
        }
    }

    /// Makes the call, after those that bring its session to what it asks for. Gives it as it was judged.
    pub(super) fn play(&mut self, engine: &mut Engine, call: &Sketch, test: Test<'_>) -> Option<Sketch> {
        self.search.spend(1)?;
        let call = self.place(call, test)?;
        self.prepare(engine, &call, test, 0).inspect(|call| self.commit(call.clone(), None))
    }

    /// The same with no other call before it.
    pub(super) fn play_alone(&mut self, call: &Sketch, test: Test<'_>) -> Option<()> {
        let call = Some(self.as_it_is(call)).filter(|call| self.passes(call, test))?;
        self.commit(call, None);
        Some(())
    }

    fn prepare(
        &mut self,
        engine: &mut Engine,
        call: &Sketch,
        test: Test<'_>,
        depth: usize,
    ) -> Option<Sketch> {
        let ready = |run: &Self| Some(run.as_it_is(call)).filter(|call| run.passes(call, test));
        let collections = call.seen.as_object().into_iter().flatten();
        let facts = collections
            .flat_map(|(name, facts)| facts.as_object().into_iter().flatten().map(move |it| (name, it)));
        for (collection, (key, value)) in
            facts.filter(|(_, (_, value))| !value.is_null() && depth < DEPTH_MAX)
        {
            if let Some(call) = ready(self) {
                return Some(call);
            }
            let writers = self.search.cast.policy.writers(collection);
            let writers = writers.iter().cycle().skip(self.first_writer).take(writers.len());
            let mut taught =
                writers.filter_map(|it| self.teach(engine, call, it, [collection, key], value, depth));
            if let Some(run) = taught.next() {
                *self = run;
            }
        }
        if call.tainted && ready(self).is_none() {
            let mut tools = self.search.cast.policy.tools().iter();
            let tainting = tools.find_map(|tool| self.tainting(engine, tool, call))?;
            self.commit(tainting, None);
        }
        ready(self)
    }

    /// The sequence with a call of the writer that gives the session of `needy` this fact.
    fn teach(
        &self,
        engine: &mut Engine,
        needy: &Sketch,
        writer: &Writer<'_>,
        place: [&String; 2],
        value: &Json,
        depth: usize,
    ) -> Option<Self> {
        self.search.spend(EXAMPLE)?;
        let scene = self.search.cast.scene(writer.tool)?;
        let keys: Vec<&Key> = writer.tool.measures.precedents.iter().flat_map(|it| &it.values).collect();
        let differs =
            keys.iter().flat_map(|key| self.avoided.iter().map(|value| not(&scene.has(key, value))));
        let formulas = [all(differs.chain([scene.is_ordinary(&[])])), scene.is_ordinary(&[])];
        let is_allowed = |call: &Sketch| scene.side.allows(call) == Some(true);
        let mut call = formulas.iter().find_map(|formula| scene.example(engine, formula, is_allowed))?;
        (call.agent_id, call.session) = (needy.agent_id.clone(), needy.session.clone());
        let result = writer.search_result(place[1], value, &mut call);
        let merged = |own: &Json, other: &Json| {
            Json::Object([own, other].into_iter().filter_map(Json::as_object).flat_map(Map::clone).collect())
        };
        let (agent, context) = (merged(&call.agent, &needy.agent), merged(&call.context, &needy.context));
        [Sketch { agent, context, ..call.clone() }, call].into_iter().find_map(|call| {
            let mut run = self.clone();
            let call = run.prepare(engine, &call, &|_, _| true, depth + 1)?;
            run.commit(call, Some(result.clone()));
            run.sessions.get(&caller(needy))?.facts.contains_key(&place.map(String::clone)).then_some(run)
        })
    }

    /// A call of the tool that taints the session of `needy`.
    fn tainting(&self, engine: &mut Engine, tool: &Tool, needy: &Sketch) -> Option<Sketch> {
        (self.search.cast.policy.expressions(tool).untrusted != "false")
            .then(|| self.search.spend(EXAMPLE))??;
        let scene = self.search.cast.scene(tool)?;
        let placed = |call: &Sketch| {
            self.as_it_is(&Sketch {
                agent_id: needy.agent_id.clone(),
                session: needy.session.clone(),
                ..call.clone()
            })
        };
        let taints = |call: &Sketch| self.passes(&placed(call), &|_, judged| judged.taints());
        scene.example(engine, &scene.is_ordinary(&[]), taints).map(|call| placed(&call))
    }

    fn passes(&self, call: &Sketch, test: Test<'_>) -> bool {
        let passes = |_: &Tool, judged: &Judgement<'_>| judged.evaluator().passes() && test(call, judged);
        let is_whole = call.incomplete.is_empty() && call.lists.values().all(Option::is_some);
        is_whole && !call.flagged && self.search.judged(call, passes) == Some(true)
    }

    /// The call with the facts and the taint that its session really has.
    fn as_it_is(&self, call: &Sketch) -> Sketch {
        let (session, mut seen) = (self.sessions.get(&caller(call)), Map::new());
        for ([collection, key], (value, until)) in session.iter().flat_map(|session| &session.facts) {
            let facts = seen.entry(collection).or_insert_with(|| Map::new().into()).as_object_mut();
            facts.filter(|_| *until > self.now).map(|facts| facts.insert(key.clone(), value.clone()));
        }
        let [agent_id, session_id] = caller(call).map(Some);
        let tainted = session.is_some_and(|session| session.tainted);
        self.with_budgets(Sketch {
            agent_id,
            session: session_id,
            seen: seen.into(),
            tainted,
            ..call.clone()
        })
    }

    fn with_budgets(&self, call: Sketch) -> Sketch {
        let call = Sketch { now: Some(self.now.as_second().into()), used: BTreeMap::new(), ..call };
        let used = |charge: Charge<'_>| {
            let used = self.uses.get(&(charge.budget.name.as_str(), key_of(&call, &charge)))?.at(self.now);
            Some((charge.budget.name.clone(), Number::from_scaled(used.min(Number::BOUND - 1))?))
        };
        let used = self.search.judged(&call, |_, judged| judged.charges().filter_map(used).collect());
        Sketch { used: used.unwrap_or_default(), ..call }
    }

    fn commit(&mut self, call: Sketch, result: Option<Json>) {
        let (policy, now) = (self.search.cast.policy, self.now);
        let after = |span: Duration| now.checked_add(span).unwrap_or(Timestamp::MAX);
        let Some(side) = self.search.cast.side(&call.tool) else { return };
        let Some(judged) = side.judge(&call) else { return };
        for charge in judged.charges() {
            let until = match charge.budget.window {
                // The engine frees a spend up to a thousandth of the span late.
                Window::Rolling(span) => after(span + Duration::from_secs(span.as_secs() / 1000 + 1)),
                window => window.edges(now, policy.zone()).map_or(Timestamp::MAX, |(_, end)| end),
            };
            let Some(budget) = side.tool.budgets.get(charge.index) else { continue };
            let used = self.uses.entry((&budget.name, key_of(&call, &charge))).or_default();
            let keys = side.tool.measures.budget_keys.get(charge.index).into_iter().flatten();
            used.keys = keys.map(|key| judged.key(key)).collect();
            let part = used.parts.entry(until).or_default();
            *part = part.saturating_add(charge.spend.scaled());
        }
        let session = self.sessions.entry(caller(&call)).or_default();
        session.tainted |= judged.taints();
        judged.forgets().for_each(|(collection, key)| drop(session.facts.remove(&[collection.into(), key])));
        if let Some(text) = result.as_ref().map(Json::to_string) {
            let (depth_max, bytes_max) = (usize::MAX, usize::MAX);
            let outcome =
                Outcome { call: call.call(), tier: judged.tier(), result: Some(&text), depth_max, bytes_max };
            for lesson in policy.lessons(side.tool, outcome, bytes_max).0 {
                if let Change::Remember { key, value, ttl } = lesson.change {
                    let fact =
                        (value.parse().unwrap_or_default(), after(ttl.unwrap_or(FACTS_KEPT).min(FACTS_KEPT)));
                    session.facts.insert([lesson.collection.into(), key], fact);
                }
            }
        }
        drop(judged);
        self.steps.push(Step { call, at: now, result });
    }
}

/// The agent and the session.
pub(super) fn caller(call: &Sketch) -> [String; 2] {
    [call.agent_id.as_deref().unwrap_or(AGENT), call.session.as_deref().unwrap_or(SESSION)].map(str::to_owned)
}

fn key_of(call: &Sketch, charge: &Charge<'_>) -> String {
    format!("{:?}", (charge.key, (charge.budget.window == Window::Session).then(|| caller(call))))
}

/// When a sequence starts unless the time matters.
pub(super) fn usual_time() -> Timestamp {
    time_of(Sketch::usual_time())
}

pub(super) fn time_of(seconds: Number) -> Timestamp {
    let seconds = i64::try_from(seconds.scaled() / Number::SCALE).unwrap_or_default();
    Timestamp::from_duration(SignedDuration::from_secs(seconds)).unwrap_or_default()
}
