//! Keeping a connection's token fresh.

use std::sync::Arc;
use std::time::Duration;

use super::connection::{self, Connection, Status};
use super::provider::{Provider, canonical};
use crate::config::Secret;
use crate::platform::Platform;
use crate::platform::api::{Error, Result, Time};
use crate::platform::db::{Params, Sql};
use crate::platform::tools::Invocation;

const MARGIN: Duration = Duration::from_secs(5 * 60);

/// Some tokens live less than the margin. A burst of calls still shares one refresh.
const JUST_REFRESHED: Duration = Duration::from_secs(5);

/// The token for a tool's call: of the owner's newest connection that has `scopes`. One that is
/// limited to the calling agent comes first, and one that is limited to another never counts.
pub async fn token(
    platform: &Arc<Platform>,
    provider: &str,
    scopes: &[String],
    by: &Invocation,
) -> Result<Secret> {
    let sql = format!(
        "SELECT {} FROM oauth_connections WHERE owner = $1 AND provider = $2 AND usable = 1 \
         AND (agent_id IS NULL OR agent_id = $3) ORDER BY agent_id IS NULL, id DESC LIMIT 100",
        connection::COLUMNS
    );
    let params: Params = &[&by.owner.key(), &canonical(provider), &by.agent];
    let rows: Vec<connection::Row> = platform.db.all(&sql, params).await?;
    // Providers rename and widen scopes, so one that seems to lack some is still worth a try.
    let best = rows.into_iter().map(Connection::from).min_by_key(|it| {
        let lacks_scope = scopes
            .iter()
            .any(|scope| !it.details.scopes.contains(scope));
        (it.details.status == Status::Expired, lacks_scope)
    });
    let best = best.ok_or_else(|| {
        Error::conflict(format_args!(
            "this tool needs a connection to {provider}: make one with POST /v1/oauth/connect"
        ))
    })?;
    fresh(platform, best).await
}

/// A token that is still valid is used even if its refresh fails.
pub async fn fresh(platform: &Arc<Platform>, mut connection: Connection) -> Result<Secret> {
    let (details, now) = (&connection.details, Time::now());
    let ends_soon = (details.access_token_expires_at).is_some_and(|end| end < now + MARGIN);
    let is_new = (details.last_refreshed_at).is_some_and(|at| now.since(at) < JUST_REFRESHED);
    if details.can_refresh && ends_soon && (!is_new || details.has_run_out()) {
        connection = refresh(platform, connection).await?;
    }
    let details = &connection.details;
    match &details.last_error {
        _ if details.status == Status::Revoked || !details.has_run_out() => {
            connection.access_token(platform)
        }
        Some(error) if details.can_refresh => Err(Error::bad_gateway(error)),
        _ => Err(connection.unusable("has expired")),
    }
}

/// Whoever waited for another's refresh shares its outcome, which `last_error` tells.
pub async fn refresh(platform: &Arc<Platform>, seen: Connection) -> Result<Connection> {
    let platform = platform.clone();
    // A task of its own: if the caller left halfway, a refresh token that works once would be lost.
    let task = tokio::spawn(async move {
        let (mut connection, _alone) = seen.lock(&platform).await?;
        if connection.refreshes != seen.refreshes {
            return Ok(connection);
        }
        let token = connection.refresh_token(&platform)?;
        let provider = Provider::find(platform.config(), &seen.details.provider_key)?;
        match provider.refresh(&platform.outbound, &token).await {
            Ok(grant) => {
                connection.take(&platform, grant);
                connection.details.last_refreshed_at = Some(Time::now());
            }
            Err(denial) => {
                if denial.is_final {
                    connection.forget_refresh_token();
                }
                connection.details.status = Status::Error;
                connection.details.last_error = Some(denial.error.message);
            }
        }
        connection.refreshes += 1;
        connection.save(&platform).await?;
        Ok(connection)
    });
    task.await.map_err(Error::internal)?
}
