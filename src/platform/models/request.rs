//! Putting a conversation into the client library's terms.

use genai::adapter::AdapterKind;
use genai::chat::{
    Binary, ChatMessage, ChatOptions, ChatRequest, ContentPart, MessageContent, ReasoningEffort,
    Tool, ToolCall, ToolResponse,
};
use genai::resolver::{AuthData, Endpoint};
use genai::{Headers, ModelIden, ServiceTarget};
use serde_json::{Map, Value, json};
use url::Url;

use super::{Images, Model};
use crate::config::Provider;
use crate::platform::agents::Profile;
use crate::platform::sessions::{Call, Message, Role};
use crate::platform::tools::Spec;

const INTERRUPTED: &str =
    r#"{"error":"the run was stopped during this call, which may or may not have taken effect"}"#;

const LOST_IMAGE: &str = "[an image that is no longer at hand]";

pub struct Prompt<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    pub images: &'a Images,
    pub tools: &'a [Spec],
    /// The temperature and the like.
    pub settings: &'a Profile,
}

impl Model {
    /// The URL below which its routes are. It ends in a slash.
    pub(super) fn api_url(&self) -> Url {
        let mut base = self.base_url.url().clone();
        let path = match (self.base_url.base_path(), self.name.provider) {
            ("", Provider::Ollama | Provider::Anthropic) => "/v1",
            ("", Provider::Google) => "/v1beta",
            (path, _) => path,
        };
        base.set_path(&format!("{path}/"));
        base
    }

    /// It always names the key, so the library never looks for one in the environment.
    pub(super) fn target(&self, base: Url) -> ServiceTarget {
        let auth = match &self.key {
            Some(key) => AuthData::from_single(key.reveal()),
            // The only way to have it send no `Authorization`.
            None if self.speaks_openai() => {
                let mut url = base.clone();
                url.set_path(&format!("{}chat/completions", base.path()));
                AuthData::RequestOverride {
                    url: url.into(),
                    headers: Headers::default(),
                }
            }
            None => AuthData::from_single(""),
        };
        ServiceTarget {
            endpoint: Endpoint::from_owned(String::from(base)),
            auth,
            model: ModelIden::new(self.adapter, &self.name.model_id),
        }
    }

    pub(super) fn options(&self, settings: &Profile) -> ChatOptions {
        let mut options = ChatOptions {
            temperature: settings.temperature,
            max_tokens: settings.max_tokens,
            top_p: settings.top_p,
            capture_usage: Some(true),
            capture_tool_calls: Some(!self.speaks_openai()),
            capture_reasoning_content: Some(self.adapter == AdapterKind::Anthropic),
            ..ChatOptions::default()
        };
        if self.speaks_openai() {
            let mut extra = Map::new();
            // The library would read the end of `mistral-medium` or `qwen3-max` as an effort, and
            // cut it off. A budget prevents that, and is not sent in this format.
            options.reasoning_effort = Some(ReasoningEffort::Budget(0));
            extra.insert("model".into(), self.name.model_id.clone().into());
            let penalties = [
                ("presence_penalty", settings.presence_penalty),
                ("frequency_penalty", settings.frequency_penalty),
            ];
            let set = |(name, value): (&str, Option<f64>)| Some((name.into(), value?.into()));
            extra.extend(penalties.into_iter().filter_map(set));
            options.extra_body = Some(extra.into());
            options.capture_raw_body = Some(true);
        }
        options
    }

    pub(super) fn request(&self, prompt: &Prompt) -> ChatRequest {
        let mut request = ChatRequest {
            system: Some(prompt.system.to_owned()).filter(|text| !text.is_empty()),
            ..ChatRequest::default()
        };
        for message in prompt.messages {
            self.add(&mut request.messages, message, prompt.images);
        }
        let tool = |spec: &Spec| {
            let tool = Tool::new(&spec.name).with_description(&spec.description);
            tool.with_schema(spec.parameters.clone())
        };
        request.tools = (!prompt.tools.is_empty()).then(|| prompt.tools.iter().map(tool).collect());
        request
    }

    fn add(&self, to: &mut Vec<ChatMessage>, message: &Message, images: &Images) {
        let text = &message.text;
        let mut parts = message.thoughts.clone();
        if !text.trim().is_empty() {
            parts.push(text.into());
        }
        parts.extend(message.images.iter().map(|url| match images.inline(url) {
            Some(inline) => image(inline),
            None if self.is_self_hosted => LOST_IMAGE.into(),
            None => image(url),
        }));
        parts.extend(message.calls.iter().map(|call| self.tool_call(call).into()));
        if parts.is_empty() {
            return;
        }
        let content = MessageContent::from_parts(parts);
        to.push(match message.role {
            Role::User => ChatMessage::user(content),
            Role::Assistant => ChatMessage::assistant(content),
            Role::System => ChatMessage::system(content),
            // Providers refuse a result that has no call.
            Role::Tool => ChatMessage::user(format!("A tool's result:\n{text}")),
        });
        if !message.calls.is_empty() {
            let result = |call: &Call| {
                let output = call.output.as_deref().unwrap_or(INTERRUPTED);
                ToolResponse::new(self.call_id(call), output).with_fn_name(&call.name)
            };
            let results = message.calls.iter().map(result).collect();
            to.push(ChatMessage::tool(MessageContent::from_tool_responses(
                results,
            )));
        }
    }

    fn tool_call(&self, call: &Call) -> ToolCall {
        ToolCall {
            call_id: self.call_id(call),
            fn_name: call.name.clone(),
            fn_arguments: match &call.input {
                object @ Value::Object(_) => object.clone(),
                _ => json!({}),
            },
            thought_signatures: call.signatures.clone(),
        }
    }

    /// A session may hold another provider's ids, and Anthropic takes few characters.
    fn call_id(&self, call: &Call) -> String {
        let is_odd = |it: char| !it.is_ascii_alphanumeric() && it != '-';
        match self.adapter {
            AdapterKind::Anthropic => call.id.replace(is_odd, "_"),
            _ => call.id.clone(),
        }
    }
}

fn image(url: &str) -> ContentPart {
    let inline = (url.strip_prefix("data:")).and_then(|rest| rest.split_once(";base64,"));
    let binary = match inline {
        Some((kind, content)) => Binary::from_base64(kind, content, None),
        None => {
            let path = url.split(['?', '#']).next().unwrap_or(url);
            let extension = path.rsplit('.').next();
            let known = extension.filter(|it| matches!(*it, "png" | "gif" | "webp"));
            let kind = known.unwrap_or("jpeg");
            Binary::from_url(format!("image/{kind}"), url, None)
        }
    };
    binary.into()
}
