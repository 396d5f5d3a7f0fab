//! The messages of a request, which are in OpenAI's form.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::platform::api::{Error, Result, values};
use crate::platform::sessions::{Call, Message, Role};

const MAX_MESSAGES: usize = 10_000;

#[derive(Deserialize, JsonSchema)]
pub struct Sent {
    role: Role,
    #[serde(default)]
    content: Value,
    tool_calls: Option<Vec<SentCall>>,
    tool_call_id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct SentCall {
    id: String,
    function: Function,
}

#[derive(Deserialize, JsonSchema)]
struct Function {
    name: String,
    #[serde(default)]
    arguments: Value,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part {
    Text { text: String },
    ImageUrl { image_url: Image },
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Image {
    Object { url: String },
    Url(String),
}

pub fn read(sent: Vec<Sent>) -> Result<Vec<Message>> {
    if sent.is_empty() || sent.len() > MAX_MESSAGES {
        return Err(Error::bad_request(format_args!(
            "messages must hold 1 to {MAX_MESSAGES} messages"
        )));
    }
    let calls = sent.iter().flat_map(|it| it.tool_calls.iter().flatten());
    let arguments = calls.filter_map(|call| call.function.arguments.as_str());
    values::check_all(arguments)
        .map_err(|excess| Error::bad_request(format_args!("tool_calls: {excess}")))?;
    let mut messages: Vec<Message> = Vec::new();
    for (at, mut sent) in sent.into_iter().enumerate() {
        let answered = sent.tool_call_id.take().filter(|_| sent.role == Role::Tool);
        let fault = |fault| Error::bad_request(format_args!("messages[{at}].{fault}"));
        let message = sent.into_message().map_err(fault)?;
        let mut calls = messages.last_mut().into_iter().flat_map(|it| &mut it.calls);
        match calls.find(|call| Some(&call.id) == answered.as_ref()) {
            Some(call) => call.output = Some(message.text),
            None => messages.push(message),
        }
    }
    Ok(messages)
}

impl Sent {
    fn into_message(self) -> Result<Message, &'static str> {
        const MISSHAPEN: &str = "content must be a string, or an array of text and image_url parts";
        let parts = match self.content {
            Value::String(text) => vec![Part::Text { text }],
            Value::Null if self.role == Role::Assistant => Vec::new(),
            parts => serde_json::from_value(parts).map_err(|_| MISSHAPEN)?,
        };
        let (mut texts, mut images) = (Vec::new(), Vec::new());
        for part in parts {
            match part {
                Part::Text { text } => texts.push(text),
                Part::ImageUrl {
                    image_url: Image::Object { url } | Image::Url(url),
                } => images.push(url),
            }
        }
        let mut message = Message::new(self.role, texts.join("\n"));
        let calls = self.tool_calls.unwrap_or_default();
        match self.role {
            Role::User if message.text.trim().is_empty() && images.is_empty() => {
                return Err("content must not be empty");
            }
            Role::User if images.iter().all(|url| Message::is_image(url)) => {
                message.images = images
            }
            Role::User => {
                return Err(
                    "content has an image_url that is not an http, https or base64 data URL",
                );
            }
            _ if !images.is_empty() => {
                return Err("content can hold images only when role is user");
            }
            Role::Assistant if calls.len() > crate::platform::models::MAX_CALLS => {
                return Err("tool_calls has more calls than one answer may");
            }
            Role::Assistant => {
                let call = |it: SentCall| Call::new(it.id, it.function.name, it.function.arguments);
                message.calls = calls.into_iter().map(call).collect();
            }
            Role::System | Role::Tool => {}
        }
        Ok(message)
    }
}
