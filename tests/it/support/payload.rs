//! Request bodies and ids that many tests need.

use bytes::Bytes;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use sapwood::identity::{Identity, PeerId};
use serde_json::{Value, json};

pub const MIB: usize = 1 << 20;

/// Bytes with no pattern, the same for the same seed.
pub fn noise(length: usize, seed: u64) -> Bytes {
    let mut bytes = vec![0; length];
    SmallRng::seed_from_u64(seed).fill_bytes(&mut bytes);
    bytes.into()
}

/// A well-formed id that no running node has.
pub fn absent_peer() -> PeerId {
    Identity::generate().id()
}

/// What an IPv6 address keeps of a key: its leading zeros and 113 more bits. The rest become ones.
pub fn partial_key(id: PeerId) -> PeerId {
    let zeros = u128::from_be_bytes(*id.0.first_chunk().unwrap()).leading_zeros() as usize;
    let mut key = id.0;
    for bit in zeros + 113..256 {
        key[bit / 8] |= 0x80 >> (bit % 8);
    }
    PeerId(key)
}

pub fn rpc(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "id": 1, "params": params})
}

pub fn notification(method: &str) -> Value {
    json!({"jsonrpc": "2.0", "method": method})
}

pub fn initialize() -> Value {
    let client = json!({"name": "test", "version": "1"});
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    rpc("initialize", params)
}

pub fn tools_list() -> Value {
    rpc("tools/list", json!({}))
}

pub fn tool_call(name: &str, arguments: Value) -> Value {
    rpc("tools/call", json!({"name": name, "arguments": arguments}))
}

/// A call to the one tool of [`Backend::mcp`](super::Backend::mcp).
pub fn echo(text: &str) -> Value {
    tool_call("echo", json!({"text": text}))
}

/// An A2A 1.0 `SendMessage` with one text part.
pub fn send_message(text: &str) -> Value {
    let message = json!({"role": "ROLE_USER", "messageId": "test123", "parts": [{"text": text}]});
    rpc("SendMessage", json!({"message": message}))
}

/// The message that asks a node's agent to make an MCP call.
pub fn skill_call(service: &str, request: &Value) -> Value {
    send_message(&json!({"service": service, "request": request}).to_string())
}

/// The link hello of the first key in RFC 8032, section 7.1, as stock Yggdrasil 0.5.12 sends it.
pub fn known_hello() -> Vec<u8> {
    let fields = format!("000000020000 000100020005 00020020{KNOWN_KEY} 0003000100");
    let signature = "a5eb3ccac4c178021be3e979c264c88cc4ded8c0004f9a8312841188d4e290e1\
                     90bf052e452667d59ccffb2319b9fdc6cc53b38b81f995d983815258f4110704";
    hex::decode(format!("6d657461 0075 {fields} {signature}").replace(' ', "")).unwrap()
}

pub const KNOWN_SEED: &str = "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60";
pub const KNOWN_KEY: &str = "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a";
pub const KNOWN_ADDRESS: &str = "200:514a:cffc:fa9d:ea90:5568:258:6d37";
