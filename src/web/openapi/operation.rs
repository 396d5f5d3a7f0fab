use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

pub const BYTES: &str = "application/octet-stream";
pub const HTML: &str = "text/html";
pub const TEXT: &str = "text/plain";
const ANY: &str = "*/*";
const JSON: &str = "application/json";

type Object = Map<String, Value>;

/// A type is read more leniently than it is written, so one name cannot stand for both forms.
/// Replies have the names, and requests are spelled out in place.
pub struct Schemas {
    requests: SchemaGenerator,
    replies: SchemaGenerator,
}

impl Default for Schemas {
    fn default() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|it| it.definitions_path = "/components/schemas".into());
        let inlined = settings.clone().with(|it| it.inline_subschemas = true);
        Self {
            requests: inlined.for_deserialize().into(),
            replies: settings.for_serialize().into(),
        }
    }
}

impl Schemas {
    /// All that the operations refer to.
    pub fn into_components(mut self) -> Object {
        let mut all = self.requests.take_definitions(false);
        all.append(&mut self.replies.take_definitions(false));
        all.sort_keys();
        all
    }
}

/// One method at one path, while it is being described.
#[derive(Default)]
pub struct Operation {
    schemas: Schemas,
    path: String,
    id: Option<&'static str>,
    summary: Option<&'static str>,
    /// The schemas of the path's parameters, in order. One that has none is text.
    segments: Vec<Value>,
    parameters: Vec<Value>,
    body: Object,
    status: Option<&'static str>,
    reply: Object,
    other_replies: Object,
    failure: Object,
}

impl Operation {
    /// `pattern` is a path as the router takes it.
    pub fn new(pattern: &str, schemas: Schemas) -> Self {
        Self {
            schemas,
            path: pattern.replace("{*", "{"),
            ..Self::default()
        }
    }

    /// For a closure, which has no name to make one from.
    pub fn id(&mut self, id: &'static str) -> &mut Self {
        self.id = Some(id);
        self
    }

    pub fn summary(&mut self, text: &'static str) -> &mut Self {
        self.summary = Some(text);
        self
    }

    /// The path as callers write it, for a handler that takes a wildcard apart by itself.
    pub fn at(&mut self, path: &str) -> &mut Self {
        self.path = path.to_owned();
        self
    }

    /// The path's one parameter, or a tuple of them.
    pub fn segments<T: JsonSchema>(&mut self) -> &mut Self {
        let schema = self.request_schema::<T>();
        let several = schema["prefixItems"].as_array().cloned();
        self.segments = several.unwrap_or_else(|| vec![schema]);
        self
    }

    /// Each of `T`'s fields is a parameter.
    pub fn query<T: JsonSchema>(&mut self) -> &mut Self {
        let whole = self.request_schema::<T>();
        for (name, schema) in whole["properties"].as_object().into_iter().flatten() {
            let required = items(&whole["required"]).any(|it| it == name);
            let schema = never_null(schema.clone());
            (self.parameters)
                .push(json!({"name": name, "in": "query", "required": required, "schema": schema}));
        }
        self
    }

    pub fn header<T: JsonSchema>(&mut self, name: &str, required: bool) -> &mut Self {
        let schema = self.request_schema::<T>();
        (self.parameters)
            .push(json!({"name": name, "in": "header", "required": required, "schema": schema}));
        self
    }

    /// A JSON body. A second call adds `T`'s fields, for a body that is read as several types.
    pub fn takes<T: JsonSchema>(&mut self) -> &mut Self {
        let schema = self.request_schema::<T>();
        self.takes_schema(schema)
    }

    pub fn takes_schema(&mut self, added: Value) -> &mut Self {
        let schema = &mut self.body.entry(JSON).or_insert(json!({}))["schema"];
        if schema.is_null() {
            *schema = added;
            return self;
        }
        for (name, field) in added["properties"].as_object().into_iter().flatten() {
            schema["properties"][name] = field.clone();
        }
        let required = items(&schema["required"]).chain(items(&added["required"]));
        schema["required"] = required.cloned().collect();
        self
    }

    /// The body holds changes, so any of its fields may be left out.
    pub fn partial(&mut self) -> &mut Self {
        for content in self.body.values_mut() {
            content["schema"]["required"] = json!([]);
        }
        self
    }

    pub fn takes_media(&mut self, kind: &str) -> &mut Self {
        self.body.insert(kind.into(), json!({}));
        self
    }

    /// Of a success, if not 200.
    pub fn status(&mut self, status: &'static str) -> &mut Self {
        self.status = Some(status);
        self
    }

    /// A reference to `T` as it is written, for use in [`Self::replies_schema`].
    pub fn reply_schema<T: JsonSchema>(&mut self) -> Value {
        self.schemas.replies.subschema_for::<T>().into()
    }

    pub fn replies<T: JsonSchema>(&mut self) -> &mut Self {
        let schema = self.reply_schema::<T>();
        self.replies_schema(schema)
    }

    pub fn replies_schema(&mut self, schema: Value) -> &mut Self {
        self.reply.insert(JSON.into(), json!({ "schema": schema }));
        self
    }

    /// An object that has all of these fields.
    pub fn replies_fields<const N: usize>(&mut self, fields: [(&str, Value); N]) -> &mut Self {
        let fields = Object::from_iter(fields.map(|(name, schema)| (name.to_owned(), schema)));
        let names = Vec::from_iter(fields.keys());
        self.replies_schema(json!({ "type": "object", "properties": fields, "required": names }))
    }

    pub fn replies_media(&mut self, kind: &str) -> &mut Self {
        self.reply.insert(kind.into(), json!({}));
        self
    }

    /// Replies with server-sent events.
    pub fn streams(&mut self) -> &mut Self {
        self.replies_media("text/event-stream")
    }

    /// Takes a JSON-RPC message, and answers with one or with a stream of them.
    pub fn json_rpc(&mut self) -> &mut Self {
        let message = json!({
            "type": "object",
            "properties": {
                "jsonrpc": { "const": "2.0" },
                "id": { "type": ["string", "integer"] },
                "method": { "type": "string" },
                "params": { "type": "object" },
            },
            "required": ["jsonrpc", "method"],
        });
        self.takes_schema(message).replies::<Value>().streams();
        self.or_empty("202", "A notification was accepted")
    }

    /// Requests and replies are those of another API.
    pub fn opaque(&mut self) -> &mut Self {
        self.failure.clear();
        self.takes_media(ANY).replies_media(ANY).fails_media(ANY)
    }

    /// Another success, which has no body.
    pub fn or_empty(&mut self, status: &str, meaning: &str) -> &mut Self {
        (self.other_replies).insert(status.into(), json!({ "description": meaning }));
        self
    }

    pub fn fails<T: JsonSchema>(&mut self) -> &mut Self {
        let schema = self.reply_schema::<T>();
        self.fails_schema(schema)
    }

    pub fn fails_schema(&mut self, schema: Value) -> &mut Self {
        self.failure.insert(JSON.into(), json!({"schema": schema}));
        self
    }

    pub fn fails_media(&mut self, kind: &str) -> &mut Self {
        self.failure.insert(kind.into(), json!({}));
        self
    }

    /// The path, the operation object, and the schemas for the next operation to add to.
    pub fn finish(self, has_body: bool) -> (String, Value, Schemas) {
        let names = self.path.split('/');
        let names = names.filter_map(|it| it.strip_prefix('{')?.strip_suffix('}'));
        let text = std::iter::repeat(json!({ "type": "string" }));
        let in_path = names.zip(self.segments.into_iter().chain(text)).map(
            |(name, schema)| json!({"name": name, "in": "path", "required": true, "schema": schema}),
        );
        let mut object = json!({ "parameters": in_path.chain(self.parameters).collect::<Value>() });
        if let Some(id) = self.id {
            object["operationId"] = id.into();
        }
        if let Some(summary) = self.summary {
            object["summary"] = summary.into();
        }
        if has_body && !self.body.is_empty() {
            let mut contents = self.body.values();
            let required = contents.any(|it| items(&it["schema"]["required"]).next().is_some());
            object["requestBody"] = json!({ "required": required, "content": self.body });
        }
        let mut responses = self.other_replies;
        let status = self.status.unwrap_or("200");
        responses.insert(status.into(), response("Success", self.reply));
        responses.insert("default".into(), response("Failure", self.failure));
        responses.sort_keys();
        object["responses"] = responses.into();
        (self.path, object, self.schemas)
    }

    fn request_schema<T: JsonSchema>(&mut self) -> Value {
        self.schemas.requests.subschema_for::<T>().into()
    }
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn response(description: &str, content: Object) -> Value {
    match content.is_empty() {
        true => json!({ "description": description }),
        false => json!({ "description": description, "content": content }),
    }
}

/// A query has no null: an optional parameter is left out.
fn never_null(mut schema: Value) -> Value {
    let nulls = [
        ("type", json!("null")),
        ("enum", json!(null)),
        ("anyOf", json!({ "type": "null" })),
    ];
    for (keyword, null) in nulls {
        if let Some(Value::Array(choices)) = schema.get_mut(keyword) {
            choices.retain(|choice| *choice != null);
        }
    }
    if let Some(Value::Array(kinds)) = schema.get_mut("type")
        && kinds.len() == 1
    {
        schema["type"] = kinds.remove(0);
    }
    schema
}
