//! Finding how a cluster's list differs from a file's, and sending that.

use mitr_client::Client;
use mitr_client::api::{KeyList, LoadListRequest, ReadListRequest};
use mitr_format::{Row, Rows};

/// One part makes the nodes write about so many rows anew, while decisions wait.
const PART_ROWS: u64 = 16_384;

#[derive(Default)]
pub struct Counts {
    pub added: u64,
    pub removed: u64,
}

/// Gives the new version, unless this is a dry run.
pub async fn send(
    client: &Client,
    list: &KeyList,
    rows: &Rows,
    dry_run: bool,
) -> anyhow::Result<(Counts, Option<u64>)> {
    let read = async |buckets| client.call(ReadListRequest { name: list.name.clone(), buckets }).await;
    let hashes = read(Vec::new()).await?.hashes;
    let differs = |(number, theirs): &(u16, &[u8; 32])| {
        rows.buckets.get(number).map_or([0; 32], |it| it.sha256) != **theirs
    };
    let changed: Vec<_> = (0..).zip(hashes.as_chunks().0).filter(differs).map(|(number, _)| number).collect();
    let at_once = (PART_ROWS * u64::from(Rows::BUCKETS) / list.rows.max(rows.count).max(1)).max(1) as usize;
    let mut parts: Vec<_> = changed.chunks(at_once).collect();
    // A load with no change still makes the list new.
    parts.extend(changed.is_empty().then_some(&[][..]));

    let (mut counts, mut version) = (Counts::default(), None);
    for (index, buckets) in parts.iter().enumerate() {
        let theirs = match list.rows == 0 || buckets.is_empty() {
            true => Vec::new(),
            false => read(buckets.iter().map(|number| u32::from(*number)).collect()).await?.rows,
        };
        let ours = buckets.iter().map(|number| rows.in_bucket(*number)).collect::<Vec<_>>().concat();
        let [add, remove] = mitr_lists::changes(theirs.as_chunks().0, &ours);
        counts.added += add.len() as u64;
        counts.removed += remove.len() as u64;
        if !dry_run {
            let [add, remove] = [add, remove].map(Vec::<Row>::into_flattened);
            let (name, keys) = (list.name.clone(), list.keys.clone().unwrap_or_default());
            let hash = (index + 1 == parts.len()).then(|| hex::encode(rows.sha256()));
            version = client
                .call(LoadListRequest { name, keys, restart: index == 0, add, remove, hash })
                .await?
                .version;
        }
    }
    Ok((counts, version))
}
