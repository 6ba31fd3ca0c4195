//! Making and running nodes.

pub mod certificate;
pub mod demo;
pub mod dev;
pub mod init;
pub mod serve;
