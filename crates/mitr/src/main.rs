//! A gate between AI agents and their tools.

fn main() {}
