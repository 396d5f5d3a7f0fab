//! What callers send, read the same way in every version.

use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SendParams {
    pub message: Sent,
    /// In 0.1 the caller names the task, and groups tasks by `sessionId`.
    pub id: Option<String>,
    pub session_id: Option<String>,
    pub configuration: Option<Configuration>,
    pub push_notification: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Configuration {
    blocking: Option<bool>,
    #[serde(alias = "return_immediately")]
    return_immediately: Option<bool>,
    #[serde(alias = "history_length")]
    pub history_length: Option<usize>,
    #[serde(alias = "taskPushNotificationConfig")]
    push_notification_config: Option<Value>,
}

impl SendParams {
    /// Whether the reply is to wait for the task's end.
    pub fn waits(&self) -> bool {
        self.configuration.as_ref().is_none_or(|asked| {
            asked.blocking != Some(false) && asked.return_immediately != Some(true)
        })
    }

    pub fn wants_push(&self) -> bool {
        let configured = |asked: &Configuration| asked.push_notification_config.is_some();
        self.push_notification.is_some() || self.configuration.as_ref().is_some_and(configured)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sent {
    #[serde(alias = "message_id")]
    pub message_id: Option<String>,
    #[serde(alias = "context_id")]
    pub context_id: Option<String>,
    #[serde(alias = "task_id")]
    pub task_id: Option<String>,
    pub parts: Vec<Part>,
    #[serde(default)]
    pub metadata: Value,
}

#[derive(Deserialize)]
pub struct Part {
    text: Option<String>,
    data: Option<Value>,
    /// Before 1.0 a file's members are in an object of their own.
    file: Option<File>,
    #[serde(flatten)]
    inline: File,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    #[serde(alias = "bytes")]
    raw: Option<String>,
    #[serde(alias = "uri")]
    url: Option<String>,
    #[serde(alias = "mimeType", alias = "media_type")]
    media_type: Option<String>,
}

impl Part {
    /// Its text, or its data as JSON.
    pub fn text(&self) -> Option<String> {
        (self.text.clone()).or_else(|| self.data.as_ref().map(Value::to_string))
    }

    /// If it is an image, its URL, which may be a `data:` one.
    pub fn image(&self) -> Option<String> {
        let file = self.file.as_ref().unwrap_or(&self.inline);
        let kind = file
            .media_type
            .as_ref()
            .filter(|it| it.starts_with("image/"))?;
        let inline = |raw| format!("data:{kind};base64,{raw}");
        file.raw.as_ref().map(inline).or_else(|| file.url.clone())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskParams {
    pub id: String,
    #[serde(alias = "history_length")]
    pub history_length: Option<usize>,
}
