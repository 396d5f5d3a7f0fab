//! Newcomers to a full directory. Anybody can make records for keys that no node has, so each must
//! answer before it takes another's place, and before it is passed on.

use std::collections::HashMap;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Discovery;
use super::record::Aged;
use crate::bridge::gossip::wire;
use crate::identity::PeerId;

const MAX_APPLICANTS: usize = 256;
/// So that a node which offers nothing but dead keys leaves room for what others offer.
const MAX_FROM_ONE: usize = 32;

#[derive(Default)]
pub struct Applicants {
    by_author: Mutex<HashMap<PeerId, Applicant>>,
    arrived: Notify,
}

struct Applicant {
    source: PeerId,
    record: Aged,
    is_asked: bool,
}

impl Applicants {
    pub fn have_room_for(&self, source: PeerId) -> bool {
        let all = self.by_author.lock();
        all.len() < MAX_APPLICANTS
            && all.values().filter(|it| it.source == source).count() < MAX_FROM_ONE
    }

    pub fn add(&self, source: PeerId, author: PeerId, record: Aged) {
        let mut all = self.by_author.lock();
        all.entry(author)
            .and_modify(|it| it.record = record.clone())
            .or_insert(Applicant {
                source,
                record,
                is_asked: false,
            });
        self.arrived.notify_one();
    }

    fn take_unasked(&self) -> Vec<PeerId> {
        let mut all = self.by_author.lock();
        let unasked = (all.iter_mut()).filter_map(|(author, it)| {
            (!std::mem::replace(&mut it.is_asked, true)).then_some(*author)
        });
        unasked.collect()
    }

    fn remove(&self, author: PeerId) -> Option<Aged> {
        Some(self.by_author.lock().remove(&author)?.record)
    }
}

impl Discovery {
    pub(super) async fn interview_applicants(&self) {
        let (applicants, mut interviews) = (&self.directory.applicants, FuturesUnordered::new());
        loop {
            tokio::select! {
                () = applicants.arrived.notified() => {
                    let authors = applicants.take_unasked().into_iter();
                    interviews.extend(authors.map(|author| self.interview(author)));
                }
                Some(()) = interviews.next() => {}
            }
        }
    }

    async fn interview(&self, author: PeerId) {
        let answered = self.sight(author, false).await.is_some();
        if let Some(record) = self.directory.applicants.remove(author)
            && answered
            && self.directory.learn(author, &record)
        {
            self.directory.vouch_for(author);
            self.swarm.broadcast(wire::encode(&record));
        }
    }
}
