//! Which caller each of a child's messages is for.
//!
//! A child knows every request by a number of ours. Callers' ids may then collide, and may be ones
//! that the child's JSON library would round.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::mpsc::Sender;

use super::pieces::Pieces;
use crate::web::mcp::{self, Meta, Outline};
use crate::web::{Problem, jsonrpc};

const MAX_CALLS: usize = 4096;
/// Ids and tokens are kept after their caller has left, and searched.
const MAX_ID: usize = 512;
const MAX_LISTENERS: usize = 8;
const MAX_BACKLOG: usize = 256;
const MAX_BACKLOG_BYTES: usize = 4 << 20;

/// The id under which a child knows a request.
pub type Number = u64;

pub enum Item {
    /// A notification, or a request of the child's.
    Message(Pieces),
    Response {
        number: Number,
        json: Pieces,
        error_code: Option<i32>,
    },
    /// There will be no response.
    Cancelled(Number),
}

struct Call {
    id: Box<RawValue>,
    token: Option<Box<RawValue>>,
    stream: Sender<Item>,
    kind: Kind,
}

/// In rising order of claim to a message that names no request.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Its reply is read by the node, which wants only the response.
    Quiet,
    Subscription,
    Plain,
    WantsLogs,
}

#[derive(Default)]
pub struct Routes {
    /// Whether unrelated callers use the child, as under 2026-07-28.
    is_shared: bool,
    last_number: Number,
    calls: BTreeMap<Number, Call>,
    /// The session's GET streams, oldest first.
    listeners: Vec<Sender<Item>>,
    /// What found no open stream, with whether it is a request.
    backlog: VecDeque<(Bytes, bool)>,
}

impl Routes {
    pub fn new(is_shared: bool) -> Self {
        Self {
            is_shared,
            ..Self::default()
        }
    }

    /// Notes a request, and gives it as the child is to see it.
    pub fn add_call(
        &mut self,
        json: &Bytes,
        request: &Outline,
        kind: Kind,
        stream: &Sender<Item>,
    ) -> Result<(Number, Pieces), Problem> {
        let token = request.params.meta.progress_token;
        if [request.id, token]
            .iter()
            .flatten()
            .any(|name| name.get().len() > MAX_ID)
        {
            return Err(Problem::bad_request(format_args!(
                "an id or a progress token must not be over {MAX_ID} bytes"
            )));
        }
        // A session's call outlasts its connection, so that it can still be cancelled.
        if self.calls.len() >= MAX_CALLS {
            self.calls.retain(|_, call| !call.stream.is_closed());
        }
        if self.calls.len() >= MAX_CALLS {
            return Err(Problem::busy(format_args!(
                "the server has {MAX_CALLS} open calls, which is the limit"
            )));
        }
        self.last_number += 1;
        let number = self.last_number;
        let call = Call {
            id: request.id.unwrap_or(RawValue::NULL).to_owned(),
            token: token.map(RawValue::to_owned),
            stream: stream.clone(),
            kind,
        };
        self.calls.insert(number, call);
        // A session's token stays as it is: a task may report progress after its call has ended.
        let parts = [request.id, token.filter(|_| self.is_shared)];
        Ok((number, Pieces::edit(json, &parts, &spell(number))))
    }

    /// Whether the call was still open.
    pub fn remove_call(&mut self, number: Number) -> bool {
        self.calls.remove(&number).is_some()
    }

    /// Ends the call that a caller's `notifications/cancelled` names, and gives that as the child
    /// is to see it.
    pub fn cancel(&mut self, json: &Bytes, id: &RawValue) -> Option<Pieces> {
        let number = self.find(id, |call| Some(&call.id))?;
        let stream = self.calls.remove(&number)?.stream;
        let _ = stream.try_send(Item::Cancelled(number));
        Some(Pieces::edit(json, &[Some(id)], &spell(number)))
    }

    pub fn add_listener(&mut self, stream: Sender<Item>) {
        self.listeners.retain(|stream| !stream.is_closed());
        if self.listeners.len() >= MAX_LISTENERS {
            self.listeners.remove(0);
        }
        self.listeners.push(stream);
    }

    /// A GET stream takes all that waits. A POST takes only requests, which the child may be
    /// stuck on: a notification is no reason to turn its reply into a stream.
    pub fn take_backlog(&mut self, only_requests: bool) -> VecDeque<Item> {
        let mut taken = VecDeque::new();
        self.backlog.retain(|(json, is_request)| {
            let stays = only_requests && !is_request;
            taken.extend((!stays).then(|| Item::Message(json.clone().into())));
            stays
        });
        taken
    }

    /// Lets go of a stream whose caller has stopped reading.
    pub fn cut(&mut self, stream: &Sender<Item>) {
        self.calls
            .retain(|_, call| !call.stream.same_channel(stream));
        self.listeners.retain(|other| !other.same_channel(stream));
    }

    /// The stream for one of the child's messages, and the message as the caller is to see it.
    pub fn route(&mut self, json: &Bytes, message: &Outline) -> Option<(Sender<Item>, Item)> {
        let params = &message.params;
        if message.method.is_none() {
            return self.respond(json, message);
        }
        let token = params.progress_token;
        let token = token.filter(|_| message.is("notifications/progress"));
        if self.is_shared {
            return self.route_shared(json, message, token);
        }
        let owner = token.and_then(|token| self.find(token, |call| call.token.as_deref()));
        let owner = owner.map(|number| &self.calls[&number].stream);
        let stream = owner.filter(|stream| !stream.is_closed());
        let Some(stream) = stream.or_else(|| self.session_stream()) else {
            self.hold(json, message.id.is_some());
            return None;
        };
        Some((stream.clone(), Item::Message(json.clone().into())))
    }

    fn respond(&mut self, json: &Bytes, response: &Outline) -> Option<(Sender<Item>, Item)> {
        #[derive(Deserialize)]
        struct Ended<'a> {
            #[serde(borrow)]
            _meta: Meta<'a>,
        }
        let number = jsonrpc::view(response.id?)?;
        let call = self.calls.remove(&number)?;
        let ended = response.result.filter(|_| call.kind == Kind::Subscription);
        let ended = ended.and_then(jsonrpc::view::<Ended>);
        let parts = [response.id, ended.and_then(|it| it._meta.subscription)];
        let item = Item::Response {
            number,
            json: Pieces::edit(json, &parts, &spell(&call.id)),
            error_code: response.error_code(),
        };
        Some((call.stream, item))
    }

    fn route_shared(
        &mut self,
        json: &Bytes,
        message: &Outline,
        token: Option<&RawValue>,
    ) -> Option<(Sender<Item>, Item)> {
        if message.is(mcp::CANCELLED) {
            let number = jsonrpc::view(message.params.request_id?)?;
            return Some((self.calls.remove(&number)?.stream, Item::Cancelled(number)));
        }
        let (call, json) = match token.or(message.params.meta.subscription) {
            Some(ours) => {
                let call = self.calls.get(&jsonrpc::view(ours)?)?;
                let theirs = match token {
                    Some(_) => call.token.as_ref()?,
                    None => &call.id,
                };
                (call, Pieces::edit(json, &[Some(ours)], &spell(theirs)))
            }
            None => (
                self.open_calls().max_by_key(|call| call.kind)?,
                json.clone().into(),
            ),
        };
        Some((call.stream.clone(), Item::Message(json)))
    }

    /// A message does not say which call caused it, but with one POST open it is likely that one.
    fn session_stream(&self) -> Option<&Sender<Item>> {
        let mut posts = self.open_calls().map(|call| &call.stream);
        let first = posts.next();
        let sole = first.filter(|first| posts.all(|other| other.same_channel(first)));
        let listener = || self.listeners.iter().rfind(|stream| !stream.is_closed());
        sole.or_else(listener).or(first)
    }

    fn open_calls(&self) -> impl Iterator<Item = &Call> {
        let calls = self.calls.values();
        calls.filter(|call| call.kind >= Kind::Plain && !call.stream.is_closed())
    }

    /// The newest call in which `field` has this value.
    fn find(&self, value: &RawValue, field: fn(&Call) -> Option<&RawValue>) -> Option<Number> {
        let key = mcp::key(value);
        let matches = |call| field(call).is_some_and(|value| mcp::key(value) == key);
        let found = self.calls.iter().rfind(|&(_, call)| matches(call));
        found.map(|(&number, _)| number)
    }

    fn hold(&mut self, json: &[u8], is_request: bool) {
        // A copy, so as not to keep the whole buffer that it was read into.
        self.backlog
            .push_back((Bytes::copy_from_slice(json), is_request));
        let mut size: usize = self.backlog.iter().map(|(json, _)| json.len()).sum();
        while self.backlog.len() > MAX_BACKLOG || size > MAX_BACKLOG_BYTES {
            size -= self.backlog.pop_front().map_or(0, |(json, _)| json.len());
        }
    }
}

fn spell(id: impl ToString) -> Bytes {
    id.to_string().into()
}
