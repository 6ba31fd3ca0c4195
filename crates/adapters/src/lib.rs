//! The MCP proxy and the agent hooks. They reach the gate only through the client.

mod guard;
pub mod hook;
mod json;
pub mod mcp;
mod outcome;
mod trace;
mod words;

pub use guard::Options;
