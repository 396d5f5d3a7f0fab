//! The states of a team's workflow.

use super::entity::Entity;
use super::error::{Error, Result};
use super::input::Input;
use super::workspace::Workspace;
use crate::sandbox::rows::{Row, fields};

const TYPES: [&str; 6] = [
    "triage",
    "backlog",
    "unstarted",
    "started",
    "completed",
    "canceled",
];

/// The name, type and colour of each state of a new team.
const USUAL: [(&str, &str, &str); 8] = [
    ("Triage", "triage", "#fc7840"),
    ("Backlog", "backlog", "#bec2c8"),
    ("Todo", "unstarted", "#e2e2e2"),
    ("In Progress", "started", "#f2c94c"),
    ("In Review", "started", "#0f783c"),
    ("Done", "completed", "#5e6ad2"),
    ("Canceled", "canceled", "#95a2b3"),
    ("Duplicate", "canceled", "#95a2b3"),
];

pub fn add_usual(workspace: &mut Workspace, team: &Row) -> Result<()> {
    for (position, (name, kind, color)) in USUAL.into_iter().enumerate() {
        let fields = fields! {
            "teamId" => team.str("id"),
            "name" => name,
            "type" => kind,
            "color" => color,
            "position" => position,
        };
        workspace.insert(Entity::State, None, fields)?;
    }
    Ok(())
}

/// Where a new issue starts: at position 1, or else in the first state.
pub fn default_of(workspace: &Workspace, team: &Row) -> Result<Option<Row>> {
    let mut states = workspace.related(Entity::Team, team, "states")?;
    states.sort_by(|a, b| position(a).total_cmp(&position(b)));
    Ok(states
        .iter()
        .find(|state| position(state) == 1.0)
        .or(states.first())
        .cloned())
}

pub fn create(workspace: &mut Workspace, input: Input) -> Result<Row> {
    let team = workspace.get(Entity::Team, input.required("teamId")?)?;
    if !TYPES.contains(&input.required("type")?) {
        return Err(Error::invalid(format!(
            "type must be one of {}",
            TYPES.join(", ")
        )));
    }
    let states = workspace.related(Entity::Team, &team, "states")?;
    let last = states
        .iter()
        .map(|state| position(state) + 1.0)
        .fold(0.0, f64::max);
    let mut fields = input.columns(&["name", "color", "type"], &["description"])?;
    fields.extend(fields! {
        "teamId" => team.str("id"),
        "position" => input.at("position").0.as_f64().unwrap_or(last),
    });
    workspace.insert(Entity::State, input.text("id"), fields)
}

pub fn update(workspace: &mut Workspace, id: &str, input: Input) -> Result<Row> {
    let state = workspace.live(Entity::State, id)?;
    Ok(workspace.update(
        &state,
        input.columns(&["name", "color", "position"], &["description"])?,
    ))
}

pub fn archive(workspace: &mut Workspace, id: &str) -> Result<Row> {
    let state = workspace.live(Entity::State, id)?;
    if let Some(issue) = workspace.related(Entity::State, &state, "issues")?.first() {
        return Err(Error::invalid(format!(
            "the state still has issues, such as {}",
            issue.str("identifier")
        )));
    }
    workspace.archive(Entity::State, id)
}

fn position(state: &Row) -> f64 {
    state.float("position").unwrap_or(0.0)
}
