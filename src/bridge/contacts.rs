use std::collections::HashSet;

use parking_lot::Mutex;

use crate::identity::PeerId;
use crate::store::{Database, StoreError};

const MAX_CONTACTS: usize = 10_000;

/// The peers that this node has sent a message to. Their replies may use the inbox's reserve.
pub struct Contacts {
    database: Database,
    peers: Mutex<HashSet<PeerId>>,
}

impl Contacts {
    pub async fn load(database: Database) -> Result<Self, StoreError> {
        let peers = database
            .with(|db| {
                db.prepare("SELECT peer FROM contacts")?
                    .query_map([], |row| row.get(0).map(PeerId))?
                    .collect()
            })
            .await?;
        Ok(Self {
            database,
            peers: Mutex::new(peers),
        })
    }

    pub fn contains(&self, peer: &PeerId) -> bool {
        self.peers.lock().contains(peer)
    }

    /// Adds `peer`, in place of the oldest if there are too many.
    pub async fn add(&self, peer: PeerId) -> Result<(), StoreError> {
        if self.contains(&peer) {
            return Ok(());
        }
        self.database
            .with(|db| {
                db.execute("INSERT OR IGNORE INTO contacts VALUES (?)", [peer.0])?;
                let mut peers = self.peers.lock();
                peers.insert(peer);
                if peers.len() > MAX_CONTACTS {
                    let oldest = "DELETE FROM contacts
                                  WHERE rowid = (SELECT min(rowid) FROM contacts) RETURNING peer";
                    peers.remove(&PeerId(db.query_row(oldest, [], |row| row.get(0))?));
                }
                Ok(())
            })
            .await
    }
}
