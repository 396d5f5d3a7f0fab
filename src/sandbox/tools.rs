//! An environment's service as MCP tools.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, header};
use serde_json::{Map, Value, json};

use super::Sandbox;
use super::environment::Environment;
use super::service::{Encoded, Operation, Parameter, Place, Request, Response};
use crate::web::mcp::toolbox::{self, Tool, Toolbox};
use crate::web::{headers, path};

/// More than this would crowd all else out of a model's context.
const MAX_TEXT: usize = 200_000;

pub struct Tools {
    pub sandbox: Arc<Sandbox>,
    pub environment: Arc<Environment>,
}

impl Toolbox for Tools {
    const NAME: &str = "sapwood-sandbox";

    fn tools(&self) -> Vec<Tool> {
        self.environment
            .service
            .operations
            .iter()
            .map(describe)
            .collect()
    }

    async fn call(&self, name: &str, arguments: Map<String, Value>) -> Result<String, String> {
        let operations = self.environment.service.operations;
        let operation = operations.iter().find(|operation| operation.name == name);
        let request = self.request(
            operation.ok_or_else(|| format!("there is no tool {name}"))?,
            arguments,
        )?;
        let mut response = self.send(request.clone()).await?;
        if let Some(request) = redirected(request, &response) {
            response = self.send(request).await?;
        }
        match response.is_refusal() {
            true => Err(text_of(&response)),
            false => Ok(text_of(&response)),
        }
    }
}

impl Tools {
    async fn send(&self, request: Request) -> Result<Response, String> {
        let limit = self.environment.service.max_body;
        if request.body.len() > limit {
            return Err(format!(
                "the arguments are too large: the limit is {limit} bytes"
            ));
        }
        let response = self.environment.call(&self.sandbox, request).await;
        response.map_err(|error| error.to_string())
    }

    fn request(
        &self,
        operation: &Operation,
        arguments: Map<String, Value>,
    ) -> Result<Request, String> {
        let method: Method = operation
            .method
            .parse()
            .map_err(|_| "the tool has no valid method")?;
        let has_body = !matches!(method, Method::GET | Method::DELETE);
        let mut required = operation
            .parameters
            .iter()
            .filter(|parameter| parameter.required);
        if let Some(missing) = required.find(|it| arguments.get(it.name).is_none_or(Value::is_null))
        {
            return Err(format!("{} is required", missing.name));
        }

        let mut target = operation.path.to_owned();
        let (mut query, mut body) = (Vec::new(), Map::new());
        for (name, value) in arguments {
            let listed = operation
                .parameters
                .iter()
                .find(|parameter| parameter.name == name);
            match (listed.map(|parameter| parameter.place), value) {
                (Some(Place::Path), value) => match plain(value) {
                    segment if segment.is_empty() => {
                        return Err(format!("{name} must not be empty"));
                    }
                    segment => {
                        target = target.replace(&format!("{{{name}}}"), &path::encode(&segment))
                    }
                },
                (Some(Place::Body) | None, value) if has_body => drop(body.insert(name, value)),
                (_, Value::Null) => {}
                (_, Value::Array(items)) => {
                    query.extend(items.into_iter().map(|item| (name.clone(), plain(item))))
                }
                (_, value) => query.push((name, plain(value))),
            }
        }

        let mut fields = HeaderMap::new();
        for (name, value) in operation.headers {
            fields.insert(*name, HeaderValue::from_static(value));
        }
        let body = match operation.encode {
            Some(encode) => {
                let Encoded { content_type, body } = encode(&body)?;
                let content_type = content_type
                    .parse()
                    .map_err(|_| "the body has no valid type")?;
                fields.insert(header::CONTENT_TYPE, content_type);
                body.into()
            }
            None if has_body => {
                fields.insert(header::CONTENT_TYPE, headers::JSON);
                Value::Object(body).to_string().into()
            }
            None => Bytes::new(),
        };
        Ok(Request {
            method,
            path: target,
            query,
            headers: fields,
            body,
            user: self.environment.user.clone(),
            base: self.environment.url(),
        })
    }
}

/// A value as it stands in a URL.
fn plain(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

/// A model cannot follow a redirect, such as a download's.
fn redirected(request: Request, response: &Response) -> Option<Request> {
    let location = headers::text(&response.headers, header::LOCATION)
        .filter(|_| response.status.is_redirection())?;
    let rest = path::below(location, &request.base)?;
    let (target, query) = rest.split_once('?').unwrap_or((rest, ""));
    Some(Request {
        method: Method::GET,
        path: target.into(),
        query: Request::parse_query(query.as_bytes()),
        body: Bytes::new(),
        ..request
    })
}

fn text_of(response: &Response) -> String {
    let size = response.body.len();
    match std::str::from_utf8(&response.body) {
        Ok("") => response.status.to_string(),
        Ok(text) if size <= MAX_TEXT => text.into(),
        Ok(text) => {
            let start = &text[..text.floor_char_boundary(MAX_TEXT)];
            format!("{start}\n[cut: the whole has {size} bytes, so ask for less at a time]")
        }
        Err(_) => format!("[{size} bytes that are not text]"),
    }
}

fn describe(operation: &Operation) -> Tool {
    let parameters = operation.parameters.iter();
    let properties: Map<_, _> = parameters
        .clone()
        .map(|it| (it.name.to_owned(), schema(it)))
        .collect();
    let required: Vec<_> = parameters
        .filter(|it| it.required)
        .map(|it| it.name)
        .collect();
    let schema = json!({ "type": "object", "properties": properties, "required": required });
    toolbox::tool(operation.name, operation.description, schema)
}

fn schema(parameter: &Parameter) -> Value {
    let mut schema = match (
        serde_json::from_str(parameter.kind),
        parameter.kind.strip_suffix("[]"),
    ) {
        (Ok(schema @ Value::Object(_)), _) => schema,
        (_, Some(item)) => json!({ "type": "array", "items": { "type": item } }),
        (_, None) => json!({ "type": parameter.kind }),
    };
    if !parameter.description.is_empty() {
        schema["description"] = parameter.description.into();
    }
    schema
}
