//! What the MCP proxy reads: a client's messages, and a server's event stream.
//!
//! The readers are private to `mitr-adapters`, so their files are compiled here, under the same module paths.
#![no_main]
#![expect(dead_code, reason = "the readers' files also hold what only the proxy uses")]

#[path = "../../../crates/adapters/src/json.rs"]
mod json;
#[path = "checks.rs"]
mod mcp;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| mcp::check(bytes));
