//! Writing nodes' folders: for a new cluster, a restored one, and a node that joins.
//!
//! Beside them a cluster's folder holds `admin.token`, and what adding a node needs: `ca.pem`, `ca.key`,
//! `cluster.key`, and `template.toml`, a copy of the first node's settings.

mod authority;
mod backup;
mod founding;
mod place;

pub use self::authority::{add_authority, issue_certificate, retire_authorities};
pub use self::backup::{Backup, restore};
pub use self::founding::{Founded, first_place, init, local_url, write_joiner};
pub use self::place::{Layout, Place, Site};
