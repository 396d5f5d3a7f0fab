//! A hosted agent's card. It never shows the agent's instructions.

use axum::Json;
use axum::extract::State;
use http::HeaderMap;
use http::request::Parts;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Desk;
use crate::platform::Ctx;
use crate::platform::agents::{self, Agent, AgentId};
use crate::platform::api::{Error, Query, Result};
use crate::web::{a2a, headers};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Which {
    agent_id: Option<AgentId>,
}

pub async fn for_anyone(
    State(platform): Ctx,
    fields: HeaderMap,
    Query(which): Query<Which>,
) -> Result<Json<Value>> {
    let id = which.agent_id.filter(|id| !id.is_empty());
    let id = id.ok_or_else(|| Error::bad_request("agentId is required"))?;
    let agent = agents::get(&platform, &id).await?;
    Ok(card(
        &agent,
        &format!("{}/v1/a2a/{id}", headers::origin(&fields)),
    ))
}

pub async fn for_peer(State(platform): Ctx, mut head: Parts) -> Result<Json<Value>> {
    let Desk { agent, .. } = Desk::open_on_mesh(&platform, &mut head).await?;
    // The caller's own node makes the URL absolute.
    let url = format!("/a2a/{}/agents/{}/", platform.bridge.id(), agent.id);
    Ok(card(&agent, &url))
}

fn card(agent: &Agent, url: &str) -> Json<Value> {
    // Clients of 0.3 and later refuse a skill that lacks one of these.
    let completed = |skill: &Map<String, Value>| {
        let mut skill = skill.clone();
        let name = skill.get("name").or(skill.get("id")).cloned();
        let name = name.unwrap_or_else(|| "".into());
        skill.entry("id").or_insert(name.clone());
        skill.entry("name").or_insert(name);
        skill.entry("description").or_insert("".into());
        skill.entry("tags").or_insert(json!([]));
        skill
    };
    let description = agent.description.as_ref().or(agent.persona.as_ref());
    let details = json!({
        "name": agent.name,
        "description": description.unwrap_or(&agent.name),
        "defaultInputModes": ["text/plain", "application/json", "image/png", "image/jpeg"],
        "defaultOutputModes": ["text/plain"],
        "skills": agent.a2a_skills.iter().flatten().map(completed).collect::<Value>(),
    });
    Json(a2a::card(url, true, details))
}
