//! Two nodes comparing their directories, so that each gets what the other has.

use std::collections::{HashMap, HashSet};

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::Discovery;
use super::record::{Aged, Version};
use super::table::MAX_RECORDS;
use crate::access::Caller;
use crate::bridge::Ctx;
use crate::bridge::gossip::cost;
use crate::bridge::gossip::wire::{self, Key};
use crate::identity::PeerId;
use crate::web::{Problem, body};

pub const SYNC_ROUTE: &str = "/mesh/directory";

const ROOM_FOR_RECORDS: usize = 256 << 10;
const MAX_BODY: usize = 2 * ROOM_FOR_RECORDS;
const MAX_ROUNDS: usize = 16;

#[derive(Deserialize, Serialize)]
struct Request {
    held: HashMap<Key, Version>,
    /// Those that the last reply wanted.
    records: Vec<Aged>,
}

#[derive(Deserialize, Serialize)]
struct Reply {
    records: Vec<Aged>,
    wanted: HashSet<Key>,
}

pub async fn answer_sync(
    State(bridge): Ctx,
    Extension(caller): Extension<Caller>,
    content: Body,
) -> Result<Bytes, Problem> {
    let from = caller.id(bridge.id);
    let turn = bridge.gossip.pace.turn(from).await?;
    turn.spend(cost::SURVEY);
    let request = wire::decode(&body::read_request(content, MAX_BODY).await?);
    let Request { held, records } = request.ok_or_else(wire::malformed)?;
    turn.spend(cost::RECORD * records.len().min(MAX_RECORDS) as u32);
    bridge.discovery.absorb(from, records).await;

    let directory = &bridge.discovery.directory;
    let lacks = |peer: PeerId, version| held.get(&peer.0) < Some(&version);
    let newer = (held.iter()).filter(|(key, it)| directory.version(PeerId(**key)) < Some(**it));
    Ok(wire::encode(&Reply {
        records: directory.select(ROOM_FOR_RECORDS, lacks),
        wanted: newer.map(|(key, _)| *key).take(MAX_RECORDS).collect(),
    }))
}

impl Discovery {
    /// Returns whether `peer` took part.
    pub(super) async fn sync(&self, peer: PeerId) -> bool {
        let outcome = self.compare(peer).await;
        match &outcome {
            Ok(()) => drop(self.introduced.send_replace(true)),
            Err(problem) => {
                tracing::debug!(%peer, "cannot compare directories: {problem}");
                self.gossip.lose(peer);
            }
        }
        outcome.is_ok()
    }

    async fn compare(&self, peer: PeerId) -> Result<(), Problem> {
        let mut wanted = HashSet::new();
        for _ in 0..MAX_ROUNDS {
            let is_wanted = |peer: PeerId, _| wanted.contains(&peer.0);
            let request = wire::encode(&Request {
                held: self.directory.versions(),
                records: self.directory.select(ROOM_FOR_RECORDS, is_wanted),
            });
            let reply = self
                .gossip
                .call(peer, SYNC_ROUTE, request, MAX_BODY)
                .await?;
            let maybe_more = reply.len() > ROOM_FOR_RECORDS / 2;
            let reply: Reply = wire::decode(&reply).ok_or_else(wire::malformed)?;
            self.absorb(peer, reply.records).await;
            if !maybe_more && (reply.wanted.is_empty() || reply.wanted == wanted) {
                break;
            }
            wanted = reply.wanted;
        }
        Ok(())
    }

    /// What is news here is probably news to the swarm. If not, it stops at the first neighbour.
    async fn absorb(&self, from: PeerId, records: Vec<Aged>) {
        let mut news = Vec::new();
        for aged in records.into_iter().take(MAX_RECORDS) {
            if self.directory.learn(from, &aged) {
                news.push(aged);
            }
            tokio::task::consume_budget().await;
        }
        self.directory.vouch_for(from);
        for aged in news {
            self.swarm.broadcast(wire::encode(&aged));
        }
    }
}
