//! The fields of `Mutation`.

use serde_json::{Value, json};

use super::entity::Entity;
use super::error::{Error, Result};
use super::input::Input;
use super::resolver::Shape;
use super::workspace::Workspace;
use super::{comments, issues, labels, relations, states, teams};
use crate::sandbox::rows::Row;

const MAX_BATCH: usize = 50;
/// The steps that writing one row takes.
const WRITE_COST: usize = 500;

pub fn run(workspace: &mut Workspace, field: &str, arguments: Input) -> Result<Shape> {
    workspace.budget.spend(WRITE_COST)?;
    let (id, input) = (
        arguments.text("id").unwrap_or_default(),
        arguments.at("input"),
    );
    let label = |change: &str| json!({change: [arguments.at("labelId").0]});
    let (entity, row) = match field {
        "issueCreate" => (Entity::Issue, issues::create(workspace, input)),
        "issueUpdate" => (Entity::Issue, issues::update(workspace, id, input)),
        "issueBatchCreate" => {
            return batch(workspace, input.list("issues"), |workspace, issue| {
                issues::create(workspace, Input(issue))
            });
        }
        "issueBatchUpdate" => {
            return batch(workspace, arguments.list("ids"), |workspace, id| {
                issues::update(workspace, id.as_str().unwrap_or_default(), input)
            });
        }
        "issueAddLabel" => (
            Entity::Issue,
            issues::update(workspace, id, Input(&label("addedLabelIds"))),
        ),
        "issueRemoveLabel" => (
            Entity::Issue,
            issues::update(workspace, id, Input(&label("removedLabelIds"))),
        ),
        "issueArchive" => (
            Entity::Issue,
            issues::archive(workspace, id, arguments.flag("trash") == Some(true)),
        ),
        "issueDelete" => (Entity::Issue, issues::archive(workspace, id, true)),
        "issueUnarchive" => (Entity::Issue, issues::unarchive(workspace, id)),
        "commentCreate" => (Entity::Comment, comments::create(workspace, input)),
        "commentUpdate" => (Entity::Comment, comments::update(workspace, id, input)),
        "commentDelete" => (Entity::Comment, workspace.archive(Entity::Comment, id)),
        "issueLabelCreate" => (Entity::Label, labels::create(workspace, input)),
        "issueLabelUpdate" => (Entity::Label, labels::update(workspace, id, input)),
        "issueLabelDelete" => (Entity::Label, workspace.archive(Entity::Label, id)),
        "issueRelationCreate" => (Entity::Relation, relations::create(workspace, input)),
        "issueRelationUpdate" => (Entity::Relation, relations::update(workspace, id, input)),
        "issueRelationDelete" => (Entity::Relation, workspace.archive(Entity::Relation, id)),
        "teamCreate" => (Entity::Team, teams::create(workspace, input)),
        "teamUpdate" => (Entity::Team, teams::update(workspace, id, input)),
        "teamMembershipCreate" => (Entity::Membership, teams::add_member(workspace, input)),
        "teamMembershipUpdate" => (
            Entity::Membership,
            teams::update_member(workspace, id, input),
        ),
        "teamMembershipDelete" => (
            Entity::Membership,
            workspace.archive(Entity::Membership, id),
        ),
        "workflowStateCreate" => (Entity::State, states::create(workspace, input)),
        "workflowStateUpdate" => (Entity::State, states::update(workspace, id, input)),
        "workflowStateArchive" => (Entity::State, states::archive(workspace, id)),
        _ => return Err(Error::invalid(format!("{field} is no mutation"))),
    };
    Ok(Shape::Payload(entity, vec![row?]))
}

fn batch(
    workspace: &mut Workspace,
    items: &[Value],
    write: impl Fn(&mut Workspace, &Value) -> Result<Row>,
) -> Result<Shape> {
    if items.len() > MAX_BATCH {
        return Err(Error::invalid(format!(
            "a batch may have at most {MAX_BATCH} issues"
        )));
    }
    workspace.budget.spend(WRITE_COST * items.len())?;
    let issues = items.iter().map(|item| write(workspace, item));
    Ok(Shape::Payload(
        Entity::Issue,
        issues.collect::<Result<_>>()?,
    ))
}
