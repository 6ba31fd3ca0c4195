//! The ways to mend a refused call, as repairs and in words. In words, each way covers all the failed rules.

use std::collections::BTreeSet;

use jiff::Timestamp;
use mitr_format::Needs;
use serde_json::{Map, Value as Json, json};

#[derive(Default)]
pub(crate) struct Ways {
    pub(crate) change: Option<Map<String, Json>>,
    pub(crate) change_and_queue: Option<(Map<String, Json>, Needs)>,
    /// One tool of each set.
    pub(crate) call_first: BTreeSet<BTreeSet<String>>,
    /// The tools whose last result taught nothing.
    pub(crate) tried: BTreeSet<String>,
    pub(crate) supply: BTreeSet<String>,
    pub(crate) wait_until: Option<Timestamp>,
    pub(crate) then: Then,
    /// Whether another try could pass. If not, `call_first` and `supply` are left out.
    pub(crate) is_open: bool,
}

/// What is left to do after the first calls, the missing arguments and the wait.
#[derive(Default)]
pub(crate) enum Then {
    #[default]
    Retry,
    Queue(Needs),
    /// These rules would still fail.
    Mend(Vec<String>),
}

impl Ways {
    pub(crate) fn repairs(&self) -> Vec<Json> {
        let tools: BTreeSet<_> = self.call_first.iter().flatten().collect();
        let repairs = [
            self.change.as_ref().map(|change| json!({"kind": "change", "args": change})),
            (self.is_open && !tools.is_empty()).then(|| json!({"kind": "call_first", "tools": tools})),
            (self.is_open && !self.supply.is_empty()).then(|| json!({"kind": "supply", "args": self.supply})),
            self.wait_until.map(|until| json!({"kind": "wait", "until": until})),
        ];
        repairs.into_iter().flatten().collect()
    }

    pub(crate) fn sentences(&self) -> Vec<String> {
        let send =
            |change| format!("Send {} instead, if that still does what the user wants", assignments(change));
        let changed = self.change.as_ref().map(|change| send(change) + ".");
        let queued = self
            .change_and_queue
            .as_ref()
            .map(|(change, needs)| format!("{}, {}", send(change), queue(needs)));
        [changed, queued, self.steps()].into_iter().flatten().collect()
    }

    fn steps(&self) -> Option<String> {
        let listed =
            |names: Vec<String>, joint: &str| Some(names.join(joint)).filter(|text| !text.is_empty());
        let tool = |name: &String| match self.tried.contains(name) {
            true => format!("{name} with other arguments"),
            false => name.clone(),
        };
        // A tool that alone teaches one collection settles each choice that it is in.
        let is_needed =
            |tools: &&BTreeSet<String>| !self.call_first.iter().any(|it| it != *tools && it.is_subset(tools));
        let choices = self
            .call_first
            .iter()
            .filter(is_needed)
            .filter_map(|tools| listed(tools.iter().map(tool).collect(), " or "));
        let steps = [
            listed(choices.collect(), ", and ").map(|tools| format!("call {tools}")),
            listed(self.supply.iter().cloned().collect(), " and ")
                .map(|names| format!("supply a valid {names}")),
            self.wait_until.map(|until| format!("wait until {until}, when the budget has room")),
        ];
        let steps = listed(steps.into_iter().flatten().collect(), ", then ").filter(|_| self.is_open)?;
        Some(match &self.then {
            Then::Retry => format!("First {steps}, then try again."),
            Then::Queue(needs) => format!("First {steps}, {}", queue(needs)),
            Then::Mend(rules) => {
                format!("First {steps}, then send a call that also meets {}.", rules.join(" and "))
            }
        })
    }
}

fn queue(needs: &Needs) -> String {
    format!("then queue the call; it needs {}.", signatures(needs))
}

pub(crate) fn assignments(values: &Map<String, Json>) -> String {
    let shown = |(name, value): (&String, &Json)| {
        if value.is_null() { format!("{name} unknown") } else { format!("{name} = {value}") }
    };
    values.iter().map(shown).collect::<Vec<_>>().join(", ")
}

pub(crate) fn signatures(needs: &Needs) -> String {
    let shown = |(role, count): (&String, &u32)| {
        let noun = if *count == 1 { "signature" } else { "signatures" };
        if role == Needs::ANY_ROLE {
            format!("{count} {noun} of any role")
        } else {
            format!("{count} {role} {noun}")
        }
    };
    needs.0.iter().map(shown).collect::<Vec<_>>().join(" and ")
}
