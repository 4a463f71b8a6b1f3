//! Compiles the gRPC schema, with no `protoc`.

use std::error::Error;
use std::path::Path;

fn main() -> Result<(), Box<dyn Error>> {
    // A package has its own copy. In a checkout that is a link, which Windows may not make.
    let root = if Path::new("proto").is_dir() {
        "proto"
    } else {
        "../../proto"
    };
    println!("cargo::rerun-if-changed={root}");
    let mut compiler = protox::Compiler::new([root])?;
    compiler.include_imports(true).include_source_info(true);
    compiler.open_file("paidup/v1/ledger.proto")?;
    let target = Path::new(&std::env::var("OUT_DIR")?).join("schema.binpb");
    Ok(std::fs::write(
        target,
        compiler.encode_file_descriptor_set(),
    )?)
}
