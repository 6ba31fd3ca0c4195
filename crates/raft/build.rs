use std::error::Error;

const PROTO_ROOT: &str = "../../proto";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={PROTO_ROOT}/mitr/peer");
    let descriptors = protox::compile(["mitr/peer/v1/peer.proto"], [PROTO_ROOT])?;
    Ok(tonic_prost_build::configure().bytes(".").compile_fds(descriptors)?)
}
