//! The headers in which MCP 2026-07-28 repeats parts of a request: making them, and checking them.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{HEADER_MISMATCH, Outline};
use crate::web::headers::MCP_VERSION;
use crate::web::{Problem, jsonrpc};

const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");
const MAX_PAGES: usize = 100;
const MAX_TOOLS: usize = 10_000;

/// An argument that a tool's schema wants repeated in a header, by its path among the arguments.
type Mirror = (Vec<String>, HeaderName);

/// The mirrors of each tool that has any.
#[derive(Default)]
pub struct Tools(HashMap<String, Vec<Mirror>>);

impl Tools {
    /// Lists a server's tools. `ask` sends it a request, and gives the response.
    pub async fn list<F>(ask: impl Fn(Bytes) -> F) -> Result<Self, Problem>
    where
        F: Future<Output = Result<Bytes, Problem>>,
    {
        let (mut tools, mut params) = (Self::default(), json!({}));
        for _ in 0..MAX_PAGES {
            let response = ask(super::stateless_request("tools/list", params)?).await?;
            let Some(cursor) = tools.learn(&response) else {
                break;
            };
            params = json!({ "cursor": cursor });
        }
        Ok(tools)
    }

    /// Takes in a response to `tools/list`, and gives the cursor of the next page.
    pub fn learn(&mut self, response: &[u8]) -> Option<String> {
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
            #[serde(default)]
            input_schema: Value,
        }

        let page: Page = jsonrpc::view(Outline::parse(response)?.result?)?;
        for tool in page.tools {
            let mirrors = mirrors_in(&tool.input_schema);
            self.0.remove(&tool.name);
            if !mirrors.is_empty() && self.0.len() < MAX_TOOLS {
                self.0.insert(tool.name, mirrors);
            }
        }
        page.next_cursor
    }

    /// The headers that go with `request`.
    pub fn headers(&self, request: &Outline) -> HeaderMap {
        let mirrored = self.mirrored(request).into_iter();
        mirrored
            .filter_map(|(name, value)| Some((name, encode(&value?))))
            .collect()
    }

    /// Fails unless `fields` say what `request` says.
    pub fn check(&self, request: &Outline, fields: &HeaderMap) -> Result<(), Problem> {
        for (name, value) in self.mirrored(request) {
            let sent: Vec<_> = fields.get_all(&name).iter().map(decode).collect();
            let fault = match (&sent[..], &value) {
                ([], None) => continue,
                // Only clients that know the tasks extension name a task.
                ([], _) if name == NAME && request.params.task_id.is_some() && is_task(request) => {
                    continue;
                }
                ([Some(sent)], Some(value)) if sent == value => continue,
                ([], _) => "is missing",
                _ => "differs from the body",
            };
            let problem = Problem::bad_request(format_args!("the {name} header {fault}"));
            return Err(problem.with_code(HEADER_MISMATCH));
        }
        Ok(())
    }

    /// Each header that `request` decides, with its text unless it must be absent.
    fn mirrored(&self, request: &Outline) -> Vec<(HeaderName, Option<String>)> {
        let params = &request.params;
        let method = request.method.as_deref();
        let mut mirrored = vec![
            (MCP_VERSION, params.meta.version.and_then(text)),
            (METHOD, method.map(str::to_owned)),
        ];
        let name = match method {
            Some("tools/call" | "prompts/get") => params.name,
            Some("resources/read") => params.uri,
            _ => params.task_id.filter(|_| is_task(request)),
        };
        if let Some(name) = name.and_then(text) {
            let mirrors = self.0.get(&name).filter(|_| request.is("tools/call"));
            mirrored.push((NAME, Some(name)));
            for (path, header) in mirrors.into_iter().flatten() {
                let value = params.arguments.and_then(|all| argument(all, path));
                mirrored.push((header.clone(), value.and_then(text)));
            }
        }
        mirrored
    }
}

fn is_task(request: &Outline) -> bool {
    let method = request.method.as_deref();
    method.is_some_and(|method| method.starts_with("tasks/"))
}

fn argument<'a>(arguments: &'a RawValue, path: &[String]) -> Option<&'a RawValue> {
    path.iter().try_fold(arguments, |value, name| {
        let mut object = serde_json::Deserializer::from_str(value.get());
        object.deserialize_map(Member(name)).ok()?
    })
}

/// Finds one member of an object, and keeps none of the others.
struct Member<'a>(&'a str);

impl<'de> Visitor<'de> for Member<'_> {
    type Value = Option<&'de RawValue>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        let mut last = None;
        while let Some((name, value)) = members.next_entry::<String, _>()? {
            last = Some(value).filter(|_| name == self.0).or(last);
        }
        Ok(last)
    }
}

/// A value as a header spells it. Only strings, numbers and booleans have a spelling.
fn text(value: &RawValue) -> Option<String> {
    match value.get().as_bytes()[0] {
        b'n' | b'{' | b'[' => None,
        b'"' => jsonrpc::view(value),
        _ => Some(value.get().strip_suffix(".0").unwrap_or(value.get()).into()),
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

fn decode(value: &HeaderValue) -> Option<String> {
    let value = value.to_str().ok()?;
    let wrapped = value.strip_prefix("=?base64?");
    match wrapped.and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok(),
        None => Some(value.to_owned()),
    }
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_survives_a_header(text in "(=\\?base64\\?)?(?s:.){0,12}(\\?=)?") {
            prop_assert_eq!(decode(&encode(&text)), Some(text));
        }
    }
}
