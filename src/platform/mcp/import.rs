//! Bringing the stored tools of a server in line with what it lists.

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::protocol::{self, PROMPTS, RESOURCES, TOOLS};
use super::server::Server;
use crate::platform::Platform;
use crate::platform::api::{Error, Result, new_id};
use crate::platform::db::{Json, Params, Sql};
use crate::platform::quota::Quota;
use crate::platform::tools::Spec;

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "McpSync")]
pub struct Report {
    success: bool,
    tools_discovered: usize,
    tools_added: usize,
    tools_updated: usize,
    tools_removed: usize,
    resources_discovered: usize,
    prompts_discovered: usize,
}

/// A tool keeps its id, and so its assignments, for as long as it keeps its name.
pub async fn sync(platform: &Platform, server: &Server) -> Result<Report> {
    let (id, owner) = (&server.details.id, &server.details.owner);
    let client = server.client(platform, owner)?;
    client.connect().await?;
    let mut specs = protocol::specs(client.list(TOOLS).await?)?;
    let mut names = HashSet::new();
    specs.retain(|spec| names.insert(spec.name.clone()));
    if specs.len() > server.health.tools_count {
        Quota::Tools.check(platform, owner).await?;
    }
    // Many servers declare these and then cannot list them. Their tools work all the same.
    let mut report = Report {
        success: true,
        tools_discovered: specs.len(),
        resources_discovered: client.list(RESOURCES).await.map_or(0, |all| all.len()),
        prompts_discovered: client.list(PROMPTS).await.map_or(0, |all| all.len()),
        ..Report::default()
    };

    let transaction = platform.db.begin().await?;
    let mut current = Server::read(&transaction, id, "FOR UPDATE").await?;
    if current.revision != server.revision {
        return Err(Error::conflict(
            "the server was changed or disconnected meanwhile: sync it again",
        ));
    }
    let automatic = !server.address(platform)?.gives_shell();
    let stored = "SELECT id, spec FROM tools WHERE server_id = $1";
    let stored: Vec<(String, Json<Spec>)> = transaction.all(stored, &[id]).await?;
    let mut stored: HashMap<_, _> = (stored.into_iter())
        .map(|(id, Json(spec))| (spec.name.clone(), (id, spec)))
        .collect();
    for spec in &specs {
        match stored.remove(&spec.name) {
            Some((_, old)) if old == *spec => {}
            Some((tool, _)) => {
                let update = "UPDATE tools SET spec = $2 WHERE id = $1";
                transaction.execute(update, &[&tool, &Json(spec)]).await?;
                report.tools_updated += 1;
            }
            None => {
                let insert = "INSERT INTO tools (id, owner, server_id, name, automatic, spec) \
                    VALUES ($1, $2, $3, $4, $5, $6)";
                let owner = owner.key();
                let row: Params = &[&new_id(), &owner, id, &spec.name, &automatic, &Json(spec)];
                transaction.execute(insert, row).await?;
                report.tools_added += 1;
            }
        }
    }
    report.tools_removed = stored.len();
    for (tool, _) in stored.values() {
        let delete = "DELETE FROM tools WHERE id = $1";
        transaction.execute(delete, &[tool]).await?;
    }
    current.health.tools_count = specs.len();
    current.health.status = super::server::Status::Connected;
    current.health.last_error = None;
    current.save(&transaction).await?;
    transaction.commit().await?;
    Ok(report)
}
