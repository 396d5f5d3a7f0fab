//! `/v1/wallets`.

use axum::Json;
use axum::extract::State;
use http::{HeaderMap, HeaderName, StatusCode, header};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::amount::Token;
use super::limits::{self, Allowance, Limit};
use super::transfer::{Order, Spender, Status, Summary};
use super::wallet::{self, Balance, NewWallet, Wallet};
use super::{approvals, courier, ledger, payment};
use crate::access::PrincipalKind;
use crate::platform::agents::AgentId;
use crate::platform::api::{Actor, Body, Error, Path, Query, Result};
use crate::platform::{Ctx, Platform, Routes};
use crate::web::routing::{get, post, put};

const MAX_IDEMPOTENCY_KEY: usize = 255;
const MAX_LISTED: u32 = 1000;

#[rustfmt::skip]
pub fn routes() -> Routes {
    Routes::new()
        .route("/v1/wallets", post(create))
        .route("/v1/wallets/agent/{agentId}", get(list))
        .route("/v1/wallets/agent/{agentId}/primary", get(primary))
        .route("/v1/wallets/{walletId}", get(read).delete(deactivate))
        .route("/v1/wallets/{walletId}/balance", get(balance))
        .route("/v1/wallets/{walletId}/export", post(export))
        .route("/v1/wallets/{walletId}/limits", get(list_limits))
        .route("/v1/wallets/{walletId}/limits/{token}", put(set_limit).delete(remove_limit))
        .route("/v1/wallets/{walletId}/transfer", post(transfer).with(|it| it.header::<String>("Idempotency-Key", false)))
        .route("/v1/wallets/{walletId}/transfers", get(list_transfers))
        .route("/v1/wallets/{walletId}/transfers/{transferId}", get(read_transfer))
        .route("/v1/wallets/{walletId}/transfers/{transferId}/approve", post(approve))
        .route("/v1/wallets/{walletId}/transfers/{transferId}/reject", post(reject))
}

#[derive(Deserialize, JsonSchema)]
struct Listing {
    status: Option<Status>,
    limit: Option<u32>,
    #[serde(default)]
    offset: u32,
}

#[derive(Deserialize, JsonSchema)]
struct Rejection {
    reason: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ExportedWallet")]
struct Export {
    #[serde(flatten)]
    wallet: Wallet,
    private_key: String,
}

fn spender(actor: &Actor) -> Spender {
    match actor.kind {
        PrincipalKind::Agent => Spender::Agent,
        _ => Spender::Owner,
    }
}

/// The wallet, for a caller who may decide what its agent spends.
async fn governed(platform: &Platform, actor: &Actor, id: &str) -> Result<Wallet> {
    let wallet = wallet::owned(platform, actor, id).await?;
    match spender(actor) {
        Spender::Owner => Ok(wallet),
        Spender::Agent => Err(Error::forbidden(
            "an agent's key can neither change a spending limit nor decide on a transfer",
        )),
    }
}

async fn create(
    State(platform): Ctx,
    actor: Actor,
    Body(new): Body<NewWallet>,
) -> Result<Json<Wallet>> {
    wallet::create(&platform, &actor, new).await.map(Json)
}

async fn list(
    State(platform): Ctx,
    actor: Actor,
    Path(agent): Path<AgentId>,
) -> Result<Json<Vec<Wallet>>> {
    wallet::of_agent(&platform, &actor, &agent).await.map(Json)
}

async fn primary(
    State(platform): Ctx,
    actor: Actor,
    Path(agent): Path<AgentId>,
) -> Result<Json<Option<Wallet>>> {
    wallet::primary(&platform, &actor, &agent).await.map(Json)
}

async fn read(State(platform): Ctx, actor: Actor, Path(id): Path<String>) -> Result<Json<Wallet>> {
    wallet::owned(&platform, &actor, &id).await.map(Json)
}

async fn deactivate(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<String>,
) -> Result<StatusCode> {
    let wallet = wallet::owned(&platform, &actor, &id).await?;
    wallet.deactivate(&platform).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn balance(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<String>,
) -> Result<Json<Balance>> {
    let wallet = wallet::owned(&platform, &actor, &id).await?;
    wallet.balance(&platform).await.map(Json)
}

async fn export(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<([(HeaderName, &'static str); 1], Json<Export>)> {
    // A front end that passes its users' names on must not be able to export, whatever the name.
    if !actor.is_operator() || headers.contains_key("x-initiator") {
        return Err(Error::forbidden(
            "only the operator, with no x-initiator, can export a wallet's key",
        ));
    }
    let (wallet, _) = wallet::get(&platform, &id).await?;
    let private_key = wallet.private_key(&platform).await?.reveal().to_owned();
    tracing::warn!("the operator exported the key of wallet {id}");
    let export = Export {
        wallet,
        private_key,
    };
    Ok(([(header::CACHE_CONTROL, "no-store")], Json(export)))
}

async fn list_limits(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<String>,
) -> Result<Json<Vec<Allowance>>> {
    let wallet = wallet::owned(&platform, &actor, &id).await?;
    limits::list(&platform, &wallet).await.map(Json)
}

async fn set_limit(
    State(platform): Ctx,
    actor: Actor,
    Path((id, token)): Path<(String, Token)>,
    Body(limit): Body<Limit>,
) -> Result<Json<Allowance>> {
    let wallet = governed(&platform, &actor, &id).await?;
    limits::set(&platform, wallet, token, limit).await.map(Json)
}

async fn remove_limit(
    State(platform): Ctx,
    actor: Actor,
    Path((id, token)): Path<(String, Token)>,
) -> Result<StatusCode> {
    let wallet = governed(&platform, &actor, &id).await?;
    limits::remove(&platform, wallet, token).await?;
    Ok(StatusCode::NO_CONTENT)
}

fn idempotency_key(headers: &HeaderMap) -> Result<Option<&str>> {
    let read = |value| match http::HeaderValue::to_str(value) {
        Ok(key) if (1..=MAX_IDEMPOTENCY_KEY).contains(&key.len()) => Ok(key),
        _ => Err(Error::bad_request(format_args!(
            "Idempotency-Key must be 1 to {MAX_IDEMPOTENCY_KEY} characters of ASCII"
        ))),
    };
    headers.get("idempotency-key").map(read).transpose()
}

async fn transfer(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<String>,
    headers: HeaderMap,
    Body(order): Body<Order>,
) -> Result<(StatusCode, Json<Summary>)> {
    let wallet = wallet::owned(&platform, &actor, &id).await?;
    let key = idempotency_key(&headers)?;
    let summary = payment::request(&platform, wallet, &order, spender(&actor), key).await?;
    let status = match summary.status {
        Status::AwaitingApproval => StatusCode::ACCEPTED,
        _ => StatusCode::OK,
    };
    Ok((status, Json(summary)))
}

/// The wallet, with its transfers as the chain has them now, or else as they were last known.
async fn refreshed(platform: &Platform, actor: &Actor, id: &str) -> Result<Wallet> {
    let mut wallet = wallet::owned(platform, actor, id).await?;
    if let Err(error) = courier::refresh(platform, &mut wallet).await {
        tracing::debug!("cannot refresh the transfers of wallet {id}: {error}");
    }
    Ok(wallet)
}

async fn list_transfers(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<String>,
    Query(listing): Query<Listing>,
) -> Result<Json<Vec<Summary>>> {
    let wallet = refreshed(&platform, &actor, &id).await?;
    let limit = listing.limit.unwrap_or(200).min(MAX_LISTED);
    let found = ledger::list(&platform, &wallet, listing.status, limit, listing.offset).await?;
    Ok(Json(found.into_iter().map(|it| it.summary).collect()))
}

async fn read_transfer(
    State(platform): Ctx,
    actor: Actor,
    Path((id, transfer)): Path<(String, String)>,
) -> Result<Json<Summary>> {
    let wallet = refreshed(&platform, &actor, &id).await?;
    let transfer = ledger::get(&platform, &wallet, &transfer).await?;
    Ok(Json(transfer.summary))
}

async fn approve(
    State(platform): Ctx,
    actor: Actor,
    Path((id, transfer)): Path<(String, String)>,
) -> Result<Json<Summary>> {
    let wallet = governed(&platform, &actor, &id).await?;
    (approvals::approve(&platform, wallet, &transfer).await).map(Json)
}

async fn reject(
    State(platform): Ctx,
    actor: Actor,
    Path((id, transfer)): Path<(String, String)>,
    Body(Rejection { reason }): Body<Rejection>,
) -> Result<Json<Summary>> {
    let wallet = governed(&platform, &actor, &id).await?;
    (approvals::reject(&platform, wallet, &transfer, reason).await).map(Json)
}
