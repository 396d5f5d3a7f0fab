//! Keeping an author's credentials out of the workflow that others see and fork.
//!
//! Any value that can reach a tool could be one, so all are hidden unless their node says otherwise.
//! The rest, without which a fork would decide differently, is searched for whatever looks like one.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::{Map, Value};

use super::data::around_templates;
use crate::platform::tools::mask::{MASK, is_key_shaped, is_secret};

/// The fields that hold only ids, paths, types and numbers: of a definition, a node and an edge.
const OF_DEFINITION: [&str; 4] = ["startNodeId", "endNodeId", "outputMapping", "timeoutMs"];
const OF_NODE: [&str; 3] = ["id", "type", "shareValues"];
#[rustfmt::skip]
const OF_EDGE: [&str; 10] = [
    "id", "type", "source", "target", "from", "to", "sourceHandle", "targetHandle", "mapping",
    "targetTypes",
];
/// What editors show.
const CAPTIONS: [&str; 5] = ["label", "description", "position", "width", "height"];
/// A longer number could be a PIN.
const MAX_DIGITS: usize = 3;
/// Where a schema gives a value for its field.
const SAMPLES: [&str; 4] = ["default", "const", "example", "examples"];

/// How the keys of this node and of well-known services begin, and every JSON Web Token.
const PREFIXES: [&str; 17] = [
    "ak_",
    "sk-",
    "sk_",
    "rk_",
    "gsk_",
    "xai-",
    "hf_",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xox",
    "AKIA",
    "AIza",
    "ya29.",
    "eyJ",
];
const SHORTEST_KEY: usize = 20;

/// Each group is what leads up to a credential: a URL's login, a name in a query or in text, the
/// scheme of an `Authorization` header, the address of a webhook, or the head of a PEM key.
static EMBEDDED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?ix)
        (://[^\s/:@]*:) [^\s/@{]+ (@)
        | ([?&][\w-]*(?:key|token|secret|password|auth|sig|signature)=) [^\s&\#{]+
        | ((?:api[_-]?key|token|secret|password)["']?\s*[:=]\s*["']?) [^\s"'&,{]{6,}
        | (\bBearer\s|\bAuthorization:\sBasic\s) [\w.~+/=-]{12,}
        | (hooks\.slack\.com/services/|discord\.com/api/webhooks/) [\w/-]+
        | (PRIVATE\sKEY-----\s) [\w\s+/=]{32,}"#;
    Regex::new(pattern).expect("a valid pattern")
});

static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"'(?:\\.|[^'\\])+'?|"(?:\\.|[^"\\])+"?|''|""|\b\d{4,}\b"#)
        .expect("a valid pattern")
});

pub fn definition(value: &mut Value) {
    for (name, field) in fields_of(value) {
        match (name.as_str(), field) {
            ("nodes", Value::Array(nodes)) => {
                let has_calls = nodes.iter().any(may_call_a_tool);
                nodes.iter_mut().for_each(|it| node(it, has_calls));
            }
            ("edges", Value::Array(edges)) => {
                let fields = edges.iter_mut().flat_map(fields_of);
                fields.for_each(|(name, field)| frame(&OF_EDGE, name, field));
            }
            (name, field) => frame(&OF_DEFINITION, name, field),
        }
    }
}

/// The id of a node that would hand a tool [`MASK`] in place of a value that was hidden.
pub fn unfilled_node(definition: &Value) -> Option<String> {
    fn has_mask(value: &Value) -> bool {
        let is_prose = |name: &str| name == "prompt" || CAPTIONS.contains(&name);
        match value {
            Value::String(text) => text.contains(MASK),
            Value::Array(items) => items.iter().any(has_mask),
            Value::Object(fields) => {
                (fields.iter()).any(|(name, it)| !is_prose(name) && has_mask(it))
            }
            _ => false,
        }
    }
    let nodes = definition["nodes"].as_array();
    let nodes = nodes.filter(|nodes| nodes.iter().any(may_call_a_tool))?;
    Some(nodes.iter().find(|it| has_mask(it))?["id"].as_str()?.into())
}

/// Keeps the types of fields, but not their samples.
pub fn schema(value: &mut Value) {
    walk(value, Place::Schema { of_secret: false });
}

pub fn text(text: &mut String) {
    if text.contains([':', '=']) || text.contains("earer ") || text.contains("KEY--") {
        let blanked = EMBEDDED.replace_all(text, "${1}${3}${4}${5}${6}${7}****${2}");
        *text = blanked.into_owned();
    }
    *text = around_templates(text, blank_keys);
}

fn blank_keys(text: &str) -> String {
    let is_break = |c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c);
    let blank_key = |piece| {
        let word = str::trim_end_matches(piece, is_break);
        let is_known = word.len() >= SHORTEST_KEY && PREFIXES.iter().any(|it| word.starts_with(it));
        let is_key = is_known || is_key_shaped(word);
        [if is_key { MASK } else { word }, &piece[word.len()..]]
    };
    text.split_inclusive(is_break).flat_map(blank_key).collect()
}

fn blank_all(text: &str) -> String {
    let is_empty = text == "Bearer " || !text.contains(char::is_alphanumeric);
    if is_empty { text } else { MASK }.to_owned()
}

fn fields_of(value: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    value.as_object_mut().into_iter().flatten()
}

fn frame(structural: &[&str], name: &str, field: &mut Value) {
    if CAPTIONS.contains(&name) {
        walk(field, Place::Shared);
    } else if !structural.contains(&name) {
        walk(field, Place::Private);
    }
}

fn kind_of(node: &Value) -> &str {
    let written = node["type"].as_str().filter(|it| !it.is_empty());
    written.unwrap_or("tool")
}

fn may_call_a_tool(node: &Value) -> bool {
    let has = |name: &str| !node[name].is_null() || !node["config"][name].is_null();
    matches!(kind_of(node), "tool" | "workflow") || has("toolId") || has("toolName")
}

fn node(node: &mut Value, has_calls: bool) {
    let kind = kind_of(node).to_owned();
    let place = match !has_calls || node["shareValues"] == true {
        true => Place::Shared,
        false => Place::Private,
    };
    for (name, field) in fields_of(node) {
        if OF_NODE.contains(&name.as_str()) || CAPTIONS.contains(&name.as_str()) {
            frame(&OF_NODE, name, field);
        } else if name == "config" {
            fields_of(field).for_each(|(name, field)| setting(&kind, name, field, place));
        } else {
            setting(&kind, name, field, place);
        }
    }
}

/// What is no setting of this kind of node is a constant, whatever it is called.
fn setting(kind: &str, name: &str, field: &mut Value, place: Place) {
    match (kind, name, field) {
        (_, "retries" | "retryDelayMs" | "continueOnError", _)
        | ("tool" | "loop", "toolId" | "toolName", _)
        | ("loop", "itemsPath" | "iterations", _)
        | ("agent_processor", "agentId", _)
        | ("transform", "mapping", _)
        | ("workflow", "workflowId" | "timeoutMs", _) => {}
        ("agent_processor" | "human_approval", "prompt", field) => walk(field, Place::Shared),
        ("condition", "expression", Value::String(it)) => *it = expression(it),
        (_, _, field) => walk(field, place.within(name)),
    }
}

/// Its literals reach no tool, so they are shown unless it names a credential or they look like one.
fn expression(written: &str) -> String {
    let is_break = |c: char| !c.is_alphanumeric() && c != '_';
    let mut names = QUOTED.split(written).flat_map(|it| it.split(is_break));
    let is_of_secret = names.any(is_secret);
    let blank = |found: &regex_lite::Captures| {
        let mut shown = found[0].to_owned();
        text(&mut shown);
        match shown.len() <= "''".len() || !is_of_secret && shown == found[0] {
            true => shown,
            false => format!("'{MASK}'"),
        }
    };
    QUOTED.replace_all(written, blank).into_owned()
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// Shown, but for what has the name or the look of a credential.
    Shared,
    Private,
    /// Its name says that it is a credential.
    Secret,
    Schema {
        of_secret: bool,
    },
}

impl Place {
    fn within(self, name: &str) -> Self {
        let is_sample = SAMPLES.contains(&name);
        match self {
            Self::Schema { of_secret: true } if is_sample || name == "enum" => Self::Secret,
            Self::Schema { .. } if is_sample => Self::Private,
            Self::Schema { of_secret } => Self::Schema {
                of_secret: of_secret || is_secret(name),
            },
            _ if is_secret(name) => Self::Secret,
            same => same,
        }
    }
}

fn walk(value: &mut Value, place: Place) {
    match (&mut *value, place) {
        (Value::String(it), Place::Private | Place::Secret) => {
            *it = around_templates(it, blank_all)
        }
        (Value::String(it), _) => text(it),
        (Value::Number(it), Place::Private) if it.to_string().len() <= MAX_DIGITS => {}
        (Value::Number(_), Place::Private | Place::Secret) => *value = MASK.into(),
        (Value::Array(items), _) => items.iter_mut().for_each(|item| walk(item, place)),
        (Value::Object(fields), _) => {
            let is_pair = names_a_secret(fields);
            for (name, field) in fields {
                let is_its_value = is_pair && name == "value";
                walk(
                    field,
                    if is_its_value {
                        Place::Secret
                    } else {
                        place.within(name)
                    },
                );
            }
        }
        _ => {}
    }
}

/// As a header does when it is written `{"name": "X-Api-Key", "value": …}`.
fn names_a_secret(pair: &Map<String, Value>) -> bool {
    let name = pair.get("name").or(pair.get("key"));
    name.and_then(Value::as_str).is_some_and(is_secret)
}
