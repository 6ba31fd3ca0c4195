//! The journal's records, as `docs/journal-format.md` defines them. Writers and readers share these types.
//!
//! A record can have several authors. The deciding node writes its part as [`Fields`], and the replicas add theirs
//! without reading it, so that their journals are equal byte for byte.

mod admin;
mod call;
mod changes;
mod fields;
mod people;

pub use admin::*;
pub use call::*;
pub use changes::*;
pub use fields::Fields;
pub use people::*;
