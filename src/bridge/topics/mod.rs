//! `/publish` and `/subscribe`. Each topic is a swarm of its own, so other nodes carry none of it.

mod audience;
mod feed;
mod history;

use std::convert::Infallible;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use http::header;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use self::audience::{Audience, Post};
use self::history::History;
use super::Ctx;
use super::discovery::{Discovery, Interest};
use super::gossip::{Gossip, Membership, Purpose, Signed, Spread, SwarmId};
use crate::identity::Identity;
use crate::idle_map::IdleMap;
use crate::web::{Problem, body, headers};

const MAX_MESSAGE: usize = 64 << 10;
const MAX_NAME: usize = 256;
const MAX_TOPICS: usize = 256;
const MAX_SUBSCRIBERS: usize = 1024;

/// A node stays in a topic for one to two of these after its last use.
const LINGER: Duration = Duration::from_secs(60);
/// The time that publishers are given to hear of a new subscriber.
const SPREAD_TIME: Duration = Duration::from_millis(400);
const MAX_WAIT_FOR_ROOM: Duration = Duration::from_secs(10);

pub struct Topics {
    identity: Identity,
    gossip: Arc<Gossip>,
    discovery: Arc<Discovery>,
    history: Arc<Mutex<History>>,
    joined: IdleMap<SwarmId, Topic>,
    subscribers: Arc<Semaphore>,
}

struct Topic {
    swarm: Membership,
    audience: Arc<Audience>,
    series: u64,
    published: AtomicU64,
    /// Set by the first subscriber, with the time by which others should have heard.
    interest: OnceLock<(Interest, Instant)>,
}

impl Topics {
    pub fn new(identity: &Identity, gossip: &Arc<Gossip>, discovery: &Arc<Discovery>) -> Self {
        Self {
            identity: identity.clone(),
            gossip: gossip.clone(),
            discovery: discovery.clone(),
            history: Arc::default(),
            joined: IdleMap::new(MAX_TOPICS, LINGER),
            subscribers: Arc::new(Semaphore::new(MAX_SUBSCRIBERS)),
        }
    }

    fn join(&self, id: SwarmId) -> Result<Arc<Topic>, Problem> {
        let topic = self.joined.get_or_insert(id, || {
            let discovery = self.discovery.clone();
            let audience = Arc::new(Audience {
                topic: id,
                history: self.history.clone(),
                members: Box::new(move || discovery.members(id)),
                feeds: Mutex::default(),
            });
            Topic {
                swarm: self.gossip.join(id, Spread::Tree, audience.clone()),
                audience,
                series: rand::random(),
                published: AtomicU64::new(0),
                interest: OnceLock::new(),
            }
        });
        topic.ok_or_else(|| {
            Problem::busy(format_args!(
                "this node is in {MAX_TOPICS} topics, which is the limit"
            ))
        })
    }
}

pub async fn publish(
    State(bridge): Ctx,
    Path(name): Path<String>,
    content: Body,
) -> Result<(), Problem> {
    let (topics, id) = (&bridge.topics, check_name(&name)?);
    let data = body::read_request(content, MAX_MESSAGE).await?;
    topics.discovery.introduced().await;
    if topics.joined.peek(&id).is_none() && topics.discovery.members(id).is_empty() {
        return Ok(());
    }
    let topic = topics.join(id)?;
    topic.swarm.connected().await;
    timeout(MAX_WAIT_FOR_ROOM, topic.swarm.room(None))
        .await
        .map_err(|_| Problem::busy("the topic's other nodes are not keeping up"))?;
    let post = Post {
        series: topic.series,
        number: topic.published.fetch_add(1, Ordering::Relaxed),
        data: &data,
    };
    let signed = Signed::make(&topics.identity, id, &post);
    topic.audience.deliver(&signed);
    topic.swarm.broadcast(signed);
    Ok(())
}

pub async fn subscribe(State(bridge): Ctx, Path(name): Path<String>) -> Result<Response, Problem> {
    let (topics, id) = (&bridge.topics, check_name(&name)?);
    let place = topics
        .subscribers
        .clone()
        .try_acquire_owned()
        .map_err(|_| {
            Problem::busy(format_args!(
                "this node has {MAX_SUBSCRIBERS} subscribers, which is the limit"
            ))
        })?;
    let topic = topics.join(id)?;
    let feed = topic.audience.add();

    // The head is withheld until what is published next can be expected to arrive.
    topics.discovery.introduced().await;
    let declare = || (topics.discovery.declare(id), Instant::now() + SPREAD_TIME);
    let heard_at = topic.interest.get_or_init(declare).1;
    if !bridge.mesh.vicinity().peers.is_empty() {
        tokio::time::sleep_until(heard_at).await;
        topic.swarm.connected().await;
    }

    let events = stream::unfold(feed, async |feed| {
        Some((Ok::<_, Infallible>(feed.next().await), feed))
    });
    let fields = [
        (header::CONTENT_TYPE, "text/event-stream"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    let content = body::holding(Body::from_stream(events), (topic, place));
    let mut response = (fields, content).into_response();
    headers::sandbox(response.headers_mut());
    Ok(response)
}

fn check_name(name: &str) -> Result<SwarmId, Problem> {
    if !(1..=MAX_NAME).contains(&name.len()) || name.contains(char::is_control) {
        return Err(Problem::bad_request(format_args!(
            "a topic's name is 1 to {MAX_NAME} bytes of UTF-8 text"
        )));
    }
    Ok(SwarmId::of_topic(name))
}
