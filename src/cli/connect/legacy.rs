//! The HTTP+SSE transport of MCP 2024-11-05, in which every response comes on one GET stream.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::session::Session;
use crate::web::mcp::stream::{ENDPOINT_TIMEOUT, Position, endpoint};
use crate::web::mcp::{self, Outline};

/// The requests that await a response, by id. `None` once the stream has ended.
pub struct Awaited(Mutex<Option<HashMap<String, oneshot::Sender<Bytes>>>>);

impl Awaited {
    pub fn expect(&self, ids: &[&RawValue]) -> Option<Vec<oneshot::Receiver<Bytes>>> {
        let mut table = self.0.lock();
        let table = table.as_mut()?;
        table.retain(|_, waiter| !waiter.is_closed());
        let expect = |id: &&RawValue| {
            let (waiter, response) = oneshot::channel();
            table.insert(mcp::key(id).into_owned(), waiter);
            response
        };
        Some(ids.iter().map(expect).collect())
    }

    fn deliver(&self, response: Bytes) -> Option<()> {
        let key = mcp::key(Outline::parse(&response)?.id?);
        let waiter = self.0.lock().as_mut()?.remove(&*key)?;
        waiter.send(response.clone()).ok()
    }
}

/// The session, if the service is of this kind. It lasts as long as the task added to `tasks`.
pub async fn open(plain: &Session, tasks: &mut JoinSet<()>) -> Option<Session> {
    let opening = async {
        let mut events = plain.get(&Position::default()).await.ok()?.ok()?;
        // The bridge gives it as a query for the service's own URL.
        let query = endpoint(&mut events).await?;
        query.starts_with('?').then_some((query, events))
    };
    let (query, mut events) = tokio::time::timeout(ENDPOINT_TIMEOUT, opening)
        .await
        .ok()??;
    let awaited = Arc::new(Awaited(Mutex::new(Some(HashMap::new()))));
    let mut session = plain.clone();
    session.target.push_str(&query);
    session.legacy = Some(awaited.clone());

    let reader = plain.clone();
    tasks.spawn(async move {
        let mut position = Position::default();
        while let Ok(Some(json)) = reader.next_response(&mut events, &mut position).await {
            for response in mcp::unbatch(&json) {
                awaited.deliver(response);
            }
        }
        *awaited.0.lock() = None;
    });
    Some(session)
}
