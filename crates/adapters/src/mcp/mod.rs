//! The MCP proxy. It relays every message as it came, and steps in only for tools. The gateway judges
//! calls in the same way, and serves several servers as one.

mod answer;
pub mod gateway;
mod holder;
mod holds;
mod http;
mod judge;
mod lines;
mod message;
mod own_tasks;
mod own_tools;
mod peer;
mod process;
mod proxy;
mod questions;
mod recent;
mod running;
mod spans;
mod stdio;

pub use http::serve_http;
pub use stdio::serve_stdio;

/// How every gate token starts.
const TOKEN_PREFIX: &str = "mitr_";
