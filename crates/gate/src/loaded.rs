//! A policy that is ready to decide calls.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use mitr_format::Tier;
use mitr_policy::matrix::Source;
use mitr_policy::{Bundle, Diagnostics, Limits, Policy, Tool};
use mitr_state::{Caller, Decided, Digest, Hold, Limit, Proof, Settings, StoredPolicy, Time, Verdict};
use parking_lot::{Mutex, RwLock};
use serde_json::{Value as Json, json};

use crate::request::{DEPTH_MAX, object};
use crate::sight::timestamp;
use crate::{Error, Ticket};

/// The proof cache keeps between this many proofs and twice as many.
const PROOFS_KEPT: usize = 50_000;
const ATTRIBUTE_SETS_MAX: usize = 10_000;
/// Tools above this tier act, so a refusal suggests them only if no reading tool teaches the same.
const READING_TIER_MAX: Tier = Tier::R2;
/// From this tier up a call may have a hold, even one that an earlier policy asked for.
const QUEUE_TIER: Tier = Tier::HELD;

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
        };
        let policy = Policy::compile_within(&bundle, limits)?;
        mitr_solver::require_guarantees(&policy)?;
        Ok(policy.into())
    }

    /// A policy that the cluster has accepted, whose guarantees were proved then.
    pub fn from_stored(stored: &StoredPolicy) -> Result<Self, Error> {
        let bundle =
            serde_json::from_str(&stored.bundle).map_err(|error| Error::BadPolicy(error.to_string()))?;
        let policy = Policy::compile_within(&bundle, Limits::NONE);
        Ok(policy.map_err(|errors| Error::BadPolicy(errors.to_string()))?.into())
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    pub fn stored(&self) -> StoredPolicy {
        let (name, hash) = (self.policy.name().to_owned(), self.policy.hash().to_owned());
        StoredPolicy { name, hash, bundle: json!(self.policy.bundle()).to_string() }
    }

    /// The fields of its `policy` record.
    pub fn record(&self) -> String {
        let (policy, bundle) = (&self.policy, self.policy.bundle());
        let matrix = serde_json::to_string(policy.matrix()).unwrap_or_default();
        let mut fields = format!(
            r#""name":{},"hash":"{}","shadow":{},"matrix":{matrix},"source":{}"#,
            json!(policy.name()),
            policy.hash(),
            policy.is_shadow(),
            json!(bundle.source),
        );
        if !bundle.schemas.is_empty() {
            fields += &format!(r#","schemas":{}"#, json!(bundle.schemas));
        }
        fields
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
        newer.entry(key).or_insert(decided.receipt.seq);
    }

    pub(crate) fn proved_at(&self, key: &Digest) -> Option<u64> {
        self.proofs.lock().iter().find_map(|proofs| proofs.get(key).copied())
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

/// Takes the policy as it is, with no proof of its guarantees.
impl From<Policy> for Loaded {
    fn from(policy: Policy) -> Self {
        let mut feeders = BTreeMap::<&str, Vec<_>>::new();
        for tool in policy.tools() {
            tool.feeds()
                .into_iter()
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
            tool.highest_tier() >= QUEUE_TIER || tool.facts.iter().any(|fact| counts_signers(&fact.source))
        });
        let (teachers, may_be_held) = (teachers.collect(), may_be_held.collect());
        Self { policy, teachers, may_be_held, proofs: Mutex::default(), attributes: RwLock::default() }
    }
}
