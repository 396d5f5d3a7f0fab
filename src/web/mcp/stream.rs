//! What a client of MCP's event streams keeps track of.

use std::time::Duration;

use http::{HeaderMap, HeaderValue};

use crate::web::Problem;
use crate::web::sse::{Event, Events};

pub const DEFAULT_RETRY: Duration = Duration::from_millis(500);
pub const LONGEST_RETRY: Duration = Duration::from_secs(30);
const SHORTEST_RETRY: Duration = Duration::from_millis(10);

/// A server of the HTTP+SSE transport names its endpoint at once. Any other may stay silent.
pub const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(5);

/// How far a stream has been read. A server that numbers its events may hang up early, and be
/// asked for the rest.
pub struct Position {
    last_event: Option<HeaderValue>,
    /// How long the server wants a client to wait before that.
    pub retry: Duration,
}

impl Position {
    pub fn advance(&mut self, event: &Event) {
        if let Some(id) = event.field("id") {
            self.last_event = HeaderValue::from_bytes(id).ok().filter(|id| !id.is_empty());
        }
        let retry = event.field("retry");
        if let Some(millis) = retry.and_then(|text| str::from_utf8(text).ok()?.parse().ok()) {
            self.retry = Duration::from_millis(millis).clamp(SHORTEST_RETRY, LONGEST_RETRY);
        }
    }

    pub fn can_resume(&self) -> bool {
        self.last_event.is_some()
    }

    /// The headers that ask for what follows.
    pub fn fields(&self) -> HeaderMap {
        let mut fields = HeaderMap::new();
        if let Some(id) = &self.last_event {
            fields.insert("last-event-id", id.clone());
        }
        fields
    }
}

impl Default for Position {
    fn default() -> Self {
        Self {
            last_event: None,
            retry: DEFAULT_RETRY,
        }
    }
}

/// The URL to which a stream of the HTTP+SSE transport wants messages posted.
pub async fn endpoint(events: &mut Events) -> Option<String> {
    loop {
        let event = events.next().await.ok()??;
        if event.is("endpoint") {
            return String::from_utf8(event.data().into()).ok();
        }
    }
}

pub fn unanswered() -> Problem {
    Problem::bad_gateway("the server ended its stream without a response")
}
