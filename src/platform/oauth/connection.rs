//! One account at one provider.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::exchange::Grant;
use crate::config::Secret;
use crate::platform::Platform;
use crate::platform::agents::AgentId;
use crate::platform::api::{Actor, Error, Owner, Result, Time};
use crate::platform::db::{Json, Lock, Params, Sql};

/// Of those that are not revoked, and again of those that are.
const MAX_EACH: i64 = 256;

pub const COLUMNS: &str = "details, refreshes, access_token, refresh_token";
pub type Row = (Json<Details>, i64, Option<Vec<u8>>, Option<Vec<u8>>);

pub struct Connection {
    pub details: Details,
    pub refreshes: i64,
    access_token: Option<Vec<u8>>,
    refresh_token: Option<Vec<u8>>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Connection")]
pub struct Details {
    pub connection_id: String,
    pub provider_key: String,
    pub provider_user_email: Option<String>,
    pub provider_user_name: Option<String>,
    pub display_name: Option<String>,
    pub agent_id: Option<AgentId>,
    #[serde(flatten)]
    pub owner: Owner,
    pub scopes: Vec<String>,
    pub status: Status,
    pub is_active: bool,
    pub can_refresh: bool,
    pub access_token_expires_at: Option<Time>,
    pub last_refreshed_at: Option<Time>,
    /// Why the last refresh failed, if it did.
    pub last_error: Option<String>,
    pub created_at: Time,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "ConnectionStatus")]
pub enum Status {
    Active,
    /// Its token has run out, and cannot be refreshed.
    Expired,
    Revoked,
    /// Its last refresh failed.
    Error,
}

impl Details {
    pub fn has_run_out(&self) -> bool {
        (self.access_token_expires_at).is_some_and(|end| end <= Time::now())
    }
}

impl From<Row> for Connection {
    fn from((Json(mut details), refreshes, access_token, refresh_token): Row) -> Self {
        if details.status != Status::Revoked && !details.can_refresh && details.has_run_out() {
            details.status = Status::Expired;
        }
        Self {
            details,
            refreshes,
            access_token,
            refresh_token,
        }
    }
}

/// Refuses one more connection.
pub async fn check_room(platform: &Platform, owner: &Owner) -> Result<()> {
    let count = "SELECT count(access_token) FROM oauth_connections WHERE owner = $1";
    if platform.db.first(count, &[&owner.key()]).await? >= Some(MAX_EACH) {
        return Err(Error::conflict(format_args!(
            "a principal can have {MAX_EACH} connections: revoke some"
        )));
    }
    Ok(())
}

impl Connection {
    pub async fn create(platform: &Platform, details: Details, grant: Grant) -> Result<Self> {
        let owner = details.owner.key();
        let _alone = platform.locks.acquire(&format!("oauth of {owner}")).await?;
        check_room(platform, &details.owner).await?;
        let forget = "DELETE FROM oauth_connections WHERE id IN (
            SELECT id FROM oauth_connections WHERE owner = $1 AND access_token IS NULL
            ORDER BY id DESC LIMIT $2 OFFSET $2)";
        platform.db.execute(forget, &[&owner, &MAX_EACH]).await?;

        let mut connection = Self::from((Json(details), 0, None, None));
        connection.take(platform, grant);
        let insert = "INSERT INTO oauth_connections (id, usable, refreshes, details, access_token, \
            refresh_token, owner, provider, agent_id) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)";
        let details = &connection.details;
        let more: Params = &[&owner, &details.provider_key, &details.agent_id];
        connection.write(platform, insert, more).await?;
        Ok(connection)
    }

    async fn load(platform: &Platform, id: &str) -> Result<Self> {
        let sql = format!("SELECT {COLUMNS} FROM oauth_connections WHERE id = $1");
        let row: Option<Row> = platform.db.first(&sql, &[&id]).await?;
        Ok(row
            .ok_or_else(|| Error::not_found("connection", id))?
            .into())
    }

    pub async fn owned(platform: &Platform, actor: &Actor, id: &str) -> Result<Self> {
        let connection = Self::load(platform, id).await?;
        actor.check(&connection.details.owner.id, "connection")?;
        Ok(connection)
    }

    /// Its latest state, which no node can change while the lock is held.
    pub async fn lock(&self, platform: &Platform) -> Result<(Self, Lock)> {
        let id = &self.details.connection_id;
        let alone = platform.locks.acquire(&format!("oauth {id}")).await?;
        Ok((Self::load(platform, id).await?, alone))
    }

    /// For a connection from [`Self::lock`].
    pub async fn save(&self, platform: &Platform) -> Result<()> {
        let update = "UPDATE oauth_connections SET usable = $2, refreshes = $3, details = $4, \
            access_token = $5, refresh_token = $6 WHERE id = $1";
        self.write(platform, update, &[]).await
    }

    async fn write(&self, platform: &Platform, sql: &str, more: Params<'_>) -> Result<()> {
        let details = &self.details;
        let row: Params = &[
            &details.connection_id,
            &(details.is_active && details.status != Status::Revoked),
            &self.refreshes,
            &Json(details),
            &self.access_token,
            &self.refresh_token,
        ];
        platform.db.execute(sql, &[row, more].concat()).await?;
        Ok(())
    }

    /// A grant that brings no refresh token or scopes leaves the old ones.
    pub fn take(&mut self, platform: &Platform, grant: Grant) {
        let details = &mut self.details;
        let seal = |token: &Secret| platform.vault.seal(&details.connection_id, token);
        self.access_token = Some(seal(&grant.access_token));
        if let Some(token) = &grant.refresh_token {
            self.refresh_token = Some(seal(token));
        }
        if let Some(scopes) = grant.scopes {
            details.scopes = scopes;
        }
        details.can_refresh = self.refresh_token.is_some();
        details.access_token_expires_at = grant.expires_at;
        (details.status, details.last_error) = (Status::Active, None);
    }

    pub fn forget_refresh_token(&mut self) {
        (self.refresh_token, self.details.can_refresh) = (None, false);
    }

    pub fn mark_revoked(&mut self) {
        self.forget_refresh_token();
        self.access_token = None;
        (self.details.status, self.details.is_active) = (Status::Revoked, false);
    }

    pub fn access_token(&self, platform: &Platform) -> Result<Secret> {
        self.unseal(platform, &self.access_token, "has been revoked")
    }

    pub fn refresh_token(&self, platform: &Platform) -> Result<Secret> {
        self.unseal(platform, &self.refresh_token, "has no refresh token")
    }

    fn unseal(&self, platform: &Platform, sealed: &Option<Vec<u8>>, lack: &str) -> Result<Secret> {
        let sealed = sealed.as_ref().ok_or_else(|| self.unusable(lack))?;
        platform.vault.unseal(&self.details.connection_id, sealed)
    }

    pub fn unusable(&self, why: &str) -> Error {
        Error::conflict(format_args!(
            "the connection to {} {why}: connect again",
            self.details.provider_key
        ))
    }
}
