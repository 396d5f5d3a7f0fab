//! One-time tickets, with which `sapwood open` signs a browser in. The operator's key itself must
//! not be in a URL, where the process list and the browser's history would show it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::State;
use axum::{Extension, Json};
use http::{HeaderName, StatusCode, header};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use crate::access::{Caller, OperatorKey};
use crate::web::{Problem, body};

const LIFETIME: Duration = Duration::from_secs(120);
const MAX_OPEN: usize = 16;

pub struct Tickets {
    key: String,
    open: Mutex<VecDeque<(String, Instant)>>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Ticket {
    ticket: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Admission {
    key: String,
}

impl Tickets {
    pub fn new(key: &OperatorKey) -> Self {
        Self {
            key: key.reveal().to_owned(),
            open: Mutex::default(),
        }
    }
}

pub async fn issue(State(tickets): State<Arc<Tickets>>) -> Json<Ticket> {
    let ticket = hex::encode(rand::random::<[u8; 24]>());
    let mut open = tickets.open.lock();
    open.push_front((ticket.clone(), Instant::now()));
    open.truncate(MAX_OPEN);
    Json(Ticket { ticket })
}

/// Passes only the operator's key, which alone makes the caller of a bridge route the operator.
pub async fn check(Extension(caller): Extension<Caller>) -> Result<StatusCode, Problem> {
    match caller {
        Caller::Operator => Ok(StatusCode::NO_CONTENT),
        _ => Err(Problem::forbidden("that is not the operator's key")),
    }
}

/// The guard admits only the node's account, so a ticket is of no use to another that has seen it.
pub async fn redeem(
    State(tickets): State<Arc<Tickets>>,
    content: Body,
) -> Result<([(HeaderName, &'static str); 1], Json<Admission>), Problem> {
    let Ticket { ticket } = body::read_json(content).await?;
    let mut open = tickets.open.lock();
    open.retain(|(_, issued_at)| issued_at.elapsed() < LIFETIME);
    let found = (open.iter()).position(|(it, _)| it.as_bytes().ct_eq(ticket.as_bytes()).into());
    let spent = || Problem::forbidden("this link is used or too old: run `sapwood open` again");
    open.remove(found.ok_or_else(spent)?);
    let key = tickets.key.clone();
    Ok((
        [(header::CACHE_CONTROL, "no-store")],
        Json(Admission { key }),
    ))
}
