//! The routes for providers and connections.

use axum::Json;
use axum::extract::State;
use http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connection::{self, Connection, Details, Status};
use super::provider::Provider;
use super::{flow, pages, tokens};
use crate::platform::api::{
    Actor, Body, Error, Page, Path, Query, Result, Success, check_name, given,
};
use crate::platform::db::{self, Params};
use crate::platform::{Ctx, Routes};
use crate::web::openapi::HTML;
use crate::web::routing::{get, post, raw};

pub fn routes() -> Routes {
    Routes::new()
        .route("/v1/oauth/providers", get(providers))
        .route("/v1/oauth/providers/{providerKey}", get(provider))
        .route("/v1/oauth/connect", post(flow::connect))
        .route(
            "/v1/oauth/callback/{providerKey}",
            get(flow::callback).with(|it| it.status("302")),
        )
        .route("/v1/oauth/connections", get(list))
        .route(
            "/v1/oauth/connections/{id}",
            get(read).put(update).delete(revoke),
        )
        .route("/v1/oauth/connections/{id}/refresh", post(refresh))
        .route("/v1/oauth/connections/{id}/test", get(test))
        .route(
            "/oauth/success",
            raw(Method::GET, pages::success, |it| it.replies_media(HTML)),
        )
        .route(
            "/oauth/error",
            raw(Method::GET, pages::error, |it| it.replies_media(HTML)),
        )
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "OauthProvider")]
struct ProviderView {
    provider_key: String,
    display_name: String,
    default_scopes: Vec<String>,
    /// The SDK's name for them.
    scopes: Vec<String>,
    is_active: bool,
}

impl From<Provider<'_>> for ProviderView {
    fn from(provider: Provider) -> Self {
        Self {
            provider_key: provider.key.to_owned(),
            display_name: provider.display_name.to_owned(),
            default_scopes: provider.default_scopes(),
            scopes: provider.default_scopes(),
            is_active: provider.is_active(),
        }
    }
}

/// An object with one field.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "OauthReply")]
enum Reply {
    Providers(Vec<ProviderView>),
    Provider(ProviderView),
    Connections(Vec<Details>),
    Connection(Box<Details>),
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "UpdatedConnection")]
struct Updated {
    success: bool,
    connection: Details,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ConnectionTest")]
struct Verdict {
    success: bool,
    status: Status,
    access_token_valid: bool,
    provider_user_email: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Filter {
    owner_id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Changes {
    #[serde(default, deserialize_with = "given")]
    display_name: Option<Option<String>>,
    is_active: Option<bool>,
}

async fn providers(State(platform): Ctx) -> Json<Reply> {
    let all = Provider::all(platform.config()).into_iter();
    Json(Reply::Providers(all.map(Into::into).collect()))
}

async fn provider(State(platform): Ctx, Path(key): Path<String>) -> Result<Json<Reply>> {
    let provider = Provider::find(platform.config(), &key)?;
    Ok(Json(Reply::Provider(provider.into())))
}

async fn list(
    State(platform): Ctx,
    actor: Actor,
    Query(filter): Query<Filter>,
    Query(page): Query<Page>,
) -> Result<Json<Reply>> {
    let owner = actor.listing_for(filter.owner_id.as_deref());
    let sql = format!(
        "SELECT {} FROM oauth_connections WHERE {} AND access_token IS NOT NULL \
         ORDER BY id DESC LIMIT $2 OFFSET $3",
        connection::COLUMNS,
        db::owner_clause(&owner)
    );
    let params: Params = &[&owner, &page.limit(), &page.offset()];
    let rows: Vec<connection::Row> = platform.db.page(&sql, params).await?;
    let all = rows.into_iter().map(|row| Connection::from(row).details);
    Ok(Json(Reply::Connections(all.collect())))
}

async fn read(State(platform): Ctx, actor: Actor, Path(id): Path<String>) -> Result<Json<Reply>> {
    let connection = Connection::owned(&platform, &actor, &id).await?;
    Ok(Json(Reply::Connection(connection.details.into())))
}

async fn update(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<String>,
    Body(changes): Body<Changes>,
) -> Result<Json<Updated>> {
    let seen = Connection::owned(&platform, &actor, &id).await?;
    let (mut connection, _alone) = seen.lock(&platform).await?;
    if connection.details.status == Status::Revoked && changes.is_active == Some(true) {
        return Err(connection.unusable("has been revoked"));
    }
    let details = &mut connection.details;
    details.is_active = changes.is_active.unwrap_or(details.is_active);
    if let Some(name) = changes.display_name {
        (name.iter()).try_for_each(|name| check_name("displayName", name))?;
        details.display_name = name;
    }
    connection.save(&platform).await?;
    Ok(Json(Updated {
        success: true,
        connection: connection.details,
    }))
}

/// The tokens are erased first, so a provider that is down cannot keep a connection alive.
async fn revoke(State(platform): Ctx, actor: Actor, Path(id): Path<String>) -> Result<Success> {
    let seen = Connection::owned(&platform, &actor, &id).await?;
    let (mut connection, alone) = seen.lock(&platform).await?;
    let tokens = [
        ("refresh_token", connection.refresh_token(&platform)),
        ("access_token", connection.access_token(&platform)),
    ];
    connection.mark_revoked();
    connection.save(&platform).await?;
    drop(alone);
    let Ok(provider) = Provider::find(platform.config(), &seen.details.provider_key) else {
        return Ok(Success);
    };
    for (kind, token) in tokens {
        if let Ok(token) = token
            && let Err(error) = provider.revoke(&platform.outbound, &token, kind).await
        {
            tracing::info!(
                "{} did not confirm that it revoked a {kind}: {error}",
                provider.key
            );
        }
    }
    Ok(Success)
}

async fn refresh(State(platform): Ctx, actor: Actor, Path(id): Path<String>) -> Result<Success> {
    let seen = Connection::owned(&platform, &actor, &id).await?;
    let failure = tokens::refresh(&platform, seen).await?.details.last_error;
    failure.map_or(Ok(Success), |error| Err(Error::bad_gateway(error)))
}

async fn test(State(platform): Ctx, actor: Actor, Path(id): Path<String>) -> Result<Json<Verdict>> {
    let connection = Connection::owned(&platform, &actor, &id).await?;
    let trial = async {
        let provider = Provider::find(platform.config(), &connection.details.provider_key)?;
        let token = tokens::fresh(&platform, connection).await?;
        provider.user(&platform.outbound, &token).await
    };
    let error = trial.await.err().map(|error: Error| error.message);
    let details = Connection::owned(&platform, &actor, &id).await?.details;
    Ok(Json(Verdict {
        success: error.is_none(),
        status: details.status,
        access_token_valid: error.is_none(),
        provider_user_email: details.provider_user_email,
        error,
    }))
}
