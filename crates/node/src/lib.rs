//! A node of the gate: applies commits and serves the API.
