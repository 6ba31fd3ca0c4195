//! The gateway as a client of one server: a [`server`] keeps a [`connection`], which speaks over a [`link`].

pub(super) mod connection;
pub(super) mod link;
pub(super) mod listing;
mod pipes;
mod remote;
pub(super) mod server;
