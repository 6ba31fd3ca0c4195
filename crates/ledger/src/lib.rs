//! The journal: lines, chains, tree, checkpoints and time stamps.
