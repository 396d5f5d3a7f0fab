use genai::chat::ContentPart;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::platform::api::{Time, cut, values};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    User,
    Assistant,
    System,
    /// A result that answers no known call.
    Tool,
}

/// One turn of a conversation, as it is stored.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Message {
    pub role: Role,
    pub text: String,
    /// `http`, `https` and `data` URLs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    pub at: Time,
    /// The model failed on it. It is not sent again, lest it fail every later run too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unanswered: bool,
    /// Signed reasoning, which providers want back until the run ends.
    #[serde(skip)]
    pub thoughts: Vec<ContentPart>,
}

/// A call of a tool.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// An object, or else the text that the model wrote in place of one.
    pub input: Value,
    /// None while it runs, and for good if the run was stopped meanwhile.
    pub output: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_failed: bool,
    #[serde(skip)]
    pub signatures: Option<Vec<String>>,
}

impl Message {
    pub fn new(role: Role, text: impl Into<String>) -> Self {
        Self {
            role,
            text: text.into(),
            images: Vec::new(),
            calls: Vec::new(),
            at: Time::now(),
            is_unanswered: false,
            thoughts: Vec::new(),
        }
    }

    pub fn user(text: impl Into<String>) -> Self {
        Self::new(Role::User, text)
    }

    /// Whether a model may be sent this as an image. A local server might open a `file` URL.
    pub fn is_image(url: &str) -> bool {
        url.starts_with("https://")
            || url.starts_with("http://")
            || url.starts_with("data:image/") && url.contains(";base64,")
    }

    /// All that a model can still be shown of it, if that is less than the whole.
    pub fn abridged(&self) -> Option<Self> {
        if self.is_unanswered {
            return Some(Self {
                is_unanswered: true,
                ..Self::new(self.role, "")
            });
        }
        let mut outputs = self.calls.iter().flat_map(|call| &call.output);
        outputs
            .any(|output| output.len() > Call::MAX_SHOWN)
            .then(|| {
                let mut copy = self.clone();
                let outputs = copy.calls.iter_mut().flat_map(|call| &mut call.output);
                outputs.for_each(|output| cut(output, Call::MAX_SHOWN));
                copy
            })
    }

    /// The memory that it takes, roughly.
    pub fn bytes(&self) -> usize {
        let calls = self.calls.iter().map(|call| {
            let output = call.output.as_ref().map_or(0, String::len);
            call.id.len() + call.name.len() + call.input.to_string().len() + output
        });
        let images = self.images.iter().map(String::len);
        size_of::<Self>() + self.text.len() + calls.chain(images).sum::<usize>()
    }
}

impl Call {
    /// The most of an output that a model is shown.
    pub const MAX_SHOWN: usize = 96 << 10;

    /// `arguments` may be JSON inside a string, as OpenAI's format has it.
    pub fn new(id: String, name: String, arguments: Value) -> Self {
        let input = match arguments {
            Value::Null => Value::Object(Default::default()),
            Value::String(text) if text.trim().is_empty() => Value::Object(Default::default()),
            Value::String(text) => values::parse(&text).unwrap_or(Value::String(text)),
            other => other,
        };
        Self {
            id,
            name,
            input,
            output: None,
            has_failed: false,
            signatures: None,
        }
    }
}
