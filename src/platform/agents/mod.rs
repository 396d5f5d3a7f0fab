//! Agents: a model, what it is told, and who owns it.

mod profile;
mod routes;

use std::ops::Deref;

use serde::{Deserialize, Serialize};

pub use self::profile::Profile;
pub(super) use self::routes::routes;
use super::Platform;
use super::api::{Actor, Error, Owner, Result, Time, text_id};
use super::db::{Json, Sql};
use crate::config::Secret;

text_id!(AgentId);

/// The topic on which an agent's change or deletion is announced.
pub const CHANGES: &str = "agents";

/// Its serialised form is the stored one, not a reply.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Agent {
    pub id: AgentId,
    pub owner: Owner,
    pub created_at: Time,
    pub profile: Profile,
    #[serde(skip)]
    sealed_key: Option<Vec<u8>>,
}

impl Deref for Agent {
    type Target = Profile;

    fn deref(&self) -> &Profile {
        &self.profile
    }
}

type Row = (Json<Agent>, Option<Vec<u8>>);

impl Agent {
    fn from_row((Json(agent), sealed_key): Row) -> Self {
        Self {
            sealed_key,
            ..agent
        }
    }

    /// Its own key for its model, if it has one.
    pub(super) fn model_key(&self, platform: &Platform) -> Result<Option<Secret>> {
        let unseal = |sealed: &[u8]| platform.vault.unseal(&self.id, sealed);
        self.sealed_key.as_deref().map(unseal).transpose()
    }
}

pub(super) async fn get(platform: &Platform, id: &AgentId) -> Result<Agent> {
    let find = "SELECT details, model_key FROM agents WHERE id = $1";
    let found = platform.db.first(find, &[id]).await?.map(Agent::from_row);
    found.ok_or_else(|| Error::not_found("agent", id))
}

pub(super) async fn owned(platform: &Platform, actor: &Actor, id: &AgentId) -> Result<Agent> {
    let agent = get(platform, id).await?;
    actor.check(&agent.owner.id, "agent")?;
    Ok(agent)
}
