//! The MCP proxy. It relays every message as it came, and steps in only for tools.

mod answer;
mod holder;
mod holds;
mod http;
mod judge;
mod list;
mod message;
mod own_tasks;
mod own_tools;
mod peer;
mod process;
mod proxy;
mod questions;
mod recent;
mod running;
mod stdio;

pub use http::serve_http;
pub use list::{Server, list_tools};
pub use stdio::serve_stdio;

/// How every gate token starts.
const TOKEN_PREFIX: &str = "mitr_";
