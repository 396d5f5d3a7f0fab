//! A saved workflow.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::plan::Plan;
use super::{WorkflowId, redaction, weigh};
use crate::platform::Platform;
use crate::platform::agents::Agent;
use crate::platform::api::{Actor, Error, Owner, Result, Time, new_id};
use crate::platform::db::{Json, Params, Sql};
use crate::platform::scheduler::time_limit;

pub const MAX_TAGS: usize = 32;
const MAX_NAME: usize = 256;
const MAX_DEFINITION: usize = 1 << 20;
const MAX_DETAILS: usize = 256 << 10;

/// Put a condition on `w` after it.
pub const SELECT: &str = "SELECT w.details, w.runs, d.content
                          FROM workflows w JOIN definitions d ON d.id = w.definition_id";

pub type Row<D = Value> = (Json<Details>, u64, Json<D>);

/// A workflow whose definition is only passed on. Parsing it would take most of a list's time.
pub type Unparsed = Workflow<Box<RawValue>>;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Workflow")]
pub struct Workflow<D = Value> {
    #[serde(flatten)]
    pub details: Details,
    #[schemars(with = "Value")]
    pub definition: D,
    pub execution_count: u64,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    pub workflow_id: WorkflowId,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_schema: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
    pub is_public: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    pub tags: Vec<String>,
    #[serde(flatten)]
    pub owner: Owner,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forked_from: Option<WorkflowId>,
    pub created_at: Time,
    pub updated_at: Time,
}

impl<D> From<Row<D>> for Workflow<D> {
    fn from((Json(details), execution_count, Json(definition)): Row<D>) -> Self {
        Self {
            details,
            definition,
            execution_count,
        }
    }
}

impl Unparsed {
    /// As [`Workflow::shown_to`].
    pub async fn listed_for(self, actor: &Actor) -> Result<Self> {
        if actor.reaches(&self.details.owner.id) {
            return Ok(self);
        }
        let parsed = Workflow {
            definition: serde_json::from_str(self.definition.get()).map_err(Error::internal)?,
            details: self.details,
            execution_count: self.execution_count,
        };
        let shown = parsed.shown_to(actor).await?;
        Ok(Self {
            definition: crate::web::jsonrpc::raw(&shown.definition),
            details: shown.details,
            execution_count: shown.execution_count,
        })
    }
}

impl Workflow {
    pub fn blank(owner: Owner) -> Self {
        let details = Details {
            workflow_id: new_id().into(),
            name: String::new(),
            description: None,
            input_schema: None,
            output_schema: None,
            is_public: false,
            category: None,
            tags: Vec::new(),
            owner,
            forked_from: None,
            created_at: Time::now(),
            updated_at: Time::now(),
        };
        (Json(details), 0, Json(Value::Null)).into()
    }

    pub async fn find(db: &impl Sql, id: &WorkflowId) -> Result<Self> {
        let row: Option<Row> = db
            .first(&format!("{SELECT} WHERE w.id = $1"), &[&id])
            .await?;
        row.map(Self::from)
            .ok_or_else(|| Error::not_found("workflow", id))
    }

    /// Others may see only a public workflow, and none of the credentials in it.
    pub async fn shown_to(self, actor: &Actor) -> Result<Self> {
        match actor.check(&self.details.owner.id, "workflow") {
            Err(_) if self.details.is_public => self.redacted().await,
            verdict => verdict.map(|()| self),
        }
    }

    /// Searching a long definition would hold up the node's thread.
    pub async fn redacted(mut self) -> Result<Self> {
        let search = tokio::task::spawn_blocking(|| {
            let details = &mut self.details;
            redaction::definition(&mut self.definition);
            let schemas = details
                .input_schema
                .iter_mut()
                .chain(&mut details.output_schema);
            schemas.for_each(redaction::schema);
            details.description.iter_mut().for_each(redaction::text);
            self
        });
        search.await.map_err(Error::internal)
    }

    pub fn validate(&self) -> Result<()> {
        let Details {
            name,
            category,
            tags,
            ..
        } = &self.details;
        let refuse = |fault: std::fmt::Arguments| Err(Error::bad_request(fault));
        if name.trim().is_empty() || self.definition.is_null() {
            let missing = if name.trim().is_empty() {
                "name"
            } else {
                "definition"
            };
            return refuse(format_args!("{missing} is required"));
        }
        let names = tags.iter().chain(category).chain([name]);
        if tags.len() > MAX_TAGS || names.into_iter().any(|name| name.len() > MAX_NAME) {
            return refuse(format_args!(
                "name, category and tags must be at most {MAX_NAME} bytes each, with at most \
                 {MAX_TAGS} tags"
            ));
        }
        let details = serde_json::json!(self.details);
        weigh(&details)?;
        if details.to_string().len() > MAX_DETAILS {
            return refuse(format_args!(
                "description, inputSchema and outputSchema must be at most 256 KiB together"
            ));
        }
        if self.definition.to_string().len() > MAX_DEFINITION {
            return refuse(format_args!("definition must be at most 1 MiB"));
        }
        time_limit(Plan::new(self.definition.clone())?.timeout_ms).map(drop)
    }

    /// Inserts or updates it. `db` must be a transaction.
    pub async fn save(&self, db: &impl Sql) -> Result<()> {
        let Self { details, .. } = self;
        let (id, definition_id) = (&details.workflow_id, &new_id());
        let save = "
            INSERT INTO workflows VALUES ($1, $2, $3, $4, 0, $5, $6) ON CONFLICT (id) DO UPDATE
            SET is_public = $3, category = $4, definition_id = $5, details = $6";
        let (owner, category) = (&details.owner.key(), &details.category);
        let row: Params = &[
            id,
            owner,
            &details.is_public,
            category,
            definition_id,
            &Json(details),
        ];
        db.execute(save, row).await?;

        let drop_unused = "
            DELETE FROM definitions WHERE workflow_id = $1 AND NOT EXISTS (
                SELECT 1 FROM executions WHERE definition_id = definitions.id)";
        db.execute(drop_unused, &[id]).await?;
        let define = "INSERT INTO definitions VALUES ($1, $2, $3)";
        db.execute(define, &[definition_id, id, &Json(&self.definition)])
            .await?;

        db.execute("DELETE FROM workflow_tags WHERE workflow_id = $1", &[id])
            .await?;
        for tag in BTreeSet::from_iter(&details.tags) {
            db.execute("INSERT INTO workflow_tags VALUES ($1, $2)", &[id, tag])
                .await?;
        }
        Ok(())
    }
}

/// The owner of a workflow that `actor` may run.
pub async fn owner_of(platform: &Platform, actor: &Actor, id: &WorkflowId) -> Result<Owner> {
    let find = "SELECT details FROM workflows WHERE id = $1";
    let found: Option<Json<Owner>> = platform.db.first(find, &[&id]).await?;
    let Json(owner) = found.ok_or_else(|| Error::not_found("workflow", id))?;
    actor.check(&owner.id, "workflow")?;
    Ok(owner)
}

/// The owner of a workflow that is to run as `agent`. Each must be the other's to use.
pub async fn owner_for(platform: &Platform, agent: &Agent, id: &WorkflowId) -> Result<Owner> {
    let owner = owner_of(platform, &agent.owner.actor(), id).await?;
    owner
        .actor()
        .check(&agent.owner.id, "agent")
        .map(|()| owner)
}
