//! The MCP messages that the platform sends and reads.

use axum::body::Body;
use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::platform::api::values::MAX_VALUES;
use crate::platform::api::{Error, Result, check_name, check_size, values};
use crate::platform::offload;
use crate::platform::tools::{self, Invocation, Spec};
use crate::web::body;
use crate::web::jsonrpc::{self, Message};

const MAX_ITEMS: usize = 10_000;
const MAX_PAGES: usize = 1000;

/// Both for one response, and for all pages of a list.
const MAX_RESPONSE: usize = 16 << 20;

/// The things that a server can list, named as in its capabilities.
pub const TOOLS: &str = "tools";
pub const RESOURCES: &str = "resources";
pub const PROMPTS: &str = "prompts";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tool {
    name: String,
    description: Option<String>,
    input_schema: Option<Map<String, Value>>,
}

pub fn request(method: &str, params: Value) -> Bytes {
    jsonrpc::to_bytes(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))
}

/// The params of `tools/call`.
pub fn call_params(tool: &str, arguments: Value, by: &Invocation) -> Value {
    let mut params = Value::from_iter([("name", tool.into()), ("arguments", arguments)]);
    if let Some(key) = &by.idempotency_key {
        params["_meta"] = json!({ "idempotencyKey": key });
    }
    params
}

/// Reads a response, so that it is safe to parse.
pub async fn read(content: Body) -> Result<Bytes> {
    let content = body::read_reply(content, MAX_RESPONSE).await?;
    offload::take_in(content.len()).await;
    values::check(&content)
        .map_err(|excess| Error::bad_gateway(format_args!("cannot read the reply: {excess}")))?;
    Ok(content)
}

pub fn result(response: &[u8]) -> Result<Value> {
    let message = Message::parse(response).unwrap_or_default();
    if let Some(error) = message.error_object() {
        return Err(Error::bad_gateway(format_args!(
            "the MCP server answered: {} ({})",
            error.message, error.code
        )));
    }
    let result = message.result.and_then(jsonrpc::view::<Value>);
    let result = result.filter(Value::is_object);
    result.ok_or_else(|| Error::bad_gateway("the server's answer is no MCP response"))
}

/// Every page of `{kind}/list`. `ask` takes the method and the params.
pub async fn list<F>(kind: &str, ask: impl Fn(String, Value) -> F) -> Result<Vec<Value>>
where
    F: Future<Output = Result<Value>>,
{
    let (mut items, mut params, mut bytes) = (Vec::new(), json!({}), 0);
    let mut all_values = 0;
    for _ in 0..MAX_PAGES {
        let mut page = ask(format!("{kind}/list"), params).await?;
        let written = jsonrpc::to_bytes(&page);
        bytes += written.len();
        all_values += values::count(&written);
        let Some(found) = page.get_mut(kind).and_then(Value::as_array_mut) else {
            return Err(Error::bad_gateway(format_args!(
                "the MCP server's answer holds no list of {kind}"
            )));
        };
        items.append(found);
        match page["nextCursor"].as_str() {
            _ if items.len() > MAX_ITEMS || bytes > MAX_RESPONSE || all_values > MAX_VALUES => {
                break;
            }
            None | Some("") => return Ok(items),
            Some(cursor) => params = json!({ "cursor": cursor }),
        }
    }
    Err(Error::bad_gateway(format_args!(
        "the MCP server's list of {kind} is over the limit of {MAX_ITEMS} items, {MAX_PAGES} \
         pages, {MAX_VALUES} JSON values or {MAX_RESPONSE} bytes"
    )))
}

pub fn specs(listed: Vec<Value>) -> Result<Vec<Spec>> {
    let spec = |listed| -> Result<Spec> {
        let tool: Tool = crate::web::json::convert(listed)?;
        check_name("name", &tool.name)?;
        let spec = Spec {
            name: tool.name,
            description: tool.description.unwrap_or_default(),
            parameters: tools::object_schema(tool.input_schema.unwrap_or_default()),
        };
        check_size("it", &spec).map(|()| spec)
    };
    let specs = listed.into_iter().map(spec).collect::<Result<_>>();
    specs.map_err(|error| {
        Error::bad_gateway(format_args!("the MCP server lists a bad tool: {error}"))
    })
}

/// A tool's output: its structured content, or else its text, or else all its content. Text that
/// is a JSON object or array is read as such.
pub fn output(mut result: Value) -> Result<Value> {
    let content = result["content"].take();
    let parts = content.as_array().map_or(&[][..], Vec::as_slice);
    let texts: Vec<_> = parts.iter().filter_map(|it| it["text"].as_str()).collect();
    let text = texts.join("\n");
    if result["isError"] == true {
        return Err(Error::bad_gateway(format_args!(
            "the tool failed: {text:.4000}"
        )));
    }
    Ok(match result["structuredContent"].take() {
        Value::Null if texts.len() < parts.len() => content,
        Value::Null => {
            let json = values::parse(&text).filter(|json| json.is_object() || json.is_array());
            json.unwrap_or_else(|| text.into())
        }
        structured => structured,
    })
}
