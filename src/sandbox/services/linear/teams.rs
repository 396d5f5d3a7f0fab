//! Writing teams and their memberships.

use super::entity::Entity;
use super::error::{Error, Result};
use super::input::Input;
use super::states;
use super::workspace::Workspace;
use crate::sandbox::rows::{Fields, Row, fields};

const KEY_LETTERS: usize = 5;

pub fn create(workspace: &mut Workspace, input: Input) -> Result<Row> {
    let name = input.required("name")?;
    // Here a null asks for the default.
    let mut sent = input.0.clone();
    if let Some(fields) = sent.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    let mut fields = columns(workspace, Input(&sent), None)?;
    if input.text("key").is_none() {
        fields.set("key", free_key(workspace, name)?);
    }
    fields
        .extend(fields! { "displayName" => name, "organizationId" => workspace.organization_id() });
    let team = workspace.insert(Entity::Team, input.text("id"), fields)?;
    let membership =
        fields! { "teamId" => team.str("id"), "userId" => workspace.user, "owner" => true };
    workspace.insert(Entity::Membership, None, membership)?;
    states::add_usual(workspace, &team)?;
    Ok(team)
}

pub fn update(workspace: &mut Workspace, id: &str, input: Input) -> Result<Row> {
    let team = workspace.get(Entity::Team, id)?;
    let fields = columns(workspace, input, Some(&team))?;
    Ok(workspace.update(&team, fields))
}

pub fn add_member(workspace: &mut Workspace, input: Input) -> Result<Row> {
    let team = workspace.get(Entity::Team, input.required("teamId")?)?;
    let user = workspace.get(Entity::User, input.required("userId")?)?;
    let memberships = workspace.related(Entity::User, &user, "teamMemberships")?;
    if memberships
        .iter()
        .any(|membership| membership.str("teamId") == team.str("id"))
    {
        return Err(Error::invalid("the user is already a member of the team"));
    }
    let mut fields = fields! { "teamId" => team.str("id"), "userId" => user.str("id") };
    fields.set_some("owner", input.flag("owner"));
    fields.set_some("sortOrder", input.at("sortOrder").0.as_f64());
    workspace.insert(Entity::Membership, input.text("id"), fields)
}

pub fn update_member(workspace: &mut Workspace, id: &str, input: Input) -> Result<Row> {
    let membership = workspace.live(Entity::Membership, id)?;
    Ok(workspace.update(&membership, input.columns(&["owner", "sortOrder"], &[])?))
}

fn columns(workspace: &Workspace, input: Input, team: Option<&Row>) -> Result<Fields> {
    let mandatory = [
        "name",
        "key",
        "private",
        "timezone",
        "cyclesEnabled",
        "triageEnabled",
        "issueEstimationType",
    ];
    let mut fields = input.columns(&mandatory, &["description", "color", "icon"])?;
    if let Some(key) = input.text("key").map(str::to_uppercase) {
        if team.is_none_or(|team| team.str("key") != key) && is_taken(workspace, &key)? {
            return Err(Error::invalid(format!("another team has the key {key}")));
        }
        fields.set("key", key);
    }
    Ok(fields)
}

fn is_taken(workspace: &Workspace, key: &str) -> Result<bool> {
    Ok(!workspace.find(Entity::Team, "key", key)?.is_empty())
}

/// The name's first letters, with a number after them if need be.
fn free_key(workspace: &Workspace, name: &str) -> Result<String> {
    let letters: String = name
        .chars()
        .filter(|c| c.is_alphabetic())
        .take(KEY_LETTERS)
        .collect();
    let stem = if letters.is_empty() {
        "TEAM".to_owned()
    } else {
        letters.to_uppercase()
    };
    let (mut key, mut number) = (stem.clone(), 0);
    while is_taken(workspace, &key)? {
        number += 1;
        key = format!("{stem}{number}");
    }
    Ok(key)
}
