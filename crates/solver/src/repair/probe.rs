//! Tries values of the arguments on the caller, for rules that Z3 cannot see into.

use mitr_policy::matrix::{Evaluator, Term};
use serde_json::{Map, Value as Json};

use super::FailedCase;
use super::axis::Axis;
use super::change::Trial;
use super::search::{GaveUp, Point, Search};

/// This many positions on each side are all tried. Further out the gaps double.
const SCANNED: i128 = 32;
/// When two arguments move together, this many on each side are tried for the second.
const SCANNED_IN_PAIRS: i128 = 4;

/// From so many thresholds that do not pass, further ones are sought.
const ROOTS_FOLLOWED: usize = 6;

pub(super) type Comparison<'a> = (&'a Term, &'a Term);

/// Moves some of a call's arguments, and has the caller decide it.
pub(super) struct Probe<'a> {
    pub(super) refusal: &'a FailedCase<'a>,
    pub(super) axes: &'a [&'a Axis<'a>],
    pub(super) comparisons: Vec<Comparison<'a>>,
    pub(super) decide: &'a mut dyn FnMut(&Map<String, Json>) -> Trial,
}

impl<'a> Probe<'a> {
    pub(super) fn arguments(&self, point: &[i128]) -> Option<Map<String, Json>> {
        self.axes
            .iter()
            .zip(point)
            .map(|(axis, position)| Some((axis.name.into(), axis.json(*position)?)))
            .collect()
    }

    pub(super) fn passes(&mut self, point: &[i128]) -> bool {
        self.trial(point).is_some_and(|trial| trial.passes)
    }

    /// The nearest passing point that lies on a threshold of a failed rule or of the schema.
    ///
    /// A rule that passes now may fail once the failed ones are met. `others` has the comparisons of such rules.
    pub(super) fn on_threshold(
        &mut self,
        search: &Search<'_>,
        others: impl FnOnce() -> Vec<Comparison<'a>>,
    ) -> Result<Option<Point>, GaveUp> {
        let [axis] = self.axes else { return Ok(None) };
        let (landmarks, roots) = (axis.landmarks(), self.roots(&[axis.origin], 0, &self.comparisons.clone()));
        let mut found = self.first_passing([&*landmarks, &*roots].concat(), axis, search)?;
        if found.is_none_or(|position| !roots.contains(&position)) {
            let others = others();
            let further = roots.iter().take(ROOTS_FOLLOWED).flat_map(|root| self.roots(&[*root], 0, &others));
            let further = further.chain(found).collect();
            found = self.first_passing(further, axis, search)?;
        }
        Ok(found.map(|position| vec![position]))
    }

    fn first_passing(
        &mut self,
        mut positions: Vec<i128>,
        axis: &Axis<'_>,
        search: &Search<'_>,
    ) -> Result<Option<i128>, GaveUp> {
        positions.retain(|position| axis.range.contains(position));
        positions.sort_by_key(|position| axis.rank(*position));
        positions.dedup();
        for position in positions {
            search.in_time()?;
            if self.passes(&[position]) {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }

    /// The nearest passing point that is found from `start`, before which none can pass.
    pub(super) fn search(&mut self, start: &[i128], search: &Search<'_>) -> Result<Option<Point>, GaveUp> {
        let (axes, alone) = (self.axes, self.settle(start, search)?);
        let ranks =
            |point: &Point| axes.iter().zip(point).map(|(axis, at)| axis.rank(*at)).collect::<Vec<_>>();
        let together = self.in_pairs(start, alone.as_deref(), search);
        let together = together.map(|point| self.settle(&point, search).ok().flatten().unwrap_or(point));
        Ok(alone.into_iter().chain(together).min_by_key(ranks))
    }

    /// A passing point that differs from `start` in two arguments, and is nearer than `best` in the first of them.
    /// Moving one at a time cannot find it if each alone leaves some rule failing.
    fn in_pairs(&mut self, start: &[i128], best: Option<&[i128]>, search: &Search<'_>) -> Option<Point> {
        let axes = self.axes;
        for (first, axis) in axes.iter().enumerate().take(axes.len() - 1) {
            let to_beat = best.and_then(|best| best.get(first)).map_or(i128::MAX, |at| axis.rank(*at));
            let positions = self.samples(start, first, axis, 0..SCANNED / 2);
            for position in positions.into_iter().take_while(|at| axis.rank(*at) < to_beat) {
                let from = moved(start, first, position);
                for (second, other) in axes.iter().enumerate().skip(first + 1) {
                    search.in_time().ok()?;
                    let samples = self.samples(&from, second, other, 0..SCANNED_IN_PAIRS).into_iter();
                    let found = samples.map(|at| moved(&from, second, at)).find(|point| self.passes(point));
                    if found.is_some() {
                        return found;
                    }
                }
            }
        }
        None
    }

    /// The thresholds, and the positions at these distances from the argument, from `from` and from zero. The
    /// nearest come first.
    fn samples(
        &mut self,
        from: &[i128],
        index: usize,
        axis: &Axis<'_>,
        gaps: impl Iterator<Item = i128>,
    ) -> Vec<i128> {
        let mut samples = self.thresholds(from, index, axis);
        let centres = [axis.origin, from.get(index).copied().unwrap_or(0), 0];
        samples.extend(
            gaps.flat_map(|gap| centres.map(|at| [at.saturating_sub(gap), at.saturating_add(gap)])).flatten(),
        );
        samples.retain(|position| axis.range.contains(position));
        samples.sort_by_key(|position| axis.rank(*position));
        samples.dedup();
        samples
    }

    /// A passing point found from `start`, none of whose arguments was seen to pass any nearer.
    fn settle(&mut self, start: &[i128], search: &Search<'_>) -> Result<Option<Point>, GaveUp> {
        let mut best: Option<Point> = None;
        loop {
            let before = best.clone();
            for (index, axis) in self.axes.iter().enumerate().rev() {
                let from = best.as_deref().unwrap_or(start);
                let Some(position) = self.nearest(from, index, axis, search)? else { continue };
                let held = best.as_ref().and_then(|best| best.get(index));
                if held.is_none_or(|held| axis.rank(position) < axis.rank(*held)) {
                    best = Some(moved(from, index, position));
                }
            }
            if best == before || self.axes.len() == 1 {
                return Ok(best);
            }
        }
    }

    /// The nearest passing position along one axis: the first among ever sparser samples, then
    /// bisection back towards the origin, on both sides.
    fn nearest(
        &mut self,
        from: &[i128],
        index: usize,
        axis: &Axis<'_>,
        search: &Search<'_>,
    ) -> Result<Option<i128>, GaveUp> {
        let samples = self.samples(from, index, axis, (0..SCANNED).chain((5..126).map(|power| 1 << power)));
        // The furthest position known to fail, below the origin and above it.
        let (mut below, mut above) = (axis.origin, axis.origin);
        for sample in samples {
            search.in_time()?;
            let (own, other) = if sample < axis.origin { (&mut below, above) } else { (&mut above, below) };
            if !self.passes(&moved(from, index, sample)) {
                *own = sample;
                continue;
            }
            let found = self.bisect(from, index, *own, sample);
            let mirrored = axis.position(axis.rank(found) - 1).clamp(*axis.range.start(), *axis.range.end());
            let beaten = axis.rank(mirrored) < axis.rank(found) && self.passes(&moved(from, index, mirrored));
            return Ok(Some(if beaten { self.bisect(from, index, other, mirrored) } else { found }));
        }
        Ok(None)
    }

    /// A passing position next to a failing one, between these two.
    fn bisect(&mut self, from: &[i128], index: usize, mut failing: i128, mut passing: i128) -> i128 {
        while (passing - failing).abs() > 1 {
            let middle = failing + (passing - failing) / 2;
            if self.passes(&moved(from, index, middle)) {
                passing = middle;
            } else {
                failing = middle;
            }
        }
        passing
    }

    /// The schema's landmarks, and the roots as seen from the argument as sent.
    fn thresholds(&mut self, from: &[i128], index: usize, axis: &Axis<'_>) -> Vec<i128> {
        [axis.landmarks(), self.roots(&moved(from, index, axis.origin), index, &self.comparisons.clone())]
            .concat()
    }

    /// The positions around which a comparison would turn if it were linear in the argument. Two trials give each
    /// slope, so this sees through a product too.
    fn roots(&mut self, from: &[i128], index: usize, comparisons: &[Comparison<'a>]) -> Vec<i128> {
        let at = from.get(index).copied().unwrap_or(0);
        let (here, before) = (self.trial(from), self.trial(&moved(from, index, at.saturating_sub(1))));
        let Some((here, before)) = here.zip(before) else { return Vec::new() };
        let gap = |trial: &Trial, (a, b): (&Term, &Term)| {
            let evaluator = Evaluator::new(self.refusal.case.matrix, self.refusal.tool, &trial.facts);
            Some(evaluator.value(a).as_number()?.checked_sub(evaluator.value(b).as_number()?)?.scaled())
        };
        let roots = comparisons.iter().filter_map(|comparison| {
            let gap_here = gap(&here, *comparison)?;
            let slope = gap_here.checked_sub(gap(&before, *comparison)?)?;
            at.checked_sub(gap_here.checked_div(slope)?)
        });
        roots.flat_map(|root| [root.saturating_sub(1), root, root.saturating_add(1)]).collect()
    }

    pub(super) fn trial(&mut self, point: &[i128]) -> Option<Trial> {
        let arguments = self.arguments(point)?;
        Some((self.decide)(&arguments))
    }
}

fn moved(point: &[i128], index: usize, position: i128) -> Point {
    point.iter().enumerate().map(|(at, own)| if at == index { position } else { *own }).collect()
}
