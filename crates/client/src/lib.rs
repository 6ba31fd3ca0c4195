//! The gate's API and a client with fail-over.
