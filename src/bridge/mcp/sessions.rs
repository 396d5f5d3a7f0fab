use http::HeaderValue;

use crate::bridge::share::Holder;
use crate::identity::PeerId;
use crate::store::{Database, StoreError};

/// Past these, the oldest is forgotten, a stranger's first: its client gets a 404 and opens another.
const MAX_PER_PEER: i64 = 4096;
const MAX_IN_ALL: i64 = 100_000;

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
        Holder { peer, stranger }: Holder,
        service: &str,
        id: &HeaderValue,
    ) -> Result<(), StoreError> {
        let record = |db: &mut rusqlite::Connection| {
            db.prepare_cached("INSERT OR REPLACE INTO mcp_sessions VALUES (?, ?, ?, ?)")?
                .execute((peer.0, service, id.as_bytes(), stranger))?;
            db.prepare_cached(
                "DELETE FROM mcp_sessions WHERE rowid =
                 (SELECT min(rowid) FROM mcp_sessions WHERE peer = ? HAVING count(*) > ?)",
            )?
            .execute((peer.0, MAX_PER_PEER))?;
            // Age alone must not decide, or one busy peer would push out everyone's sessions. It
            // only spares the count.
            db.prepare_cached(
                "DELETE FROM mcp_sessions
                 WHERE rowid = (SELECT rowid FROM mcp_sessions ORDER BY stranger DESC, rowid LIMIT 1)
                 AND CASE WHEN (SELECT min(rowid) FROM mcp_sessions) <= last_insert_rowid() - ?1
                     THEN (SELECT count(*) FROM mcp_sessions) > ?1 END",
            )?
            .execute([MAX_IN_ALL])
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_session_is_forgotten_only_when_the_table_is_full_and_a_strangers_first() {
        let folder = tempfile::tempdir().unwrap();
        let sessions = Sessions::new(
            Database::open(&folder.path().join("db"), crate::store::NODE_FORMAT).unwrap(),
        );
        let [known, quiet, busy] = [1, 2, 3].map(|number| Holder {
            peer: PeerId([number; 32]),
            stranger: number > 1,
        });
        let id = HeaderValue::from_static("id");
        let outlasts = async |sql: &str| {
            let done = sessions.0.with(|db| db.execute(sql, [MAX_IN_ALL])).await;
            done.unwrap();
            sessions.record(busy, "s", &id).await.unwrap();
            assert!(sessions.is_owner(known.peer, "s", &id).await.unwrap());
            sessions.is_owner(quiet.peer, "s", &id).await.unwrap()
        };
        sessions.record(known, "s", &id).await.unwrap();
        sessions.record(quiet, "s", &id).await.unwrap();

        let long_after = "INSERT INTO mcp_sessions (rowid, peer, service, session, stranger)
                          VALUES (10 * ?, x'03', 's', x'', 1)";
        assert!(outlasts(long_after).await);
        let fill = "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < ?)
                    INSERT INTO mcp_sessions SELECT x'03', i, x'', 1 FROM n";
        assert!(!outlasts(fill).await);
    }
}
