//! A run that belongs to a job, and stops when the job's handler does.

use std::sync::Arc;

use crate::platform::Platform;
use crate::platform::agents::{Agent, AgentId};
use crate::platform::api::{Error, Result};
use crate::platform::runs::{self, Order, Outcome, Run};
use crate::platform::sessions::{self, NewSession, Session, SessionId};

struct Tether(Run);

impl Drop for Tether {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

pub async fn run(platform: &Arc<Platform>, order: Order) -> Result<Outcome> {
    let tether = Tether(runs::start(platform, order).await?);
    tether.0.finished().await
}

/// The session `kept`, or a new one if there is none or it has been deleted.
pub async fn session(
    platform: &Platform,
    agent: &Agent,
    kept: Option<&SessionId>,
    title: &str,
) -> Result<SessionId> {
    if let Some(id) = kept {
        match sessions::get(platform, id).await {
            Err(error) if error.status == http::StatusCode::NOT_FOUND => {}
            found => return Ok(found?.id),
        }
    }
    let new = NewSession {
        title: Some(title.to_owned()),
        ..NewSession::default()
    };
    Ok(sessions::open(platform, agent, new).await?.id)
}

pub fn check_session(session: &Session, agent: &AgentId) -> Result<()> {
    match session.agent_id == *agent {
        true => Ok(()),
        false => Err(Error::bad_request(
            "sessionId names a session of another agent",
        )),
    }
}
