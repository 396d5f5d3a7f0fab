//! Idempotency keys for the tool calls of a run that may be made again.

use std::collections::HashMap;

use ring::digest::{SHA256, digest};
use serde_json::json;

use crate::platform::sessions::Call;

/// A model need not repeat its calls in the same order or under the same ids. So a call is known
/// by what it asks for, and by how often this attempt has already asked for that.
#[derive(Default)]
pub struct CallKeys(HashMap<String, u32>);

impl CallKeys {
    pub fn next(&mut self, run_key: &str, call: &Call) -> String {
        let mut asked = json!([call.name, call.input]);
        asked.sort_all_objects();
        let mark = hex::encode(&digest(&SHA256, asked.to_string().as_bytes()).as_ref()[..12]);
        let count = self.0.entry(mark.clone()).or_default();
        *count += 1;
        format!("{run_key}.{mark}.{count}")
    }
}
