//! Lists. A load arrives in small commands that change a draft, and one change then puts the draft in force.

use std::collections::BTreeMap;
use std::sync::Arc;

use mitr_format::{Draft, List, ListEdit, Row, Rows};

use crate::State;

impl State {
    pub(crate) fn edit_draft(&mut self, ListEdit { name, restart, add, remove }: ListEdit) {
        let revision = self.next_revision();
        let rows = self.live.lists.get(&name).map(|list| list.rows.clone()).unwrap_or_default();
        let copy = Draft { rows, ..Draft::default() };
        let mut draft = self.live.drafts.remove(&name).filter(|_| !restart).unwrap_or(copy);
        let mut buckets = BTreeMap::<u16, [Vec<Row>; 2]>::new();
        for run in runs(&add) {
            buckets.entry(run.0).or_default()[0].extend(run.1);
        }
        for run in runs(&remove) {
            buckets.entry(run.0).or_default()[1].extend(run.1);
        }
        for (number, [add, mut remove]) in buckets {
            let mut rows = draft.rows.in_bucket(number).to_vec();
            let before = rows.len();
            remove.sort_unstable();
            rows.retain(|row| remove.binary_search(row).is_err());
            let kept = rows.len();
            rows.extend(add);
            // This sort merges runs that are in order already.
            rows.sort();
            rows.dedup();
            draft.removed += (before - kept) as u64;
            draft.added += (rows.len() - kept) as u64;
            Arc::make_mut(&mut draft.rows).set_bucket(number, &rows);
        }
        self.live.drafts.insert(name, Draft { revision, ..draft });
    }

    pub(crate) fn load_list(&mut self, name: String, keys: String, version: u64) {
        if let Some(Draft { rows, .. }) = self.live.drafts.remove(&name) {
            self.live.lists.insert(name, List { version, loaded: self.live.time, keys, rows });
        }
    }

    pub(crate) fn drop_list(&mut self, name: &str) {
        self.live.lists.remove(name);
        self.live.drafts.remove(name);
    }
}

/// Neighbouring rows of one bucket, with its number.
fn runs(rows: &[u8]) -> impl Iterator<Item = (u16, &[Row])> {
    let runs = rows.as_chunks().0.chunk_by(|a, b| Rows::bucket_of(a) == Rows::bucket_of(b));
    runs.filter_map(|run| Some((Rows::bucket_of(run.first()?), run)))
}
