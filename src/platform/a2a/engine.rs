//! Running tasks. Each is one run, in the session that its context stands for.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};

use super::record::{self, Record};
use super::{Desk, internal};
use crate::platform::api::{Result, new_id};
use crate::platform::db::Lock;
use crate::platform::runs::{self, Message, Order, Run};
use crate::platform::sessions::{self, NewSession};
use crate::platform::{Platform, offload};
use crate::web::Problem;
use crate::web::a2a::{self, Role, SendParams, Sent, State, Task, Turn, Version, failure};
use crate::web::jsonrpc::{INTERNAL_ERROR, INVALID_PARAMS};

/// The member of a message's metadata that counts the delegations which led to it.
pub const DEPTH: &str = "sapwood/depth";
/// The member that is the same in each attempt at one delegation.
pub const KEY: &str = "sapwood/idempotencyKey";
pub const MAX_DEPTH: u32 = 4;

const MAX_ID: usize = 256;
const MAX_RUNNING_EACH: usize = 256;
/// Of a task that is sent to again and again. Its session keeps them all.
const MAX_HISTORY: usize = 40;
const MAX_HISTORY_BYTES: usize = 4 << 20;
/// How soon it is noticed that another node has died with a task.
const RECHECK: Duration = Duration::from_secs(2);

/// The tasks that run on this node: for each caller, by name.
#[derive(Default)]
pub struct Running(Mutex<HashMap<String, HashMap<String, Run>>>);

pub enum Update {
    /// Comes first, with the task as it is.
    Began(Record),
    /// More of what the agent is writing.
    Text(String),
    Ended(Record),
}

impl Desk {
    /// Starts a task, which goes on whether or not the caller stays.
    pub(super) async fn submit(
        &self,
        params: SendParams,
        version: Version,
        stream: bool,
    ) -> Result<Record, Problem> {
        let (message, depth) = self.check(&params).await?;
        let SendParams {
            message: sent,
            id,
            session_id,
            ..
        } = params;
        let key = sent.metadata[KEY].as_str().map(|key| self.run_key(key));
        let named = |id: Option<String>| id.filter(|id| !id.is_empty());
        let id = named(id).filter(|_| version == Version::V0_1);
        let id = id.unwrap_or_else(new_id);
        let context = named(sent.context_id).or(named(session_id));
        let turn = Turn {
            id: named(sent.message_id).unwrap_or_else(new_id),
            role: Role::User,
            text: message.text.clone(),
        };
        let ids = [Some(&id), context.as_ref(), Some(&turn.id)];
        if ids.into_iter().flatten().any(|id| id.len() > MAX_ID) {
            let reason = format!("an id must be at most {MAX_ID} bytes");
            return Err(failure(INVALID_PARAMS, &reason));
        }
        let name = record::name(&self.agent.id, &self.caller.owner(), &id);
        let lock = self.platform.locks.try_acquire(&name).await;
        let busy = || failure(a2a::UNSUPPORTED_OPERATION, "that task is still running");
        let lock = lock.map_err(internal)?.ok_or_else(busy)?;
        let record = self.store(id, context, turn, version).await;
        let record = record.map_err(internal)?;
        let order = Order {
            session: Some(record.session_id.clone()),
            messages: vec![message],
            initiator: self.caller.id.to_string(),
            stream,
            depth,
            key,
            ..Order::new(self.agent.clone(), "")
        };
        self.launch(record, order, lock).await.map_err(internal)
    }

    /// No caller can choose one that another's run, or a workflow's step, has.
    fn run_key(&self, key: &str) -> String {
        let name = record::name(&self.agent.id, &self.caller.owner(), key);
        format!("a2a.{:.32}", hex::encode(digest(&SHA256, name.as_bytes())))
    }

    /// Gives the message for the model, and its depth.
    async fn check(&self, params: &SendParams) -> Result<(Message, u32), Problem> {
        let sent = &params.message;
        if params.wants_push() {
            return Err(super::rpc::no_push());
        }
        if let Some(id) = sent.task_id.as_ref().filter(|id| !id.is_empty())
            && params.id.as_ref() != Some(id)
        {
            super::rpc::find(self, id).await?;
            return Err(failure(
                a2a::UNSUPPORTED_OPERATION,
                "a task takes one message: to go on, send its contextId and no taskId",
            ));
        }
        let depth = sent.metadata[DEPTH].as_u64().unwrap_or(0);
        if depth > MAX_DEPTH.into() {
            let reason = format!("agents may delegate at most {MAX_DEPTH} deep");
            return Err(failure(INVALID_PARAMS, &reason));
        }
        let running = self.platform.a2a.0.lock();
        if running.get(&self.caller.owner()).map_or(0, HashMap::len) >= MAX_RUNNING_EACH {
            let reason = format!("a caller may have {MAX_RUNNING_EACH} tasks running at once");
            return Err(failure(INTERNAL_ERROR, &reason));
        }
        Ok((read(sent)?, depth as u32))
    }

    async fn store(
        &self,
        id: String,
        context: Option<String>,
        turn: Turn,
        version: Version,
    ) -> Result<Record> {
        let (platform, agent, caller) = (&self.platform, &self.agent, self.caller.owner());
        // In 0.1 a conversation can go on under one task's id.
        let earlier = record::load(platform, &agent.id, &caller, &id).await?;
        let (context_id, mut history) = match earlier.map(|record| record.task) {
            Some(task) => (task.context_id, task.history),
            None => (context.unwrap_or_else(new_id), Vec::new()),
        };
        history.push(turn);
        while history.len() > 1 && bytes_of(&history) > MAX_HISTORY_BYTES {
            history.remove(0);
        }
        let opening = format!(
            "context of {}",
            record::name(&agent.id, &caller, &context_id)
        );
        let _opening = platform.locks.acquire(&opening).await?;
        let session_id = match self.session_of(&context_id).await? {
            Some(session_id) => session_id,
            None => {
                let new = NewSession {
                    initiator: Some(self.caller.id.to_string()),
                    ..NewSession::default()
                };
                let session = sessions::open(platform, agent, new).await?;
                self.bind(&context_id, &session.id).await?;
                session.id
            }
        };
        let task = Task {
            id,
            context_id,
            state: State::Working,
            changed_at: chrono::Utc::now(),
            remark: None,
            history,
            artifact: None,
        };
        let record = Record {
            agent_id: agent.id.clone(),
            caller,
            session_id,
            place: new_id(),
            version,
            task: task.shortened(Some(MAX_HISTORY)),
        };
        record.insert(platform).await?;
        Ok(record)
    }

    async fn launch(&self, mut record: Record, order: Order, lock: Lock) -> Result<Record> {
        let platform = self.platform.clone();
        let revoked = platform.bridge.grants().refusal(self.permission());
        let run = match runs::start(&platform, order).await {
            Ok(run) => run,
            Err(error) => {
                record.end(&platform, State::Failed, error.message).await?;
                return Ok(record);
            }
        };
        let mut running = self.platform.a2a.0.lock();
        let of_caller = running.entry(record.caller.clone()).or_default();
        of_caller.insert(record.name(), run.clone());
        let mut tended = record.clone();
        self.platform.spawn(offload::movable(async move {
            let (state, text) = tokio::select! {
                outcome = run.finished() => match outcome {
                    Ok(outcome) => (State::Completed, outcome.response),
                    Err(error) => (State::Failed, error.message),
                },
                _ = ended(&platform, tended.clone()) => (State::Canceled, String::new()),
                refusal = revoked => (State::Canceled, refusal.message),
            };
            run.cancel();
            // If this cannot be stored, whoever next reads the task finds it abandoned.
            let _ = tended.end(&platform, state, text).await;
            platform.a2a.forget(&tended);
            drop(lock);
        }));
        Ok(record)
    }
}

impl Running {
    fn run_of(&self, record: &Record) -> Option<Run> {
        self.0
            .lock()
            .get(&record.caller)?
            .get(&record.name())
            .cloned()
    }

    fn forget(&self, record: &Record) {
        let mut running = self.0.lock();
        if let Some(of_caller) = running.get_mut(&record.caller) {
            of_caller.remove(&record.name());
            if of_caller.is_empty() {
                running.remove(&record.caller);
            }
        }
    }
}

fn bytes_of(history: &[Turn]) -> usize {
    history.iter().map(|turn| turn.text.len()).sum()
}

fn read(sent: &Sent) -> Result<Message, Problem> {
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    for part in &sent.parts {
        match (part.text(), part.image()) {
            (Some(text), _) => texts.push(text),
            (_, Some(image)) if Message::is_image(&image) => images.push(image),
            _ => {
                let reason = "this agent reads text, data and images";
                return Err(failure(a2a::UNSUPPORTED_CONTENT, reason));
            }
        }
    }
    let text = texts.join("\n");
    if text.trim().is_empty() && images.is_empty() {
        return Err(failure(INVALID_PARAMS, "message.parts holds no text"));
    }
    Ok(Message {
        images,
        ..Message::user(text)
    })
}

/// Waits until the task is over, on whichever node it runs. It outlasts a lapse of the database.
pub async fn ended(platform: &Platform, record: Record) -> Record {
    let mut changes = platform.bus.subscribe(&record.name());
    loop {
        let current = async {
            record
                .clone()
                .reload(platform)
                .await?
                .settled(platform)
                .await
        };
        match current.await {
            Ok(current) if current.task.is_over() => return current,
            _ => drop(tokio::time::timeout(RECHECK, changes.changed()).await),
        }
    }
}

/// Text comes piece by piece only on the node that runs the task.
pub fn follow(platform: &Arc<Platform>, record: Record) -> impl Stream<Item = Update> + use<> {
    let run = platform
        .a2a
        .run_of(&record)
        .filter(|_| !record.task.is_over());
    let text = stream::iter(run).flat_map(|run| run.text().map(Update::Text));
    let (platform, first) = (platform.clone(), record.clone());
    let began = async move {
        offload::take_in(bytes_of(&first.task.history)).await;
        Update::Began(first)
    };
    let end = async move { Update::Ended(ended(&platform, record).await) };
    stream::once(began).chain(text).chain(stream::once(end))
}
