//! The MCP proxy and the agent hooks.
