//! `/links` and `/ping`: the operator's control over whom this node dials.

use std::time::Duration;

use anyhow::Context;
use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::Ctx;
use crate::config::Config;
use crate::identity::PeerId;
use crate::mesh::{LinkUri, Mesh};
use crate::store::Database;
use crate::transport::{self, Marker, REACH_TIMEOUT};
use crate::web::{Problem, body};

const MAX_ADDED: usize = 256;
const MAX_URI_LEN: usize = 4096;
const FORGET: &str = "DELETE FROM links WHERE place = ?";

/// The peers that were added to the running node, beside those of its config.
pub struct Links {
    database: Database,
    mesh: Mesh,
    configured: Vec<LinkUri>,
    /// Held throughout a change, so that the table and the mesh agree.
    added: Mutex<Vec<LinkUri>>,
}

impl Links {
    /// Dials the remembered peers. One that has since entered the config is forgotten here.
    pub async fn load(config: &Config, database: Database, mesh: Mesh) -> anyhow::Result<Self> {
        let rows: Vec<(String, String)> = database
            .with(|db| {
                db.prepare("SELECT place, uri FROM links ORDER BY rowid")?
                    .query_map([], |row| row.try_into())?
                    .collect()
            })
            .await?;
        let configured = config.all_peers();
        let mut added = Vec::new();
        for (place, text) in rows {
            let uri: LinkUri = text.parse().context("cannot read a remembered peer")?;
            if configured.iter().any(|it| it.same_place(&uri)) {
                database.with(|db| db.execute(FORGET, [place])).await?;
            } else {
                mesh.add_peer(uri.clone());
                added.push(uri);
            }
        }
        Ok(Self {
            database,
            mesh,
            configured,
            added: Mutex::new(added),
        })
    }

    async fn add(&self, text: &str) -> Result<LinkUri, Problem> {
        if text.len() > MAX_URI_LEN {
            let message = format!("a link URI may have at most {MAX_URI_LEN} bytes");
            return Err(Problem::bad_request(message));
        }
        let uri: LinkUri = text.parse().map_err(Problem::bad_request)?;
        uri.check_as_peer().map_err(Problem::bad_request)?;
        if self.configured.contains(&uri) {
            return Ok(uri);
        }
        self.refuse_configured(&uri, "change")?;
        let mut added = self.added.lock().await;
        if added.len() >= MAX_ADDED && !added.iter().any(|it| it.same_place(&uri)) {
            let message = format!("{MAX_ADDED} peers have been added already: remove one first");
            return Err(Problem::new(StatusCode::CONFLICT, message));
        }
        let (statement, row) = ("REPLACE INTO links VALUES (?, ?)", (uri.to_string(), text));
        self.database.with(|db| db.execute(statement, row)).await?;
        added.retain(|it| !it.same_place(&uri));
        added.push(uri.clone());
        self.mesh.add_peer(uri.clone());
        Ok(uri)
    }

    async fn remove(&self, uri: &LinkUri) -> Result<(), Problem> {
        self.refuse_configured(uri, "remove")?;
        let mut added = self.added.lock().await;
        let index = added.iter().position(|it| it.same_place(uri));
        let index = index.ok_or_else(|| unknown(uri))?;
        let place = uri.to_string();
        self.database.with(|db| db.execute(FORGET, [place])).await?;
        self.mesh.remove_peer(&added.remove(index));
        Ok(())
    }

    fn refuse_configured(&self, uri: &LinkUri, verb: &str) -> Result<(), Problem> {
        let Some(entry) = self.configured.iter().find(|it| it.same_place(uri)) else {
            return Ok(());
        };
        let key = entry.interface().map_or("Peers", |_| "InterfacePeers");
        let message = format!(
            "{uri} comes from the config file: {verb} it there, under `{key}`, and restart the node"
        );
        Err(Problem::new(StatusCode::CONFLICT, message))
    }
}

fn unknown(uri: &LinkUri) -> Problem {
    Problem::not_found(format_args!("{uri} is not a peer that this node dials"))
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Link {
    uri: String,
}

impl From<LinkUri> for Link {
    fn from(uri: LinkUri) -> Self {
        let uri = uri.to_string();
        Self { uri }
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Selection {
    uri: Option<String>,
}

impl Selection {
    /// The options play no part in a comparison, so they are not even checked.
    fn place(&self) -> Result<Option<LinkUri>, Problem> {
        let place = self.uri.as_ref().and_then(|text| text.split('?').next());
        (place.map(str::parse).transpose()).map_err(Problem::bad_request)
    }
}

pub async fn add(State(bridge): Ctx, content: Body) -> Result<Json<Link>, Problem> {
    // The parser's own message could quote the text, password and all.
    let Link { uri } = body::read_json(content).await.map_err(|problem| {
        Problem::new(
            problem.status,
            r#"expected a small JSON body: {"uri": "…"}"#,
        )
    })?;
    Ok(Json(bridge.links.add(&uri).await?.into()))
}

pub async fn remove(
    State(bridge): Ctx,
    Query(selection): Query<Selection>,
) -> Result<Json<Link>, Problem> {
    let uri = selection.place()?;
    let uri = uri.ok_or_else(|| Problem::bad_request("name the peer, with ?uri="))?;
    bridge.links.remove(&uri).await?;
    Ok(Json(uri.into()))
}

#[derive(Serialize, JsonSchema)]
pub struct Retried {
    /// The peers that were down. Links that are up are left alone.
    retried: usize,
}

pub async fn retry(
    State(bridge): Ctx,
    Query(selection): Query<Selection>,
) -> Result<Json<Retried>, Problem> {
    let only = selection.place()?;
    if let Some(uri) = only.as_ref().filter(|uri| !bridge.mesh.dials(uri)) {
        return Err(unknown(uri));
    }
    let retried = bridge.mesh.retry_peers(only.as_ref());
    Ok(Json(Retried { retried }))
}

#[derive(Serialize, JsonSchema)]
pub struct Pong {
    public_key: PeerId,
    rtt_ms: f64,
    kind: Kind,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "PeerKind")]
enum Kind {
    Sapwood,
    Other,
}

/// Sends no IPv6, after which a stock node with no TUN device would answer nothing more.
pub async fn ping(State(bridge): Ctx, Path(peer): Path<String>) -> Result<Json<Pong>, Problem> {
    let (mesh, id) = (&bridge.mesh, peer.parse()?);
    let pong = timeout(REACH_TIMEOUT, async {
        let public_key = mesh.resolve(id).await;
        // This also finds the path and opens the session, which are thus not timed.
        let marker = Marker::find(&mesh.node_info(public_key).await);
        Pong {
            public_key,
            rtt_ms: milliseconds(mesh.round_trip(public_key).await),
            kind: marker.map_or(Kind::Other, |_| Kind::Sapwood),
        }
    });
    let pong = pong.await.or(Err(transport::Error::Unreachable(id)))?;
    Ok(Json(pong))
}

fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}
