//! Writing issues. An update touches only the columns that were sent.

use indexmap::IndexSet;
use serde_json::Value;

use super::entity::Entity;
use super::error::{Error, Result};
use super::input::Input;
use super::states;
use super::tables::{ISSUE_LABELS, ISSUES};
use super::workspace::Workspace;
use crate::sandbox::rows::{Cell, Fields, Row, Type, fields};

pub const PRIORITIES: [&str; 5] = ["No priority", "Urgent", "High", "Medium", "Low"];
const MAX_SLUG_WORDS: usize = 8;
/// The steps that looking up and linking one label takes.
const LABEL_COST: usize = 30;

pub fn create(workspace: &mut Workspace, input: Input) -> Result<Row> {
    let team = workspace.get(Entity::Team, input.required("teamId")?)?;
    let slug = slug(input.required("title")?);
    let id = workspace.new_id(Entity::Issue, input.text("id"))?;
    let mut fields = columns(workspace, input, None)?;
    if input.text("stateId").is_none() {
        fields.set(
            "stateId",
            states::default_of(workspace, &team)?.map(|state| state.cell("id").clone()),
        );
    }
    let (number, identifier) = next_identifier(workspace, &team);
    workspace.update(&team, fields! { "issueCount" => number });
    let organization = workspace.organization();
    let url_key = organization
        .as_ref()
        .map_or("workspace", |organization| organization.str("urlKey"));
    fields.extend(fields! {
        "number" => number, "identifier" => &identifier, "creatorId" => workspace.user,
        "branchName" => format!("{}-{slug}", identifier.to_lowercase()),
        "url" => format!("https://linear.app/{url_key}/issue/{identifier}/{slug}"),
    });
    fields.set_some("labelIds", relabel(workspace, &id, input)?);
    workspace.insert(Entity::Issue, Some(&id), fields)
}

pub fn update(workspace: &mut Workspace, id: &str, input: Input) -> Result<Row> {
    let issue = workspace.get(Entity::Issue, id)?;
    input.columns(&["teamId", "stateId"], &[])?;
    let mut fields = columns(workspace, input, Some(&issue))?;
    fields.set_some("labelIds", relabel(workspace, issue.str("id"), input)?);
    Ok(workspace.update(&issue, fields))
}

pub fn archive(workspace: &mut Workspace, id: &str, trash: bool) -> Result<Row> {
    let issue = workspace.get(Entity::Issue, id)?;
    let mut fields = fields! {
        "archivedAt" => issue.timestamp("archivedAt").unwrap_or_else(|| workspace.now()),
    };
    fields.set_some("trashed", trash.then_some(true));
    Ok(workspace.update(&issue, fields))
}

pub fn unarchive(workspace: &mut Workspace, id: &str) -> Result<Row> {
    let issue = workspace.get(Entity::Issue, id)?;
    let mut fields = fields! { "archivedAt" => Cell::Null };
    fields.set_some("trashed", issue.flag("trashed").then_some(false));
    Ok(workspace.update(&issue, fields))
}

fn columns(workspace: &Workspace, input: Input, issue: Option<&Row>) -> Result<Fields> {
    let mut fields = input.columns(
        &["title"],
        &["description", "estimate", "sortOrder", "trashed"],
    )?;
    input.link(workspace, Entity::Team, "teamId", &mut fields)?;
    input.link(workspace, Entity::User, "assigneeId", &mut fields)?;
    if let Some(state) = input.link(workspace, Entity::State, "stateId", &mut fields)? {
        workspace.live(Entity::State, state.str("id"))?;
    }
    if let Some((parent, issue)) = input
        .link(workspace, Entity::Issue, "parentId", &mut fields)?
        .zip(issue)
    {
        workspace.check_parent(Entity::Issue, issue, &parent)?;
    }
    if let Some(name) = ["projectId", "cycleId"]
        .into_iter()
        .find(|name| input.text(name).is_some())
    {
        return Err(Error::invalid(format!(
            "{name} refers to nothing: this workspace has no projects or cycles"
        )));
    }
    if input.has("priority") {
        let priority = input.at("priority").0.as_i64().unwrap_or(0);
        let label = usize::try_from(priority)
            .ok()
            .and_then(|priority| PRIORITIES.get(priority));
        let label = label.ok_or_else(|| Error::invalid("priority must be from 0 to 4"))?;
        fields.extend(fields! { "priority" => priority, "priorityLabel" => *label });
    }
    if input.has("dueDate") {
        let date = Cell::from(input.at("dueDate").0).into_type(Type::Date);
        fields.set(
            "dueDate",
            date.ok_or_else(|| Error::invalid("dueDate must be a date, as YYYY-MM-DD"))?,
        );
    }
    Ok(fields)
}

/// A seed may hold issues numbered above its team's count. Their numbers are passed over.
fn next_identifier(workspace: &Workspace, team: &Row) -> (i64, String) {
    let mut number = team.integer("issueCount").unwrap_or(0);
    loop {
        number = number.wrapping_add(1);
        let identifier = format!("{}-{number}", team.str("key"));
        if workspace
            .tx
            .find(&ISSUES, "identifier", &identifier)
            .is_empty()
        {
            return (number, identifier);
        }
    }
}

/// Writes the link rows, and gives the new `labelIds`, if the input names labels at all.
fn relabel(workspace: &mut Workspace, issue: &str, input: Input) -> Result<Option<Value>> {
    if !["labelIds", "addedLabelIds", "removedLabelIds"]
        .iter()
        .any(|name| input.has(name))
    {
        return Ok(None);
    }
    let ids = |name| input.list(name).iter().filter_map(Value::as_str);
    let links = workspace.tx.find(&ISSUE_LABELS, "issue_id", issue);
    let had: IndexSet<_> = links
        .iter()
        .map(|link| link.str("issue_label_id"))
        .collect();
    let mut wanted = if input.has("labelIds") {
        ids("labelIds").collect()
    } else {
        had.clone()
    };
    wanted.extend(ids("addedLabelIds"));
    workspace
        .budget
        .spend((had.len() + wanted.len() + ids("removedLabelIds").count()) * LABEL_COST)?;
    for label in ids("removedLabelIds") {
        workspace.get(Entity::Label, label)?;
        wanted.shift_remove(label);
    }
    for link in links
        .iter()
        .filter(|link| !wanted.contains(link.str("issue_label_id")))
    {
        workspace.tx.delete(link);
    }
    for label in wanted.difference(&had) {
        workspace.live(Entity::Label, label)?;
        workspace.tx.insert(
            &ISSUE_LABELS,
            fields! { "issue_id" => issue, "issue_label_id" => *label },
        );
    }
    Ok(Some(wanted.into_iter().collect()))
}

fn slug(title: &str) -> String {
    let words = title
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    words
        .take(MAX_SLUG_WORDS)
        .collect::<Vec<_>>()
        .join("-")
        .to_lowercase()
}
