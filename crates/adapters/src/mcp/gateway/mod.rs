//! Several MCP servers as one.
//!
//! Each [`client`] has its own connection to each server, in [`upstream`]. Its calls are judged by the proxy's code,
//! under the names that the policy knows.

mod calls;
mod client;
mod config;
mod http;
mod lists;
mod message;
mod names;
mod news;
mod offer;
mod reads;
mod relay;
mod stdio;
mod subscriptions;
mod survey;
mod upstream;

use std::time::Duration;

pub use self::config::Servers;
pub use self::http::{Certificate, Door, Resource};
pub use self::offer::{pin, pinned_part};
pub use self::survey::{Survey, survey};
use super::peer::Peer;
use super::proxy::Proxy;
use crate::Options;
use crate::guard::Guard;

/// What the model is shown, and what is judged beside tool calls.
#[derive(Clone, Copy)]
pub struct Care {
    /// Leaves out the tools that the policy can never allow to the agent.
    pub hides_tools: bool,
    /// Tells the gate each tool's [`pin`].
    pub pins_tools: bool,
    /// Judges the reading of a resource or a prompt.
    pub judges_reads: bool,
}

pub struct Gateway {
    servers: Servers,
    care: Care,
    /// How long a handshake or a list waits for a slow server.
    wait: Duration,
    guard: Guard,
    proxy: Proxy,
}

impl Gateway {
    pub fn new(
        client: Result<mitr_client::Client, mitr_client::Error>,
        options: Options,
        servers: Servers,
        care: Care,
        wait: Duration,
    ) -> anyhow::Result<Gateway> {
        Ok(Gateway { servers, care, wait, guard: Peer::guard(client, options)?, proxy: Proxy::default() })
    }
}
