//! `sapwood call`. Each request is a lone call: the node opens whatever session the server needs.

use std::collections::HashSet;

use anyhow::{Context, bail, ensure};
use http::Method;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::client::parse;
use super::exit::Exit;
use super::output::{self, Table};
use super::{Api, Client, aliases};
use crate::config::check_service_name;
use crate::web::jsonrpc::{self, Message, Object};
use crate::web::path;

const MAX_PAGES: usize = 100;

#[derive(clap::Args)]
pub struct Call {
    /// The id or alias of the peer that publishes it
    peer: String,

    /// The service's name
    service: String,

    /// The tool to call [default: list the tools]
    tool: Option<String>,

    /// The tool's arguments, one by one or as a JSON object
    #[arg(value_name = "NAME=VALUE | JSON")]
    arguments: Vec<String>,
}

impl Call {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        #[derive(Serialize)]
        struct Params {
            name: String,
            arguments: Object,
        }
        check_service_name(&self.service)?;
        let peer = aliases::resolve(&client.api, &self.peer).await?;
        let server = Server {
            api: &client.api,
            target: format!("/mcp/{peer}/{}", path::encode(&self.service)),
        };
        let Some(name) = self.tool else {
            return client.show(jsonrpc::raw(&server.tools().await?), |tools: Vec<Tool>| {
                Table::new(
                    ["TOOL", "ARGUMENTS", "DESCRIPTION"],
                    tools.iter().map(Tool::row),
                )
                .print("That service has no tools.")
            });
        };
        let arguments = server.arguments(&name, &self.arguments).await?;
        let params = jsonrpc::raw(&Params { name, arguments });
        let reply = server.request("tools/call", params).await?;
        if client.json {
            output::json(&reply)?;
        }
        let outcome: Outcome = parse(&reply)?;
        ensure!(
            outcome.result_type.as_deref() != Some("input_required"),
            "the tool asks for more input, which needs an MCP client: see `sapwood connect`"
        );
        match (outcome.is_error, outcome.text()) {
            (Some(true), reason) => bail!("the tool failed: {reason}"),
            (_, text) if client.json || text.is_empty() => Ok(()),
            (_, text) => output::document(&text),
        }
    }
}

struct Server<'a> {
    api: &'a Api,
    target: String,
}

impl Server<'_> {
    async fn request(&self, method: &str, params: Box<RawValue>) -> anyhow::Result<Box<RawValue>> {
        let call = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}"#);
        let reply = self.api.send_json(Method::POST, &self.target, call.into());
        let reply = reply.await?;
        match Message::parse(&reply).unwrap_or_default().result {
            Some(result) => Ok(result.to_owned()),
            None if reply.is_empty() => bail!("the service gave no answer"),
            None => Err(Exit::Failed.because(jsonrpc::complaint(&reply))),
        }
    }

    async fn tools(&self) -> anyhow::Result<Vec<Box<RawValue>>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Page {
            tools: Vec<Box<RawValue>>,
            next_cursor: Option<String>,
        }
        let (mut tools, mut params) = (Vec::new(), json!({}));
        for _ in 0..MAX_PAGES {
            let page: Page = parse(&self.request("tools/list", jsonrpc::raw(&params)).await?)?;
            tools.extend(page.tools);
            match page.next_cursor.filter(|cursor| !cursor.is_empty()) {
                Some(cursor) => params = json!({ "cursor": cursor }),
                None => return Ok(tools),
            }
        }
        bail!("the list of tools has more than {MAX_PAGES} pages")
    }

    /// A value that reads as JSON is sent as that, unless the tool wants a string there.
    async fn arguments(&self, tool: &str, words: &[String]) -> anyhow::Result<Object> {
        if let [json] = words
            && json.trim_start().starts_with('{')
        {
            return serde_json::from_str(json).context("the arguments are not a JSON object");
        }
        let mut pairs = Vec::new();
        for word in words {
            let pair = word.split_once('=').filter(|(name, _)| !name.is_empty());
            let (name, value) =
                pair.with_context(|| format!("expected NAME=VALUE or one JSON object: {word:?}"))?;
            pairs.push((name, value, RawValue::from_string(value.into()).ok()));
        }
        let strings = match pairs.iter().any(|(.., json)| json.is_some()) {
            true => self.string_parameters(tool).await?,
            false => HashSet::new(),
        };
        let mut arguments = Object::new();
        for (name, value, json) in pairs {
            let json = json.filter(|_| !strings.contains(name));
            let value = json.unwrap_or_else(|| jsonrpc::raw(&value));
            let earlier = arguments.insert(name.into(), value);
            ensure!(earlier.is_none(), "the argument {name:?} is given twice");
        }
        Ok(arguments)
    }

    async fn string_parameters(&self, tool: &str) -> anyhow::Result<HashSet<String>> {
        let tools = self.tools().await?;
        let mut tools = tools.iter().filter_map(|raw| jsonrpc::view::<Tool>(raw));
        let schema = tools.find(|it| it.name == tool).map(|it| it.input_schema);
        let properties = schema.unwrap_or_default().properties.into_iter();
        let strings = properties.filter(|(_, schema)| types(schema) == ["string"]);
        Ok(strings.map(|(name, _)| name).collect())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tool {
    name: String,
    description: Option<String>,
    #[serde(default)]
    input_schema: Schema,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Schema {
    properties: IndexMap<String, Value>,
    required: Option<Vec<String>>,
}

impl Tool {
    fn row(&self) -> [String; 3] {
        let schema = &self.input_schema;
        let parameter = |(name, property): (&String, &Value)| {
            let kind = match types(property).join("|") {
                kind if kind.is_empty() => "value".into(),
                kind => kind,
            };
            match schema.required.iter().flatten().any(|it| it == name) {
                true => format!("{name}=<{kind}>"),
                false => format!("[{name}=<{kind}>]"),
            }
        };
        let parameters = Vec::from_iter(schema.properties.iter().map(parameter));
        let description = self.description.as_deref().unwrap_or_default();
        let summary = description.trim().lines().next().unwrap_or_default();
        [self.name.clone(), parameters.join(" "), summary.into()]
    }
}

/// The types that a JSON Schema names, apart from the `null` that makes a parameter optional.
fn types(schema: &Value) -> Vec<&str> {
    let choices = ["anyOf", "oneOf"].map(|key| schema[key].as_array());
    let listed = schema["type"].as_array().into_iter().flatten();
    let own = listed.chain([&schema["type"]]).filter_map(Value::as_str);
    own.chain(choices.into_iter().flatten().flatten().flat_map(types))
        .filter(|kind| *kind != "null")
        .collect()
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Outcome {
    #[serde(default)]
    content: Vec<Part>,
    structured_content: Option<Box<RawValue>>,
    is_error: Option<bool>,
    result_type: Option<String>,
}

#[derive(Deserialize)]
struct Part {
    #[serde(default, rename = "type")]
    kind: String,
    text: Option<String>,
}

impl Outcome {
    fn text(&self) -> String {
        let text = |Part { kind, text }: &Part| match text {
            Some(text) => text.clone(),
            None => format!("[{kind}: --json shows it]"),
        };
        match &self.structured_content {
            Some(value) if self.content.is_empty() => value.get().into(),
            _ => Vec::from_iter(self.content.iter().map(text)).join("\n"),
        }
    }
}
