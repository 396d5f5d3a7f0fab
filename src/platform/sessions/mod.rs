//! Sessions: the conversations that agents have.

mod conversation;
mod history;
mod message;
mod routes;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::conversation::Conversation;
pub use self::message::{Call, Message, Role};
pub(super) use self::routes::routes;
use super::Platform;
use super::agents::{Agent, AgentId};
use super::api::{Actor, Error, Owner, OwnerType, Result, Time, new_id, text_id};
use super::db::{Json, Params, Sql};
use super::models::ModelName;

const MAX_TITLE: usize = 1024;

text_id!(SessionId);

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "SessionSource")]
pub enum Source {
    #[default]
    Web,
    Cli,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Session {
    #[serde(rename = "sessionId")]
    pub id: SessionId,
    pub agent_id: AgentId,
    pub initiator: String,
    pub title: Option<String>,
    pub model: ModelName,
    pub source: Source,
    pub initiator_type: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_session_id: Option<SessionId>,
    pub created_at: Time,
}

#[derive(Default)]
pub struct NewSession {
    /// By default, the agent's owner.
    pub initiator: Option<String>,
    /// By default, the start of the first message.
    pub title: Option<String>,
    pub source: Source,
    /// The session whose agent delegated this work.
    pub parent: Option<SessionId>,
}

type Row = (Json<Session>, Option<Json<String>>);

impl Session {
    fn from_row((Json(session), title): Row) -> Self {
        let title = title.map(|Json(title)| title);
        Self { title, ..session }
    }
}

pub(super) async fn open(platform: &Platform, agent: &Agent, new: NewSession) -> Result<Session> {
    let initiator = new.initiator.unwrap_or_else(|| agent.owner.id.clone());
    let initiator = Owner::named(&initiator, OwnerType::User)
        .map_err(|fault| Error::bad_request(format_args!("initiator: {fault}")))?;
    let title = new.title.filter(|title| !title.trim().is_empty());
    let title = title.as_deref().map(checked_title).transpose()?;
    let mut session = Session {
        id: new_id().into(),
        agent_id: agent.id.clone(),
        initiator: initiator.id.clone(),
        title: None,
        model: ModelName::of(platform.config(), agent),
        source: new.source,
        initiator_type: new.source,
        parent_session_id: new.parent,
        created_at: Time::now(),
    };
    let row: Params = &[
        &session.id,
        &agent.id,
        &agent.owner.key(),
        &initiator.key(),
        &session.parent_session_id,
        &Json(&session),
        &title.map(Json),
    ];
    let insert = "INSERT INTO sessions VALUES ($1, $2, $3, $4, $5, $6, $7)";
    platform.db.execute(insert, row).await?;
    session.title = title.map(str::to_owned);
    Ok(session)
}

/// The session and its owner.
async fn find(platform: &Platform, id: &SessionId) -> Result<(Session, String)> {
    let find = "SELECT details, title, owner FROM sessions WHERE id = $1";
    let row = platform.db.first(find, &[id]).await?;
    let (details, title, owner) = row.ok_or_else(|| Error::not_found("session", id))?;
    Ok((Session::from_row((details, title)), owner))
}

pub(super) async fn get(platform: &Platform, id: &SessionId) -> Result<Session> {
    Ok(find(platform, id).await?.0)
}

pub(super) async fn owned(platform: &Platform, actor: &Actor, id: &SessionId) -> Result<Session> {
    let (session, owner) = find(platform, id).await?;
    actor.check(&owner, "session")?;
    Ok(session)
}

fn checked_title(title: &str) -> Result<&str> {
    match title.trim() {
        title if title.is_empty() || title.len() > MAX_TITLE => Err(Error::bad_request(
            format_args!("title must be 1 to {MAX_TITLE} bytes, and not blank"),
        )),
        title => Ok(title),
    }
}
