//! Version 2, the latest.

mod caller;
mod change;
mod command;
mod image;
mod outcome;

pub use caller::*;
pub use change::*;
pub use command::*;
pub use image::*;
pub use outcome::*;
