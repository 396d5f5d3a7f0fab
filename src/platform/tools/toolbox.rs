//! The tools that a model is offered in one run.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::catalog::{self, Entry};
use super::scraper::WEB_SCRAPER;
use super::spec::{MAX_MODEL_NAME, model_name};
use super::{Builtin, Invocation, Spec, builtin};
use crate::platform::agents::Agent;
use crate::platform::api::{Error, Result};
use crate::platform::db::{Json, Params, Sql};
use crate::platform::{Platform, mcp};

/// How many of its owner's tools an agent is offered without an assignment, oldest first.
const MAX_UNASSIGNED: i64 = 512;

/// Every run reads them on the node's thread. No model's context holds more.
const MAX_SPECS: u64 = 4 << 20;

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The ids or names of the only tools to offer. Lent tools are offered regardless.
    pub only: Option<Vec<String>>,
    pub lent: Vec<mcp::Lent>,
}

impl Selection {
    fn admits(&self, id: &str, name: &str) -> bool {
        self.only.as_ref().is_none_or(|only| {
            let seen = model_name(name);
            only.iter().any(|it| it == id || it == name || *it == seen)
        })
    }
}

/// In falling order of claim to a name.
enum Source {
    /// With the name that its server knows.
    Lent(Arc<mcp::Lent>, String),
    Custom(String),
    Builtin(&'static Builtin),
    Imported(String),
}

pub struct Toolbox {
    platform: Arc<Platform>,
    specs: Vec<Spec>,
    sources: Vec<Source>,
}

struct Assignment {
    enabled: bool,
    comments: Option<String>,
}

/// A tool's id, its server's, and how a model sees it.
type Stored = (String, Option<String>, Spec);

impl Toolbox {
    /// A guest can talk a model into any call. So the built-in tools that act with the node's
    /// identity, or on the agent's memory or money, are offered to it only if they are assigned.
    pub async fn of(
        platform: &Arc<Platform>,
        agent: &Agent,
        selection: &Selection,
        is_for_guest: bool,
    ) -> Result<Self> {
        let (stored, assignments) = load(platform, agent).await?;
        let mut offered = Vec::new();
        for lent in &selection.lent {
            let lent = Arc::new(lent.clone());
            for spec in Box::pin(lent.tools(platform)).await? {
                offered.push((Source::Lent(lent.clone(), spec.name.clone()), spec));
            }
        }
        let mut offer = |id: &str, source, mut spec: Spec| {
            let assignment = assignments.get(id);
            if assignment.is_none_or(|it| it.enabled) && selection.admits(id, &spec.name) {
                if let Some(comments) = assignment.and_then(|it| it.comments.as_deref()) {
                    spec.description.extend(["\n\n", comments]);
                }
                offered.push((source, spec));
            }
        };
        let (custom, imported): (Vec<_>, Vec<_>) =
            stored.into_iter().partition(|tool| tool.1.is_none());
        for (id, _, spec) in custom {
            offer(&id, Source::Custom(id.clone()), spec);
        }
        for tool in builtin::ALL {
            let is_open = tool.name == WEB_SCRAPER.name || assignments.contains_key(tool.name);
            if (is_open || !is_for_guest)
                && (tool.is_offered)(platform, &agent.owner, Some(&agent.id)).await?
            {
                offer(tool.name, Source::Builtin(tool), tool.spec());
            }
        }
        for (id, _, spec) in imported {
            offer(&id, Source::Imported(id.clone()), spec);
        }
        let (sources, mut specs): (_, Vec<_>) = offered.into_iter().unzip();
        name_apart(&mut specs);
        Ok(Self {
            platform: platform.clone(),
            specs,
            sources,
        })
    }

    pub fn specs(&self) -> &[Spec] {
        &self.specs
    }

    /// `name` is one from [`Self::specs`].
    pub async fn call(&self, name: &str, arguments: Value, by: &Invocation) -> Result<Value> {
        let (platform, missing) = (&self.platform, || Error::not_found("tool", name));
        let at = self.specs.iter().position(|spec| spec.name == name);
        let entry = match &self.sources[at.ok_or_else(missing)?] {
            Source::Lent(lent, name) => {
                return Box::pin(lent.call(platform, name, arguments)).await;
            }
            Source::Builtin(tool) => Entry::Builtin(tool),
            Source::Custom(id) | Source::Imported(id) => {
                catalog::by_id(platform, id).await?.ok_or_else(missing)?
            }
        };
        entry.call(platform, arguments, by).await
    }
}

/// The agent's stored tools, oldest first, and its assignments by tool.
async fn load(
    platform: &Platform,
    agent: &Agent,
) -> Result<(Vec<Stored>, HashMap<String, Assignment>)> {
    type Row = (
        String,
        Option<String>,
        Option<Json<Spec>>,
        Option<bool>,
        Option<Json<String>>,
    );
    let sql = "SELECT a.tool, t.server_id, t.spec, a.enabled, a.comments FROM tool_assignments a \
        LEFT JOIN tools t ON t.id = a.stored_tool WHERE a.agent_id = $1 \
        UNION ALL SELECT id, server_id, spec, NULL, NULL FROM (SELECT id, server_id, spec \
        FROM tools WHERE owner = $2 AND automatic = 1 ORDER BY id LIMIT $3) AS own";
    let params: Params = &[&agent.id, &agent.owner.key(), &MAX_UNASSIGNED];
    let weigh = "SELECT CAST(coalesce(sum(size), 0) AS BIGINT) FROM (\
        SELECT octet_length(t.spec) AS size FROM tool_assignments a \
        JOIN tools t ON t.id = a.stored_tool WHERE a.agent_id = $1 \
        UNION ALL SELECT size FROM (SELECT octet_length(spec) AS size \
        FROM tools WHERE owner = $2 AND automatic = 1 ORDER BY id LIMIT $3) AS own) AS sizes";
    if platform.db.first(weigh, params).await? > Some(MAX_SPECS) {
        return Err(Error::conflict(format_args!(
            "the descriptions and schemas of this agent's tools are over {MAX_SPECS} bytes: \
             delete some tools"
        )));
    }
    let rows: Vec<Row> = platform.db.all(sql, params).await?;
    let (mut stored, mut assignments) = (Vec::new(), HashMap::new());
    for (id, server, spec, enabled, comments) in rows {
        if let Some(enabled) = enabled {
            let comments = comments.map(|it| it.0).filter(|it| !it.is_empty());
            assignments.insert(id.clone(), Assignment { enabled, comments });
        }
        stored.extend(spec.map(|Json(spec)| (id, server, spec)));
    }
    stored.sort_by(|a, b| a.0.cmp(&b.0));
    stored.dedup_by(|a, b| a.0 == b.0);
    Ok((stored, assignments))
}

/// The first tool with a name keeps it. Later ones get `_2`, `_3` and so on, skipping any name that
/// another tool has of its own.
fn name_apart(specs: &mut [Spec]) {
    let mut taken = HashSet::new();
    let mut clashing = Vec::new();
    for spec in specs {
        spec.name = model_name(&spec.name);
        if !taken.insert(spec.name.clone()) {
            clashing.push(spec);
        }
    }
    let mut last = HashMap::new();
    for spec in clashing {
        let number = last.entry(spec.name.clone()).or_insert(1_u32);
        spec.name = loop {
            *number += 1;
            let suffix = format!("_{number}");
            let name = format!("{:.1$}{suffix}", spec.name, MAX_MODEL_NAME - suffix.len());
            if taken.insert(name.clone()) {
                break name;
            }
        };
    }
}
