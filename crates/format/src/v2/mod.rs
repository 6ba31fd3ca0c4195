//! Version 2, the latest.

mod caller;
mod candidate;
mod change;
mod command;
mod image;
mod list;
mod outcome;

pub use caller::*;
pub use candidate::*;
pub use change::*;
pub use command::*;
pub use image::*;
pub use list::*;
pub use outcome::*;
