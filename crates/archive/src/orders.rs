//! What an administrator asks of the archive.

use std::time::Duration;

use mitr_engine::Error;
use mitr_engine::act::Act;
use mitr_format::{Caller, Change, Receipt, Version};
use mitr_ledger::records::Archived;
use mitr_ledger::segment::{Catalogue, Retired};
use mitr_replica::Replica;
use serde::{Deserialize, Serialize};

use crate::notes::{self, CATALOGUE, RETIRED, URL};
use crate::{Archiver, bucket};

/// Keeps two clusters out of one archive, and tells the archive from an empty place with its name.
pub(crate) const MARKER: &str = "mitr-archive.json";

#[derive(Serialize, Deserialize)]
struct Marker {
    archive: u32,
    cluster: String,
}

impl Archiver {
    /// Turns the archive on, or points the cluster at a copy of it.
    pub async fn start(&self, replica: &Replica, admin: &Caller, url: &str) -> Result<Receipt, Error> {
        replica.engine.require(Version::V2, "an archive")?;
        let url = String::from(bucket::parse(url).map_err(Error::Malformed)?);
        let (stores, to, catalogue) = (self.stores.clone(), url.clone(), self.archive.source.catalogue());
        let (own, last) = (replica.engine.state().cluster().id.clone(), catalogue.last().cloned());
        let try_out = move || {
            let objects = stores.open(&to)?;
            if let Some(last) = last {
                let lacks = |why| anyhow::anyhow!("it is no copy of the archive so far ({why})");
                last.check(objects.clone()).map_err(lacks)?;
            }
            objects.create(MARKER, serde_json::to_vec(&Marker { archive: 1, cluster: own.clone() })?)?;
            let Marker { cluster, .. } = serde_json::from_slice(&objects.get(MARKER, None)?)?;
            anyhow::ensure!(cluster == own, "it is the archive of another cluster");
            Ok(())
        };
        let tried = replica.store.folder.unblock(try_out).await.unwrap_or_else(|error| Err(error.into()));
        tried.map_err(|why| Error::BadArchive(format!("{url} cannot be the archive: {why}")))?;
        let act = Act::note("archive", &Archived::start(&url), Some((URL, Some(url.clone()))));
        let started = replica.engine.change_by(admin, |view| {
            let is_moved = view.note(URL).is_some_and(|now| *now != url);
            match is_moved && notes::read::<Catalogue>(view.note(CATALOGUE)) != catalogue {
                true => {
                    Err(Error::BadArchive("a segment was written meanwhile; copy it, and ask again".into()))
                }
                false => Ok(act.clone()),
            }
        });
        started.await
    }

    /// Retires the segments whose records are all older than `age`, but never the newest.
    pub async fn retire(
        &self,
        replica: &Replica,
        admin: &Caller,
        age: Duration,
    ) -> Result<(Receipt, Retired), Error> {
        let before =
            replica.engine.now().0.saturating_sub(i64::try_from(age.as_micros()).unwrap_or(i64::MAX));
        let first_kept = self.blocking(replica, move |archive| {
            let (catalogue, Retired { records, .. }) = (archive.source.catalogue(), archive.source.retired());
            let kept = archive.find(|end| end.ts_micros >= before && end.records > records)?;
            Ok(kept.or(catalogue.last().cloned()))
        });
        let first_kept = first_kept.await.map_err(|why| Error::BadArchive(why.to_string()))?;
        let retired = first_kept.map(|link| Retired { segments: link.number, records: link.start.records });
        let retired = retired.unwrap_or_default();
        let change = Change::Note { kind: "archive".into(), set: vec![notes::set(RETIRED, &retired)] };
        let act = Act::new(change, &Archived::retire(retired));
        let recorded = replica.engine.change_by(admin, |view| {
            let is_more = notes::read::<Retired>(view.note(RETIRED)).segments < retired.segments;
            is_more.then(|| act.clone()).ok_or(Error::NothingToRetire)
        });
        Ok((recorded.await?, retired))
    }
}
