//! Nodes that serve one platform.

use super::{Node, Spec, fresh_database};

/// `count` nodes on one PostgreSQL database, or else one node on SQLite.
pub async fn replicas(count: usize, spec: impl Fn() -> Spec) -> Vec<Node> {
    let database = fresh_database();
    let spec = || spec().set("database_url", &database);
    let mut nodes = vec![spec().start().await];
    let key = format!("state/{}/encryption.key", nodes[0].id);
    let key = nodes[0].dir().join(key);
    while database.is_some() && nodes.len() < count {
        nodes.push(spec().set("encryption_key_path", &key).start().await);
    }
    nodes
}
