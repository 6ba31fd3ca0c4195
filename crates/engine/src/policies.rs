//! The active policy: compiling it on this node, and replacing it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use mitr_format::record::{PolicyChange, PolicyOrigin};
use mitr_format::{Caller, CallerKind, Change, Compiled, Limit, StoredPolicy, Version};
use mitr_gate::{Bundle, Loaded};
use mitr_solver::{Change as Difference, Diff};
use serde_json::json;
use tokio::time::Instant;

use crate::act::Act;
use crate::approvals::admins_required;
use crate::engine::CompiledPolicy;
use crate::{Engine, Error};

/// A policy that did not load is tried again after this long, since its record may have been mended.
const FAILURE_KEPT: Duration = Duration::from_secs(1);

pub struct NewPolicy {
    pub source: String,
    /// The text of each file that it names under `schemas`.
    pub files: BTreeMap<String, String>,
    pub allow_looser: bool,
    pub dry_run: bool,
    pub origin: PolicyOrigin,
}

pub struct Applied {
    pub name: String,
    pub hash: String,
    /// Its record, unless this was a dry run.
    pub seq: Option<u64>,
    /// How it differs from the active policy, or why that one does not load.
    pub diff: Result<Diff, String>,
}

pub(crate) struct Checked {
    pub(crate) loaded: Arc<Loaded>,
    pub(crate) stored_as: (StoredPolicy, PolicyChange),
    /// The hash of the policy that it was compared with.
    compared: Option<String>,
    pub(crate) diff: Result<Diff, String>,
}

impl Engine {
    /// The active policy, unguarded.
    pub async fn policy(self: &Arc<Engine>) -> Result<Arc<Loaded>, Error> {
        let stored = self.state().policy().cloned();
        self.compiled(stored).await
    }

    /// Compiles a policy the first time that it is asked for.
    pub(crate) async fn compiled(
        self: &Arc<Engine>,
        stored: Option<Arc<StoredPolicy>>,
    ) -> Result<Arc<Loaded>, Error> {
        let stored = stored.ok_or(Error::Starting)?;
        if let Some(loaded) = self.already_compiled(&stored) {
            return loaded;
        }
        // On a task of its own, so that a policy that takes longer than a call's deadline is compiled all the same.
        let engine = self.clone();
        let task = tokio::spawn(async move {
            let _alone = engine.compiling.lock().await;
            if let Some(loaded) = engine.already_compiled(&stored) {
                return loaded;
            }
            let (compiler, source) = (engine.clone(), stored.clone());
            let load = move || Ok(Arc::new(Loaded::from_stored(&source, compiler.accepted_as(&source)?)?));
            let loaded = engine.run_long(load).await;
            engine.keep(stored, loaded.clone());
            loaded
        });
        task.await.map_err(Error::internal)?
    }

    fn already_compiled(&self, stored: &Arc<StoredPolicy>) -> Option<Result<Arc<Loaded>, Error>> {
        let compiled = self.compiled.read();
        let same = compiled.as_ref().filter(|it| Arc::ptr_eq(&it.stored, stored))?;
        (same.loaded.is_ok() || same.at.elapsed() < FAILURE_KEPT).then(|| same.loaded.clone())
    }

    fn keep(&self, stored: Arc<StoredPolicy>, loaded: Result<Arc<Loaded>, Error>) {
        *self.compiled.write() = Some(CompiledPolicy { stored, loaded, at: Instant::now() });
    }

    /// What a policy compiled to when the cluster accepted it. It may block.
    pub(crate) fn accepted_as(&self, stored: &StoredPolicy) -> Result<Compiled, Error> {
        if let Some(compiled) = stored.compiled {
            return Ok(compiled);
        }
        let unreadable =
            |why: String| mitr_gate::Error::BadPolicy(format!("its record cannot be read: {why}"));
        let seq = self.state().policy_seq(&stored.hash).ok_or(Error::Starting)?;
        let line = self.log.record(seq).map_err(|error| unreadable(error.to_string()))?;
        let record: PolicyChange =
            serde_json::from_slice(&line).map_err(|error| unreadable(error.to_string()))?;
        Ok(Loaded::compiled_in(&record))
    }

    /// Activates a policy that is already compiled, with no comparison.
    pub async fn activate(&self, author: &str, loaded: Arc<Loaded>) -> Result<(), Error> {
        let act = Act::policy(&loaded, self.state().version()).by(author);
        self.commit(act.unconditional()).await?;
        self.adopt(loaded);
        Ok(())
    }

    /// Spares this node a second compilation, if the policy is now the active one.
    fn adopt(&self, loaded: Arc<Loaded>) {
        let active = self.state().policy().cloned();
        if let Some(stored) = active.filter(|stored| stored.hash == loaded.policy().hash()) {
            self.keep(stored, Ok(loaded));
        }
    }

    /// Compiles a policy, proves its guarantees, and compares it with the active one.
    pub(crate) async fn check_policy(
        self: &Arc<Engine>,
        caller: &Caller,
        source: String,
        files: BTreeMap<String, String>,
    ) -> Result<Checked, Error> {
        let settings = self.settings();
        if source.len() + files.values().map(String::len).sum::<usize>() > settings.size(Limit::PolicyBytes) {
            return Err(
                mitr_gate::Error::OverLimit(Limit::PolicyBytes, settings.value(Limit::PolicyBytes)).into()
            );
        }
        let turn = match caller.kind {
            CallerKind::Admin => None,
            _ => Some(self.auditing.clone().lock_owned().await),
        };
        let stored = self.state().policy().cloned();
        let active = match self.compiled(stored.clone()).await {
            Err(Error::Request(error)) => Err(error.to_string()),
            other => Ok(other?),
        };
        let compile = move || {
            let _turn = turn;
            let bundle = Bundle::gather("policy.yaml", &source, |name| files.get(name).cloned());
            let loaded = Loaded::new(bundle, &settings).map_err(|why| Error::BadPolicy(why.to_string()))?;
            let diff = active.map(|active| mitr_solver::diff(active.policy(), loaded.policy()));
            let (stored_as, compared) = (loaded.stored(settings.version()), stored.map(|it| it.hash.clone()));
            Ok(Checked { loaded: Arc::new(loaded), stored_as, compared, diff })
        };
        let checked = self.run_long(compile).await?;
        if let Some(feature) = checked.loaded.policy().first_new_feature() {
            self.require(Version::V2, feature)?;
        }
        Ok(checked)
    }

    /// Activates a policy on all nodes. One that no longer loads refuses every call, and any other may replace it.
    ///
    /// Anyone but an administrator gets only a dry run.
    pub async fn apply_policy(self: &Arc<Engine>, admin: &Caller, new: NewPolicy) -> Result<Applied, Error> {
        let NewPolicy { source, files, allow_looser, dry_run, origin } = new;
        if !dry_run {
            self.admit(admin, &[CallerKind::Admin])?;
        }
        let Checked { loaded, stored_as: (stored, record), compared, diff } =
            self.check_policy(admin, source, files).await?;
        let (name, hash) = (stored.name.clone(), stored.hash.clone());
        if dry_run {
            return Ok(Applied { name, hash, seq: None, diff });
        }
        if diff.as_ref().is_ok_and(|diff| !diff.is_safe()) && !allow_looser {
            return Err(Error::Looser);
        }
        let act = self.run_long(move || Ok(Act::new(Change::Policy(stored), &record).and(&origin))).await?;
        let is_stricter = diff.as_ref().is_ok_and(|diff| diff.is_safe() && diff.change != Difference::Same);
        let act = if is_stricter || compared.as_ref() == Some(&hash) {
            act.at_once()
        } else {
            let Bundle { source, schemas, .. } = loaded.policy().bundle();
            let diff = diff.as_ref().map_or_else(String::clone, Diff::to_string);
            act.shown_as(
                &json!({"name": name, "hash": hash, "diff": diff, "source": source, "files": schemas}),
            )
        };
        let applied = self.change_by(admin, |view| {
            let is_compared = view.policy().map(|active| active.hash.clone()) == compared;
            match is_compared || allow_looser && admins_required(view) == 1 {
                true => Ok(act.clone()),
                false => Err(Error::OtherPolicyApplied),
            }
        });
        let seq = Some(applied.await?.seq);
        self.adopt(loaded);
        Ok(Applied { name, hash, seq, diff })
    }
}
