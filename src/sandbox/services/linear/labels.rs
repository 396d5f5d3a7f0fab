//! Writing labels.

use super::entity::Entity;
use super::error::Result;
use super::input::Input;
use super::workspace::Workspace;
use crate::sandbox::rows::{Row, fields};

const DEFAULT_COLOR: &str = "#bec2c8";

pub fn create(workspace: &mut Workspace, input: Input) -> Result<Row> {
    let mut fields = input.columns(&["name"], &["description"])?;
    input.link(workspace, Entity::Team, "teamId", &mut fields)?;
    input.link(workspace, Entity::Label, "parentId", &mut fields)?;
    fields.extend(fields! {
        "color" => input.text("color").unwrap_or(DEFAULT_COLOR),
        "isGroup" => input.flag("isGroup").unwrap_or(false),
        "organizationId" => workspace.organization_id(),
        "creatorId" => workspace.user,
    });
    workspace.insert(Entity::Label, input.text("id"), fields)
}

pub fn update(workspace: &mut Workspace, id: &str, input: Input) -> Result<Row> {
    let label = workspace.live(Entity::Label, id)?;
    let mut fields = input.columns(&["name", "color", "isGroup"], &["description"])?;
    if let Some(parent) = input.link(workspace, Entity::Label, "parentId", &mut fields)? {
        workspace.check_parent(Entity::Label, &label, &parent)?;
    }
    Ok(workspace.update(&label, fields))
}
