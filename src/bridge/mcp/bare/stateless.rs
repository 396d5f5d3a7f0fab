//! Dressing a lone call for a server that speaks only MCP 2026-07-28.

use std::collections::HashMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderName, HeaderValue};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Ask, Attempt, client_info};
use crate::web::Problem;
use crate::web::headers::MCP_VERSION;
use crate::web::jsonrpc::{self, Message, Object};

pub const HEADER_MISMATCH: i32 = -32020;
pub const UNSUPPORTED_VERSION: i32 = -32022;

const VERSION: &str = "2026-07-28";
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const MAX_PAGES: usize = 100;

/// An argument that a tool's schema wants repeated in a header, by its path among the arguments.
type Mirror = (Vec<String>, HeaderName);

/// The mirrors of each tool that has any, as last listed.
#[derive(Default)]
pub struct Tools(Mutex<Arc<HashMap<String, Vec<Mirror>>>>);

/// Whether a request states its version in `_meta`.
pub fn names_version(message: &[u8]) -> bool {
    let meta = || {
        member::<Object>(
            &jsonrpc::view(Message::parse(message).ok()?.params?)?,
            "_meta",
        )
    };
    memchr::memmem::find(message, b"protocolVersion").is_some()
        && meta().is_some_and(|meta| meta.contains_key(VERSION_KEY))
}

pub async fn attempt(tools: &Tools, ask: &Ask) -> Result<Attempt, Problem> {
    let send = async || {
        let mirrors = tools.0.lock().clone();
        let dressed = dress(ask, &mirrors)?;
        dressed.judge(dressed.post().await?).await
    };
    match send().await? {
        Attempt::Refused(refusal) if refusal.code() == Some(HEADER_MISMATCH) => {
            *tools.0.lock() = Arc::new(list_mirrors(ask).await?);
            send().await
        }
        attempt => Ok(attempt),
    }
}

fn dress(ask: &Ask, mirrors: &HashMap<String, Vec<Mirror>>) -> Result<Ask, Problem> {
    let mut request: Object = crate::web::body::parse_json(&ask.message)?;
    let method: String = member(&request, "method").unwrap_or_default();
    let mut params: Object = member(&request, "params").unwrap_or_default();
    let mut meta: Object = member(&params, "_meta").unwrap_or_default();
    for (key, value) in [
        (VERSION_KEY, json!(VERSION)),
        ("io.modelcontextprotocol/clientCapabilities", json!({})),
        ("io.modelcontextprotocol/clientInfo", client_info()),
    ] {
        meta.entry(key.into())
            .or_insert_with(|| jsonrpc::raw(&value));
    }

    let mut dressed = ask.clone();
    let fields = &mut dressed.fields;
    fields.insert(MCP_VERSION, HeaderValue::from_static(VERSION));
    fields.insert("mcp-method", encode(&method));
    let name: Option<String> = match method.as_str() {
        "tools/call" | "prompts/get" => member(&params, "name"),
        "resources/read" => member(&params, "uri"),
        _ => None,
    };
    if let Some(name) = name {
        fields.insert("mcp-name", encode(&name));
        let mirrors = mirrors.get(&name).filter(|_| method == "tools/call");
        for (path, header) in mirrors.into_iter().flatten() {
            fields.extend(argument(&params, path).map(|text| (header.clone(), encode(&text))));
        }
    }

    params.insert("_meta".into(), jsonrpc::raw(&meta));
    request.insert("params".into(), jsonrpc::raw(&params));
    dressed.message = jsonrpc::to_bytes(&request);
    Ok(dressed)
}

fn member<'a, T: Deserialize<'a>>(object: &'a Object, name: &str) -> Option<T> {
    jsonrpc::view(object.get(name)?)
}

/// The argument at `path` as a header spells it, unless it is absent or null.
fn argument(params: &Object, path: &[String]) -> Option<String> {
    let mut value: Box<RawValue> = params.get("arguments")?.clone();
    for name in path {
        value = jsonrpc::view::<Object>(&value)?.swap_remove(name)?;
    }
    match value.get() {
        "null" => None,
        json => Some(jsonrpc::view(&value).unwrap_or_else(|| json.to_owned())),
    }
}

/// Text that a header cannot hold as it is goes in MCP's Base64 wrapper.
fn encode(text: &str) -> HeaderValue {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && !text.starts_with("=?base64?");
    let value = match is_plain {
        true => text.to_owned(),
        false => format!("=?base64?{}?=", BASE64_STANDARD.encode(text)),
    };
    HeaderValue::try_from(value).expect("printable ASCII is valid in a header")
}

async fn list_mirrors(ask: &Ask) -> Result<HashMap<String, Vec<Mirror>>, Problem> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Page {
        tools: Vec<Tool>,
        next_cursor: Option<String>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Tool {
        name: String,
        input_schema: Value,
    }

    let (mut mirrors, mut params) = (HashMap::new(), json!({}));
    for _ in 0..MAX_PAGES {
        let list = json!({ "jsonrpc": "2.0", "id": 0, "method": "tools/list", "params": params });
        let reply = dress(&ask.aside(jsonrpc::to_bytes(&list)), &mirrors)?
            .answer()
            .await?;
        let result = Message::parse(reply.body()).unwrap_or_default().result;
        let Some(page) = result.and_then(jsonrpc::view::<Page>) else {
            break;
        };
        let found = page
            .tools
            .into_iter()
            .map(|tool| (tool.name, mirrors_in(&tool.input_schema)));
        mirrors.extend(found.filter(|(_, mirrors)| !mirrors.is_empty()));
        let Some(cursor) = page.next_cursor else {
            break;
        };
        params = json!({ "cursor": cursor });
    }
    Ok(mirrors)
}

fn mirrors_in(schema: &Value) -> Vec<Mirror> {
    let header = schema["x-mcp-header"].as_str();
    let header = header.and_then(|name| HeaderName::try_from(format!("mcp-param-{name}")).ok());
    let mut mirrors = Vec::from_iter(header.map(|header| (Vec::new(), header)));
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        for (mut path, header) in mirrors_in(property) {
            path.insert(0, name.clone());
            mirrors.push((path, header));
        }
    }
    mirrors
}
