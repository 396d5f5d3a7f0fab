//! What a run has said so far, for any number of readers at any pace.

use futures_util::{Stream, StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::watch;

use super::Outcome;
use crate::platform::api::{Error, Result};
use crate::platform::offload;
use crate::platform::sessions::SessionId;
use crate::platform::usage::Usage;
use crate::web::jsonrpc::raw;

/// The most that a reader is handed at once, unless one event is longer.
const BATCH: usize = 64 << 10;

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    Token {
        content: String,
    },
    ToolStart {
        #[serde(rename = "toolName")]
        name: String,
        input: Value,
    },
    ToolEnd {
        #[serde(rename = "toolName")]
        name: String,
        output: String,
    },
}

/// The events that only a stream has: its ends, and the SDK's spelling of the others.
#[derive(Serialize)]
#[serde(
    tag = "type",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum Frame<'a> {
    #[serde(rename = "run_started")]
    RunStarted {
        session_id: &'a SessionId,
    },
    ToolStart {
        tool_name: &'a str,
        input: String,
    },
    ToolEnd {
        tool_name: &'a str,
        output: &'a str,
    },
    Done {
        session_id: &'a SessionId,
        usage: Usage,
    },
    Final {
        content: &'a str,
        payload: &'a Outcome,
    },
    Error {
        message: &'a str,
    },
}

/// The events are kept as lines of JSON in one buffer: a token then costs some 40 bytes.
#[derive(Clone, Default)]
pub struct Feed(watch::Sender<State>);

#[derive(Default)]
struct State {
    lines: String,
    /// Where each line ends.
    ends: Vec<usize>,
    outcome: Option<Result<Outcome>>,
}

/// Events in a row, one a line.
pub struct Batch {
    pub lines: String,
    /// The number of the last one, counting from 1.
    pub last_seq: u64,
}

impl State {
    fn add(&mut self, events: &[Box<RawValue>]) {
        for event in events {
            self.lines += event.get();
            self.lines.push('\n');
            self.ends.push(self.lines.len());
        }
    }

    fn after(&self, seq: u64) -> Option<Batch> {
        let (seen, rest) = self.ends.split_at_checked(seq.try_into().ok()?)?;
        let start = seen.last().copied().unwrap_or(0);
        let count = rest.partition_point(|end| end - start <= BATCH).max(1);
        Some(Batch {
            lines: self.lines[start..*rest.get(count - 1)?].to_owned(),
            last_seq: seq + count as u64,
        })
    }
}

impl Feed {
    pub fn begin(session_id: &SessionId) -> Self {
        let feed = Self::default();
        (feed.0).send_modify(|state| state.add(&[raw(&Frame::RunStarted { session_id })]));
        feed
    }

    /// Events are written out before the state is locked, since readers wait for that.
    pub fn tell(&self, event: &Event) {
        let second = match event {
            Event::Token { .. } => None,
            Event::ToolStart { name, input } => Some(raw(&Frame::ToolStart {
                tool_name: name,
                input: input.to_string(),
            })),
            Event::ToolEnd { name, output } => Some(raw(&Frame::ToolEnd {
                tool_name: name,
                output,
            })),
        };
        let first = [raw(event)];
        self.0.send_modify(|state| {
            state.add(&first);
            state.add(second.as_slice());
        });
    }

    /// Only the first ending counts.
    pub fn end(&self, outcome: Result<Outcome>) {
        let last = match &outcome {
            Ok(payload) => {
                let (session_id, usage) = (&payload.session_id, payload.usage);
                let content = &payload.content;
                vec![
                    raw(&Frame::Done { session_id, usage }),
                    raw(&Frame::Final { content, payload }),
                ]
            }
            Err(Error { message, .. }) => vec![raw(&Frame::Error { message })],
        };
        self.0.send_if_modified(|state| {
            if state.outcome.is_some() {
                return false;
            }
            state.add(&last);
            state.lines.shrink_to_fit();
            state.ends.shrink_to_fit();
            state.outcome = Some(outcome);
            true
        });
    }

    /// Roughly, in bytes.
    pub fn size(&self) -> usize {
        let state = self.0.borrow();
        let outcome = state.outcome.iter().flatten();
        let answer: usize = outcome.map(|outcome| outcome.content.len() * 2).sum();
        1024 + state.lines.len() + size_of_val(&state.ends[..]) + answer
    }

    pub async fn outcome(&self) -> Result<Outcome> {
        let mut changes = self.0.subscribe();
        let state = changes.wait_for(|state| state.outcome.is_some()).await;
        let outcome = state.ok().and_then(|state| state.outcome.clone());
        outcome.expect("`self` keeps the channel open")
    }

    /// Waits for events after number `seq`. None means that there will be no more.
    pub async fn next_after(&self, seq: u64) -> Option<Batch> {
        let has_news = |state: &State| state.ends.len() as u64 > seq || state.outcome.is_some();
        let mut changes = self.0.subscribe();
        changes.wait_for(has_news).await.ok()?.after(seq)
    }

    pub fn follow(self, after: u64) -> impl Stream<Item = Batch> + Send + 'static {
        stream::unfold((self, after), |(feed, seq)| async move {
            let batch = feed.next_after(seq).await?;
            offload::take_in(batch.lines.len()).await;
            let seq = batch.last_seq;
            Some((batch, (feed, seq)))
        })
    }

    /// The tokens alone, joined into a piece for each batch.
    pub fn text(self) -> impl Stream<Item = String> + Send + 'static {
        self.follow(0).filter_map(async |batch| {
            let events = batch.lines.lines().flat_map(serde_json::from_str);
            let tokens = events.filter_map(|event| match event {
                Event::Token { content } => Some(content),
                _ => None,
            });
            Some(String::from_iter(tokens)).filter(|text| !text.is_empty())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn tokens_that_wait_together_are_one_piece() {
        let feed = Feed::default();
        let tell = |text: &str| {
            feed.tell(&Event::Token {
                content: text.into(),
            });
        };
        let mut text = Box::pin(feed.clone().text());
        (0..1000).for_each(|_| tell("ä\n"));
        assert_eq!(text.next().await.unwrap(), "ä\n".repeat(1000));
        tell("more");
        assert_eq!(text.next().await.unwrap(), "more");
    }
}
