//! Claude Code's project files, and what its stop hook is told.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::{Event, Key, Outcome, settings_folder, string, text_of, tool_call, tool_result};

/// How the records start that are written as the user's, but prompt nothing.
const ASIDES: &[&str] = &["<local-command-", "<bash-"];

pub(super) fn events(record: &Value) -> Vec<Event> {
    let hidden = ["isSidechain", "isMeta", "isCompactSummary"];
    if hidden.iter().any(|flag| record[flag] == true) {
        return Vec::new();
    }
    let (message, attachment) = (&record["message"], &record["attachment"]);
    let text = text_of(&message["content"]);
    let blocks = |kind: &'static str| {
        let blocks = message["content"].as_array().into_iter().flatten();
        blocks.filter(move |block| block["type"] == kind)
    };
    let end = |outcome| vec![Event::End { key: None, outcome }];
    match record["type"].as_str().unwrap_or_default() {
        "user" if text.starts_with("[Request interrupted by user") => end(Outcome::Interrupted),
        "user" if blocks("tool_result").next().is_some() => {
            Vec::from_iter(blocks("tool_result").map(|block| tool_result(&block["content"])))
        }
        "user" if !text.is_empty() && !ASIDES.iter().any(|start| text.starts_with(start)) => {
            let key = string(&record["promptId"]).map_or(Key::New, Key::Named);
            vec![Event::Prompt { text, key }]
        }
        "attachment" if attachment["type"] == "queued_command" => vec![Event::Prompt {
            text: text_of(&attachment["prompt"]),
            key: Key::Running,
        }],
        "assistant" if record["isApiErrorMessage"] == true => end(Outcome::Failed(text)),
        "assistant" => {
            let said = (!text.is_empty()).then(|| Event::Said {
                text,
                model: string(&message["model"]),
                last: message["stop_reason"] == "end_turn",
            });
            let calls = blocks("tool_use").map(|block| tool_call(&block["name"], &block["input"]));
            said.into_iter().chain(calls).collect()
        }
        "system" if record["subtype"] == "turn_duration" => end(Outcome::Completed(None)),
        _ => Vec::new(),
    }
}

/// The end of a turn, known sooner than the transcript is written.
#[derive(Deserialize)]
pub struct Stop {
    pub prompt_id: String,
    pub last_assistant_message: Option<String>,
}

/// Where a conversation is kept, for when hooks are turned off and cannot say.
pub fn path(cwd: &Path, conversation: &str) -> PathBuf {
    let project = (cwd.to_string_lossy()).replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let projects = settings_folder("CLAUDE_CONFIG_DIR", ".claude").join("projects");
    projects.join(project).join(format!("{conversation}.jsonl"))
}
