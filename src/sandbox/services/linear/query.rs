//! The fields of `Query`.

use std::collections::HashSet;

use serde_json::json;

use super::connection::{Connection, Page};
use super::entity::{Entity, Link};
use super::error::{Error, Result};
use super::filter::Filter;
use super::input::Input;
use super::issues::PRIORITIES;
use super::resolver::{Shape, optional, page};
use super::tables::ISSUES;
use super::workspace::Workspace;

const MAX_WORDS: usize = 32;

pub fn run(workspace: &Workspace, field: &str, arguments: Input) -> Result<Shape> {
    let singular = field.strip_suffix('s');
    let entity = match singular.unwrap_or(field) {
        "viewer" => {
            return Ok(Shape::Row(
                Entity::User,
                workspace.get(Entity::User, workspace.user)?,
            ));
        }
        "organization" => return Ok(optional(Entity::Organization, workspace.organization())),
        "searchIssue" => return search(workspace, arguments.text("term"), arguments),
        "issueSearch" => return search(workspace, arguments.text("query"), arguments),
        "issuePriorityValue" => {
            let values = (0..)
                .zip(PRIORITIES)
                .map(|(priority, label)| json!({"priority": priority, "label": label}));
            return Ok(Shape::List(values.map(Shape::Plain).collect()));
        }
        "issue" => Entity::Issue,
        "team" => Entity::Team,
        "user" => Entity::User,
        "workflowState" => Entity::State,
        "issueLabel" => Entity::Label,
        "comment" => Entity::Comment,
        "issueRelation" => Entity::Relation,
        "teamMembership" => Entity::Membership,
        // Projects and cycles.
        _ => return Ok(Shape::Page(Entity::Issue, Page::default(), None)),
    };
    match singular {
        Some(_) => page(workspace, entity, arguments, None),
        None => Ok(Shape::Row(
            entity,
            workspace.get(entity, arguments.required("id")?)?,
        )),
    }
}

fn search(workspace: &Workspace, term: Option<&str>, arguments: Input) -> Result<Shape> {
    let words: Vec<_> = term
        .unwrap_or_default()
        .split_whitespace()
        .map(|word| word.trim_matches('"'))
        .collect();
    if words.len() > MAX_WORDS {
        return Err(Error::invalid(format!(
            "a search may have at most {MAX_WORDS} words"
        )));
    }
    let mut parts = vec![Filter::parse(
        workspace,
        Entity::Issue,
        arguments.at("filter").0,
    )?];
    if let Some(team) = arguments.text("teamId") {
        let team = workspace.get(Entity::Team, team)?;
        parts.push(Filter::parse(
            workspace,
            Entity::Issue,
            &json!({"team": {"id": {"eq": team.str("id")}}}),
        )?);
    }
    for word in words {
        let has_word = json!({"containsIgnoreCase": word});
        let mut places = vec![Filter::content(
            &["identifier", "title", "description"],
            &has_word,
        )?];
        if arguments.flag("includeComments") == Some(true) {
            let in_comment = Box::new(Filter::content(&["body"], &has_word)?);
            places.push(Filter::Some(
                Link::Many(Entity::Comment, "issueId"),
                in_comment,
            ));
        }
        parts.push(Filter::Any(places));
    }
    let filter = Filter::All(parts);
    let connection = Connection {
        entity: Entity::Issue,
        arguments,
    };
    let candidates = filter.candidates(workspace, Entity::Issue)?;
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    for issue in candidates.unwrap_or_else(|| workspace.tx.scan(&ISSUES).collect()) {
        if filter.passes(workspace, &issue)?
            && connection.shows(&issue)
            && seen.insert(issue.str("id").to_owned())
        {
            found.push(issue);
        }
    }
    Ok(Shape::Page(
        Entity::Issue,
        connection.page(workspace, Some(found))?,
        Some(seen.len()),
    ))
}
