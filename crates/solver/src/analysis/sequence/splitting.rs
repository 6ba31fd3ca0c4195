//! Looks for the fewest calls that take a total past its limit.
//!
//! It fills one window with the largest calls that there are. If they are not enough, it starts again and takes the
//! next size too. Of the calls that were then made, it keeps the largest.

use jiff::Timestamp;
use mitr_policy::analysis::{Key, Sketch, Total};
use mitr_policy::matrix::{Number, Value};
use mitr_policy::{Judgement, Window};
use z3::ast::Bool;

use super::bound::Counted;
use super::case::reads_time;
use super::run::{EXAMPLE, Run, Search, Step, caller, time_of, usual_time};
use super::scene::at_least;
use super::windows::{at_changes, just_before};
use crate::engine::Engine;
use crate::formula::{Scalar, all, both, integer, not};

/// No sequence has more counted calls than this.
const CALLS_MAX: usize = 10_000;
const CALLER: [&str; 2] = ["agent.id", "session.id"];
const SIZES_MAX: usize = 12;
/// The effort of finding how large the next call can be.
const QUESTION: usize = 10;
/// A spend is made as small as it can be, but for the sake of the reader no smaller than this.
const SMALL_SPEND: i128 = Number::SCALE / 100;

/// What a call may rely on. Each is tried only if those before it gave no sequence that runs.
#[derive(Clone, Copy)]
pub(super) enum Means {
    Signatures,
    Nothing,
    Taint,
}

pub(super) struct Splitting<'s, 'a> {
    pub(super) search: &'s Search<'a>,
    pub(super) tools: &'s [(&'a Total, Counted<'s, 'a>)],
    pub(super) window: Window,
    pub(super) at_most: i128,
    pub(super) means: Means,
}

#[derive(Clone)]
struct Move {
    /// With the facts that it asks for.
    call: Sketch,
    at: Timestamp,
    amount: i128,
}

/// The values of the total's keys, and the caller if its window is the session.
type Group = (Vec<Option<String>>, Option<[String; 2]>);

impl<'s, 'a> Splitting<'s, 'a> {
    /// Sequences that seem to break the guarantee, the shortest first.
    pub(super) fn sequences(&self, engine: &mut Engine) -> Vec<Vec<Step>> {
        let (unknown, mut found) = (self.unknown_amount(engine), Vec::new());
        for start in self.starts(engine) {
            let Some((steps, is_shortest)) = self.starting_at(engine, start) else { continue };
            found.push(steps);
            if is_shortest {
                break;
            }
        }
        found.extend(unknown);
        found.sort_by_key(Vec::len);
        found
    }

    fn unknown_amount(&self, engine: &mut Engine) -> Option<Vec<Step>> {
        self.tools.iter().find_map(|(_, tool)| {
            let mut run = self.search.start(usual_time());
            let test = |call: &Sketch, judged: &Judgement<'_>| {
                self.measure(call, judged).is_some_and(|it| it.1.is_none())
            };
            let formula = all([tool.is_unknown.clone(), self.is_open_to(tool, &run, None)]);
            let call = tool.scene.example(engine, &formula, |call| run.place(call, &test).is_some())?;
            run.play(engine, &call, &test).map(|_| run.steps)
        })
    }

    /// Times from which one of the total's windows holds many of a budget's.
    fn starts(&self, engine: &mut Engine) -> Vec<Timestamp> {
        let (zone, usual) = (self.search.cast.policy.zone(), usual_time());
        let timed = self.tools.iter().filter(|(_, tool)| reads_time(tool.scene.side.matrix)).filter_map(
            |(_, tool)| {
                let is_allowed = |call: &Sketch| tool.scene.side.allows(call) == Some(true);
                tool.scene
                    .example(engine, &both(&tool.adds, &tool.scene.is_ordinary(tool.per)), is_allowed)?
                    .now
            },
        );
        let budgets = self.tools.iter().flat_map(|(_, tool)| &tool.scene.side.tool.budgets);
        let windows: Vec<_> = budgets.map(|budget| budget.window).collect();
        let edges = windows.iter().filter_map(|window| Some(just_before(window.edges(usual, zone)?.1)));
        let mut times: Vec<_> = timed.map(time_of).chain([usual]).chain(edges).collect();
        let starts: Vec<_> =
            times.iter().filter_map(|time| Some(self.window.edges(*time, zone)?.0)).collect();
        times.extend(starts);
        let changing = |window| at_changes(window, zone).filter(|(start, _)| *start > usual);
        let length = |(start, end): &(Timestamp, Timestamp)| end.duration_since(*start);
        times.extend(
            changing(self.window).max_by_key(|it| (length(it), std::cmp::Reverse(it.0))).map(|it| it.0),
        );
        times.extend(
            windows.iter().filter_map(|window| Some(just_before(changing(*window).min_by_key(length)?.0))),
        );
        let mut met = std::collections::HashSet::new();
        times.retain(|time| met.insert(*time));
        times
    }

    /// Also says whether no sequence of these calls could be shorter.
    fn starting_at(&self, engine: &mut Engine, start: Timestamp) -> Option<(Vec<Step>, bool)> {
        let (largest, _) = self.largest_next(engine, &self.search.start(start), None)?;
        let fewest = self.at_most / largest + 1;
        let mut size = Some(largest).filter(|_| fewest <= CALLS_MAX as i128)?;
        for _ in 0..SIZES_MAX {
            let (mut moves, steps, smaller) = self.fill(engine, start, size, largest)?;
            let mut sum = moves.iter().fold(0, |sum, it| it.amount.saturating_add(sum));
            if sum <= self.at_most {
                size = smaller?;
                continue;
            }
            let count = moves.len();
            while let Some((place, amount)) =
                moves.iter().map(|it| it.amount).enumerate().rev().min_by_key(|it| it.1)
                && sum - amount > self.at_most
            {
                sum -= moves.remove(place).amount;
            }
            let shorter = (moves.len() < count).then(|| self.replay(engine, &moves)).flatten();
            return Some((shorter.unwrap_or(steps), moves.len() as i128 == fewest));
        }
        None
    }

    /// Makes calls of `size` or more until the total is passed, and from then on only larger ones. Also gives the
    /// largest call that it left out.
    fn fill(
        &self,
        engine: &mut Engine,
        start: Timestamp,
        size: i128,
        largest: i128,
    ) -> Option<(Vec<Move>, Vec<Step>, Option<i128>)> {
        let end = match self.window {
            Window::Rolling(span) => start.checked_add(span).ok()?,
            window => {
                window.edges(start, self.search.cast.policy.zone()).map_or(Timestamp::MAX, |(_, end)| end)
            }
        };
        let (mut run, mut moves) = (self.search.start(start), Vec::<Move>::new());
        let (mut sum, mut group, mut smaller) = (0_i128, None, None);
        while moves.len() < CALLS_MAX && (sum <= self.at_most || size < largest) {
            let least = size + i128::from(sum > self.at_most);
            // Budgets only fill while the clock stands, so no call has become larger than the last.
            let again = moves.last().filter(|last| last.at == run.now).or(moves.first());
            let again = again.filter(|it| it.amount >= least).map(|it| it.call.clone());
            let mut made = again.and_then(|call| self.make(engine, &mut run, call, least, &mut group));
            if let Some(first) = moves.first().filter(|first| made.is_none() && first.amount >= least) {
                let mut others = self.under_other_keys(&first.call, moves.len()).into_iter();
                made = others.find_map(|call| self.make(engine, &mut run, call, least, &mut group));
            }
            if made.is_none() {
                self.search.spend(QUESTION)?;
                match self.largest_next(engine, &run, group.as_ref()) {
                    Some((amount, tool)) if amount >= least => {
                        let call = self.call_of(engine, &run, tool, amount, group.as_ref());
                        made = call.and_then(|call| self.make(engine, &mut run, call, least, &mut group));
                    }
                    Some((amount, _)) if amount < size => smaller = smaller.max(Some(amount)),
                    _ => {}
                }
            }
            match (made, run.next_room()) {
                (Some(made), _) => {
                    sum = sum.saturating_add(made.amount);
                    moves.push(made);
                }
                (None, Some(later)) if later < end => run.now = later,
                (None, _) => break,
            }
        }
        Some((moves, run.steps, smaller))
    }

    /// The call with another text in an argument that a budget's key reads. Z3 cannot find these if the key is computed.
    fn under_other_keys(&self, call: &Sketch, count: usize) -> Vec<Sketch> {
        let Some(side) = self.search.cast.side(&call.tool) else { return Vec::new() };
        let is_grouped =
            |read: &&String| self.tools.iter().flat_map(|(_, it)| it.per).any(|key| key.text == **read);
        let reads = side.tool.measures.budget_keys.iter().flatten().flat_map(|key| &key.reads);
        let names = reads.filter(|read| !is_grouped(read)).filter_map(|read| read.strip_prefix("args."));
        let texts = names.filter_map(|name| Some((name, call.args.get(name)?.as_str()?)));
        let others = texts.flat_map(|(name, text)| {
            [format!("{text}{}", count + 1), text.to_uppercase(), format!("{text}{:count$}", "")]
                .map(|other| (name, other))
        });
        let changed = others.filter_map(|(name, other)| {
            let mut call = call.clone();
            *call.args.get_mut(name)? = other.into();
            Some(call)
        });
        changed.collect()
    }

    fn make(
        &self,
        engine: &mut Engine,
        run: &mut Run<'_, 'a>,
        call: Sketch,
        least: i128,
        group: &mut Option<Group>,
    ) -> Option<Move> {
        let made = run.play(engine, &call, &|call, judged| self.adds(call, judged, least, group.as_ref()))?;
        let (own, amount) = self.search.judged(&made, |_, judged| self.measure(&made, judged))??;
        *group = Some(own);
        Some(Move { call, at: run.now, amount: amount? })
    }

    fn replay(&self, engine: &mut Engine, moves: &[Move]) -> Option<Vec<Step>> {
        let (mut run, mut group) = (self.search.start(moves.first()?.at), None);
        for Move { call, at, amount } in moves {
            run.now = *at;
            self.make(engine, &mut run, call.clone(), *amount, &mut group)?;
        }
        Some(run.steps)
    }

    /// The call's group and its amount, if it counts.
    fn measure(&self, call: &Sketch, judged: &Judgement<'_>) -> Option<(Group, Option<i128>)> {
        let (total, _) =
            self.tools.iter().find(|(_, it)| std::ptr::eq(it.scene.side.matrix, judged.matrix()))?;
        let keys = total.per.iter().map(|key| judged.key(key)).collect();
        let amount = judged.evaluator().value(&total.sum.amount).as_number().map(Number::scaled);
        let group = (keys, (self.window == Window::Session).then(|| caller(call)));
        (judged.evaluator().value(&total.sum.when) != Value::Bool(false)).then_some((group, amount))
    }

    fn adds(&self, call: &Sketch, judged: &Judgement<'_>, least: i128, group: Option<&Group>) -> bool {
        self.measure(call, judged)
            .is_some_and(|(own, amount)| group.is_none_or(|group| *group == own) && amount >= Some(least))
    }

    /// The largest amount that a call could now add, or one that is enough alone, and the tool of that call.
    fn largest_next(
        &self,
        engine: &mut Engine,
        run: &Run<'_, 'a>,
        group: Option<&Group>,
    ) -> Option<(i128, &'s Counted<'s, 'a>)> {
        let enough = (self.at_most / Number::SCALE + 1).saturating_mul(Number::SCALE);
        let each = self.tools.iter().rev().filter_map(|(_, tool)| {
            let among = both(&tool.adds, &self.is_open_to(tool, run, group));
            tool.scene.is_possible(engine, &among).ok().filter(|is_possible| *is_possible)?;
            Some((tool.scene.most(engine, &among, &tool.amount).ok()?.unwrap_or(enough).min(enough), tool))
        });
        each.filter(|(amount, _)| *amount > 0).max_by_key(|(amount, _)| *amount)
    }

    /// A call that adds this much, and no more than that, and spends as little as it can.
    fn call_of(
        &self,
        engine: &mut Engine,
        run: &Run<'_, 'a>,
        tool: &Counted<'_, 'a>,
        amount: i128,
        group: Option<&Group>,
    ) -> Option<Sketch> {
        self.search.spend(EXAMPLE)?;
        let scene = tool.scene;
        let wide =
            all([tool.adds.clone(), self.is_open_to(tool, run, group), at_least(&tool.amount, amount)]);
        let spends = scene.side.matrix.budgets.iter().map(|budget| scene.number(&budget.spend));
        let mut narrow = wide.clone();
        for number in [tool.amount.clone()].into_iter().chain(spends) {
            let least = scene.least(engine, &narrow, &number).ok()?;
            narrow = both(&narrow, &not(&at_least(&number, least.max(SMALL_SPEND.min(amount)) + 1)));
        }
        let passes =
            |call: &Sketch| run.place(call, &|call, judged| self.adds(call, judged, amount, group)).is_some();
        [narrow, wide].iter().find_map(|formula| scene.example(engine, formula, passes))
    }

    /// That a call is of the group, and finds the budgets and the clock as they are.
    fn is_open_to(&self, tool: &Counted<'_, 'a>, run: &Run<'_, 'a>, group: Option<&Group>) -> Bool {
        let (scene, space) = (tool.scene, &tool.scene.space);
        let are = |keys: &[Key], values: &[Option<String>]| {
            let pairs = keys.iter().zip(values).filter(|(key, _)| !reads_caller(key));
            all(pairs.filter_map(|(key, value)| {
                Some(scene.has(key, value.as_deref()?))
                    .filter(|_| scene.value(&key.term).is_known().as_bool() != Some(false))
            }))
        };
        let mut parts = vec![scene.is_ordinary(tool.per), space.is_now(run.now.as_second())];
        parts.extend(group.map(|(values, _)| are(tool.per, values)));
        parts.extend(match self.means {
            Means::Signatures => vec![not(&space.tainted)],
            Means::Nothing => {
                space.signers.values().map(|count| count.eq(0)).chain([not(&space.tainted)]).collect()
            }
            Means::Taint => Vec::new(),
        });
        let reads =
            |keys: &[Key], name: &str| keys.iter().any(|key| key.reads.iter().any(|read| read == name));
        let may_change = |name| self.window != Window::Session && !reads(tool.per, name);
        for (budget, keys) in scene.side.tool.budgets.iter().zip(&scene.side.tool.measures.budget_keys) {
            let is_escaped = CALLER
                .iter()
                .any(|name| may_change(name) && (reads(keys, name) || budget.window == Window::Session));
            let uses = run.uses.iter().filter(|((name, _), _)| !is_escaped && *name == budget.name);
            let used = uses.map(|(_, used)| (used, used.at(run.now))).filter(|(_, amount)| *amount > 0);
            let used = used
                .fold(integer(0), |rest, (used, amount)| are(keys, &used.keys).ite(&integer(amount), &rest));
            let own = space.used.get(budget.name.as_str());
            parts.extend(own.map(|own| own.compare(&Scalar::known(used, 1), |a, b| a.eq(b)).yes));
        }
        all(parts)
    }
}

/// The caller is chosen once Z3 has given the rest of a call.
fn reads_caller(key: &Key) -> bool {
    key.reads.iter().any(|read| CALLER.contains(&read.as_str()))
}
