//! Files on a disk that may be real or simulated. The log, snapshots and the journal are written through this.

mod device;
mod free;
mod location;
mod parts;
mod real;
mod stream;

pub use device::{Disk, DiskFile, File, Open};
pub use free::free_slowly;
pub use location::Location;
pub use parts::Parts;
pub use stream::{Reader, Writer};
