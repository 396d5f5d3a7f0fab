//! `GET /discover`: the nodes that answer, and what each offers to this one.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Query, State};
use axum::{Extension, Json};
use bytes::Bytes;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout, timeout_at};

use super::Discovery;
use super::listing::{Listing, MAX_LISTING};
use super::presence::Sighting;
use super::record::Record;
use crate::access::Caller;
use crate::bridge::Ctx;
use crate::bridge::gossip::{cost, wire};
use crate::identity::PeerId;
use crate::transport::Marker;
use crate::web::Problem;

pub const LISTING_ROUTE: &str = "/mesh/listing";

const CHECK_TIMEOUT: Duration = Duration::from_secs(5);
/// A check that takes longer is probably of a dead node, and goes on without holding up the next.
const LONGEST_TURN: Duration = Duration::from_millis(500);
const MAX_WAIT: Duration = Duration::from_secs(2);

#[derive(Default, Deserialize, JsonSchema)]
pub struct Search {
    service: Option<String>,
}

impl Search {
    fn matches(&self, listing: &Listing) -> bool {
        (self.service.as_ref()).is_none_or(|name| listing.services.contains(name))
    }

    fn may_match(&self, record: &Record) -> bool {
        (record.listing.as_ref()).is_some_and(|listing| record.partial || self.matches(listing))
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Nodes")]
pub struct Roll {
    nodes: Vec<Found>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Node")]
pub struct Found {
    pub public_key: PeerId,
    #[serde(flatten)]
    pub listing: Listing,
    #[schemars(with = "String")]
    last_seen: DateTime<Utc>,
}

pub async fn discover(State(bridge): Ctx, Query(search): Query<Search>) -> Json<Roll> {
    let nodes = bridge.discovery.search(&search).await;
    Json(Roll { nodes })
}

pub async fn answer_listing(
    State(bridge): Ctx,
    Extension(caller): Extension<Caller>,
) -> Result<Bytes, Problem> {
    if !bridge.config.discoverable {
        return Err(Problem::not_found("this node is not discoverable"));
    }
    let turn = bridge.gossip.pace.turn(caller.id(bridge.id)).await?;
    turn.spend(cost::SURVEY);
    Ok(wire::encode(&Listing::for_caller(&bridge, caller)))
}

impl Discovery {
    pub async fn search(self: &Arc<Self>, search: &Search) -> Vec<Found> {
        self.introduced().await;
        let deadline = Instant::now() + MAX_WAIT;
        while let (checked, Some(until)) = (self.checked.notified(), self.check_all(search))
            && Instant::now() < deadline
        {
            let _ = timeout_at(until.min(deadline), checked).await;
        }

        let (now, mut others) = (Instant::now(), self.directory.others.lock());
        let found = others.current(now).filter_map(|(public_key, entry)| {
            let (listing, last_seen) = entry.presence.shown(now, &entry.record)?;
            search.matches(listing).then(|| Found {
                public_key,
                listing: listing.clone(),
                last_seen,
            })
        });
        found.collect()
    }

    /// Starts the checks that are due, and says until when any is worth waiting for.
    fn check_all(self: &Arc<Self>, search: &Search) -> Option<Instant> {
        let (now, mut others) = (Instant::now(), self.directory.others.lock());
        let mut until = None;
        for (peer, entry) in others.current(now) {
            let record = &entry.record;
            if !search.may_match(record) {
                continue;
            }
            if entry.presence.begin_check(now, record) {
                let is_real = entry.presence.is_alive()
                    || (!entry.presence.is_failing() && self.directory.known.include(peer));
                let check =
                    (self.clone()).check(peer, record.version.edition, record.partial, is_real);
                self.gossip.spawn(check);
            }
            until = until.max(entry.presence.awaited_until(now, record));
        }
        until
    }

    async fn check(self: Arc<Self>, peer: PeerId, edition: u64, partial: bool, is_real: bool) {
        let turns = if is_real {
            &self.rechecks
        } else {
            &self.checks
        };
        let (turn, mut sight) = (turns.acquire().await, pin!(self.sight(peer, partial)));
        let prompt = timeout(LONGEST_TURN, &mut sight).await;
        drop(turn);
        let sighting = match prompt {
            Ok(sighting) => sighting,
            Err(_) => sight.await,
        };
        if let Some(entry) = self.directory.others.lock().get_mut(peer) {
            (entry.presence).end_check(Instant::now(), edition, sighting);
        }
        self.checked.notify_waiters();
    }

    pub(super) async fn sight(&self, peer: PeerId, partial: bool) -> Option<Sighting> {
        timeout(CHECK_TIMEOUT, self.ask(peer, partial)).await.ok()?
    }

    async fn ask(&self, peer: PeerId, partial: bool) -> Option<Sighting> {
        // This needs no connection, and does not wait on one to a process that has been replaced.
        Marker::find(&self.mesh.node_info(peer).await)?;
        if !partial {
            return Some(Sighting(None));
        }
        let reply = (self.gossip).call(peer, LISTING_ROUTE, Bytes::new(), MAX_LISTING);
        let listing = wire::decode(&reply.await.ok()?).filter(Listing::is_sound)?;
        Some(Sighting(Some(listing)))
    }
}
