//! What is stored, frozen by version, and the journal's typed records.
//!
//! [`v1`] is what release 0.1 stored. The types at the top of this crate are those of the latest version, and the
//! only ones that other crates use. Commands, outcomes and snapshots are converted as they are read and written.
//!
//! postcard's encoding has no names, so the order of fields and variants is the format. `tests/golden` holds the bytes
//! of each released version. To change a released type, copy it into a new version and convert it.

mod amount;
pub mod codec;
mod common;
mod confirmation;
mod convert;
pub mod log;
mod names;
mod needs;
pub mod record;
mod settings;
mod tier;
mod time;
pub mod v1;
mod v2;
mod version;

pub use amount::Amount;
pub use common::*;
pub use confirmation::Confirmation;
pub use names::{Digest, FactKey, HoldId, NodeId, SessionKey, node_id, node_name};
pub use needs::Needs;
pub use settings::{Limit, Settings};
pub use tier::Tier;
pub use time::Time;
pub use v2::*;
pub use version::Version;
