//! Filling a sandbox's lists.

use anyhow::{Context, bail};
use mitr_engine::act::Act;
use mitr_format::{Action, Basis, Change, ListEdit, Proposal, Row, Rows};
use mitr_policy::List;
use serde_json::{Map, Value};

use crate::Sandbox;

impl Sandbox {
    pub fn declared_list(&self, name: &str) -> anyhow::Result<&List> {
        self.loaded().policy().list(name).with_context(|| format!("the policy declares no list `{name}`"))
    }

    /// Gives the list these rows and no others, as of now.
    pub fn load_list(&self, list: &List, rows: &[Row]) -> anyhow::Result<()> {
        let (name, keys) = (list.name.clone(), list.keys.name().to_owned());
        let add = rows.as_flattened().to_vec().into();
        let edit = ListEdit { name: name.clone(), restart: true, add, remove: Default::default() };
        let no_record = Map::new();
        self.commit(Act::new(Change::DropList(name.clone()), &no_record))?;
        let draft = Proposal { basis: Basis::unconditional(), action: Action::Draft(edit) };
        self.run(async |engine| engine.commit(draft).await)?;
        Ok(self.commit(Act::new(Change::LoadList { name, keys }, &no_record))?)
    }

    /// The keys of some lists, as a file of cases writes them.
    pub(crate) fn load_lists(&self, lists: &Map<String, Value>) -> anyhow::Result<()> {
        for (name, keys) in lists {
            let list = self.declared_list(name)?;
            let Value::Array(keys) = keys else { bail!("`lists.{name}` must be a list of keys") };
            let row = |key: &Value| {
                let text =
                    key.as_str().map(str::to_owned).or_else(|| key.as_number().map(ToString::to_string));
                let key = text.and_then(|text| list.keys.normalise(&text)).with_context(|| {
                    format!("{key} cannot be on the list `{name}`, whose keys are `{}`", list.keys.name())
                })?;
                Ok(Rows::row(&key))
            };
            self.load_list(list, &keys.iter().map(row).collect::<anyhow::Result<Vec<_>>>()?)?;
        }
        Ok(())
    }
}
