//! A policy that is ready to decide calls.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use mitr_format::record::PolicyChange;
use mitr_format::{
    Caller, Compiled, Decided, Digest, Hold, Limit, Proof, Settings, StoredPolicy, Tier, Time, Verdict,
    Version,
};
use mitr_policy::matrix::Source;
use mitr_policy::{Bundle, Diagnostics, Limits, Policy, Tool, vouched_kind};
use parking_lot::{Mutex, RwLock};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value as Json, json};
use sha2::{Digest as _, Sha256};

use crate::Error;
use crate::guarded_view::timestamp;
use crate::request::{DEPTH_MAX, object};

/// A call cites no proof further back in the journal than this, so that a replay can check it with bounded memory.
const CITED_RECORDS_MAX: u64 = 100_000;
/// The proof cache keeps between this many proofs and twice as many.
const PROOFS_KEPT: usize = 50_000;
const ATTRIBUTE_SETS_MAX: usize = 10_000;
/// Tools above this tier act, so a refusal suggests them only if no reading tool teaches the same.
const READING_TIER_MAX: Tier = Tier::R2;

/// What the engine needs of a decision beside its outcome.
#[derive(Clone, Copy, Default)]
pub struct Ticket {
    /// The evaluator and Z3 disagreed, so the call was refused.
    pub disagreed: bool,
    pub(crate) proof_key: Option<Digest>,
}

pub struct Loaded {
    policy: Policy,
    /// For each collection, the tools to call first.
    teachers: BTreeMap<String, Vec<String>>,
    /// For each tool, whether its calls look for a hold.
    may_be_held: Vec<bool>,
    /// The `seq` of each proved call: the newer ones, and the older.
    proofs: Mutex<[HashMap<Digest, u64>; 2]>,
    /// Agents' attributes by their text, so that a call need not parse them.
    attributes: RwLock<HashMap<String, Arc<Json>>>,
}

impl Loaded {
    /// Compiles a policy within the cluster's limits, and proves its guarantees.
    pub fn new(bundle: Bundle, settings: &Settings) -> Result<Self, Diagnostics> {
        let limits = Limits {
            policy_bytes: settings.size(Limit::PolicyBytes),
            rules: settings.size(Limit::PolicyRules),
            ..Limits::default()
        };
        let policy = Policy::compile_within(&bundle, limits)?;
        mitr_solver::require_guarantees(&policy)?;
        Ok(policy.into())
    }

    /// A policy that the cluster has accepted, whose guarantees were proved then. It must compile as it did then.
    pub fn from_stored(stored: &StoredPolicy, accepted: Compiled) -> Result<Self, Error> {
        let policy = Policy::compile_within(&Self::bundle_of(stored)?, Limits::NONE);
        let loaded = Self::from(policy.map_err(|errors| Error::BadPolicy(errors.to_string()))?);
        let now = compiled(loaded.policy.language(), &loaded.matrix_json());
        match now == accepted {
            true => Ok(loaded),
            false => Err(Error::BadPolicy(format!(
                "it was accepted as language {} with the matrix {}, and this release makes language {} and {} of it",
                accepted.language,
                hex::encode(accepted.matrix_sha256),
                now.language,
                hex::encode(now.matrix_sha256),
            ))),
        }
    }

    pub fn bundle_of(stored: &StoredPolicy) -> Result<Bundle, Error> {
        serde_json::from_str(&stored.bundle).map_err(|error| Error::BadPolicy(error.to_string()))
    }

    /// What a policy compiled to, by its record. Those of version 1 hold only the matrix.
    pub fn compiled_in(record: &PolicyChange) -> Compiled {
        record.compiled.unwrap_or_else(|| compiled(1, &record.matrix))
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// The policy as a cluster of this version stores and records it.
    pub fn stored(&self, version: Version) -> (StoredPolicy, PolicyChange) {
        let (policy, bundle, matrix) = (&self.policy, self.policy.bundle(), self.matrix_json());
        let (name, hash) = (policy.name().to_owned(), policy.hash().to_owned());
        let compiled = (version > Version::V1).then(|| compiled(policy.language(), &matrix));
        let (source, schemas) = (bundle.source.clone(), bundle.schemas.clone());
        let held_keys = policy.demands_held_keys();
        let stored = StoredPolicy {
            name: name.clone(),
            hash: hash.clone(),
            bundle: json!(bundle).to_string(),
            compiled,
            held_keys,
        };
        (
            stored,
            PolicyChange {
                name,
                hash,
                shadow: policy.is_shadow(),
                matrix,
                source,
                schemas,
                compiled,
                held_keys,
            },
        )
    }

    fn matrix_json(&self) -> Box<RawValue> {
        to_raw_value(self.policy.matrix()).unwrap_or_default()
    }

    /// Whether a new agent's attributes pass the policy's schemas. One that it does not declare is left alone.
    pub fn check_attrs(&self, attrs: &str) -> Result<(), Error> {
        let faults = self.policy.agent().faults(&object("attrs", attrs, DEPTH_MAX)?);
        let reasons: Vec<_> =
            faults.iter().map(|fault| format!("attrs.{}{}", fault.field, fault.problem)).collect();
        match reasons.is_empty() {
            true => Ok(()),
            false => Err(Error::Malformed(format!(
                "the policy does not take these attributes: {}",
                reasons.join("; ")
            ))),
        }
    }

    /// `agent` is the one whose call is held. A tool that the policy no longer names can be signed by nobody.
    pub fn may_sign(&self, signer: &Caller, hold: &Hold, agent: &Caller, now: Time) -> bool {
        let allowed = || {
            let read = |text: &str| object("", text, DEPTH_MAX).ok();
            let (args, context, attributes) =
                (read(&hold.call.args)?, read(&hold.call.context)?, read(&agent.attrs)?);
            let mut described = read(&signer.attrs)?;
            described.as_object_mut()?.insert("id".into(), signer.name.as_str().into());
            let call = mitr_policy::Call::of(&hold.tool, &args);
            let call = mitr_policy::Call {
                context: &context,
                agent: &agent.name,
                attributes: &attributes,
                now: timestamp(now),
                ..call
            };
            Some(self.policy.may_sign(self.policy.tool(&hold.tool)?, call, &described))
        };
        allowed() == Some(true)
    }

    /// Lets later calls with the same facts cite this one's proof.
    pub fn committed(&self, ticket: Ticket, decided: &Decided) {
        let is_proved =
            decided.verdict == Verdict::Allow && decided.proof == Proof::Unsat && !decided.repeated;
        let Some(key) = ticket.proof_key.filter(|_| is_proved) else { return };
        let [newer, older] = &mut *self.proofs.lock();
        if newer.len() >= PROOFS_KEPT {
            *older = std::mem::take(newer);
        }
        newer.insert(key, decided.receipt.seq);
    }

    pub(crate) fn proved_at(&self, key: &Digest, records: u64) -> Option<u64> {
        let seq = self.proofs.lock().iter().find_map(|proofs| proofs.get(key).copied());
        seq.filter(|seq| seq + CITED_RECORDS_MAX > records)
    }

    pub(crate) fn attributes(&self, agent: &Caller) -> Result<Arc<Json>, Error> {
        if let Some(known) = self.attributes.read().get(&agent.attrs) {
            return Ok(known.clone());
        }
        let parsed = Arc::new(object("attrs", &agent.attrs, DEPTH_MAX)?);
        let mut known = self.attributes.write();
        if known.len() >= ATTRIBUTE_SETS_MAX {
            known.clear();
        }
        known.insert(agent.attrs.clone(), parsed.clone());
        Ok(parsed)
    }

    pub(crate) fn teachers(&self, collection: &str) -> &[String] {
        self.teachers.get(collection).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn may_be_held(&self, tool: &Tool) -> bool {
        self.may_be_held.get(tool.index) != Some(&false)
    }
}

fn compiled(language: u32, matrix: &RawValue) -> Compiled {
    Compiled { language, matrix_sha256: Sha256::digest(matrix.get()).into() }
}

/// Takes the policy as it is, with no proof of its guarantees.
impl From<Policy> for Loaded {
    fn from(policy: Policy) -> Self {
        let mut feeders = BTreeMap::<&str, Vec<_>>::new();
        for tool in policy.tools() {
            // In a tainted session only a tool with targets can vouch.
            tool.feeds()
                .into_iter()
                .filter(|collection| vouched_kind(collection).is_none() || tool.has_targets())
                .for_each(|collection| feeders.entry(collection).or_default().push(policy.matrix_of(tool)));
        }
        let teachers = feeders.into_iter().map(|(collection, mut tools)| {
            if tools.iter().any(|tool| tool.highest_tier() <= READING_TIER_MAX) {
                tools.retain(|tool| tool.highest_tier() <= READING_TIER_MAX);
            }
            (collection.to_owned(), tools.iter().map(|tool| tool.name.clone()).collect())
        });
        let counts_signers = |source: &Source| match source {
            Source::Opaque { reads, .. } => reads.iter().any(|read| read == "signed"),
            source => matches!(source, Source::Signed(_)),
        };
        let tools = policy.matrix().tools.iter();
        let may_be_held = tools.map(|tool| {
            // A hold may be one that an earlier policy asked for.
            tool.highest_tier() >= Tier::HELD || tool.facts.iter().any(|fact| counts_signers(&fact.source))
        });
        let (teachers, may_be_held) = (teachers.collect(), may_be_held.collect());
        Self { policy, teachers, may_be_held, proofs: Mutex::default(), attributes: RwLock::default() }
    }
}
