//! What is stored, frozen by version.

mod needs;
mod tier;

pub use needs::Needs;
pub use tier::Tier;
