/// Why the journal or its index could not do what was asked.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("the journal is damaged at record {seq}: {why}")]
    Damaged { seq: u64, why: &'static str },
    #[error("the peer's journal is wrong at record {seq}: {why}")]
    BadPeer { seq: u64, why: &'static str },
    #[error("the journal's index has reached record {indexed} of {records}; try again shortly")]
    Behind { indexed: u64, records: u64 },
    #[error("the journal's index is being rebuilt: {0}")]
    Index(String),
    #[error("record {seq} of the journal cannot be used: {why}")]
    BadRecord { seq: u64, why: String },
    #[error("the archive cannot be used: {0}")]
    Archive(String),
    #[error("that part of the journal is retired; it now starts at record {0}")]
    Retired(u64),
    #[error("{0}")]
    OutOfRange(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<sled::Error> for Error {
    fn from(error: sled::Error) -> Self {
        Self::Index(error.to_string())
    }
}
