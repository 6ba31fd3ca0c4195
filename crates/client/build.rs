//! Generates the API's messages, with the serde attributes that make them its HTTP bodies too.

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;

use prost::Message;
use prost_build::{Config, Service, ServiceGenerator};
use protox::prost_reflect::{FieldDescriptor, Kind};

const PROTO_ROOT: &str = "../../proto";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={PROTO_ROOT}");
    let mut files = Vec::new();
    for entry in std::fs::read_dir(format!("{PROTO_ROOT}/mitr/v1"))? {
        files.push(entry?.path());
    }
    files.sort();
    let mut compiler = protox::Compiler::new([PROTO_ROOT])?;
    compiler.include_source_info(true).open_files(files)?;
    let descriptors = compiler.file_descriptor_set();
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out.join("descriptors.bin"), descriptors.encode_to_vec())?;

    let mut config = Config::new();
    config.btree_map(["."]).service_generator(Box::new(Rpcs));
    config.message_attribute(".", "#[derive(serde::Serialize, serde::Deserialize)] #[serde(default)]");
    for message in compiler.descriptor_pool().all_messages().filter(|message| !message.is_map_entry()) {
        // A misspelt field must not be judged as an absent one.
        if message.name().ends_with("Request") {
            config.message_attribute(format!(".{}", message.full_name()), "#[serde(deny_unknown_fields)]");
        }
        for field in message.fields() {
            if let Some(attribute) = serde_attribute(&field) {
                config.field_attribute(format!(".{}", field.full_name()), format!("#[serde({attribute})]"));
            }
        }
    }
    Ok(config.compile_fds(descriptors)?)
}

fn serde_attribute(field: &FieldDescriptor) -> Option<&'static str> {
    let file = field.parent_file();
    let locations = &file.file_descriptor_proto().source_code_info.as_ref()?.location;
    let comment = locations.iter().find(|location| location.path == field.path())?.leading_comments();
    // A repair has only the fields of its kind.
    let sparse = field.parent_message().name() == "Repair" && (field.is_list() || field.is_map());
    if comment.starts_with(" JSON") {
        Some(r#"with = "crate::wire::json_text", skip_serializing_if = "String::is_empty""#)
    } else if field.kind() == Kind::Bytes {
        Some(r#"with = "crate::wire::base64_text""#)
    } else if field.supports_presence() || sparse {
        Some(r#"skip_serializing_if = "crate::wire::is_default""#)
    } else {
        None
    }
}

/// Ties each unary RPC to its request, which therefore belongs to that RPC alone.
struct Rpcs;

impl ServiceGenerator for Rpcs {
    fn generate(&mut self, service: Service, code: &mut String) {
        for method in service.methods.iter().filter(|rpc| !rpc.client_streaming && !rpc.server_streaming) {
            let _ = writeln!(
                code,
                "impl crate::Rpc for {} {{ type Response = {}; const PATH: &str = {:?}; const ROUTE: &str = {:?}; }}",
                method.input_type,
                method.output_type,
                format!("/{}.{}/{}", service.package, service.proto_name, method.proto_name),
                method.comments.leading.first().map_or("", |line| line.trim()),
            );
        }
    }
}
