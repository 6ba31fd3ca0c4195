use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Version;

const KIB: u64 = 1024;
const MIB: u64 = 1024 * KIB;
const TIB: u64 = MIB * MIB;
const DAY_S: u64 = 86_400;
const CENTURY_S: u64 = 36_500 * DAY_S;

macro_rules! limits {
    ($($variant:ident $name:literal = $default:expr, $range:expr, $about:literal;)*) => {
        /// A number that the whole cluster agrees on. New ones go at the end.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Limit { $(#[doc = $about] $variant),* }

        impl Limit {
            pub const ALL: &[Limit] = &[$(Limit::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Limit::$variant => $name),* }
            }

            pub fn about(self) -> &'static str {
                match self { $(Limit::$variant => $about),* }
            }

            pub fn default_value(self) -> u64 {
                match self { $(Limit::$variant => $default),* }
            }

            pub fn range(self) -> std::ops::RangeInclusive<u64> {
                match self { $(Limit::$variant => $range),* }
            }
        }
    };
}

limits! {
    RoundsMax "rounds_max" = 3, 0..=u32::MAX as u64, "refusals in a row that get repairs before a halt";
    HaltS "halt_s" = 600, 1..=CENTURY_S, "how long a halt lasts";
    FactsS "facts_s" = DAY_S, 1..=CENTURY_S, "how long a session's facts outlive its last call";
    TaintS "taint_s" = 30 * DAY_S, 1..=CENTURY_S, "how long a session's taint and budgets outlive their last use";
    IdsS "ids_s" = 3600, 120..=CENTURY_S, "how long a call's id is kept";
    IdsMax "ids_max" = 100_000, 1..=100_000_000, "ids kept, beyond those of the last two minutes";
    AgentSessionsMax "agent_sessions_max" = 100_000, 1..=10_000_000, "an agent's sessions that hold any state";
    AgentHoldsMax "agent_holds_max" = 1000, 1..=1_000_000, "an agent's open holds";
    BudgetKeysMax "budget_keys_max" = 1_000_000, 1..=100_000_000, "keys in use in one budget";
    SessionToolsMax "session_tools_max" = 1000, 1..=1_000_000, "tools with a count of refusals in one session";
    SessionFactsBytes "session_facts_bytes" = 4 * MIB, KIB..=64 * MIB, "a session's remembered facts";
    ArgsBytes "args_bytes" = MIB, 2..=4 * MIB, "a call's arguments, and its context";
    ResultBytes "result_bytes" = 8 * MIB, 2..=32 * MIB, "a reported result";
    NameBytes "name_bytes" = 256, 64..=4 * KIB, "an id, a session's name or a tool's name";
    JsonDepth "json_depth" = 64, 2..=100, "nesting in arguments, context and results";
    PolicyBytes "policy_bytes" = 4 * MIB, KIB..=16 * MIB, "a policy with its schema files";
    PolicyRules "policy_rules" = 10_000, 1..=100_000, "a policy's rules";
    EvalSteps "eval_steps" = 1_000_000, 100..=1_000_000_000, "steps in evaluating one call";
    SolverTimeoutMs "solver_timeout_ms" = 100, 1..=60_000, "Z3's time on one call";
    DecisionTimeoutMs "decision_timeout_ms" = 5000, 100..=60_000, "a decision, retries included";
    VersionMin "version_min" = 1, 1..=Version::LATEST.number(), "the cluster's version, which every node must know";
    AgentBytes "agent_bytes" = 512 * MIB, 64 * KIB..=TIB, "an agent's sessions, holds and kept arguments";
    StateBytes "state_bytes" = 2048 * MIB, MIB..=TIB, "the same for all agents together";
    ClockStepS "clock_step_s" = 3 * DAY_S, 60..=CENTURY_S, "a step of the clocks that is believed";
    ClockGapS "clock_gap_s" = 90 * DAY_S, 60..=CENTURY_S, "a time that all nodes were stopped for that is believed";
    AdminsRequired "admins_required" = 1, 1..=9, "administrators who must sign an administrative change";
    SegmentBytes "segment_bytes" = 64 * MIB, 64 * KIB..=1024 * MIB, "a segment of the archive, before it is compressed";
    LocalBytes "local_bytes" = 1024 * MIB, 0..=1024 * TIB, "the newest records that a node keeps, if there is an archive";
    ArgsDetached "args_detached" = 0, 0..=1, "1 keeps arguments and reasons beside the journal, where they can be erased";
    TextsS "texts_s" = 90 * DAY_S, 1..=CENTURY_S, "how long detached texts are kept";
}

impl Limit {
    /// The first version that has it.
    pub fn since(self) -> Version {
        if self <= Limit::VersionMin { Version::V1 } else { Version::V2 }
    }

    pub fn named(name: &str) -> Option<Limit> {
        Limit::ALL.iter().copied().find(|limit| limit.name() == name)
    }
}

/// The value of each [`Limit`]; one that was never set has its default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings(BTreeMap<Limit, u64>);

impl Settings {
    /// What a new cluster starts with.
    pub fn latest() -> Settings {
        Settings::default().at(Version::LATEST)
    }

    /// These settings in a cluster of that version. Each limit is spelled out, so that a later default changes no
    /// running cluster.
    pub fn at(&self, version: Version) -> Settings {
        let known = Limit::ALL.iter().filter(|limit| limit.since() <= version);
        let values = known.map(|limit| (*limit, self.value(*limit)));
        Settings(values.chain([(Limit::VersionMin, version.number())]).collect())
    }

    pub fn version(&self) -> Version {
        Version::numbered(self.value(Limit::VersionMin)).unwrap_or(Version::LATEST)
    }

    /// The limits that its version has, by name.
    pub fn named(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let known = Limit::ALL.iter().filter(|limit| limit.since() <= self.version());
        known.map(|limit| (limit.name(), self.value(*limit)))
    }

    pub fn value(&self, limit: Limit) -> u64 {
        self.0.get(&limit).copied().unwrap_or_else(|| limit.default_value())
    }

    pub fn size(&self, limit: Limit) -> usize {
        usize::try_from(self.value(limit)).unwrap_or(usize::MAX)
    }

    pub fn set(&mut self, limit: Limit, value: u64) -> Result<(), String> {
        let range = limit.range();
        if !range.contains(&value) {
            return Err(format!("{} must be from {} to {}", limit.name(), range.start(), range.end()));
        }
        self.0.insert(limit, value);
        Ok(())
    }

    pub fn set_named(&mut self, name: &str, value: u64) -> Result<(), String> {
        let limit =
            Limit::named(name).ok_or_else(|| format!("{name:?} is no limit; `mitr settings` lists them"))?;
        self.set(limit, value)
    }

    pub fn seconds(&self, limit: Limit) -> Duration {
        Duration::from_secs(self.value(limit))
    }

    pub fn millis(&self, limit: Limit) -> Duration {
        Duration::from_millis(self.value(limit))
    }

    pub fn rounds_max(&self) -> u32 {
        u32::try_from(self.value(Limit::RoundsMax)).unwrap_or(u32::MAX)
    }
}
