//! Following a job's subject from any node. A notice only says when to read the database again.

use std::sync::Arc;
use std::time::Duration;

use axum::response::Response;
use bytes::Bytes;
use futures_util::{StreamExt, stream as streams};
use http::StatusCode;
use serde_json::json;

use crate::platform::Platform;
use crate::platform::api::{Result, stream};
use crate::platform::db::Subscription;

/// For changes that bring no notice, such as the deletion of a task's agent.
const RECHECK: Duration = Duration::from_secs(2);

pub struct Watch(Subscription);

impl Watch {
    pub fn new(platform: &Platform, job: &str) -> Self {
        Self(platform.bus.subscribe(&topic(job)))
    }

    pub async fn changed(&mut self) {
        let _ = tokio::time::timeout(RECHECK, self.0.changed()).await;
    }
}

pub fn notify(platform: &Platform, job: &str) {
    platform.bus.publish(&topic(job), "");
}

fn topic(job: &str) -> String {
    format!("job {job}")
}

/// Turns the changes of a task or an execution into events.
pub trait Reporter: Send + 'static {
    /// Adds an event for whatever is new, and says whether that was the last.
    fn report(
        &mut self,
        platform: &Platform,
        events: &mut Vec<Bytes>,
    ) -> impl Future<Output = Result<bool>> + Send;
}

pub fn respond(platform: Arc<Platform>, job: &str, reporter: impl Reporter) -> Response {
    let start = (Watch::new(&platform, job), reporter, platform);
    let batches = streams::unfold(Some(start), |state| async {
        let (mut watch, mut reporter, platform) = state?;
        let mut events = Vec::new();
        loop {
            match reporter.report(&platform, &mut events).await {
                Ok(true) => return Some((events, None)),
                Err(error) if error.status == StatusCode::NOT_FOUND => {
                    let message = "it has been deleted";
                    let end =
                        json!({"type": "cancelled", "errorMessage": message, "message": message});
                    return Some((vec![stream::event(&end)], None));
                }
                _ if events.is_empty() => watch.changed().await,
                _ => return Some((events, Some((watch, reporter, platform)))),
            }
        }
    });
    stream::respond(batches.flat_map(streams::iter))
}
