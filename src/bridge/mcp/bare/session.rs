//! The session that the node holds for one peer's lone calls.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, StatusCode};
use tokio::sync::Mutex;

use super::reply::Reply;
use super::{Ask, Attempt, INITIALIZED, Refusal, hold, initialize, wants_opening};
use crate::bridge::mcp::backend::Client;
use crate::identity::PeerId;
use crate::idle_map::IdleMap;
use crate::web::headers::{MCP_SESSION, MCP_VERSION};
use crate::web::jsonrpc::{self, Message};
use crate::web::mcp::Outline;
use crate::web::{Problem, body};

pub const VERSION: &str = "2025-11-25";
const MAX_SESSIONS: usize = 1024;
const IDLE_PERIOD: Duration = Duration::from_secs(120);

type Slot = Mutex<Option<Arc<Session>>>;

pub struct Sessions(IdleMap<PeerId, Slot>);

impl Default for Sessions {
    fn default() -> Self {
        Self::new(IDLE_PERIOD)
    }
}

impl Sessions {
    pub fn new(idle_period: Duration) -> Self {
        Self(IdleMap::new(MAX_SESSIONS, idle_period))
    }

    fn slot(&self, ask: &Ask) -> Result<Arc<Slot>, Problem> {
        let slot = self.0.get_or_insert(ask.client.from, Mutex::default);
        slot.ok_or_else(|| Problem::busy("the service has too many callers"))
    }

    /// Keeps the session that this `reply` to `initialize` opens, if it opens one.
    #[cfg(feature = "platform")]
    pub async fn adopt(&self, ask: &Ask, reply: &http::Response<Bytes>) -> Result<bool, Problem> {
        let session = Session::confirm(ask, reply).await?.map(Arc::new);
        let is_open = session.is_some();
        *self.slot(ask)?.lock().await = session;
        Ok(is_open)
    }
}

/// Ends at the server when it is dropped.
struct Session {
    client: Client,
    fields: HeaderMap,
    /// The headers of the call that opened it, whose credentials are needed to end it.
    openers: HeaderMap,
    /// Every curl example uses id 1, and a server cannot tell two such calls apart.
    next_id: AtomicU64,
}

pub async fn attempt(sessions: &Sessions, ask: &Ask) -> Result<Attempt, Problem> {
    let slot = sessions.slot(ask)?;
    let mut dead = None;
    loop {
        let (session, is_new) = {
            let mut current = slot.lock().await;
            current.take_if(|session| dead.as_ref().is_some_and(|dead| Arc::ptr_eq(dead, session)));
            match &*current {
                Some(session) => (session.clone(), false),
                None => match Session::open(ask).await? {
                    Ok(session) => (current.insert(Arc::new(session)).clone(), true),
                    Err(refusal) => return Ok(Attempt::Unfit(refusal)),
                },
            }
        };
        let (sent, mut reply) = session.prepare(ask)?;
        let response = sent.post().await?;
        let status = response.status();
        // Some servers say 400 of a session that they no longer know.
        if (status == StatusCode::NOT_FOUND || wants_opening(status)) && !is_new && dead.is_none() {
            reply.settle();
            dead = Some(session);
            continue;
        }
        let mut response = reply.finish(response).await?;
        response.headers_mut().remove(MCP_SESSION);
        if wants_opening(status) {
            return Ok(Attempt::Refused(Refusal::read(response).await?));
        }
        let response = response.map(|content| body::holding(content, (slot, session)));
        return Ok(Attempt::Answered(response));
    }
}

impl Session {
    async fn open(ask: &Ask) -> Result<Result<Self, Refusal>, Problem> {
        let reply = ask.aside(initialize(VERSION)).answer().await?;
        Ok(Self::confirm(ask, &reply).await?.ok_or(Refusal(reply)))
    }

    async fn confirm(ask: &Ask, reply: &http::Response<Bytes>) -> Result<Option<Self>, Problem> {
        let version = Outline::parse(reply.body()).and_then(|it| it.agreed_version());
        let version = version.and_then(|version| HeaderValue::try_from(version).ok());
        let Some(version) = version.filter(|_| reply.status().is_success()) else {
            return Ok(None);
        };
        let mut fields = HeaderMap::from_iter([(MCP_VERSION, version)]);
        fields.extend(
            reply
                .headers()
                .get(MCP_SESSION)
                .map(|id| (MCP_SESSION, id.clone())),
        );
        let session = Self {
            client: ask.client.clone(),
            fields,
            openers: ask.fields.clone(),
            next_id: AtomicU64::new(1),
        };
        hold(session.enter(ask, INITIALIZED).post().await?).await?;
        Ok(Some(session))
    }

    /// The caller's request under an id of its own, and the reader that will restore the caller's.
    fn prepare(&self, ask: &Ask) -> Result<(Ask, Reply), Problem> {
        let id = Message::parse(&ask.message)?.id;
        let id = id.ok_or_else(|| Problem::bad_request("a request needs an id"))?;
        let fresh = self.next_id.fetch_add(1, Ordering::Relaxed);
        let sent = self.enter(ask, jsonrpc::splice(&ask.message, id, &fresh.to_string()));
        let reply = Reply::new(&sent, Some(id.get().to_owned())).cancelling(fresh);
        Ok((sent, reply))
    }

    fn enter(&self, ask: &Ask, message: Bytes) -> Ask {
        let mut entered = ask.clone();
        entered.message = message;
        entered.fields.extend(self.fields.clone());
        entered
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.fields.contains_key(MCP_SESSION) {
            let mut fields = std::mem::take(&mut self.openers);
            fields.extend(std::mem::take(&mut self.fields));
            self.client.end_session(fields);
        }
    }
}
