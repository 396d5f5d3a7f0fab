//! What an agent that is built into the node must know of A2A. The relay needs none of it.

mod request;
mod task;

use http::StatusCode;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub use self::request::{Part, SendParams, Sent, TaskParams};
pub use self::task::{Artifact, Role, State, Task, Turn};
use super::{Problem, json, jsonrpc};

pub const TASK_NOT_FOUND: i32 = -32001;
pub const TASK_NOT_CANCELABLE: i32 = -32002;
pub const NO_PUSH: i32 = -32003;
pub const UNSUPPORTED_OPERATION: i32 = -32004;
pub const UNSUPPORTED_CONTENT: i32 = -32005;
pub const NO_EXTENDED_CARD: i32 = -32007;

/// The spellings of the same objects.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum Version {
    V0_1,
    V0_3,
    V1,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Send,
    Stream,
    Get,
    Cancel,
    Subscribe,
    List,
    Push,
    ExtendedCard,
}

impl Operation {
    /// What a method asks for, and in which version. Where 0.1 and 0.3 share a name, it is 0.3.
    pub fn of(method: &str) -> Option<(Self, Version)> {
        let version = match method {
            "tasks/send" | "tasks/sendSubscribe" => Version::V0_1,
            _ if method.contains('/') => Version::V0_3,
            _ => Version::V1,
        };
        let operation = match method {
            "SendMessage" | "message/send" | "tasks/send" => Self::Send,
            "SendStreamingMessage" | "message/stream" | "tasks/sendSubscribe" => Self::Stream,
            "GetTask" | "tasks/get" => Self::Get,
            "CancelTask" | "tasks/cancel" => Self::Cancel,
            "SubscribeToTask" | "tasks/resubscribe" => Self::Subscribe,
            "ListTasks" => Self::List,
            "GetExtendedAgentCard" | "agent/getAuthenticatedExtendedCard" => Self::ExtendedCard,
            _ if method.contains("ushNotification") => Self::Push,
            _ => return None,
        };
        Some((operation, version))
    }

    pub fn streams(self) -> bool {
        matches!(self, Self::Stream | Self::Subscribe)
    }
}

/// A card that clients of every version can read. `details` has the name, the description, the
/// skills and the input and output modes.
pub fn card(url: &str, streaming: bool, mut details: Value) -> Value {
    let interface =
        |version| json!({ "url": url, "protocolBinding": "JSONRPC", "protocolVersion": version });
    details["version"] = env!("CARGO_PKG_VERSION").into();
    details["supportedInterfaces"] = json!([interface("1.0"), interface("0.3")]);
    details["url"] = url.into();
    details["preferredTransport"] = "JSONRPC".into();
    details["protocolVersion"] = "0.3.0".into();
    details["capabilities"] = json!({ "streaming": streaming, "pushNotifications": false });
    details
}

pub fn params<T: DeserializeOwned>(message: &jsonrpc::Message<'_>) -> Result<T, Problem> {
    let text = message.params.map_or("", RawValue::get).as_bytes();
    json::check_breadth(text, usize::MAX)
        .and_then(|()| json::parse(text))
        .map_err(|fault| failure(jsonrpc::INVALID_PARAMS, &format!("invalid params: {fault}")))
}

/// A2A's JSON-RPC errors travel with status 200.
pub fn failure(code: i32, message: &str) -> Problem {
    Problem::new(StatusCode::OK, message).with_code(code)
}
