use mitr_disk::Location;

/// A node's folder, as far as its replica uses it.
#[derive(Clone)]
pub struct Files(pub Location);

impl Files {
    pub fn journal(&self) -> Location {
        self.0.join("gate_actions.jsonl")
    }

    pub fn texts(&self) -> Location {
        self.0.join("texts")
    }

    pub fn raft(&self) -> Location {
        self.0.join("raft")
    }
}
