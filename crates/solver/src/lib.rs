//! Proofs, cores, repairs and policy analysis, by Z3.
//!
//! Z3's objects belong to the thread that made them, and its calls block: keep all of this off an
//! async runtime's workers.

mod analysis;
mod columns;
mod encode;
mod engine;
mod formula;
mod prover;
mod repair;
mod schema;
mod smt2;

pub use analysis::{
    Change, Confirm, Diff, Exposed, Exposure, Finding, Guaranteed, Outcome, PerKey, Sequential, Standing,
    ToolDiff, diff, exposure, guarantees, require_guarantees, sequences, warnings,
};
pub use engine::{Z3Version, z3_version};
pub use prover::{Case, DEFAULT_TIMEOUT, Proof, Prover};
pub use repair::{Adjustable, Trial};
pub use smt2::{RecordError, smt2};
