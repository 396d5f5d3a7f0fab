//! The limit on requests a minute, counted for each agent or else each principal.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequestParts, RawPathParams, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::Method;
use http::request::Parts;
use parking_lot::Mutex;
use serde::Deserialize;

use super::api::{Actor, Error, MAX_BODY, Result, Time};
use super::db::Sql;
use super::{Ctx, Platform, offload};
use crate::web::a2a::Operation;
use crate::web::{body, jsonrpc};

const WINDOW: Duration = Duration::from_secs(60);

pub struct RateLimit {
    /// Zero for none.
    limit: u32,
    windows: Mutex<Windows>,
}

#[derive(Default)]
struct Windows {
    /// When each opened, and its requests so far.
    open: HashMap<String, (Time, u32)>,
    swept_at: Time,
}

/// The members of a body that bear on the limit.
#[derive(Default, Deserialize)]
struct Outline<'a> {
    #[serde(rename = "agentId", borrow)]
    agent_id: Option<Cow<'a, str>>,
    #[serde(borrow)]
    method: Option<Cow<'a, str>>,
}

impl RateLimit {
    pub fn new(limit: u32) -> Self {
        Self {
            limit,
            windows: Mutex::default(),
        }
    }
}

/// Every request passes here, so this is also where its work is allowed to move.
pub async fn enforce(State(platform): Ctx, request: Request, next: Next) -> Result<Response> {
    offload::movable(admit(platform, request, next)).await
}

async fn admit(platform: Arc<Platform>, request: Request, next: Next) -> Result<Response> {
    if platform.rate_limit.limit == 0 {
        return Ok(next.run(request).await);
    }
    let (mut head, content) = request.into_parts();
    let content = body::read_request(content, MAX_BODY).await?;
    offload::take_in(content.len()).await;
    let outline: Outline = jsonrpc::from_object(&content).unwrap_or_default();
    let in_path = RawPathParams::from_request_parts(&mut head, &()).await;
    let in_path = Vec::from_iter(in_path.iter().flatten());
    if let Ok(actor) = Actor::of(&head)
        && !is_stream(&head, &in_path, &outline)
    {
        let agent = named_agent(&head, &in_path, outline);
        platform.count_request(&actor, agent.as_deref()).await?;
    }
    Ok(next.run(Request::from_parts(head, content.into())).await)
}

fn is_stream(head: &Parts, in_path: &[(&str, &str)], outline: &Outline) -> bool {
    let path = head.uri.path();
    let method = outline.method.as_deref().unwrap_or_default();
    // A user may name a tool or a prompt `stream`.
    path.ends_with("/stream") && in_path.last().is_none_or(|(_, name)| *name != "stream")
        || path.starts_with("/v1/logs/agents/") && super::api::stream::is_wanted(head)
        || (path.starts_with("/v1/a2a/") || path.starts_with("/mesh/a2a/"))
            && Operation::of(method).is_some_and(|(it, _)| it.streams())
}

/// A body that is read comes before the query, which could otherwise name an idle agent to pay.
fn named_agent(head: &Parts, in_path: &[(&str, &str)], outline: Outline) -> Option<String> {
    let in_path = in_path.iter().find(|(name, _)| *name == "agentId");
    let query = head.uri.query().unwrap_or_default().as_bytes();
    let in_query = || url::form_urlencoded::parse(query).find(|(name, _)| name == "agentId");
    (in_path.map(|&(_, id)| id.into()))
        .or(outline.agent_id.filter(|_| head.method != Method::GET))
        .or_else(|| Some(in_query()?.1))
        .map(Cow::into_owned)
}

impl Platform {
    /// Counts one request, and refuses it if it is over the limit. A principal cannot use up the
    /// allowance of another's agent.
    pub(super) async fn count_request(&self, actor: &Actor, agent: Option<&str>) -> Result<()> {
        let limit = self.rate_limit.limit;
        if limit == 0 {
            return Ok(());
        }
        let owner: Option<String> = match agent {
            Some(id) => {
                (self
                    .db
                    .first("SELECT owner FROM agents WHERE id = $1", &[&id]))
                .await?
            }
            None => None,
        };
        let subject = match (agent, owner) {
            (Some(id), Some(owner)) if actor.reaches(&owner) => format!("agent {id}"),
            _ => format!("principal {}", actor.owner()),
        };
        let now = Time::now();
        let (opened_at, requests) = self.count(&subject, now).await?;
        if requests <= limit {
            return Ok(());
        }
        let wait = (opened_at + WINDOW).since(now).as_millis().div_ceil(1000);
        Err(Error::too_many(
            format_args!(
                "{subject} is over the limit of {limit} requests a minute: the operator can raise \
                 `rate_limit`"
            ),
            wait.clamp(1, 60) as u64,
        ))
    }

    async fn count(&self, subject: &str, now: Time) -> Result<(Time, u32)> {
        let expired = now - WINDOW;
        let is_sweep_due = {
            let mut windows = self.rate_limit.windows.lock();
            let is_due = windows.swept_at <= expired;
            if is_due {
                windows
                    .open
                    .retain(|_, (opened_at, _)| *opened_at > expired);
                windows.swept_at = now;
            }
            if !self.db.is_shared() {
                let window = windows.open.entry(subject.to_owned()).or_default();
                *window = match *window {
                    (opened_at, count) if opened_at > expired => (opened_at, count + 1),
                    _ => (now, 1),
                };
                return Ok(*window);
            }
            is_due
        };
        if is_sweep_due {
            let sweep = "DELETE FROM rate_windows WHERE opened_at <= $1";
            self.db.execute(sweep, &[&expired]).await?;
        }
        let count = "
            INSERT INTO rate_windows AS w VALUES ($1, $2, 1) ON CONFLICT (subject) DO UPDATE SET
                requests = CASE WHEN w.opened_at > $3 THEN w.requests + 1 ELSE 1 END,
                opened_at = CASE WHEN w.opened_at > $3 THEN w.opened_at ELSE $2 END
            RETURNING opened_at, requests";
        let window = self.db.first(count, &[&subject, &now, &expired]).await?;
        Ok(window.unwrap_or((now, 1)))
    }
}
