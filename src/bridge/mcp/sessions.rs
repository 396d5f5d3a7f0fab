use http::HeaderValue;

use crate::identity::PeerId;
use crate::store::{Database, StoreError};

/// Past these, the oldest is forgotten: its client gets a 404 and opens another.
const MAX_PER_PEER: i64 = 4096;
const MAX_IN_ALL: i64 = 500_000;

/// Which peer each backend session belongs to. It is stored, so that sessions outlive a restart of
/// this node as they would a broken connection.
pub struct Sessions(Database);

impl Sessions {
    pub fn new(database: Database) -> Self {
        Self(database)
    }

    pub async fn is_owner(
        &self,
        peer: PeerId,
        service: &str,
        id: &HeaderValue,
    ) -> Result<bool, StoreError> {
        let sql = "SELECT 1 FROM mcp_sessions WHERE peer = ? AND service = ? AND session = ?";
        let key = (peer.0, service, id.as_bytes());
        self.0.with(|db| db.prepare_cached(sql)?.exists(key)).await
    }

    pub async fn record(
        &self,
        peer: PeerId,
        service: &str,
        id: &HeaderValue,
    ) -> Result<(), StoreError> {
        let record = |db: &mut rusqlite::Connection| {
            db.prepare_cached("INSERT OR REPLACE INTO mcp_sessions VALUES (?, ?, ?)")?
                .execute((peer.0, service, id.as_bytes()))?;
            db.prepare_cached("DELETE FROM mcp_sessions WHERE rowid <= last_insert_rowid() - ?")?
                .execute([MAX_IN_ALL])?;
            db.prepare_cached(
                "DELETE FROM mcp_sessions WHERE rowid =
                 (SELECT min(rowid) FROM mcp_sessions WHERE peer = ? HAVING count(*) > ?)",
            )?
            .execute((peer.0, MAX_PER_PEER))
        };
        self.0.with(record).await.map(drop)
    }

    pub async fn forget(
        &self,
        peer: PeerId,
        service: &str,
        id: &HeaderValue,
    ) -> Result<(), StoreError> {
        let sql = "DELETE FROM mcp_sessions WHERE peer = ? AND service = ? AND session = ?";
        let key = (peer.0, service, id.as_bytes());
        self.0
            .with(|db| db.prepare_cached(sql)?.execute(key))
            .await
            .map(drop)
    }
}
