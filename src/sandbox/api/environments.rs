//! `initEnv`, and deleting an environment.

use axum::Json;
use chrono::TimeDelta;
use http::StatusCode;
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, Id, Input};
use crate::access::Principal;
use crate::sandbox::environments::Actor;
use crate::sandbox::id::{EnvironmentId, TemplateId, TestId};
use crate::sandbox::suites::Test;
use crate::sandbox::templates::Template;
use crate::sandbox::time::Time;
use crate::sandbox::{Error, Result, limits};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Create {
    test_id: Option<TestId>,
    template_id: Option<TemplateId>,
    template_service: Option<String>,
    template_name: Option<String>,
    template_schema: Option<String>,
    impersonate_user_id: Option<String>,
    impersonate_email: Option<String>,
    ttl_seconds: Option<i64>,
}

impl Create {
    /// The template, and the test's user if there is one.
    fn source(&self, db: &Connection, caller: &Principal) -> Result<(Template, Option<String>)> {
        let by_schema = self
            .template_schema
            .as_ref()
            .map(|name| || Template::by_schema_name(db, caller, name));
        if let Some(id) = self.test_id {
            let test = Test::by_id(db, caller, id)?;
            let template = by_schema
                .map_or_else(|| Template::by_id(db, caller, test.template), |find| find())?;
            return Ok((template, test.user));
        }
        let template = match (
            self.template_id,
            &self.template_service,
            &self.template_name,
            by_schema,
        ) {
            (Some(id), ..) => Template::by_id(db, caller, id),
            (_, Some(service), Some(name), _) => Template::by_name(db, caller, Some(service), name),
            (.., Some(find)) => find(),
            _ => Err(Error::invalid(
                "one of testId, templateId, templateService with templateName, and templateSchema is required",
            )),
        };
        Ok((template?, None))
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Environment")]
pub struct Created {
    environment_id: EnvironmentId,
    template_schema: String,
    schema_name: String,
    service: &'static str,
    environment_url: String,
    expires_at: Time,
    agent_token: String,
    mcp_url: String,
}

pub async fn create(
    Call { sandbox, caller }: Call,
    Input(input): Input<Create>,
) -> Result<(StatusCode, Json<Created>)> {
    let seconds = input.ttl_seconds.unwrap_or(limits::DEFAULT_TTL_SECONDS);
    if !(1..=limits::MAX_TTL_SECONDS).contains(&seconds) {
        return Err(Error::invalid(format_args!(
            "ttlSeconds must be from 1 to {}",
            limits::MAX_TTL_SECONDS
        )));
    }
    let source = input.source(&*sandbox.storage.hold().await, &caller);
    let (template, test_user) = source.map_err(Error::in_body)?;
    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let actor = (given(input.impersonate_user_id).map(Actor::Id))
        .or(given(input.impersonate_email).map(Actor::Email))
        .or(given(test_user).map(Actor::Id))
        .unwrap_or(Actor::First);
    let created =
        sandbox.create_environment(&caller, &template, actor, TimeDelta::seconds(seconds));
    let (environment, agent_token) = created.await.map_err(Error::in_body)?;
    let id = environment.id;
    let reply = Created {
        environment_id: id,
        template_schema: template.schema_name,
        schema_name: format!("state_{id}"),
        service: template.service.name,
        environment_url: environment.url(),
        expires_at: environment.expires_at,
        agent_token,
        mcp_url: format!("/api/env/{id}/mcp"),
    };
    Ok((StatusCode::CREATED, Json(reply)))
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "DeletedEnvironment")]
pub struct Deleted {
    environment_id: EnvironmentId,
    status: &'static str,
}

pub async fn delete(
    Call { sandbox, caller }: Call,
    Id(id): Id<EnvironmentId>,
) -> Result<Json<Deleted>> {
    match sandbox.environment(&caller, id).await {
        Ok(environment) => sandbox.discard(environment).await?,
        Err(error) if error.status == StatusCode::NOT_FOUND && id.was_issued() => {}
        Err(error) => return Err(error),
    }
    Ok(Json(Deleted {
        environment_id: id,
        status: "deleted",
    }))
}
