//! Loading lists. The changes go into a draft in parts that are too small to hold a decision up, and one record then
//! puts the draft in force, if it has the hash that the loader expects.

use std::collections::BTreeMap;
use std::sync::Arc;

use mitr_format::record::ListChange;
use mitr_format::{Action, Caller, Change, List, ListEdit, Receipt, Row, Time, Version};
use mitr_gate::{Unusable, usable_until};
use mitr_lists::ROWS_MAX;
use mitr_state::View;

use crate::act::Act;
use crate::tries::still_valid;
use crate::{Engine, Error};

const PART_BYTES_MAX: usize = 1 << 20;

pub struct ListPart {
    pub edit: ListEdit,
    /// How the loader normalised the keys.
    pub keys: String,
    /// In the last part: the hash that the whole list now has, in hex.
    pub hash: Option<String>,
}

/// A list that is declared, or stored, or both.
#[derive(Default)]
pub struct ListStanding {
    /// By the active policy, or else by the candidate.
    pub declared: Option<mitr_gate::List>,
    pub stored: Option<List>,
}

impl ListStanding {
    /// `None` if no policy declares it.
    pub fn usable_until(&self, now: Time) -> Option<Result<Time, Unusable>> {
        Some(usable_until(self.declared.as_ref()?, self.stored.as_ref(), now))
    }
}

impl Engine {
    pub async fn lists(self: &Arc<Engine>) -> Result<BTreeMap<String, ListStanding>, Error> {
        let mut all = BTreeMap::<_, ListStanding>::new();
        let active = self.policy().await?;
        for loaded in self.compiled_candidate(&active).await.into_iter().chain([active]) {
            for list in loaded.policy().lists() {
                all.entry(list.name.clone()).or_default().declared = Some(list.clone());
            }
        }
        for (name, list) in &self.state().live().lists {
            all.entry(name.clone()).or_default().stored = Some(list.clone());
        }
        Ok(all)
    }

    /// Gives the list's record, after the last part.
    pub async fn load_list(
        self: &Arc<Engine>,
        admin: &Caller,
        part: ListPart,
    ) -> Result<Option<Receipt>, Error> {
        let ListPart { edit, keys, hash } = part;
        let declared = self.lists().await?.remove(&edit.name).and_then(|list| list.declared);
        let declared = declared.ok_or(Error::NoSuchList("no policy declares a list of this name"))?;
        self.require(Version::V2, "a list")?;
        if declared.keys.name() != keys {
            return Err(Error::ListChanged);
        }
        if [&edit.add, &edit.remove].iter().any(|rows| rows.len() % size_of::<Row>() != 0) {
            return Err(Error::malformed("`add` and `remove` hold 16 bytes for each row"));
        }
        if edit.add.len() + edit.remove.len() > PART_BYTES_MAX {
            return Err(Error::TooLong {
                limit: "list_part_bytes",
                what: "one part of a list",
                bytes: PART_BYTES_MAX,
            });
        }
        self.edit_draft(admin, &edit).await?;
        let Some(hash) = hash else { return Ok(None) };
        self.change_by(admin, |view| loaded(view, &edit.name, &keys, &hash)).await.map(Some)
    }

    async fn edit_draft(&self, admin: &Caller, edit: &ListEdit) -> Result<(), Error> {
        let mut tries = self.tries();
        loop {
            let mut view = tries.view().await?;
            still_valid(&mut view, admin)?;
            if !edit.restart && view.draft(&edit.name).is_some_and(|draft| draft.rows.count > 2 * ROWS_MAX) {
                return Err(Error::ListTooLong);
            }
            if tries.commit(view.propose(Action::Draft(edit.clone())), true).await?.is_some() {
                return tries.applied_here().await;
            }
        }
    }

    /// Every look-up in it is unknown afterwards.
    pub async fn drop_list(&self, admin: &Caller, name: &str) -> Result<Receipt, Error> {
        let dropped =
            self.change_by(admin, |view| match view.list(name).is_some() || view.draft(name).is_some() {
                true => Ok(Act::new(Change::DropList(name.into()), &ListChange::Drop { name: name.into() })),
                false => Err(Error::NoSuchList("no list of this name is loaded")),
            });
        dropped.await
    }
}

/// The draft is guarded, so no later part can slip under a second administrator's signature.
fn loaded(view: &mut View, name: &str, keys: &str, hash: &str) -> Result<Act, Error> {
    let draft =
        view.draft(name).filter(|it| hex::encode(it.rows.sha256()) == hash).ok_or(Error::ListChanged)?;
    if draft.rows.count > ROWS_MAX {
        return Err(Error::ListTooLong);
    }
    let (rows, added, removed) = (draft.rows.count, draft.added, draft.removed);
    let record =
        ListChange::Load { name: name.into(), keys: keys.into(), rows, added, removed, hash: hash.into() };
    Ok(Act::new(Change::LoadList { name: name.into(), keys: keys.into() }, &record))
}
