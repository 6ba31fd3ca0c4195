//! A hash of the state, by which replicas compare themselves.

use std::collections::HashMap;

use mitr_format::{Live, Revision, Session};
use serde::Serialize;
use sha2::{Digest, Sha256};

type Hash = [u8; 32];

/// Remembers the hash of each collection, so that facts are hashed again only when they change.
#[derive(Default)]
pub struct Hasher {
    collections: HashMap<Revision, Hash>,
}

impl Hasher {
    /// Equal on replicas of one release at the same position in the log. The recent ids are left out.
    pub fn hash(&mut self, mut live: Live) -> Hash {
        let known = std::mem::take(&mut self.collections);
        let agents = std::mem::take(&mut live.agents).into_iter().map(|(name, mut agent)| {
            // Sessions have no order, so their hashes are combined in a way that needs none.
            let sessions =
                std::mem::take(&mut agent.sessions).iter().fold([0; 32], |mut all: Hash, (name, session)| {
                    let own = self.session(name, session, &known);
                    all.iter_mut().zip(own).for_each(|(byte, other)| *byte ^= other);
                    all
                });
            hash(&(name, agent, sessions))
        });
        let agents: Vec<_> = agents.collect();
        // A list's buckets carry the hashes of their rows.
        let lists = std::mem::take(&mut live.lists).into_iter();
        let lists = lists.map(|(name, it)| (name, it.version, it.loaded, it.keys, it.rows.sha256()));
        let drafts = std::mem::take(&mut live.drafts).into_iter();
        let drafts = drafts.map(|(name, it)| (name, it.revision, it.rows.sha256()));
        hash(&(agents, lists.collect::<Vec<_>>(), drafts.collect::<Vec<_>>(), live))
    }

    fn session(&mut self, name: &str, session: &Session, known: &HashMap<Revision, Hash>) -> Hash {
        let mut session = session.clone();
        let collections = std::mem::take(&mut session.collections).into_iter().map(|(name, collection)| {
            let own = known.get(&collection.revision).copied().unwrap_or_else(|| hash(&collection));
            self.collections.insert(collection.revision, own);
            (name, own)
        });
        hash(&(collections.collect::<Vec<_>>(), name, session))
    }
}

fn hash(value: &impl Serialize) -> Hash {
    // The state's types always serialise.
    Sha256::digest(postcard::to_stdvec(value).unwrap_or_default()).into()
}
