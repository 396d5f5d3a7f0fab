//! Which Sapwood nodes are on the mesh, and what they offer. `docs/discovery.md` has the design.
//!
//! A walk finds the nearest ones. They compare directories of signed records, and join one swarm
//! that spreads each change.

mod applicants;
mod directory;
mod listing;
mod presence;
mod record;
mod roll;
mod sync;
mod table;
#[cfg(test)]
mod tests;
mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use rand::seq::IteratorRandom;
use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::{Instant, sleep, timeout};

use self::directory::Directory;
use self::listing::Offer;
use self::record::{RENEW_AFTER, Record};
pub use self::roll::{Found, LISTING_ROUTE, answer_listing, discover};
pub use self::sync::{SYNC_ROUTE, answer_sync};
use super::Bridge;
use super::gossip::{Gossip, Members, Membership, Spread, SwarmId, wire};
use super::share::Acquaintances;
use crate::identity::Identity;
use crate::mesh::Mesh;

/// Changes that come closer together than this share one edition of the record.
const EDITION_PAUSE: Duration = Duration::from_millis(100);
/// Each swarm reads the whole directory when it changes, so that is done at most this often.
const NEWS_PAUSE: Duration = Duration::from_millis(50);
/// The mean time between comparisons with a neighbour, which carry renewals and mend losses.
const SYNC_INTERVAL: Duration = Duration::from_secs(600);
const MAX_INTRODUCTION: Duration = Duration::from_secs(2);
const MAX_CHECKS: usize = 128;
const MAX_SYNCS: usize = 16;

pub struct Discovery {
    mesh: Mesh,
    gossip: Arc<Gossip>,
    directory: Arc<Directory>,
    swarm: Membership,
    /// The topics for this node's record, each with the number of [`Interest`]s in it.
    topics: Mutex<BTreeMap<SwarmId, usize>>,
    /// Set once the first search has found a node or ended.
    introduced: watch::Sender<bool>,
    /// Turns for checking on the nodes that are known to be real. They wait behind no dead one.
    rechecks: Semaphore,
    /// Turns for checking on all others.
    checks: Semaphore,
    checked: Notify,
}

/// Keeps a topic in this node's record.
pub struct Interest(Arc<Discovery>, SwarmId);

impl Drop for Interest {
    fn drop(&mut self) {
        let mut topics = self.0.topics.lock();
        topics.entry(self.1).and_modify(|count| *count -= 1);
        topics.retain(|_, count| *count > 0);
        self.0.directory.outdated.notify_one();
    }
}

pub fn start(bridge: &Arc<Bridge>) {
    let (discovery, changes) = (bridge.discovery.clone(), bridge.grants.watch());
    let (offer, weak) = (Offer::of(bridge), Arc::downgrade(bridge));
    discovery.announce(&offer);
    bridge.gossip.spawn(async move {
        tokio::join!(
            discovery.keep_record(weak, offer, changes),
            discovery.pass_news_to_swarms(),
            discovery.keep_in_sync(),
            discovery.interview_applicants(),
            discovery.walk(),
        );
    });
}

impl Discovery {
    pub fn new(
        identity: &Identity,
        mesh: &Mesh,
        gossip: &Arc<Gossip>,
        known: Acquaintances,
    ) -> Arc<Self> {
        let directory = Arc::new(Directory::new(identity, known));
        Arc::new(Self {
            mesh: mesh.clone(),
            gossip: gossip.clone(),
            swarm: gossip.join(SwarmId::DIRECTORY, Spread::Flood, directory.clone()),
            directory,
            topics: Mutex::default(),
            introduced: watch::Sender::new(false),
            rechecks: Semaphore::new(MAX_CHECKS),
            checks: Semaphore::new(MAX_CHECKS),
            checked: Notify::new(),
        })
    }

    /// The other nodes whose records name this swarm. Some may be dead.
    pub fn members(&self, swarm: SwarmId) -> Members {
        self.directory.members_of(swarm)
    }

    pub fn declare(self: &Arc<Self>, topic: SwarmId) -> Interest {
        *self.topics.lock().entry(topic).or_default() += 1;
        self.directory.outdated.notify_one();
        Interest(self.clone(), topic)
    }

    /// On a node that has only just linked, waits briefly for it to meet the others.
    pub async fn introduced(&self) {
        let mut introduced = self.introduced.subscribe();
        if !*introduced.borrow() && !self.mesh.vicinity().peers.is_empty() {
            let _ = timeout(MAX_INTRODUCTION, introduced.wait_for(|done| *done)).await;
        }
    }

    /// The mesh may have joined another, so nodes that were out of reach get a new chance.
    fn reunite(&self) {
        for (_, entry) in self.directory.others.lock().current(Instant::now()) {
            entry.presence.forgive();
        }
        self.gossip.reconsider(true);
    }

    fn announce(&self, offer: &Offer) {
        let aged = self.directory.issue(Record {
            listing: offer.listing.clone(),
            partial: offer.partial,
            topics: self.topics.lock().keys().copied().collect(),
            ..Record::default()
        });
        self.swarm.broadcast(wire::encode(&aged));
    }

    async fn keep_record(
        &self,
        bridge: Weak<Bridge>,
        mut offer: Offer,
        mut changes: watch::Receiver<()>,
    ) -> Option<()> {
        let mut renew_at = Instant::now() + RENEW_AFTER;
        loop {
            tokio::select! {
                changed = changes.changed() => {
                    changed.ok()?;
                    let current = Offer::of(&*bridge.upgrade()?);
                    if current == offer {
                        continue;
                    }
                    offer = current;
                    self.announce(&offer);
                }
                () = self.directory.outdated.notified() => self.announce(&offer),
                () = tokio::time::sleep_until(renew_at) => self.directory.renew(),
            }
            renew_at = Instant::now() + RENEW_AFTER;
            sleep(EDITION_PAUSE).await;
        }
    }

    async fn pass_news_to_swarms(&self) {
        loop {
            self.directory.news.notified().await;
            self.gossip.reconsider(false);
            sleep(NEWS_PAUSE).await;
        }
    }

    /// A new neighbour missed what was sent before it came, and so may this node have.
    async fn keep_in_sync(&self) {
        let mut neighbours = self.swarm.neighbours();
        let mut known = BTreeSet::new();
        let mut syncs = FuturesUnordered::new();
        loop {
            let pause = SYNC_INTERVAL.mul_f64(rand::random_range(0.5..1.5));
            tokio::select! {
                _ = neighbours.changed(), if syncs.len() < MAX_SYNCS => {
                    let current = neighbours.borrow_and_update().clone();
                    syncs.extend(current.difference(&known).map(|peer| self.sync(*peer)));
                    known = current;
                }
                () = sleep(pause), if !known.is_empty() => {
                    let peer = known.iter().choose(&mut rand::rng());
                    syncs.extend(peer.map(|peer| self.sync(*peer)));
                    self.gossip.poke_topics();
                }
                Some(_) = syncs.next() => {}
            }
        }
    }
}
