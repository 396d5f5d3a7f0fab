//! A server's record.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::address::{Address, BothSpellings};
use crate::platform::Platform;
use crate::platform::api::{
    Actor, Error, Owner, Result, Time, check_name, check_size, given, new_id,
};
use crate::platform::db::{Json, Params, Sql};
use crate::platform::quota::Quota;
use crate::platform::tools::mask;
use crate::web::json;

pub const COLUMNS: &str = "details, health, revision, address";
pub type Row = (Json<Details>, Json<Health>, i64, Vec<u8>);

pub struct Server {
    pub details: Details,
    pub health: Health,
    pub revision: i64,
    sealed: Vec<u8>,
}

#[derive(Deserialize, Serialize)]
pub struct Details {
    pub id: String,
    pub profile: Profile,
    pub masked: Address,
    pub owner: Owner,
    pub created_at: Time,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Profile {
    pub name: String,
    pub description: Option<String>,
    pub is_public: bool,
    pub tags: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    name: Option<String>,
    #[serde(default, deserialize_with = "given")]
    description: Option<Option<String>>,
    is_public: Option<bool>,
    tags: Option<Vec<String>>,
}

/// How it fared when it was last connected to.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    pub status: Status,
    pub capabilities: Vec<String>,
    pub tools_count: usize,
    pub last_connected_at: Option<Time>,
    pub last_error: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "McpServerStatus")]
pub enum Status {
    Connected,
    #[default]
    Disconnected,
    Error,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "McpServer")]
pub struct View {
    server_id: String,
    #[serde(flatten)]
    profile: Profile,
    #[serde(flatten)]
    address: BothSpellings,
    status: Status,
    last_error: Option<String>,
    tools_count: usize,
    #[serde(flatten)]
    owner: Owner,
    created_at: Time,
}

impl Profile {
    fn changed(self, body: &Map<String, Value>) -> Result<Self> {
        check_size("a server", body)?;
        let changes: Changes = json::convert(body.clone().into())?;
        let name = changes.name.unwrap_or(self.name);
        check_name("name", &name)?;
        Ok(Self {
            name,
            description: changes.description.unwrap_or(self.description),
            is_public: changes.is_public.unwrap_or(self.is_public),
            tags: changes.tags.unwrap_or(self.tags),
        })
    }
}

impl From<Row> for Server {
    fn from((Json(details), Json(health), revision, sealed): Row) -> Self {
        Self {
            details,
            health,
            revision,
            sealed,
        }
    }
}

impl From<Server> for View {
    fn from(
        Server {
            details, health, ..
        }: Server,
    ) -> Self {
        Self {
            server_id: details.id,
            profile: details.profile,
            address: details.masked.into(),
            status: health.status,
            last_error: health.last_error,
            tools_count: health.tools_count,
            owner: details.owner,
            created_at: details.created_at,
        }
    }
}

impl Server {
    pub async fn load(platform: &Platform, id: &str) -> Result<Self> {
        Self::read(&platform.db, id, "").await
    }

    /// `locking` ends the query.
    pub async fn read(db: &impl Sql, id: &str, locking: &str) -> Result<Self> {
        let sql = format!("SELECT {COLUMNS} FROM mcp_servers WHERE id = $1 {locking}");
        let row: Option<Row> = db.first(&sql, &[&id]).await?;
        Ok(row
            .ok_or_else(|| Error::not_found("MCP server", id))?
            .into())
    }

    pub async fn owned(platform: &Platform, actor: &Actor, id: &str) -> Result<Self> {
        let server = Self::load(platform, id).await?;
        actor.check(&server.details.owner.id, "MCP server")?;
        Ok(server)
    }

    pub fn address(&self, platform: &Platform) -> Result<Address> {
        mask::unseal(platform, &self.details.id, &self.sealed)
    }

    pub async fn create(
        platform: &Platform,
        actor: &Actor,
        owner: Owner,
        body: &Map<String, Value>,
    ) -> Result<Self> {
        let profile = Profile::default().changed(body)?;
        let address = Address::written(body, None)?;
        address.permit(platform, actor, &owner)?;
        Quota::McpServers.check(platform, &owner).await?;
        let id = new_id();
        let server = Self {
            sealed: mask::seal(platform, &id, &address),
            details: Details {
                id,
                profile,
                masked: mask::masked(&address)?,
                owner,
                created_at: Time::now(),
            },
            health: Health::default(),
            revision: 0,
        };
        let insert = "INSERT INTO mcp_servers VALUES ($1, $2, $3, $4, $5, $6, $7)";
        server.write(&platform.db, insert).await?;
        Ok(server)
    }

    pub async fn update(
        platform: &Platform,
        actor: &Actor,
        id: &str,
        body: &Map<String, Value>,
    ) -> Result<Self> {
        let transaction = platform.db.begin().await?;
        let mut server = Self::read(&transaction, id, "FOR UPDATE").await?;
        actor.check(&server.details.owner.id, "MCP server")?;
        server.details.profile = server.details.profile.changed(body)?;
        let old = server.address(platform)?;
        let address = Address::written(body, Some(&old))?;
        if address != old {
            address.permit(platform, actor, &server.details.owner)?;
            server.details.masked = mask::masked(&address)?;
            server.sealed = mask::seal(platform, id, &address);
            server.disconnect(platform);
            let offer = "UPDATE tools SET automatic = $2 WHERE server_id = $1";
            (transaction.execute(offer, &[&id, &!address.gives_shell()])).await?;
        }
        server.save(&transaction).await?;
        transaction.commit().await?;
        Ok(server)
    }

    /// Once this is saved, other nodes stop using their connections too.
    pub fn disconnect(&mut self, platform: &Platform) {
        platform.mcp.close(self);
        self.revision += 1;
        self.health.status = Status::Disconnected;
    }

    /// Notes how a connection fared, unless the server has been changed or disconnected since.
    pub async fn note(
        &self,
        platform: &Platform,
        edit: impl FnOnce(&mut Health),
    ) -> Result<Health> {
        let transaction = platform.db.begin().await?;
        let mut current = Self::read(&transaction, &self.details.id, "FOR UPDATE").await?;
        if current.revision == self.revision {
            edit(&mut current.health);
            current.save(&transaction).await?;
        }
        transaction.commit().await?;
        Ok(current.health)
    }

    /// For a server that was read `FOR UPDATE`.
    pub async fn save(&self, db: &impl Sql) -> Result<()> {
        let update = "UPDATE mcp_servers SET is_public = $3, revision = $4, details = $5, \
            health = $6, address = $7 WHERE id = $1 AND owner = $2";
        self.write(db, update).await
    }

    async fn write(&self, db: &impl Sql, sql: &str) -> Result<()> {
        let details = &self.details;
        let row: Params = &[
            &details.id,
            &details.owner.key(),
            &details.profile.is_public,
            &self.revision,
            &Json(details),
            &Json(&self.health),
            &self.sealed,
        ];
        db.execute(sql, row).await.map(drop)
    }
}
