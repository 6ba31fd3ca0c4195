//! Making and running nodes.

pub mod dev;
pub mod init;
pub mod serve;
