//! `/v1/auth`: the keys that stand for principals.

use axum::Json;
use axum::extract::State;
use futures_util::future::BoxFuture;
use ring::digest::{SHA256, digest};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::api::{
    Actor, Body, Error, Owner, OwnerType, Path, Query, Result, Time, check_length, new_id,
};
use super::db::{self, Sql};
use super::{Ctx, Platform, Routes};
use crate::access::{Keyring, Principal, PrincipalKind};
use crate::web::Problem;
use crate::web::routing::{delete, get};

const MAX_LABEL: usize = 256;
const MAX_KEYS_EACH: i64 = 1000;

pub fn routes() -> Routes {
    Routes::new()
        .route("/v1/auth/me", get(me))
        .route("/v1/auth/api-keys", get(list).post(create))
        .route("/v1/auth/api-keys/{id}", delete(revoke))
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "KeyHolder")]
struct Holder {
    principal_id: String,
    #[serde(default)]
    principal_type: OwnerType,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Details {
    id: String,
    #[serde(flatten)]
    holder: Holder,
    label: Option<String>,
    created_at: Time,
}

#[derive(Serialize, JsonSchema)]
struct ApiKey {
    /// Shown once.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    #[serde(flatten)]
    details: Details,
    active: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct NewKey {
    principal_id: String,
    principal_type: Option<OwnerType>,
    label: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Filter {
    principal_id: Option<String>,
    principal_type: Option<OwnerType>,
}

#[derive(Serialize, JsonSchema)]
struct Revoked {
    revoked: bool,
}

impl From<Owner> for Holder {
    fn from(owner: Owner) -> Self {
        Self {
            principal_id: owner.id,
            principal_type: owner.kind,
        }
    }
}

async fn me(actor: Actor) -> Json<Holder> {
    Json(actor.as_owner().into())
}

async fn create(
    State(platform): Ctx,
    actor: Actor,
    Body(new): Body<NewKey>,
) -> Result<Json<ApiKey>> {
    // A peer's key would outlive its grant.
    if !actor.reaches(&new.principal_id) || matches!(actor.kind, PrincipalKind::Peer(_)) {
        return Err(Error::forbidden(
            "only the operator can make a key for another principal, or for a peer",
        ));
    }
    let owner = actor.creating_for(Some(&new.principal_id), new.principal_type)?;
    if owner.key() == Principal::OPERATOR {
        return Err(Error::bad_request(
            "principalId must not be \"operator\": `sapwood key` prints the operator's one key",
        ));
    }
    check_length("label", new.label.as_deref(), MAX_LABEL)?;
    let count = "SELECT count(*) FROM api_keys WHERE owner = $1";
    if platform.db.first(count, &[&owner.key()]).await? >= Some(MAX_KEYS_EACH) {
        return Err(Error::conflict(format_args!(
            "a principal can have {MAX_KEYS_EACH} keys: revoke some"
        )));
    }
    let (id, stored_owner) = (new_id(), owner.key());
    let secret = hex::encode(rand::random::<[u8; 24]>());
    let key = format!("ak_{}_{secret}", id.replace('-', ""));
    let details = Details {
        id,
        holder: owner.into(),
        label: new.label,
        created_at: Time::now(),
    };
    let insert = "INSERT INTO api_keys VALUES ($1, $2, $3, $4)";
    let row: db::Params = &[&details.id, &stored_owner, &hash(&key), &db::Json(&details)];
    platform.db.execute(insert, row).await?;
    Ok(Json(ApiKey {
        key: Some(key),
        details,
        active: true,
    }))
}

async fn list(
    State(platform): Ctx,
    actor: Actor,
    Query(filter): Query<Filter>,
) -> Result<Json<Vec<ApiKey>>> {
    let rows: Vec<db::Json<Details>> = match actor.listing_for(filter.principal_id.as_deref()) {
        Some(owner) => {
            let own = "SELECT details FROM api_keys WHERE owner = $1 ORDER BY id DESC";
            platform.db.all_long(own, &[&owner]).await?
        }
        None => {
            let all = "SELECT details FROM api_keys ORDER BY id DESC";
            platform.db.all_long(all, &[]).await?
        }
    };
    let keys = rows.into_iter().map(|db::Json(details)| ApiKey {
        key: None,
        details,
        active: true,
    });
    let kind = filter.principal_type;
    let wanted = |key: &ApiKey| kind.is_none_or(|kind| kind == key.details.holder.principal_type);
    Ok(Json(keys.filter(wanted).collect()))
}

async fn revoke(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<String>,
) -> Result<Json<Revoked>> {
    let find = "SELECT owner FROM api_keys WHERE id = $1";
    let owner: Option<String> = platform.db.first(find, &[&id]).await?;
    let owner = owner.ok_or_else(|| Error::not_found("key", &id))?;
    actor.check(&owner, "key")?;
    let revoke = "DELETE FROM api_keys WHERE id = $1";
    platform.db.execute(revoke, &[&id]).await?;
    platform.bus.publish(&revocations(&owner), "");
    Ok(Json(Revoked { revoked: true }))
}

fn revocations(owner: &str) -> String {
    format!("revoked {owner}")
}

/// Waits until any key of the actor's is revoked, for a stream that has no end of its own. Those
/// who hold its other keys open theirs again.
pub fn revocation(platform: &Platform, actor: &Actor) -> impl Future<Output = ()> + use<> {
    let mut notices = platform.bus.subscribe(&revocations(&actor.owner()));
    async move { notices.changed().await }
}

impl Keyring for Platform {
    fn holder<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<Option<Principal>, Problem>> {
        Box::pin(async move {
            let find = "SELECT details FROM api_keys WHERE digest = $1";
            let found: Option<db::Json<Holder>> = self.db.first(find, &[&hash(key)]).await?;
            Ok(found.map(|db::Json(holder)| {
                let kind = match holder.principal_type {
                    OwnerType::User => PrincipalKind::User,
                    OwnerType::Agent => PrincipalKind::Agent,
                };
                Principal::new(&holder.principal_id, kind)
            }))
        })
    }
}

fn hash(key: &str) -> Vec<u8> {
    digest(&SHA256, key.as_bytes()).as_ref().to_vec()
}
