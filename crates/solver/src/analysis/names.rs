//! Splits all tool names into the sets that two policies each treat alike.

use std::collections::{BTreeSet, HashSet, VecDeque};

use mitr_policy::{Policy, Tool, glob};

/// Globs can overlap in exponentially many ways.
const STATES_MAX: usize = 20_000;

/// One name, or all the names that fall to the same globs.
pub(super) struct Name {
    /// For people.
    pub(super) label: String,
    pub(super) example: String,
    pub(super) is_exact: bool,
}

/// Names, and the tool that each policy has for them.
pub(super) struct Region<'a> {
    pub(super) name: Name,
    pub(super) tools: [Option<&'a Tool>; 2],
}

impl Name {
    pub(super) fn of(policy: &Policy, tool: &Tool) -> Self {
        let label = policy.matrix_of(tool).name.clone();
        let is_its_own = |name: &String| policy.tool(name).is_some_and(|found| found.index == tool.index);
        let mut examples = ["x", "q", "0", "_"].into_iter().map(|filler| label.replace(['*', '?'], filler));
        let example = examples.find(is_its_own).unwrap_or_else(|| label.clone());
        Self { is_exact: !glob::is_glob(&label), label, example }
    }
}

/// Every region, and whether they are all there.
pub(super) fn regions(policies: [&Policy; 2]) -> (Vec<Region<'_>>, bool) {
    let [old, new] = policies;
    let mut exact = HashSet::new();
    let mut regions = Vec::new();
    for (policy, tool) in
        [new, old].into_iter().flat_map(|policy| policy.tools().iter().map(move |tool| (policy, tool)))
    {
        let own = Some(policy.matrix_of(tool).name.as_str()).filter(|name| !glob::is_glob(name));
        for name in own
            .into_iter()
            .chain(tool.imported_names().collect::<BTreeSet<_>>())
            .filter(|name| exact.insert(*name))
        {
            let tools = policies.map(|policy| policy.tool(name));
            regions.push(Region {
                name: Name { label: name.into(), example: name.into(), is_exact: true },
                tools,
            });
        }
    }
    let [old_globs, new_globs] = policies.map(globs);
    let patterns = |globs: &[(&str, &Tool)]| {
        globs.iter().map(|(pattern, _)| pattern.chars().collect()).collect::<Vec<_>>()
    };
    if patterns(&old_globs) == patterns(&new_globs) && old.is_shadow() == new.is_shadow() {
        let pairs = old_globs.iter().zip(&new_globs);
        regions.extend(
            pairs.map(|((_, was), (_, is))| Region {
                name: Name::of(new, is),
                tools: [Some(*was), Some(*is)],
            }),
        );
        return (regions, true);
    }
    let mut met = HashSet::new();
    let is_complete = explore(&[patterns(&old_globs), patterns(&new_globs)].concat(), &exact, |example| {
        let tools = policies.map(|policy| policy.tool(example));
        if met.insert(tools.map(|tool| tool.map(|tool| tool.index))) {
            let [was, is] = tools;
            let label =
                match (was.map(|tool| &old.matrix_of(tool).name), is.map(|tool| &new.matrix_of(tool).name)) {
                    (Some(was), Some(is)) if was != is => format!("{is} (was {was})"),
                    (was, is) => is.or(was).map_or("(any other tool)", String::as_str).to_owned(),
                };
            regions.push(Region { name: Name { label, example: example.into(), is_exact: false }, tools });
        }
    });
    (regions, is_complete)
}

fn globs(policy: &Policy) -> Vec<(&str, &Tool)> {
    let named = policy.tools().iter().map(|tool| (policy.matrix_of(tool).name.as_str(), tool));
    named.filter(|(name, _)| glob::is_glob(name)).collect()
}

/// Visits a name that is not `exact` for each set of patterns that one can match, by running them all as one
/// automaton. False if it had too many states.
fn explore(patterns: &[Vec<char>], exact: &HashSet<&str>, mut visit: impl FnMut(&str)) -> bool {
    // Each state lists patterns, and how much of each is matched.
    let advance = |state: &[(usize, usize)], next: Option<char>| {
        let mut after = BTreeSet::new();
        for (index, at) in state {
            let mut rest = patterns.get(*index).into_iter().flatten().skip(*at).peekable();
            let matched = match (rest.peek(), next) {
                (Some('*'), _) | (_, None) => *at,
                (Some(wanted), Some(next)) if **wanted == next || **wanted == '?' => {
                    rest.next().map_or(*at, |_| at + 1)
                }
                _ => continue,
            };
            after.extend(
                (0..=rest.take_while(|wanted| **wanted == '*').count())
                    .map(|skipped| (*index, matched + skipped)),
            );
        }
        after.into_iter().collect::<Vec<_>>()
    };
    let used: HashSet<_> =
        patterns.iter().flatten().copied().chain(exact.iter().flat_map(|name| name.chars())).collect();
    let other =
        ('x'..='z').chain('0'..=char::MAX).find(|other| other.is_alphanumeric() && !used.contains(other));
    let prefixes: HashSet<_> = exact
        .iter()
        .flat_map(|name| (0..=name.len()).filter_map(|end| name.get(..end)))
        .chain([""])
        .collect();
    let start: Vec<_> = (0..patterns.len()).map(|index| (index, 0)).collect();
    let mut pending = VecDeque::from([(String::new(), advance(&start, None))]);
    let mut met = HashSet::new();
    while let Some((name, state)) = pending.pop_front() {
        if !name.is_empty() && !exact.contains(name.as_str()) {
            visit(&name);
        }
        let wanted = state.iter().filter_map(|(index, at)| patterns.get(*index)?.get(*at).copied());
        let wanted: BTreeSet<_> = wanted.filter(|wanted| !matches!(wanted, '*' | '?')).collect();
        for next in other.into_iter().chain(wanted) {
            let (name, state) = (format!("{name}{next}"), advance(&state, Some(next)));
            // A name that may yet become an exact one cannot stand for the others in its state.
            if prefixes.contains(name.as_str()) || met.insert(state.clone()) {
                pending.push_back((name, state));
            }
        }
        if met.len() > STATES_MAX {
            return false;
        }
    }
    true
}
