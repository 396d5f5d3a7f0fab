//! The Antigravity CLI's logs. They have no record that surely ends a turn.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::Value;

use super::{Event, Key, Outcome, text_of, tool_call};
use crate::terminals::agent::home;

pub(super) fn events(record: &Value) -> Vec<Event> {
    let text = text_of(&record["content"]);
    if record["type"] == "USER_INPUT" {
        return vec![Event::Prompt {
            text,
            key: Key::New,
        }];
    }
    let end = |outcome| vec![Event::End { key: None, outcome }];
    let calls = record["tool_calls"].as_array().filter(|it| !it.is_empty());
    match (record["status"].as_str(), calls) {
        (Some("ERROR" | "FAILED"), _) => end(Outcome::Failed(text)),
        (Some("CANCELLED" | "CANCELED" | "INTERRUPTED"), _) => end(Outcome::Interrupted),
        (_, Some(calls)) => {
            Vec::from_iter(calls.iter().map(|it| tool_call(&it["name"], &it["args"])))
        }
        _ if text.is_empty() => Vec::new(),
        (status, None) => vec![Event::Said {
            text,
            model: None,
            last: status == Some("DONE"),
        }],
    }
}

fn brain() -> PathBuf {
    home().join(".gemini/antigravity-cli/brain")
}

pub fn find(conversation: &str) -> Option<PathBuf> {
    let logs = brain().join(conversation).join(".system_generated/logs");
    let files = ["transcript_full.jsonl", "transcript.jsonl"].map(|name| logs.join(name));
    files.into_iter().find(|file| file.exists())
}

/// The conversation in whose folder `file` is.
pub fn conversation_of(file: &Path) -> Option<String> {
    let name = file.strip_prefix(brain()).ok()?.iter().next()?.to_str()?;
    uuid::Uuid::try_parse(name).ok().map(|_| name.to_owned())
}

/// The conversation begun after `since` whose first prompt holds `prompt`.
pub fn find_new(since: SystemTime, prompt: &str) -> Option<String> {
    // Files are stamped by a coarser clock.
    let since = since - Duration::from_millis(20);
    let entries = fs::read_dir(brain()).ok()?.flatten();
    entries.into_iter().find_map(|entry| {
        let facts = entry.metadata().ok()?;
        (facts.created().or(facts.modified()).ok()).filter(|made| *made >= since)?;
        let conversation = conversation_of(&entry.path())?;
        let start = BufReader::new(
            File::open(find(&conversation)?)
                .ok()?
                .take(super::MAX_BATCH),
        );
        let first = (start.split(b'\n').map_while(Result::ok))
            .filter_map(|line| serde_json::from_slice::<Value>(&line).ok())
            .find(|record| record["type"] == "USER_INPUT")?;
        let text = crate::terminals::text::squeeze(&text_of(&first["content"]));
        (text.contains(&crate::terminals::text::squeeze(prompt))).then_some(conversation)
    })
}
