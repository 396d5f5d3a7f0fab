//! Reading a server's reply on behalf of a caller that is no MCP client.

use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures_util::stream;
use http::response::Parts;
use http::{Method, header};

use super::{Ask, hold};
use crate::web::jsonrpc::{self, Message};
use crate::web::mcp::stream::{Position, unanswered};
use crate::web::sse::{Event, Events};
use crate::web::{Problem, headers};

/// How long a stream that has given its response may take to end, so that its connection is reused.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Reply {
    ask: Ask,
    /// The id that the caller used, if the request went out under another.
    callers_id: Option<String>,
    /// The request's id in a session, until the server has answered. There, closing a connection
    /// cancels nothing.
    pending: Option<u64>,
    position: Position,
}

enum Item {
    Notification(Bytes),
    Response(Bytes),
}

impl Reply {
    pub fn new(ask: &Ask, callers_id: Option<String>) -> Self {
        Self {
            ask: ask.clone(),
            callers_id,
            pending: None,
            position: Position::default(),
        }
    }

    /// Cancels the request with this id if the caller leaves before the response.
    pub fn cancelling(mut self, id: u64) -> Self {
        self.pending = Some(id);
        self
    }

    /// The server has dealt with the request, so there is nothing to cancel.
    pub fn settle(&mut self) {
        self.pending = None;
    }

    /// Gives `response` the form and the id that the caller expects.
    pub async fn finish(mut self, response: Response) -> Result<Response, Problem> {
        if !headers::is_event_stream(response.headers()) {
            if self.callers_id.is_none() {
                return Ok(response);
            }
            let held = hold(response).await?;
            self.settle();
            return Ok(held.map(|json| self.restore_id(json).into()));
        }
        let (head, content) = response.into_parts();
        self.read(head, Events::new(content)).await
    }

    /// Like [`Self::finish`], for a stream that is already being read.
    pub async fn read(mut self, mut head: Parts, mut events: Events) -> Result<Response, Problem> {
        if self.ask.streams {
            return Ok(Response::from_parts(head, self.stream(events)));
        }
        let json = self.response(&mut events).await?;
        drain(events);
        head.headers.insert(header::CONTENT_TYPE, headers::JSON);
        Ok(Response::from_parts(head, json.into()))
    }

    /// Reads up to the next response.
    pub async fn response(&mut self, events: &mut Events) -> Result<Bytes, Problem> {
        loop {
            if let Item::Response(json) = self.next(events).await? {
                return Ok(json);
            }
        }
    }

    fn stream(self, events: Events) -> Body {
        let step = async |state: Option<(Self, Events)>| {
            let Some((mut reply, mut events)) = state else {
                return Ok::<_, Problem>(None);
            };
            let (json, state) = match reply.next(&mut events).await? {
                Item::Notification(json) => (json, Some((reply, events))),
                Item::Response(json) => {
                    drain(events);
                    (json, None)
                }
            };
            Ok(Some((Event::new("message", &json).0, state)))
        };
        Body::from_stream(stream::try_unfold(Some((self, events)), step))
    }

    /// The next message for the caller. The server's own requests are answered on the way.
    async fn next(&mut self, events: &mut Events) -> Result<Item, Problem> {
        loop {
            let Some(event) = events.next().await? else {
                *events = self.resume().await?;
                continue;
            };
            self.position.advance(&event);
            let json = event.data();
            let message = Message::parse(&json).unwrap_or_default();
            if message.is_response() {
                self.settle();
                return Ok(Item::Response(self.restore_id(json.clone())));
            } else if message.is_notification() {
                return Ok(Item::Notification(json.clone()));
            } else if message.is("ping") {
                self.tell(jsonrpc::result(message.id, &jsonrpc::Object::new()))
                    .await?;
            } else if message.is_request() {
                let reason = "the caller made a lone call, and takes no requests";
                self.tell(jsonrpc::error(
                    message.id,
                    jsonrpc::METHOD_NOT_FOUND,
                    reason,
                ))
                .await?;
            }
        }
    }

    async fn tell(&self, message: Bytes) -> Result<(), Problem> {
        self.ask.aside(message).post().await.map(drop)
    }

    async fn resume(&mut self) -> Result<Events, Problem> {
        // In the HTTP+SSE transport a new stream is a new session, so there is nothing to resume.
        if !self.position.can_resume() || self.ask.target.is_some() {
            return Err(unanswered());
        }
        let mut fields = self.ask.fields.clone();
        fields.extend(self.position.fields());
        tokio::time::sleep(self.position.retry).await;
        let response = self
            .ask
            .client
            .request(Method::GET, fields, Bytes::new())
            .await?;
        if !response.status().is_success() || !headers::is_event_stream(response.headers()) {
            return Err(unanswered());
        }
        Ok(Events::new(response.into_body()))
    }

    fn restore_id(&self, json: Bytes) -> Bytes {
        let sent = Message::parse(&json).unwrap_or_default().id;
        match (sent, &self.callers_id) {
            (Some(sent), Some(callers)) => jsonrpc::splice(&json, sent, callers),
            _ => json,
        }
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        if let Some(id) = self.pending {
            let fields = std::mem::take(&mut self.ask.fields);
            self.ask.client.cancel(fields, id);
        }
    }
}

fn drain(mut events: Events) {
    let to_end = async move { while let Ok(Some(_)) = events.next().await {} };
    tokio::spawn(tokio::time::timeout(DRAIN_TIMEOUT, to_end));
}
