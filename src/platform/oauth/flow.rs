//! The authorization-code flow: sending the user's browser out, and taking it back.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use http::{HeaderMap, HeaderName, StatusCode, header};
use ring::digest::{SHA256, digest};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use super::connection::{self, Connection, Details, Status};
use super::pages::Failure;
use super::provider::{Provider, canonical};
use crate::access::Endpoint;
use crate::config::{Config, Secret};
use crate::platform::agents::{self, AgentId};
use crate::platform::api::{
    Actor, Body, Error, Owner, OwnerType, Path, Query, Result, Time, check_length, new_id,
};
use crate::platform::db::{self, Params, Sql};
use crate::platform::{Ctx, Platform};
use crate::web::{headers, jsonrpc};

const LIFE: Duration = Duration::from_secs(10 * 60);
const MAX_WAITING_EACH: i64 = 1000;
const MAX_ATTEMPT: usize = 16 << 10;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Wish {
    provider_key: String,
    agent_id: Option<AgentId>,
    scopes: Option<Vec<String>>,
    redirect_uri: Option<String>,
    owner_id: Option<String>,
    owner_type: Option<OwnerType>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Invitation {
    auth_url: String,
    authorization_url: String,
    state: String,
    expires_at: Time,
}

#[derive(Deserialize, JsonSchema)]
pub struct Answer {
    code: Option<String>,
    state: Option<String>,
    error: Option<String>,
}

#[derive(Deserialize, Serialize)]
struct Attempt {
    owner: Owner,
    agent: Option<AgentId>,
    scopes: Vec<String>,
    /// The `redirect_uri` that the provider was given.
    callback: String,
    /// Where the browser goes in the end, if not to the node's own pages.
    return_to: Option<Endpoint>,
}

fn hash(state: &str) -> String {
    hex::encode(digest(&SHA256, state.as_bytes()))
}

pub async fn connect(
    State(platform): Ctx,
    actor: Actor,
    fields: HeaderMap,
    Body(wish): Body<Wish>,
) -> Result<Json<Invitation>> {
    let config = platform.config();
    let provider = Provider::find(config, &wish.provider_key)?;
    let owner = match &wish.agent_id {
        Some(agent) => agents::owned(&platform, &actor, agent).await?.owner,
        None => actor.creating_for(wish.owner_id.as_deref(), wish.owner_type)?,
    };
    connection::check_room(&platform, &owner).await?;
    let scopes = wish.scopes.filter(|scopes| !scopes.is_empty());
    let base = base_url(config, &fields);
    let mut attempt = Attempt {
        owner,
        agent: wish.agent_id,
        scopes: scopes.unwrap_or_else(|| provider.default_scopes()),
        callback: format!("{base}/v1/oauth/callback/{}", provider.key),
        return_to: None,
    };
    if let Some(uri) = wish.redirect_uri {
        let uri = permitted(config, &uri)?;
        // The provider's code must come to this node, so any other place is for afterwards.
        let named = uri
            .as_str()
            .strip_prefix(&format!("{base}/v1/oauth/callback/"));
        match named.map(canonical) {
            Some(key) if key == provider.key => attempt.callback = uri.as_str().to_owned(),
            _ => attempt.return_to = Some(uri),
        }
    }
    let written = jsonrpc::raw(&attempt);
    check_length("scopes and redirectUri", Some(written.get()), MAX_ATTEMPT)?;
    let authorization = provider.authorize(&attempt.callback, &attempt.scopes)?;

    let (now, owner) = (Time::now(), attempt.owner.key());
    let sweep = "DELETE FROM oauth_attempts WHERE expires_at <= $1";
    platform.db.execute(sweep, &[&now]).await?;
    let waiting = "SELECT count(*) FROM oauth_attempts WHERE owner = $1";
    if platform.db.first(waiting, &[&owner]).await? >= Some(MAX_WAITING_EACH) {
        return Err(Error::conflict(format_args!(
            "{MAX_WAITING_EACH} authorizations are waiting already: each lasts 10 minutes"
        )));
    }
    let (id, expires_at) = (hash(&authorization.state), now + LIFE);
    let verifier = platform.vault.seal(&id, &authorization.verifier);
    let insert = "INSERT INTO oauth_attempts VALUES ($1, $2, $3, $4, $5, $6)";
    let details = db::Json(&attempt);
    let row: Params = &[&id, &owner, &provider.key, &expires_at, &details, &verifier];
    platform.db.execute(insert, row).await?;
    Ok(Json(Invitation {
        auth_url: authorization.url.clone(),
        authorization_url: authorization.url,
        state: authorization.state,
        expires_at,
    }))
}

/// The address at which browsers reach this node, without a final slash.
fn base_url(config: &Config, fields: &HeaderMap) -> String {
    if let Some(url) = &config.public_url {
        return url.without_login().trim_end_matches('/').to_owned();
    }
    let host = headers::text(fields, header::HOST);
    match host.and_then(|host| Url::parse(&format!("http://{host}")).ok()) {
        Some(url) => url.origin().ascii_serialization(),
        None => format!("http://127.0.0.1:{}", config.api_port),
    }
}

/// The callback needs no key, so it must not send browsers to any site that a caller likes.
fn permitted(config: &Config, uri: &str) -> Result<Endpoint> {
    let is_permitted = |url: &Url| {
        let mut listed = config.oauth_return_urls.iter().chain(&config.public_url);
        listed.any(|listed| listed.url().origin() == url.origin())
            || match url.host() {
                Some(Host::Domain(name)) => name == "localhost",
                Some(Host::Ipv4(ip)) => ip.is_loopback(),
                Some(Host::Ipv6(ip)) => ip.is_loopback(),
                None => false,
            }
    };
    let uri = uri.parse::<Endpoint>().ok();
    uri.filter(|uri| is_permitted(uri.url())).ok_or_else(|| {
        Error::bad_request(
            "redirectUri must be an http or https URL on loopback, at `public_url`, or at an \
             origin in the operator's `oauth_return_urls`",
        )
    })
}

pub async fn callback(
    State(platform): Ctx,
    Path(provider): Path<String>,
    Query(answer): Query<Answer>,
) -> Result<(StatusCode, [(HeaderName, String); 3])> {
    let key = canonical(&provider).to_owned();
    let claimed = match &answer.state {
        Some(state) => claim(&platform, &key, state).await?,
        None => None,
    };
    let return_to = claimed.as_ref().and_then(|it| it.0.return_to.clone());
    let outcome = match (answer.code.filter(|code| !code.is_empty()), claimed) {
        _ if answer.error.is_some() => Err(Failure::Denied),
        (None, _) => Err(Failure::NoCode),
        (_, None) => Err(Failure::Failed),
        (Some(code), Some((attempt, verifier))) => {
            // A task of its own, since the code works once and a browser may not wait.
            let task = tokio::spawn(complete(platform, key.clone(), attempt, verifier, code));
            task.await.map_err(Error::internal)?.map_err(|error| {
                tracing::warn!("an authorization at {key} failed: {error}");
                Failure::Failed
            })
        }
    };
    let (page, query) = match &outcome {
        Ok(id) => (
            "success",
            vec![("connectionId", id.as_str()), ("provider", &key)],
        ),
        Err(failure) => ("error", vec![("code", failure.code())]),
    };
    let location = match return_to {
        Some(place) => {
            let mut url = place.url().clone();
            url.query_pairs_mut().extend_pairs(query);
            url.into()
        }
        None => {
            let mut encoded = url::form_urlencoded::Serializer::new(String::new());
            format!("/oauth/{page}?{}", encoded.extend_pairs(query).finish())
        }
    };
    let fields = [
        (header::LOCATION, location),
        (header::CACHE_CONTROL, "no-store".to_owned()),
        (header::REFERRER_POLICY, "no-referrer".to_owned()),
    ];
    Ok((StatusCode::FOUND, fields))
}

/// One statement finds and removes the attempt, so of simultaneous callbacks only one gets it.
async fn claim(platform: &Platform, key: &str, state: &str) -> Result<Option<(Attempt, Secret)>> {
    let take = "DELETE FROM oauth_attempts WHERE digest = $1 AND provider = $2 AND expires_at > $3 \
        RETURNING details, verifier";
    let id = hash(state);
    let row: Option<(db::Json<Attempt>, Vec<u8>)> =
        (platform.db.first(take, &[&id, &key, &Time::now()])).await?;
    row.map(|(db::Json(attempt), sealed)| Ok((attempt, platform.vault.unseal(&id, &sealed)?)))
        .transpose()
}

/// Gives the new connection's id.
async fn complete(
    platform: Arc<Platform>,
    key: String,
    attempt: Attempt,
    verifier: Secret,
    code: String,
) -> Result<String> {
    let (provider, outbound) = (Provider::find(platform.config(), &key)?, &platform.outbound);
    let grant = provider.redeem(outbound, code, &attempt.callback, &verifier);
    let grant = grant.await.map_err(|denial| denial.error)?;
    // The token is good for tools even if it may not read a profile.
    let user = provider.user(outbound, &grant.access_token).await;
    let user = user.ok().flatten().unwrap_or_default();
    let text = |places: &[&str]| {
        let mut found = places.iter().filter_map(|at| user.pointer(at)?.as_str());
        found.next().map(|text| format!("{text:.256}"))
    };
    let details = Details {
        connection_id: new_id(),
        provider_key: provider.key.to_owned(),
        provider_user_email: text(&["/email"]),
        provider_user_name: text(&["/name", "/login", "/user", "/data/username", "/sub"]),
        display_name: None,
        agent_id: attempt.agent,
        owner: attempt.owner,
        scopes: attempt.scopes,
        status: Status::Active,
        is_active: true,
        can_refresh: false,
        access_token_expires_at: None,
        last_refreshed_at: None,
        last_error: None,
        created_at: Time::now(),
    };
    let connection = Connection::create(&platform, details, grant).await?;
    Ok(connection.details.connection_id)
}
