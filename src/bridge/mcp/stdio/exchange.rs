//! One HTTP exchange with a child: what is sent to it, and the reply that its answers become.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{StatusCode, header};
use serde_json::value::RawValue;
use tokio::sync::mpsc;

use super::child::Child;
use super::pieces::Pieces;
use super::routes::{Item, Kind, Number};
use crate::web::mcp::{self, Outline};
use crate::web::{Problem, body, jsonrpc};

/// Messages that a caller may be behind before the child has to wait.
const QUEUE: usize = 16;

pub struct Exchange {
    child: Arc<Child>,
    /// The requests still unanswered, with their callers' ids.
    awaited: BTreeMap<Number, Box<RawValue>>,
    /// What goes out ahead of `items`.
    ready: VecDeque<Item>,
    items: mpsc::Receiver<Item>,
    is_listener: bool,
}

impl Exchange {
    fn new(child: Arc<Child>) -> (Self, mpsc::Sender<Item>) {
        let (stream, items) = mpsc::channel(QUEUE);
        child.note_use(1);
        let exchange = Self {
            child,
            awaited: BTreeMap::new(),
            ready: VecDeque::new(),
            items,
            is_listener: false,
        };
        (exchange, stream)
    }

    /// A session's GET stream.
    pub fn listen(child: Arc<Child>) -> Response {
        let (mut exchange, stream) = Self::new(child);
        exchange.is_listener = true;
        {
            let mut routes = exchange.child.routes.lock();
            routes.add_listener(stream);
            exchange.ready = routes.take_backlog(false);
        }
        exchange.into_stream()
    }

    /// Sends a request whose response the node reads itself.
    pub async fn ask(child: Arc<Child>, json: Bytes) -> Result<Bytes, Problem> {
        let request = Outline::parse(&json).ok_or_else(|| Problem::internal("not a request"))?;
        let mut exchange = Self::send(child, &[(&json, &request)], Kind::Quiet).await?;
        loop {
            match exchange.next().await {
                Some(Item::Response { json, .. }) => return Ok(json.join()),
                Some(_) => {}
                None => return Err(exchange.child.failure()),
            }
        }
    }

    pub async fn send(
        child: Arc<Child>,
        messages: &[(&Bytes, &Outline<'_>)],
        kind: Kind,
    ) -> Result<Self, Problem> {
        let (mut exchange, stream) = Self::new(child.clone());
        // Nothing is noted until it is sure to be sent.
        let place = child.input.reserve().await;
        let Some(place) = place.ok().filter(|_| child.is_serving()) else {
            return Err(child.ended().await);
        };
        let mut routes = child.routes.lock();
        let mut text = Pieces::default();
        for &(json, message) in messages {
            let edited = if let Some(id) = message.request_id() {
                let (number, edited) = routes.add_call(json, message, kind, &stream)?;
                exchange.awaited.insert(number, id.to_owned());
                Some(edited)
            } else if message.is(mcp::CANCELLED) {
                let id = message.params.request_id;
                id.and_then(|id| routes.cancel(json, id))
            } else {
                Some(json.clone().into())
            };
            if let Some(edited) = edited {
                text.append(edited.on_one_line());
                text.push("\n");
            }
        }
        place.send(text);
        if kind != Kind::Quiet && !exchange.awaited.is_empty() {
            exchange.ready = routes.take_backlog(true);
        }
        Ok(exchange)
    }

    /// Plain JSON if the child says nothing but the responses, and otherwise an event stream.
    pub async fn reply(
        mut self,
        is_batch: bool,
        status_of: fn(i32) -> StatusCode,
    ) -> Result<Response, Problem> {
        if self.awaited.is_empty() {
            return Ok(StatusCode::ACCEPTED.into_response());
        }
        if !self.ready.is_empty() {
            return Ok(self.into_stream());
        }
        let mut responses = VecDeque::new();
        while !self.awaited.is_empty() {
            let item = self.next().await.ok_or_else(|| self.child.failure())?;
            let is_response = matches!(item, Item::Response { .. });
            responses.push_back(item);
            if !is_response {
                self.ready = responses;
                return Ok(self.into_stream());
            }
        }
        let (mut content, mut status) = (Pieces::default(), StatusCode::OK);
        for (index, item) in responses.into_iter().enumerate() {
            if let Item::Response {
                json, error_code, ..
            } = item
            {
                if is_batch {
                    content.push(if index == 0 { "[" } else { "," });
                }
                content.append(json);
                status = error_code.map_or(status, status_of);
            }
        }
        if is_batch {
            content.push("]");
        }
        Ok((status, body::json(Body::new(content.compact()))).into_response())
    }

    /// `None` when all is answered, or the child has let go of this exchange.
    async fn next(&mut self) -> Option<Item> {
        if let Some(item) = self.ready.pop_front() {
            return Some(item);
        }
        if self.awaited.is_empty() && !self.is_listener {
            return None;
        }
        let item = self.items.recv().await?;
        if let Item::Response { number, .. } | Item::Cancelled(number) = &item {
            self.awaited.remove(number);
        }
        Some(item)
    }

    async fn next_event(&mut self) -> Option<Pieces> {
        let json = loop {
            match self.next().await {
                Some(Item::Message(json) | Item::Response { json, .. }) => break json,
                Some(Item::Cancelled(_)) => {}
                None => {
                    let (_, id) = self.awaited.pop_first()?;
                    let reason = self.child.failure().message;
                    break jsonrpc::error(Some(&id), jsonrpc::INTERNAL_ERROR, &reason).into();
                }
            }
        };
        let mut event = Pieces::default();
        event.push("event: message\ndata: ");
        event.append(json.on_one_line());
        event.push("\n\n");
        Some(event.compact())
    }

    fn into_stream(self) -> Response {
        let step = |mut exchange: Self| async { Some((exchange.next_event().await?, exchange)) };
        let pieces = stream::unfold(self, step).flat_map(stream::iter);
        let fields = [
            (header::CONTENT_TYPE, "text/event-stream"),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        (fields, Body::from_stream(pieces.map(Ok::<_, Problem>))).into_response()
    }
}

impl Drop for Exchange {
    /// Without a session, closing the reply is how a caller cancels.
    fn drop(&mut self) {
        self.child.note_use(-1);
        for &number in self.awaited.keys().filter(|_| self.child.is_shared) {
            if self.child.routes.lock().remove_call(number) {
                self.child.tell(mcp::cancellation(number));
            }
        }
    }
}
