//! Runs: an agent's model and tools at work on a session, until the model answers in text.

mod feed;

use std::sync::Arc;

use futures_util::stream::{self, BoxStream, StreamExt};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

pub use self::feed::Event;
use self::feed::Feed;
use super::agents::{Agent, text_id};
use super::api::{Error, Owner, Result};
pub use super::sessions::Message;
use super::sessions::SessionId;
use super::usage::Usage;
use super::{Platform, tools};

text_id!(RunId);

/// What to run. The caller has checked that the initiator may.
pub struct Order {
    pub agent: Agent,
    /// With none, one is opened.
    pub session: Option<SessionId>,
    pub messages: Vec<Message>,
    /// Whom the usage is recorded against: a principal's or a peer's id.
    pub initiator: String,
    pub task_id: Option<String>,
    /// Whether the model is asked to stream. If not, there are no token events.
    pub stream: bool,
    pub tools: tools::Selection,
    /// How many delegations led here.
    pub depth: u32,
    /// The session that a new one is the child of.
    pub parent: Option<SessionId>,
}

impl Order {
    /// One user message from the agent's owner, in a new session.
    pub fn new(agent: Agent, text: impl Into<String>) -> Self {
        Self {
            initiator: agent.owner.id.clone(),
            agent,
            session: None,
            messages: vec![Message::user(text)],
            task_id: None,
            stream: false,
            tools: tools::Selection::default(),
            depth: 0,
            parent: None,
        }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub session_id: SessionId,
    /// The answer, under the name that the REST reference gives it.
    pub response: String,
    /// The same, under the name that the makers' CLI reads.
    pub content: String,
    pub title: String,
    pub trace_id: RunId,
    pub duration_ms: u64,
    pub usage: Usage,
}

/// A run that has started. Dropping this does not stop it.
#[derive(Clone)]
pub struct Run {
    pub id: RunId,
    pub session_id: SessionId,
    feed: Feed,
    cancelled: CancellationToken,
}

impl Run {
    /// All of its events from the first. The stream ends when the run does.
    pub fn events(&self) -> BoxStream<'static, Event> {
        let parse = |batch: feed::Batch| {
            let events = batch.lines.lines().flat_map(serde_json::from_str);
            stream::iter(events.collect::<Vec<Event>>())
        };
        self.feed.clone().follow(0).flat_map(parse).boxed()
    }

    /// Returns once all of the run is stored. A cancelled run gives a 409.
    pub async fn finished(&self) -> Result<Outcome> {
        self.feed.outcome().await
    }

    pub fn cancel(&self) {
        self.cancelled.cancel();
    }
}

pub(super) async fn start(_platform: &Arc<Platform>, _order: Order) -> Result<Run> {
    Err(Error::bad_gateway("no model is set up"))
}

/// One answer from the operator's default model, with no agent, session or tools.
pub(super) async fn ask(
    _platform: &Arc<Platform>,
    _owner: &Owner,
    _prompt: &str,
) -> Result<String> {
    Err(Error::bad_gateway("no model is set up"))
}
