//! Notices: what the journal says of holds, halts and freezes, sent to webhooks.
//!
//! A [`Follower`] turns records into notices, and a [`Courier`] sends each until it is taken. This crate knows neither
//! Raft nor the state: whoever runs a courier keeps its [`Cursor`].

mod backoff;
mod chat;
mod courier;
mod follower;
mod notice;
mod post;
#[cfg(test)]
mod tests;
mod webhook;

pub use backoff::Backoff;
pub use courier::{Cluster, Courier, Trouble};
pub use follower::{Cursor, Follower, Place};
pub use webhook::{Form, Secret, Topic, Webhook, parse_console, parse_url};
