//! Reading the platform's event streams.

use serde_json::Value;

use super::{PATIENCE, User, within};

pub struct Events {
    response: reqwest::Response,
    unread: Vec<u8>,
}

impl User {
    /// Opens a stream, sending `body` unless it is null.
    pub async fn stream(&self, method: &str, path: &str, body: Value) -> Events {
        let mut request = self.request(method.parse().unwrap(), path);
        if !body.is_null() {
            request = request.json(&body);
        }
        Events::new(request.send().await.expect("no reply")).await
    }
}

impl Events {
    pub async fn new(response: reqwest::Response) -> Self {
        let status = response.status();
        assert!(status == 200, "{status}: {:?}", response.text().await);
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        let unread = Vec::new();
        Self { response, unread }
    }

    /// The next event, which may be a keepalive, or none when the stream has closed.
    pub async fn next_of_any(&mut self) -> Option<Value> {
        loop {
            if let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") {
                let event = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
                let data = event.lines().find_map(|line| line.strip_prefix("data: "));
                match data {
                    Some(data) => return Some(serde_json::from_str(data).unwrap()),
                    None => continue,
                }
            }
            let chunk = self.response.chunk().await.expect("a broken stream")?;
            self.unread.extend(chunk);
        }
    }

    /// The next event that is not a keepalive.
    pub async fn next(&mut self) -> Option<Value> {
        within(PATIENCE, "an event", async {
            loop {
                let event = self.next_of_any().await?;
                if event["type"] != "keepalive" {
                    return Some(event);
                }
            }
        })
        .await
    }

    /// Skips to the next event of this type.
    pub async fn until(&mut self, kind: &str) -> Value {
        let mut skipped = Vec::new();
        while let Some(event) = self.next().await {
            if event["type"] == kind {
                return event;
            }
            skipped.push(event);
        }
        panic!("no {kind} among {skipped:?}");
    }

    /// All that are left, once the stream has closed.
    pub async fn rest(mut self) -> Vec<Value> {
        let mut events = Vec::new();
        while let Some(event) = self.next().await {
            events.push(event);
        }
        events
    }
}

/// The `type` of each event.
pub fn kinds(events: &[Value]) -> Vec<&str> {
    Vec::from_iter(events.iter().map(|it| it["type"].as_str().unwrap()))
}
