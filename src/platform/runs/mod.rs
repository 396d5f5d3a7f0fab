//! Runs: an agent's model and tools at work on a session, until the model answers in text.

mod call_keys;
mod digest;
mod feed;
mod input;
mod prompt;
mod replay;
mod routes;
mod seats;
mod tool_call;
mod window;
mod work;

use std::sync::Arc;

use futures_util::stream::{BoxStream, StreamExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use self::digest::Aside;
use self::feed::Feed;
use self::replay::Replays;
pub(super) use self::routes::routes;
use self::seats::Seats;
use self::work::Work;
use super::agents::Agent;
use super::api::{Error, Owner, Result, new_id, text_id};
use super::logs::{Log, Status};
use super::models::Model;
pub use super::sessions::Message;
use super::sessions::{self, NewSession, SessionId, Source};
use super::usage::{Account, Purpose, Usage};
use super::{Platform, offload, tools};
use crate::access::Principal;

text_id!(RunId);

#[derive(Default)]
pub struct Runs {
    seats: Seats,
    replays: Replays,
}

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
    /// The same for each attempt at this run. Its tool calls get idempotency keys from it.
    pub key: Option<String>,
    /// Where a new session is said to come from.
    pub source: Source,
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
            key: None,
            source: Source::default(),
        }
    }

    /// Whether it is for somebody whom the agent has only been lent to, or for an evaluation.
    fn is_for_guest(&self) -> bool {
        let initiator = self.initiator.to_lowercase();
        let is_own = initiator == self.agent.owner.key() || initiator == Principal::OPERATOR;
        !is_own || !self.tools.lent.is_empty()
    }
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Run")]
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
    /// All that the model writes, until the run ends. Tokens that are there together are one piece.
    pub fn text(&self) -> BoxStream<'static, String> {
        self.feed.clone().text().boxed()
    }

    /// Returns once all of the run is stored. A cancelled run gives a 409.
    pub async fn finished(&self) -> Result<Outcome> {
        let outcome = self.feed.outcome().await?;
        offload::take_in(outcome.content.len()).await;
        Ok(outcome)
    }

    pub fn cancel(&self) {
        self.cancelled.cancel();
    }
}

pub(super) async fn start(platform: &Arc<Platform>, mut order: Order) -> Result<Run> {
    let seat = (platform.runs.seats).book(&order.initiator, &order.messages)?;
    // An answer that cannot be stored would be paid for in vain.
    platform.db.check_room().await?;
    let agent = &order.agent;
    if let Some(id) = &order.session
        && sessions::get(platform, id).await?.agent_id != agent.id
    {
        return Err(Error::bad_request(
            "sessionId names another agent's session",
        ));
    }
    let model = match Model::of(platform, agent) {
        Ok(model) => model,
        Err(error) => {
            // For a run that nobody waits for, the log is the only sign.
            let mut log = Log::of_run(agent, Status::Error, &error.message);
            log.session_id = order.session;
            log.store(&platform.db).await?;
            log.announce(platform, &agent.owner);
            return Err(error);
        }
    };
    let session_id = match order.session.take() {
        Some(id) => id,
        None => {
            let new = NewSession {
                initiator: Some(order.initiator.clone()),
                title: Some(prompt::title(&order.messages)),
                parent: order.parent.take(),
                source: order.source,
            };
            sessions::open(platform, agent, new).await?.id
        }
    };
    let run = Run {
        id: new_id().into(),
        feed: Feed::begin(&session_id),
        session_id,
        cancelled: CancellationToken::new(),
    };
    let work = Box::new(Work::new(platform, order, model, run.clone())).perform();
    platform.spawn(offload::movable(async move {
        work.await;
        drop(seat);
    }));
    Ok(run)
}

/// One answer from the operator's default model, with no agent, session or tools.
pub(super) async fn ask(platform: &Arc<Platform>, owner: &Owner, prompt: &str) -> Result<String> {
    let aside = Aside {
        platform: platform.clone(),
        model: Model::default_of(platform)?,
        account: Account {
            owner: owner.clone(),
            agent_id: None,
            session_id: None,
            task_id: None,
            initiator: owner.id.clone(),
            trace_id: new_id().into(),
        },
    };
    aside.ask(Purpose::Run, "", prompt.to_owned(), None).await
}
