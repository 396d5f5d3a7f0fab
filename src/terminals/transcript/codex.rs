//! Codex's rollout files.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::{Event, Key, Outcome, settings_folder, string, text_of, tool_call, tool_result};

/// The folder of the locks, of which a process holds its conversation's open.
pub const LOCKS: &str = "thread-writer-locks";

pub(super) fn event(record: &Value) -> Option<Event> {
    let payload = &record["payload"];
    let (item, key) = (&payload["item"], string(&payload["turn_id"]));
    let outcome = match (record["type"].as_str()?, payload["type"].as_str()?) {
        ("event_msg", "item_completed") => {
            let text = text_of(&item["content"]);
            return match item["type"].as_str()? {
                "UserMessage" => Some(Event::Prompt {
                    text,
                    key: key.map_or(Key::New, Key::Named),
                }),
                "AgentMessage" => Some(Event::Said {
                    text,
                    model: None,
                    last: false,
                }),
                _ => None,
            };
        }
        ("response_item", "function_call") => {
            return Some(tool_call(&payload["name"], &payload["arguments"]));
        }
        ("response_item", "custom_tool_call") => {
            return Some(tool_call(&payload["name"], &payload["input"]));
        }
        ("response_item", "function_call_output" | "custom_tool_call_output") => {
            return Some(tool_result(&payload["output"]));
        }
        ("event_msg", "task_complete") => match string(&payload["error"]["message"]) {
            Some(error) => Outcome::Failed(error),
            None => Outcome::Completed(string(&payload["last_agent_message"])),
        },
        ("event_msg", "turn_aborted") => Outcome::Interrupted,
        _ => return None,
    };
    Some(Event::End { key, outcome })
}

/// The file of a conversation that began on one of the last `days` on which any did.
pub fn find(home: &Path, conversation: &str, days: usize) -> Option<PathBuf> {
    let newest_first = |folder: PathBuf| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut paths = Vec::from_iter(entries.map(|entry| entry.path()));
        paths.sort_by(|a, b| b.cmp(a));
        paths
    };
    let ending = format!("-{conversation}.jsonl");
    (newest_first(home.join("sessions")).into_iter())
        .flat_map(newest_first)
        .flat_map(newest_first)
        .take(days)
        .flat_map(newest_first)
        .find(|file| file.to_str().is_some_and(|file| file.ends_with(&ending)))
}

/// The id of the conversation that has this id, or of the newest that has this name.
pub fn resolve(reference: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Listed {
        id: String,
        thread_name: String,
    }
    let home = settings_folder("CODEX_HOME", ".codex");
    if uuid::Uuid::try_parse(reference).is_ok() && find(&home, reference, usize::MAX).is_some() {
        return Some(reference.to_owned());
    }
    let index = BufReader::new(File::open(home.join("session_index.jsonl")).ok()?);
    (index.split(b'\n').map_while(Result::ok))
        .filter_map(|line| serde_json::from_slice::<Listed>(&line).ok())
        .filter(|listed| listed.id == reference || listed.thread_name == reference)
        .map(|listed| listed.id)
        .last()
}
