//! The loop of one run, from the session's queue to the stored result.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};

use super::call_keys::CallKeys;
use super::digest::Aside;
use super::feed::Event;
use super::window::{self, Window};
use super::{Order, Outcome, Run, prompt, tool_call};
use crate::platform::api::{Error, Result};
use crate::platform::db::Lock;
use crate::platform::logs::{Log, Status, ToolUse};
use crate::platform::models::{Images, Model, Prompt};
use crate::platform::sessions::{Conversation, Message};
use crate::platform::tools::{Invocation, Toolbox};
use crate::platform::usage::{self, Account, Purpose, Usage};
use crate::platform::{Platform, memory};

const MAX_STEPS: usize = 100;
const MAX_CALLS_AT_ONCE: usize = 16;
const MEMORIES: usize = 12;
/// How often the window is halved for a model that finds the prompt too long.
const MAX_SHRINKS: usize = 4;
const MAX_UNSUMMARISED: usize = 16 << 20;
const MAX_FEED: usize = 32 << 20;

/// What the calls of one step share. Their outputs are held, and stored in one row.
const MAX_STEP_OUTPUT: usize = 12 << 20;

/// How long delegated work waits for its session, which the run that waits for it may hold.
const MAX_DELEGATED_WAIT: Duration = Duration::from_secs(5);

pub struct Work {
    platform: Arc<Platform>,
    order: Order,
    run: Run,
    model: Model,
    account: Account,
    started: Instant,
    lock: Option<Lock>,
    conversation: Conversation,
    images: Images,
    title: String,
    /// The last user message.
    question: String,
    /// How many of the last messages the model has yet to answer at all.
    unanswered: usize,
    usage: Usage,
    unsaved_usage: Vec<usage::Event>,
    tools_used: Vec<ToolUse>,
    call_keys: CallKeys,
}

impl Work {
    pub(super) fn new(platform: &Arc<Platform>, order: Order, model: Model, run: Run) -> Self {
        let question = prompt::user_texts(&order.messages).next_back();
        Self {
            platform: platform.clone(),
            account: Account {
                owner: order.agent.owner.clone(),
                agent_id: Some(order.agent.id.clone()),
                session_id: Some(run.session_id.clone()),
                task_id: order.task_id.clone(),
                initiator: order.initiator.clone(),
                trace_id: run.id.clone(),
            },
            started: Instant::now(),
            lock: None,
            conversation: Conversation::empty(run.session_id.clone()),
            images: Images::default(),
            title: prompt::title(&order.messages),
            question: question.unwrap_or_default().to_owned(),
            unanswered: 0,
            usage: Usage::default(),
            unsaved_usage: Vec::new(),
            tools_used: Vec::new(),
            call_keys: CallKeys::default(),
            order,
            run,
            model,
        }
    }

    pub async fn perform(mut self: Box<Self>) {
        let cancelled = self.run.cancelled.clone();
        let answer = cancelled
            .run_until_cancelled(Box::pin(self.converse()))
            .await;
        let (status, answer) = match answer {
            Some(Ok(text)) => (Status::Success, Ok(text)),
            Some(Err(error)) => {
                for message in self.conversation.amend(self.unanswered) {
                    message.is_unanswered = true;
                }
                (Status::Error, Err(error))
            }
            None => (
                Status::Warning,
                Err(Error::conflict("the run was cancelled")),
            ),
        };
        let outcome = Box::pin(self.conclude(status, answer)).await;
        self.lock = None;
        let label = [crate::metrics::outcome(outcome.is_ok())];
        (self.platform.bridge.metrics().runs).record(&label, self.started.elapsed());
        let is_memorable = self.is_memorable();
        let answer =
            (outcome.as_ref().ok()).and_then(|it| is_memorable.then(|| it.content.clone()));
        self.run.feed.end(outcome);
        if let Some(answer) = answer {
            let (aside, question) = (self.aside(), std::mem::take(&mut self.question));
            if let Err(error) = Box::pin(aside.recollect(question, answer)).await {
                tracing::warn!("cannot draw memories from run {}: {error}", self.run.id);
            }
        }
    }

    /// A guest's words, or an evaluation's, must not come back in the owner's prompts.
    fn is_memorable(&self) -> bool {
        let order = &self.order;
        let is_owners =
            order.initiator.to_lowercase() == order.agent.owner.key() && order.depth == 0;
        order.agent.auto_memory == Some(true) && is_owners && order.tools.lent.is_empty()
    }

    async fn converse(&mut self) -> Result<String> {
        self.lock = Some(self.take_turn().await?);
        self.conversation.load(&self.platform.db).await?;
        self.unanswered = self.order.messages.len();
        for message in std::mem::take(&mut self.order.messages) {
            self.conversation.push(message);
        }
        let (platform, agent) = (&self.platform, &self.order.agent);
        let messages = self.conversation.messages();
        self.images = Images::fetch(platform, &self.model, messages, self.unanswered).await?;
        let (selection, is_for_guest) = (&self.order.tools, self.order.is_for_guest());
        let toolbox = Box::pin(Toolbox::of(platform, agent, selection, is_for_guest)).await?;
        let memories = Box::pin(memory::recall(
            platform,
            &agent.id,
            &self.question,
            MEMORIES,
        ));
        let system = prompt::system(agent, &memories.await?);
        let context = self.model.context_tokens;
        let mut window = Window::new(context, agent.max_tokens, &system, toolbox.specs());

        for _ in 0..MAX_STEPS {
            let message = self.consult(&system, &toolbox, &mut window).await?;
            let text = message.calls.is_empty().then(|| message.text.clone());
            self.unanswered = 0;
            self.conversation.push(message);
            match text {
                Some(text) => return Ok(text),
                None => Box::pin(self.use_tools(&toolbox)).await?,
            }
            if self.run.feed.size() > MAX_FEED {
                return Err(Error::bad_gateway(
                    "the run's text and tool events passed 32 MiB",
                ));
            }
        }
        Err(Error::bad_gateway(format_args!(
            "the model was still calling tools after {MAX_STEPS} steps"
        )))
    }

    async fn take_turn(&self) -> Result<Lock> {
        let name = format!("session {}", self.run.session_id);
        let turn = self.platform.locks.acquire(&name);
        if self.order.depth == 0 {
            return turn.await;
        }
        let busy =
            |_| Error::conflict("that conversation is busy: ask again without its contextId");
        (tokio::time::timeout(MAX_DELEGATED_WAIT, turn).await).map_err(busy)?
    }

    /// Gets the model's next turn.
    async fn consult(
        &mut self,
        system: &str,
        toolbox: &Toolbox,
        window: &mut Window,
    ) -> Result<Message> {
        window.cut_outputs(self.conversation.stored_mut());
        let mut size = self.fit(*window).await?;
        let mut shrinks = 0;
        loop {
            let prompt = Prompt {
                system: &prompt::with_summary(system, &self.conversation.summary),
                messages: self.conversation.messages(),
                images: &self.images,
                tools: toolbox.specs(),
                settings: &self.order.agent,
            };
            let feed = &self.run.feed;
            let pass_on = |content| feed.tell(&Event::Token { content });
            let listener = self.order.stream.then_some(&pass_on as _);
            let failure = match self.model.call(&self.platform, &prompt, listener).await {
                Ok(answer) => {
                    let event = self.account.event(&self.model, Purpose::Run, &answer);
                    self.unsaved_usage.push(event);
                    self.usage += answer.usage;
                    return Ok(answer.message);
                }
                Err(failure) if failure.is_overflow && shrinks < MAX_SHRINKS => failure,
                Err(failure) => return Err(failure.into()),
            };
            shrinks += 1;
            *window = Window(size / 2);
            let refused = std::mem::replace(&mut size, self.fit(*window).await?);
            if size >= refused {
                return Err(failure.into());
            }
        }
    }

    /// Brings the conversation within the window as far as can be, and gives its size.
    async fn fit(&mut self, window: Window) -> Result<usize> {
        let size = |it: &Conversation| it.summary.len() + window::size(it.messages());
        let before = size(&self.conversation);
        let is_heavy = window::has_too_many_images(self.conversation.messages());
        if before <= window.0 && !is_heavy {
            return Ok(before);
        }
        Box::pin(self.save(None)).await?;
        let older = window.older(self.conversation.messages());
        if older > 0 {
            let (aside, turns) = (self.aside(), self.conversation.forget(older));
            let earlier = self.conversation.summary.clone();
            let summary = match Box::pin(aside.summarise(earlier.clone(), &turns, window)).await {
                Ok(summary) => Some(summary),
                // This run does without those turns. The next one tries again, unless there are
                // too many to load.
                Err(error) => {
                    tracing::warn!("cannot summarise {}: {error}", self.run.session_id);
                    let left_out: usize = turns.iter().map(Message::bytes).sum();
                    (left_out > MAX_UNSUMMARISED).then_some(earlier)
                }
            };
            if let Some(summary) = summary {
                (self.conversation.summarise(&self.platform.db, summary)).await?;
            }
        }
        let excess = size(&self.conversation).saturating_sub(window.0);
        window::squeeze(self.conversation.stored_mut(), excess);
        Ok(size(&self.conversation))
    }

    /// Runs the calls of the last message, side by side.
    async fn use_tools(&mut self, toolbox: &Toolbox) -> Result<()> {
        // A tool may act on the world, so its call is on record before it runs.
        self.save(None).await?;
        let invocation = Invocation {
            agent: Some(self.order.agent.id.clone()),
            session: Some(self.run.session_id.clone()),
            depth: self.order.depth,
            is_for_guest: self.order.is_for_guest(),
            ..Invocation::new(self.order.agent.owner.clone())
        };
        let calls = self.conversation.amend(1)[0].calls.clone();
        let (feed, room) = (self.run.feed.clone(), MAX_STEP_OUTPUT / calls.len());
        let answer = |(at, call)| {
            let (mut by, feed) = (invocation.clone(), &feed);
            let key = self.order.key.as_deref();
            by.idempotency_key = key.map(|key| self.call_keys.next(key, &call));
            async move { (at, tool_call::make(toolbox, &by, feed, call, room).await) }
        };
        let uses = Vec::from_iter(calls.into_iter().enumerate().map(answer));
        let mut uses = stream::iter(uses).buffer_unordered(MAX_CALLS_AT_ONCE);
        while let Some((at, (call, used))) = uses.next().await {
            self.conversation.amend(1)[0].calls[at] = call;
            self.tools_used.push(used);
        }
        self.save(None).await
    }

    async fn conclude(&mut self, status: Status, answer: Result<String>) -> Result<Outcome> {
        let duration_ms = self.started.elapsed().as_millis() as u64;
        let text = answer.as_ref().unwrap_or_else(|error| &error.message);
        let mut log = Log::of_run(&self.order.agent, status, text);
        log.session_id = Some(self.run.session_id.clone());
        log.response_time = duration_ms;
        log.tools = std::mem::take(&mut self.tools_used);
        let saved = self.save(Some(&log)).await;
        let content = answer?;
        saved?;
        Ok(Outcome {
            session_id: self.run.session_id.clone(),
            response: content.clone(),
            content,
            title: std::mem::take(&mut self.title),
            trace_id: self.run.id.clone(),
            duration_ms,
            usage: self.usage,
        })
    }

    /// Stores all that is new in one transaction. It may be cancelled, and repeated.
    async fn save(&mut self, log: Option<&Log>) -> Result<()> {
        let transaction = self.platform.db.begin().await?;
        // The agent's row comes before the session's, as when the agent is deleted.
        if let Some(log) = log {
            log.store(&transaction).await?;
        }
        let title = self.conversation.write(&transaction, &self.title).await?;
        for event in &self.unsaved_usage {
            event.store(&transaction).await?;
        }
        transaction.commit().await?;
        self.conversation.mark_saved();
        self.unsaved_usage.clear();
        if let Some(log) = log {
            log.announce(&self.platform, &self.order.agent.owner);
        }
        self.title =
            title.ok_or_else(|| Error::conflict("the session was deleted during the run"))?;
        Ok(())
    }

    fn aside(&self) -> Aside {
        Aside {
            platform: self.platform.clone(),
            model: self.model.clone(),
            account: self.account.clone(),
        }
    }
}

/// Readers are released even if the node stops, or the work panics.
impl Drop for Work {
    fn drop(&mut self) {
        let status = http::StatusCode::SERVICE_UNAVAILABLE;
        (self.run.feed).end(Err(Error::new(status, "the node stopped during the run")));
    }
}
