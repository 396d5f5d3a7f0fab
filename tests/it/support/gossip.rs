//! Calls to discovery and topics.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::{Bytes, BytesMut};
use futures_util::future::{join, join_all};
use futures_util::{StreamExt, stream};
use sapwood::identity::PeerId;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Fetch, Message, Node, PATIENCE, eventually, within};

pub struct Subscription {
    response: reqwest::Response,
    unread: BytesMut,
}

impl Subscription {
    /// The next event, without its closing blank line.
    pub async fn event(&mut self) -> BytesMut {
        loop {
            if let Some(end) = memchr::memmem::find(&self.unread, b"\n\n") {
                return self.unread.split_to(end + 2).split_to(end);
            }
            let chunk = self.response.chunk().await.unwrap();
            self.unread
                .extend_from_slice(&chunk.expect("the stream has ended"));
        }
    }

    pub async fn next(&mut self) -> Message {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Fields<'a> {
            from: PeerId,
            data: &'a str,
        }
        let event = self.event().await;
        let json = event.strip_prefix(b"data: ");
        let json = json.unwrap_or_else(|| panic!("not a message: {event:?}"));
        let Fields { from, data } = serde_json::from_slice(json).unwrap();
        let body = BASE64_STANDARD.decode(data).unwrap().into();
        Message { from, body }
    }

    /// Checks that the next message is this one.
    pub async fn expect(&mut self, from: PeerId, body: impl AsRef<[u8]>) {
        let message = within(PATIENCE, "a message", self.next()).await;
        assert_eq!((message.from, &*message.body), (from, body.as_ref()));
    }

    /// Checks that the next messages are `bodies`, once each, in any order.
    pub async fn expect_all(&mut self, from: PeerId, bodies: &[Bytes]) {
        let mut missing: BTreeSet<_> = bodies.iter().collect();
        while !missing.is_empty() {
            let message = self.next().await;
            assert_eq!(message.from, from);
            assert!(missing.remove(&message.body), "a stray or a second copy");
        }
    }
}

impl Node {
    pub async fn subscribe(&self, topic: &str) -> Subscription {
        // The usual client gives up on a stream that is silent for long.
        let client = super::client_builder().build().unwrap();
        let request = client.get(self.url(&format!("/subscribe/{topic}")));
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), 200);
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Subscription {
            response,
            unread: BytesMut::new(),
        }
    }

    pub async fn publish(&self, topic: &str, body: impl Into<Bytes>) {
        let request = self.post(&format!("/publish/{topic}")).body(body.into());
        request.fetch().await.assert_status(200);
    }

    /// The entries of `/discover`, by their keys.
    pub async fn discover(&self, query: &str) -> BTreeMap<PeerId, Value> {
        let reply = self.get_json(&format!("/discover{query}")).await;
        let nodes = reply["nodes"].as_array().unwrap().iter();
        let key = |node: &Value| node["public_key"].as_str().unwrap().parse().unwrap();
        nodes.map(|node| (key(node), node.clone())).collect()
    }

    /// Waits until this node lists `peer` with exactly these services.
    pub async fn sees(&self, peer: &Node, services: &[&str]) {
        let what = format!("{:?} to list {:?} with {services:?}", self.id, peer.id);
        eventually(&what, async || {
            let nodes = self.discover("").await;
            (nodes.get(&peer.id)?["services"] == json!(services)).then_some(())
        })
        .await;
    }
}

/// Publishes `bodies` from eight connections, and checks that each subscriber gets each once.
pub async fn spread(
    publisher: &Node,
    topic: &str,
    subscriptions: &mut [Subscription],
    bodies: &[Bytes],
) {
    let publishing =
        stream::iter(bodies).for_each_concurrent(8, |body| publisher.publish(topic, body.clone()));
    let reading = (subscriptions.iter_mut()).map(|it| it.expect_all(publisher.id, bodies));
    within(
        2 * PATIENCE,
        "every message",
        join(publishing, join_all(reading)),
    )
    .await;
}

/// Waits until each of `nodes` lists all the others and no more.
pub async fn all_listed(nodes: &[Node]) {
    let ids: BTreeSet<_> = nodes.iter().map(|node| node.id).collect();
    let wait = async |node: &Node| {
        let others = || ids.iter().filter(|id| **id != node.id);
        let listed = async || node.discover("").await.keys().eq(others()).then_some(());
        eventually("every node to list the others", listed).await;
    };
    join_all(nodes.iter().map(wait)).await;
}
