//! Raft for commands given as bytes: log, transport and snapshots.
