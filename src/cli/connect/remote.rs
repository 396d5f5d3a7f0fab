//! The service, as the host's messages need it: in a session, or with mirror headers.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method};
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::legacy;
use super::output::Output;
use super::session::{Answer, Session};
use crate::cli::Api;
use crate::cli::output::note;
use crate::web::Problem;
use crate::web::headers::{MCP_SESSION, MCP_VERSION};
use crate::web::jsonrpc::{self, Message};
use crate::web::mcp::mirror::Tools;
use crate::web::mcp::{self, Outline};

const GOODBYE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Remote {
    /// The way to the service outside any session.
    plain: Session,
    current: tokio::sync::Mutex<Option<Opened>>,
    tools: Mutex<Tools>,
}

struct Opened {
    session: Session,
    /// The host's own request, to open the session again with.
    initialize: Bytes,
    /// The GET stream, which ends when this is dropped.
    listener: JoinSet<()>,
}

impl Remote {
    pub fn new(api: Api, target: String, output: Output) -> Self {
        Self {
            plain: Session {
                api,
                target,
                fields: HeaderMap::new(),
                output,
                legacy: None,
            },
            current: tokio::sync::Mutex::default(),
            tools: Mutex::default(),
        }
    }

    /// Sends one line of the host's. Whatever happens, each request in it gets one response.
    pub async fn forward(&self, json: Bytes) {
        let texts = mcp::unbatch(&json);
        let messages: Vec<_> = texts.iter().filter_map(|it| Outline::parse(it)).collect();
        let ids: Vec<_> = messages.iter().filter_map(Outline::request_id).collect();
        let outcome = match &messages[..] {
            _ if mcp::is_batch(&json) => self.in_session(&json, &ids).await,
            [one] if one.params.meta.version.is_some() => self.stateless(&json, one).await,
            [one] if one.is("initialize") => self.initialize(&json).await,
            _ => self.in_session(&json, &ids).await,
        };
        if matches!(&messages[..], [one] if one.is("notifications/initialized"))
            && let Some(opened) = &mut *self.current.lock().await
        {
            opened.listen();
        }
        let (responses, reason) = match outcome {
            Ok(answer) if ids.is_empty() && answer.status.is_success() => return,
            Ok(answer) => (answer.content, Err(answer.status)),
            Err(problem) => (Vec::new(), Ok(problem.message)),
        };
        let first = responses.first().cloned().unwrap_or_default();
        let reason = || match &reason {
            Ok(reason) => reason.clone(),
            Err(status) => format!(
                "the service answered {status}: {}",
                jsonrpc::complaint(&first)
            ),
        };
        if ids.is_empty() {
            return note(format_args!("a message was not delivered: {}", reason()));
        }
        let responses: Vec<_> = responses.iter().flat_map(mcp::unbatch).collect();
        let mut replies: Vec<_> = ids
            .iter()
            .map(|id| response_to(id, &responses, reason))
            .collect();
        let reply = match mcp::is_batch(&json) {
            true => [b"[", &replies.join(&b',')[..], b"]"].concat().into(),
            false => replies.swap_remove(0),
        };
        self.plain.output.send(reply).await;
    }

    pub async fn has_session(&self) -> bool {
        self.current.lock().await.is_some()
    }

    /// Ends the session, if there is one.
    pub async fn close(&self) {
        let goodbye = async { Some(self.current.lock().await.take()?.close().await) };
        let _ = timeout(GOODBYE_TIMEOUT, goodbye).await;
    }

    async fn stateless(&self, json: &Bytes, message: &Outline<'_>) -> Result<Answer, Problem> {
        let mut answer = self.post_mirrored(json.clone()).await?;
        let code = |answer: &Answer| Outline::parse(&answer.first())?.error_code();
        // The host may know its tools from an earlier run.
        if message.is("tools/call")
            && !answer.status.is_success()
            && code(&answer) == Some(mcp::HEADER_MISMATCH)
        {
            let ask = |request| async { Ok(self.post_mirrored(request).await?.first()) };
            let tools = Tools::list(ask).await?;
            *self.tools.lock() = tools;
            answer = self.post_mirrored(json.clone()).await?;
        }
        if message.is("tools/list") {
            self.tools.lock().learn(&answer.first());
        }
        Ok(answer)
    }

    async fn post_mirrored(&self, json: Bytes) -> Result<Answer, Problem> {
        let message = Outline::parse(&json).unwrap_or_default();
        let mut call = self.plain.clone();
        call.fields = self.tools.lock().headers(&message);
        call.post(json.clone(), message.id.as_slice()).await
    }

    async fn initialize(&self, json: &Bytes) -> Result<Answer, Problem> {
        self.close().await;
        let (answer, opened) = self.open(json).await?;
        *self.current.lock().await = opened;
        Ok(answer)
    }

    async fn open(&self, initialize: &Bytes) -> Result<(Answer, Option<Opened>), Problem> {
        let id = Outline::parse(initialize).and_then(|request| request.id);
        let (mut session, mut listener) = (self.plain.clone(), JoinSet::new());
        let mut answer = session.post(initialize.clone(), id.as_slice()).await?;
        if matches!(answer.status.as_u16(), 400 | 404 | 405)
            && let Some(older) = legacy::open(&session, &mut listener).await
        {
            session = older;
            answer = session.post(initialize.clone(), id.as_slice()).await?;
        }
        let version = Outline::parse(&answer.first()).and_then(|it| it.agreed_version());
        let version = version.and_then(|version| HeaderValue::try_from(version).ok());
        let opened = version.map(|version| {
            session.fields.insert(MCP_VERSION, version);
            let id = answer.fields.get(MCP_SESSION);
            session
                .fields
                .extend(id.map(|id| (MCP_SESSION, id.clone())));
            Opened {
                session,
                initialize: initialize.clone(),
                listener,
            }
        });
        Ok((answer, opened))
    }

    async fn in_session(&self, json: &Bytes, ids: &[&RawValue]) -> Result<Answer, Problem> {
        let session = match &*self.current.lock().await {
            Some(opened) => opened.session.clone(),
            None => self.plain.clone(),
        };
        let answer = session.post(json.clone(), ids).await?;
        // A response or a cancellation would mean nothing in another session.
        if !ids.is_empty() && session.is_stateful() && answer.is_dead_session() {
            return self.reopen(&session).await?.post(json.clone(), ids).await;
        }
        Ok(answer)
    }

    /// A stdio host cannot be told that its session is over, so a new one is opened in its name.
    async fn reopen(&self, dead: &Session) -> Result<Session, Problem> {
        let mut current = self.current.lock().await;
        let current = current.as_mut();
        let current = current.ok_or_else(|| Problem::bad_gateway("the session has ended"))?;
        if current.session.is(dead) {
            let (answer, opened) = self.open(&current.initialize).await?;
            let mut opened = opened.ok_or_else(|| {
                let complaint = jsonrpc::complaint(&answer.first());
                Problem::bad_gateway(format_args!("cannot open a new session: {complaint}"))
            })?;
            opened.session.post(mcp::INITIALIZED, &[]).await?;
            opened.listen();
            *current = opened;
        }
        Ok(current.session.clone())
    }
}

impl Opened {
    fn listen(&mut self) {
        if self.listener.is_empty() {
            self.listener.spawn(self.session.clone().listen());
        }
    }

    async fn close(self) -> bool {
        drop(self.listener);
        let goodbye = self
            .session
            .request(Method::DELETE, HeaderMap::new(), Bytes::new());
        self.session.fields.contains_key(MCP_SESSION) && goodbye.await.is_ok()
    }
}

/// The response with this id. Failing that, an error that names no request is about this one.
fn response_to(id: &RawValue, responses: &[Bytes], reason: impl Fn() -> String) -> Bytes {
    let (key, mut error) = (Some(mcp::key(id)), None);
    for json in responses {
        let response = Message::parse(json).unwrap_or_default();
        if response.is_response() && response.id.map(mcp::key) == key {
            return json.clone();
        }
        if response.error_object().is_some() && responses.len() == 1 {
            error = response.error;
        }
    }
    match error {
        Some(error) => format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#).into(),
        None => jsonrpc::error(Some(id), jsonrpc::INTERNAL_ERROR, &reason()),
    }
}
