//! Writing comments.

use serde_json::json;

use super::entity::Entity;
use super::error::{Error, Result};
use super::input::Input;
use super::workspace::Workspace;
use crate::sandbox::rows::{Row, fields};

pub fn create(workspace: &mut Workspace, input: Input) -> Result<Row> {
    let body = input.required("body")?;
    let parent = input
        .text("parentId")
        .map(|id| workspace.live(Entity::Comment, id))
        .transpose()?;
    let issue = input
        .text("issueId")
        .or(parent.as_ref().and_then(|parent| parent.text("issueId")));
    let issue = workspace.get(
        Entity::Issue,
        issue.ok_or_else(|| Error::invalid("a comment needs an issueId"))?,
    )?;
    if parent
        .as_ref()
        .is_some_and(|parent| parent.str("issueId") != issue.str("id"))
    {
        return Err(Error::invalid("parentId is a comment on another issue"));
    }
    let id = workspace.new_id(Entity::Comment, input.text("id"))?;
    let document = json!({
        "type": "doc",
        "content": [{"type": "paragraph", "content": [{"type": "text", "text": body}]}],
    });
    let fields = fields! {
        "issueId" => issue.str("id"),
        "userId" => workspace.user,
        "parentId" => input.text("parentId"),
        "body" => body,
        "bodyData" => document.to_string(),
        "url" => format!("{}#comment-{id}", issue.str("url")),
    };
    workspace.insert(Entity::Comment, Some(&id), fields)
}

pub fn update(workspace: &mut Workspace, id: &str, input: Input) -> Result<Row> {
    let comment = workspace.live(Entity::Comment, id)?;
    let fields = fields! { "body" => input.required("body")?, "editedAt" => workspace.now() };
    Ok(workspace.update(&comment, fields))
}
