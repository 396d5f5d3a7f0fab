//! Writing the relations between issues.

use super::entity::Entity;
use super::error::{Error, Result};
use super::input::Input;
use super::workspace::Workspace;
use crate::sandbox::rows::{Fields, Row};

const TYPES: [&str; 4] = ["blocks", "duplicate", "related", "similar"];

pub fn create(workspace: &mut Workspace, input: Input) -> Result<Row> {
    let fields = columns(workspace, input)?;
    checked(workspace.insert(Entity::Relation, input.text("id"), fields)?)
}

pub fn update(workspace: &mut Workspace, id: &str, input: Input) -> Result<Row> {
    let relation = workspace.live(Entity::Relation, id)?;
    let fields = columns(workspace, input)?;
    checked(workspace.update(&relation, fields))
}

fn columns(workspace: &Workspace, input: Input) -> Result<Fields> {
    let mut fields = input.columns(&["type", "issueId", "relatedIssueId"], &[])?;
    for (end, title) in [
        ("issueId", "issueTitle"),
        ("relatedIssueId", "relatedIssueTitle"),
    ] {
        if let Some(issue) = input.link(workspace, Entity::Issue, end, &mut fields)? {
            fields.set(title, issue.cell("title"));
        }
    }
    Ok(fields)
}

fn checked(relation: Row) -> Result<Row> {
    if !TYPES.contains(&relation.str("type")) {
        return Err(Error::invalid(format!(
            "type must be one of {}",
            TYPES.join(", ")
        )));
    }
    if relation.str("issueId") == relation.str("relatedIssueId") {
        return Err(Error::invalid("an issue cannot be related to itself"));
    }
    Ok(relation)
}
