//! One call of a model, plain or streamed, with its retries.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use genai::adapter::AdapterKind;
use genai::chat::{self, ChatStreamEvent, ContentPart, MessageContent, StopReason};
use serde_json::Value;
use tokio::time::timeout;

use super::pieces::Pieces;
use super::{Failure, Model, Prompt, Relay};
use crate::platform::api::new_id;
use crate::platform::api::values::{self, TooMany};
use crate::platform::sessions::{Call, Message, Role};
use crate::platform::usage::Usage;
use crate::platform::{Platform, offload};

/// In one answer.
pub const MAX_CALLS: usize = 128;
const MAX_ANSWER: usize = 8 << 20;
const MAX_STREAMING: Duration = Duration::from_secs(3600);

const RETRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSE: Duration = Duration::from_secs(30);

pub struct Answer {
    pub message: Message,
    pub usage: Usage,
    pub duration: Duration,
}

/// Takes each piece of text as it comes.
pub type Listener<'a> = &'a (dyn Fn(String) + Sync);

/// What a model is called with, and where.
struct Line {
    client: genai::Client,
    target: genai::ServiceTarget,
}

type Reply = Result<(Message, chat::Usage), Failure>;

impl Model {
    /// With a listener, the model is asked to stream.
    pub(in crate::platform) async fn call(
        &self,
        platform: &Platform,
        prompt: &Prompt<'_>,
        listener: Option<Listener<'_>>,
    ) -> Result<Answer, Failure> {
        let (http, way) = if self.is_guarded {
            let relay = Relay::of(platform).await?;
            let way = relay.way_to(&self.api_url(), listener.is_some());
            (relay.client.clone(), Some(way))
        } else {
            let http = platform.outbound.client().await;
            let unready = |error| self.failure(&format!("cannot be reached: {error}"));
            (http.map_err(unready)?, None)
        };
        let target = self.target(
            way.as_ref()
                .map_or_else(|| self.api_url(), |way| way.url.clone()),
        );
        let client = genai::Client::builder().with_reqwest(http).build();
        let line = Line {
            client: client.map_err(|error| self.explain(error))?,
            target,
        };
        let patience = Duration::from_secs(platform.config().model_timeout_secs.into());
        let mut retries = 0;
        loop {
            let started = Instant::now();
            let reply = match listener {
                Some(listener) => Box::pin(self.stream(&line, prompt, patience, listener)).await,
                None => Box::pin(self.complete(&line, prompt, patience)).await,
            };
            let failure = match reply {
                Ok((message, usage)) => {
                    offload::take_in(message.bytes()).await;
                    let answer = self.answer(message, &usage, started.elapsed());
                    return answer.inspect(|answer| self.count_tokens(platform, answer));
                }
                Err(failure) => failure,
            };
            let backoff = (FIRST_PAUSE * (1 << retries)).mul_f64(rand::random_range(1.0..1.5));
            let pause = failure.retry_after.unwrap_or(backoff);
            if !failure.is_passing || retries == RETRIES || pause > MAX_PAUSE {
                return Err(failure);
            }
            retries += 1;
            tokio::time::sleep(pause).await;
        }
    }

    fn count_tokens(&self, platform: &Platform, Answer { usage, .. }: &Answer) {
        let (tokens, provider) = (
            &platform.bridge.metrics().tokens,
            self.name.provider.to_string(),
        );
        for (direction, count) in [
            ("input", usage.input_tokens),
            ("output", usage.output_tokens),
        ] {
            tokens
                .with_label_values(&[&*provider, direction])
                .inc_by(count);
        }
    }

    async fn complete(
        &self,
        Line { client, target }: &Line,
        prompt: &Prompt<'_>,
        patience: Duration,
    ) -> Reply {
        let options = self.options(prompt.settings);
        let call = client.exec_chat(target.clone(), self.request(prompt), Some(&options));
        let reply = match timeout(patience, call)
            .await
            .map_err(|_| self.silence(patience))?
        {
            Ok(reply) => reply,
            Err(error) => return self.salvage(error),
        };
        if reply.content.is_empty() && reply.stop_reason.is_none() {
            let body = reply.captured_raw_body.unwrap_or_default();
            if body.get("error").is_some() {
                return Err(self.complaint(&body));
            } else if body.pointer("/choices/0/message").is_none() {
                return Err(self.failure("sent a reply with no answer in it"));
            }
        }
        let text = reply.content.texts().concat();
        Ok((
            self.message(text, reply.content, reply.stop_reason)?,
            reply.usage,
        ))
    }

    /// The library refuses a whole reply if a tool's arguments are not JSON. The model should
    /// rather be told, and try again.
    fn salvage(&self, error: genai::Error) -> Reply {
        if let genai::Error::ChatResponseGeneration { response_body, .. } = &error {
            let pieces = Pieces::default();
            pieces.add(&response_body.to_string());
            let text = response_body.pointer("/choices/0/message/content");
            let text = text.and_then(Value::as_str).unwrap_or_default();
            let mut message = Message::new(Role::Assistant, text);
            message.calls = pieces.take_calls();
            if !message.calls.is_empty() {
                return Ok((message, pieces.usage().unwrap_or_default()));
            }
        }
        Err(self.explain(error))
    }

    async fn stream(
        &self,
        Line { client, target }: &Line,
        prompt: &Prompt<'_>,
        patience: Duration,
        listener: Listener<'_>,
    ) -> Reply {
        let (started, pieces) = (Instant::now(), Arc::new(Pieces::default()));
        let mut options = self.options(prompt.settings);
        if self.speaks_openai() {
            options.raw_frame_sink = Some(pieces.clone());
        }
        let call = client.exec_chat_stream(target.clone(), self.request(prompt), Some(&options));
        let mut events = Box::pin(call).await.map_err(|it| self.explain(it))?.stream;
        let (mut text, mut size) = (String::new(), 0);
        // The library makes up an end for Google's stream, but no reason for it.
        let is_whole = |end: &chat::StreamEnd| {
            self.adapter != AdapterKind::Gemini || end.captured_stop_reason.is_some()
        };
        let end = loop {
            // One read may hold thousands of events, and the library would parse them all at once.
            tokio::task::coop::consume_budget().await;
            let event = timeout(patience, events.next()).await;
            match event.map_err(|_| self.silence(patience))? {
                Some(Ok(ChatStreamEvent::End(end))) if is_whole(&end) => break end,
                None if pieces.is_finished() => break chat::StreamEnd::default(),
                Some(Ok(ChatStreamEvent::End(_))) | None => {
                    return Err(self.failure("was cut short: its stream ended before its answer"));
                }
                Some(Ok(ChatStreamEvent::Chunk(piece))) if !piece.content.is_empty() => {
                    size += piece.content.len();
                    text += &piece.content;
                    listener(piece.content);
                }
                Some(Ok(ChatStreamEvent::ReasoningChunk(piece))) => size += piece.content.len(),
                Some(Ok(ChatStreamEvent::ToolCallChunk(piece))) if self.speaks_openai() => {
                    size += piece.tool_call.fn_arguments.as_str().map_or(0, str::len);
                }
                Some(Ok(_)) => {}
                Some(Err(error)) => {
                    let mut failure = self.explain(error);
                    // What has been passed on cannot be taken back.
                    failure.is_passing &= text.is_empty();
                    failure.is_overflow &= text.is_empty();
                    return Err(failure);
                }
            }
            if size > MAX_ANSWER || started.elapsed() > MAX_STREAMING {
                return Err(self.failure("streamed for more than an hour or 8 MiB"));
            }
        };
        let content = end.captured_content.unwrap_or_default();
        let mut message = self.message(text, content, end.captured_stop_reason)?;
        pieces.check().map_err(|excess| self.too_dense(excess))?;
        message.calls.extend(pieces.take_calls());
        let usage = end.captured_usage.or_else(|| pieces.usage());
        Ok((message, usage.unwrap_or_default()))
    }

    fn silence(&self, patience: Duration) -> Failure {
        self.failure(&format!(
            "sent nothing for {patience:?}: the operator can raise `model_timeout_secs`"
        ))
    }

    fn too_dense(&self, excess: TooMany) -> Failure {
        self.failure(&format!("sent too much in its tool calls: {excess}"))
    }

    fn message(
        &self,
        text: String,
        rest: MessageContent,
        stop: Option<StopReason>,
    ) -> Result<Message, Failure> {
        let mut message = Message::new(Role::Assistant, text);
        for part in rest {
            match part {
                ContentPart::ToolCall(call) => message.calls.push(Call {
                    signatures: call.thought_signatures,
                    ..Call::new(call.call_id, call.fn_name, call.fn_arguments)
                }),
                ContentPart::Text(_) | ContentPart::Binary(_) | ContentPart::ToolResponse(_) => {}
                thought => message.thoughts.push(thought),
            }
        }
        match stop {
            Some(StopReason::ContentFilter(reason)) if message.text.is_empty() => {
                Err(self.failure(&format!("withheld its answer: {reason}")))
            }
            _ => Ok(message),
        }
    }

    fn answer(
        &self,
        mut message: Message,
        used: &chat::Usage,
        duration: Duration,
    ) -> Result<Answer, Failure> {
        let arguments = Vec::from_iter(message.calls.iter().map(|call| call.input.to_string()));
        let size = message.text.len() + arguments.iter().map(String::len).sum::<usize>();
        values::check_all(arguments).map_err(|excess| self.too_dense(excess))?;
        if message.calls.len() > MAX_CALLS || size > MAX_ANSWER {
            let cause = format!("sent more than {MAX_CALLS} tool calls or 8 MiB in one answer");
            return Err(self.failure(&cause));
        }
        for call in message.calls.iter_mut().filter(|call| call.id.is_empty()) {
            call.id = new_id();
        }
        let count = |tokens: Option<i32>| tokens.unwrap_or(0).try_into().unwrap_or(0u64);
        let (input, output) = (count(used.prompt_tokens), count(used.completion_tokens));
        let details = used.prompt_tokens_details.as_ref();
        let cached = count(details.and_then(|it| it.cached_tokens)).min(input);
        let cost = self.price.map_or(0.0, |price| {
            (input - cached) as f64 * price.input
                + cached as f64 * price.cached_input.unwrap_or(price.input)
                + output as f64 * price.output
        });
        let usage = Usage {
            input_tokens: input,
            output_tokens: output,
            total_tokens: input + output,
            cached_tokens: cached,
            cost_usd: cost / 1e6,
        };
        Ok(Answer {
            message,
            usage,
            duration,
        })
    }
}
