//! The gate's API and a client with fail-over.
//!
//! ```no_run
//! # async fn run() -> Result<(), mitr_client::Error> {
//! use mitr_client::{Client, api::DecideRequest};
//!
//! let client = Client::new(&["http://127.0.0.1:7400"], "mitr_…", None)?;
//! let call = DecideRequest { session: "s-1".into(), tool: "read_inbox".into(), ..Default::default() };
//! if client.decide(call).await?.proceed { /* run the tool */ }
//! # Ok(()) }
//! ```

mod client;
mod codec;
mod error;
mod together;
mod wire;

pub use client::{Client, fresh_id};
pub use error::{Error, ErrorKind};

/// The messages of `proto/mitr/v1`.
pub mod api {
    include!(concat!(env!("OUT_DIR"), "/mitr.v1.rs"));

    /// The encoded `FileDescriptorSet`, with comments.
    pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

    /// The gRPC path of the streaming form of `Decide`.
    pub const DECIDE_STREAM_PATH: &str = "/mitr.v1.Gate/DecideStream";
}

/// The request of a unary RPC.
pub trait Rpc: prost::Message + Clone + Default + serde::de::DeserializeOwned + 'static {
    type Response: prost::Message + Default + serde::Serialize + 'static;
    /// Its gRPC path.
    const PATH: &str;
    /// Its HTTP method and path, such as `POST /v1/decide`.
    const ROUTE: &str;
}
