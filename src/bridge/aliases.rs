//! `/aliases`: the operator's own names for peers. They never leave this node.

use std::collections::BTreeMap;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use http::StatusCode;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Ctx;
use crate::identity::PeerId;
use crate::store::{Database, StoreError};
use crate::web::{Problem, body};

const MAX_ALIASES: usize = 1024;
/// Shorter than an id, so that no alias can be read as one.
const MAX_NAME: usize = 32;

pub struct Aliases {
    database: Database,
    peers: Mutex<BTreeMap<String, PeerId>>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Alias {
    name: String,
    peer: PeerId,
}

impl Aliases {
    pub async fn load(database: Database) -> Result<Self, StoreError> {
        let peers = database
            .with(|db| {
                db.prepare("SELECT name, peer FROM aliases")?
                    .query_map([], |row| Ok((row.get(0)?, PeerId(row.get(1)?))))?
                    .collect()
            })
            .await?;
        Ok(Self {
            database,
            peers: Mutex::new(peers),
        })
    }

    /// Whether any alias stands for this peer.
    pub fn names(&self, peer: &PeerId) -> bool {
        self.peers.lock().values().any(|named| named == peer)
    }

    pub fn peer(&self, name: &str) -> Option<PeerId> {
        self.peers.lock().get(name).copied()
    }

    /// False if there is no room for another.
    async fn set(&self, Alias { name, peer }: &Alias) -> Result<bool, StoreError> {
        self.database
            .with(|db| {
                let mut peers = self.peers.lock();
                let fits = peers.len() < MAX_ALIASES || peers.contains_key(name);
                if fits {
                    let sql = "INSERT OR REPLACE INTO aliases VALUES (?, ?)";
                    db.execute(sql, (name, peer.0))?;
                    peers.insert(name.clone(), *peer);
                }
                Ok(fits)
            })
            .await
    }

    async fn remove(&self, name: &str) -> Result<Option<PeerId>, StoreError> {
        self.database
            .with(|db| {
                db.execute("DELETE FROM aliases WHERE name = ?", [name])?;
                Ok(self.peers.lock().remove(name))
            })
            .await
    }
}

pub async fn list(State(bridge): Ctx) -> Json<BTreeMap<String, PeerId>> {
    Json(bridge.aliases.peers.lock().clone())
}

pub async fn set(State(bridge): Ctx, content: Body) -> Result<Json<Alias>, Problem> {
    let alias: Alias = body::read_json(content).await?;
    check_name(&alias.name)?;
    if !bridge.aliases.set(&alias).await? {
        let reason = format!("this node has {MAX_ALIASES} aliases, which is the limit");
        return Err(Problem::new(StatusCode::CONFLICT, reason));
    }
    Ok(Json(alias))
}

pub async fn remove(State(bridge): Ctx, Path(name): Path<String>) -> Result<Json<Alias>, Problem> {
    match bridge.aliases.remove(&name).await? {
        Some(peer) => Ok(Json(Alias { name, peer })),
        None => Err(Problem::not_found(format_args!("no alias {name:?}"))),
    }
}

/// An alias holds no quote, which is how a listing tells it from a name that a node gave itself.
fn check_name(name: &str) -> Result<(), Problem> {
    let fits = name.len() <= MAX_NAME
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && (name.chars()).all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    fits.then_some(()).ok_or_else(|| {
        Problem::bad_request(format_args!(
            "an alias is up to {MAX_NAME} ASCII letters, digits, `-`, `_` and `.`, \
             and starts with a letter"
        ))
    })
}
