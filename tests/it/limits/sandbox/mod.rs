//! The limits in `docs/sandbox*.md` and `docs/eval.md`. An owner's are in `sandbox::limits`.

mod memory;
mod platform;
mod replicas;

use super::ladder::*;
use crate::sandbox::support::*;
use crate::support::*;

async fn start() -> (Sandbox, MemoryCap) {
    let (node, cap) = super::capped(sapwood()).await;
    (Sandbox::on(node).await, cap)
}

fn ladder<'a>(sandbox: &'a Sandbox, base: &'a str, max_body: usize) -> Ladder<'a> {
    Ladder {
        node: &sandbox.node,
        key: &sandbox.key,
        base,
        max_body,
    }
}

/// An upload to Box's root folder, to be padded.
fn upload(name: &str) -> Ask {
    let attributes = serde_json::json!({"name": name, "parent": {"id": "0"}});
    let part = "--cut\r\nContent-Disposition: form-data; name=";
    let start = format!("{part}\"attributes\"\r\n\r\n{attributes}\r\n{part}\"file\"\r\n\r\n");
    let empty = ask("POST /2.0/files/content", serde_json::Value::Null);
    empty.of_type(
        "multipart/form-data; boundary=cut",
        start,
        "\r\n--cut--\r\n",
    )
}
