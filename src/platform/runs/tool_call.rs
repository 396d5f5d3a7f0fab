//! One call that a model has asked for.

use std::time::Instant;

use serde_json::{Value, json};

use super::feed::{Event, Feed};
use crate::platform::api::{Error, cut};
use crate::platform::logs::{Status, ToolUse};
use crate::platform::sessions::Call;
use crate::platform::tools::{Invocation, Toolbox};

const MAX_STREAMED_OUTPUT: usize = 256 << 10;
const MAX_LOGGED_NAME: usize = 128;

/// Gives the call with its output. A failure is an output too, for the model to read.
pub async fn make(
    toolbox: &Toolbox,
    by: &Invocation,
    feed: &Feed,
    mut call: Call,
    room: usize,
) -> (Call, ToolUse) {
    let (name, started) = (call.name.clone(), Instant::now());
    let input = Some(call.input.clone()).filter(Value::is_object);
    feed.tell(&Event::ToolStart {
        name: name.clone(),
        input: input.clone().unwrap_or_else(|| json!({})),
    });
    let result = match input {
        Some(input) => toolbox.call(&name, input, by).await,
        None => Err(Error::bad_request(
            "the arguments must be one valid JSON object",
        )),
    };
    call.has_failed = result.is_err();
    let mut output = match result {
        Ok(Value::String(text)) => text,
        Ok(other) => other.to_string(),
        Err(error) => json!({ "error": error.message }).to_string(),
    };
    cut(&mut output, room);
    call.output = Some(output.clone());
    cut(&mut output, MAX_STREAMED_OUTPUT);
    feed.tell(&Event::ToolEnd {
        name: name.clone(),
        output,
    });
    let used = ToolUse {
        name: name.chars().take(MAX_LOGGED_NAME).collect(),
        status: if call.has_failed {
            Status::Error
        } else {
            Status::Success
        },
        duration: started.elapsed().as_millis() as u64,
    };
    (call, used)
}
