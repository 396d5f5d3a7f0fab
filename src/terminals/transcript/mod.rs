//! Reading the agents' transcripts: files of JSON lines that only grow. Everything here blocks.

pub mod agy;
pub mod claude;
pub mod codex;
#[cfg(test)]
pub mod fuzz;

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::agent::Agent;
use super::id::TurnId;

/// A longer line, such as one that holds an image, is passed over.
const MAX_LINE: u64 = 16 << 20;
/// How much is read at a time when following, and at most for a page.
const MAX_BATCH: u64 = 4 << 20;
const MAX_WINDOW: u64 = 16 << 20;
const PAGE: usize = 160;
const MAX_EVENT_TEXT: usize = 4000;

/// What a line of a transcript says. `key` is the agent's own name for a turn.
#[derive(Debug, PartialEq)]
pub enum Event {
    Prompt {
        text: String,
        key: Key,
    },
    /// `last` is true if the agent marks it as its answer.
    Said {
        text: String,
        model: Option<String>,
        last: bool,
    },
    Tool {
        kind: &'static str,
        title: String,
        text: String,
    },
    End {
        key: Option<String>,
        outcome: Outcome,
    },
}

#[derive(Debug, PartialEq)]
pub enum Key {
    Named(String),
    /// The prompt joins whatever turn is running.
    Running,
    /// The prompt starts a turn that has no name.
    New,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// With no text, the answer is what was said last.
    Completed(Option<String>),
    Failed(String),
    Interrupted,
}

pub struct Located {
    pub offset: u64,
    pub time: Option<DateTime<Utc>>,
    pub event: Event,
}

fn events_in(agent: Agent, line: &[u8], offset: u64) -> impl Iterator<Item = Located> + use<> {
    let record: Value = serde_json::from_slice(line).unwrap_or_default();
    let time = (record["timestamp"].as_str()).or(record["created_at"].as_str());
    let time = time.and_then(|time| time.parse().ok());
    let events = match agent {
        Agent::Codex => Vec::from_iter(codex::event(&record)),
        Agent::Claude => claude::events(&record),
        Agent::Agy => agy::events(&record),
        Agent::None => Vec::new(),
    };
    (events.into_iter()).map(move |event| Located {
        offset,
        time,
        event,
    })
}

/// Visits the whole lines that start in `from..to`, and gives the offset after the last. A start
/// in the middle of a line is harmless, as its rest is no record.
fn scan(
    agent: Agent,
    file: &Path,
    (from, to): (u64, u64),
    mut visit: impl FnMut(Located),
) -> io::Result<u64> {
    let mut reader = BufReader::with_capacity(64 << 10, File::open(file)?);
    reader.seek(SeekFrom::Start(from))?;
    let (mut offset, mut line) = (from, Vec::new());
    while offset < to {
        line.clear();
        let length = (&mut reader).take(MAX_LINE).read_until(b'\n', &mut line)? as u64;
        if line.ends_with(b"\n") {
            events_in(agent, &line, offset).for_each(&mut visit);
        } else if length < MAX_LINE {
            break;
        }
        offset += length;
    }
    Ok(offset)
}

/// The next events after `offset`, and the offset after them.
pub fn follow(agent: Agent, file: &Path, offset: u64) -> io::Result<(Vec<Located>, u64)> {
    // A file that has been rewritten is followed from its new end.
    let from = offset.min(file.metadata()?.len());
    let mut events = Vec::new();
    let end = scan(agent, file, (from, from + MAX_BATCH), |it| events.push(it))?;
    Ok((events, end))
}

#[derive(Clone, Default, Serialize, JsonSchema)]
#[schemars(rename = "TranscriptEntry")]
pub struct Entry {
    pub role: &'static str,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub timestamp: Option<DateTime<Utc>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(rename = "final", skip_serializing_if = "Option::is_none")]
    pub last: Option<bool>,
    pub turn_id: Option<TurnId>,
    #[serde(skip)]
    pub offset: u64,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "Transcript")]
pub struct Page {
    pub tail: VecDeque<Entry>,
    pub before: Option<u64>,
    pub has_more: bool,
}

/// The newest entries that start before the offset `before`.
pub fn page(agent: Agent, file: &Path, before: Option<u64>) -> io::Result<Page> {
    let end = file.metadata()?.len().min(before.unwrap_or(u64::MAX));
    let mut window = 256 << 10;
    loop {
        let (from, mut tail, mut dropped) = (end.saturating_sub(window), VecDeque::new(), false);
        scan(agent, file, (from, end), |located| {
            let newest = located.offset;
            add_entry(&mut tail, located);
            // A line's entries stay together, since the cursor is a line's offset.
            if tail.len() > PAGE && tail[0].offset != newest {
                let oldest = tail[0].offset;
                tail.retain(|entry: &Entry| entry.offset != oldest);
                dropped = true;
            }
        })?;
        if dropped || from == 0 || window >= MAX_WINDOW {
            let has_more = dropped || from > 0;
            let before = has_more.then(|| tail.front().map_or(from, |entry| entry.offset));
            return Ok(Page {
                tail,
                before,
                has_more,
            });
        }
        window *= 4;
    }
}

fn add_entry(tail: &mut VecDeque<Entry>, located: Located) {
    let entry = |role, text| Entry {
        role,
        text,
        timestamp: located.time,
        offset: located.offset,
        ..Entry::default()
    };
    let event = |kind, title, mut text: String| {
        text.truncate(text.floor_char_boundary(MAX_EVENT_TEXT));
        Entry {
            kind: Some(kind),
            title,
            ..entry("event", text)
        }
    };
    let next = match located.event {
        Event::Prompt { text, .. } => entry("user", text),
        Event::Said { text, model, last } => Entry {
            model,
            last: Some(last),
            ..entry("assistant", text)
        },
        Event::Tool { kind, title, text } => event(kind, Some(title), text),
        Event::End { outcome, .. } => match outcome {
            Outcome::Failed(error) => event("error", None, error),
            Outcome::Interrupted => event("interrupted", None, "interrupted".into()),
            Outcome::Completed(_) => {
                let answer = tail.back_mut().filter(|entry| entry.role == "assistant");
                return answer.into_iter().for_each(|entry| entry.last = Some(true));
            }
        },
    };
    tail.push_back(next);
}

/// The text of a string, or of a list of blocks.
fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => {
            Vec::from_iter(blocks.iter().filter_map(|it| it["text"].as_str())).join("\n")
        }
        _ => String::new(),
    }
}

fn string(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

fn tool_call(name: &Value, input: &Value) -> Event {
    Event::Tool {
        kind: "tool_call",
        title: text_of(name),
        text: string(input).unwrap_or_else(|| input.to_string()),
    }
}

fn tool_result(output: &Value) -> Event {
    Event::Tool {
        kind: "tool_result",
        title: "result".into(),
        text: text_of(output),
    }
}

/// The folder that `variable` names, or else `usual` in the home folder.
fn settings_folder(variable: &str, usual: &str) -> std::path::PathBuf {
    let named = std::env::var_os(variable).filter(|it| !it.is_empty());
    named.map_or_else(|| super::agent::home().join(usual), Into::into)
}
