//! The tables, whose names and columns assertions rely on.

use std::collections::HashSet;
use std::sync::Arc;

use chrono::{DateTime, Utc};

use crate::sandbox::rows::{Cell, Column, Fields, Table, Type, fields};
use crate::sandbox::service::Seed;

pub const ALL: &[&Table] = &[
    &ORGANIZATIONS,
    &USERS,
    &TEAMS,
    &MEMBERSHIPS,
    &STATES,
    &ISSUES,
    &LABELS,
    &ISSUE_LABELS,
    &COMMENTS,
    &RELATIONS,
    &CLOCK,
];

const ID: Column = Column::text("id");
const CREATED: Column = Column::timestamp("createdAt");
const UPDATED: Column = Column::timestamp("updatedAt");
const ARCHIVED: Column = Column::timestamp("archivedAt");

pub static ORGANIZATIONS: Table = Table::new(
    "organizations",
    &["id"],
    &[
        ID,
        Column::text("name"),
        Column::text("urlKey"),
        CREATED,
        UPDATED,
        ARCHIVED,
    ],
);

pub static USERS: Table = Table::new(
    "users",
    &["id"],
    &[
        ID,
        Column::text("email"),
        Column::text("name"),
        Column::text("displayName"),
        Column::text("organizationId"),
        Column::boolean("active").default("true"),
        Column::boolean("admin").default("false"),
        Column::boolean("app").default("false"),
        Column::boolean("guest").default("false"),
        Column::boolean("isAssignable").default("true"),
        Column::boolean("isMentionable").default("true"),
        Column::timestamp("lastSeen"),
        Column::timestamp("statusUntilAt"),
        Column::text("timezone"),
        CREATED,
        UPDATED,
        ARCHIVED,
    ],
)
.indexed(&["email", "name", "displayName"]);

pub static TEAMS: Table = Table::new(
    "teams",
    &["id"],
    &[
        ID,
        Column::text("name"),
        Column::text("key"),
        Column::text("displayName"),
        Column::text("organizationId"),
        Column::text("description"),
        Column::text("color"),
        Column::text("icon"),
        Column::boolean("private").default("false"),
        Column::text("timezone").default("America/Los_Angeles"),
        Column::integer("issueCount").default("0"),
        Column::boolean("cyclesEnabled").default("false"),
        Column::boolean("triageEnabled").default("false"),
        Column::text("issueEstimationType").default("notUsed"),
        CREATED,
        UPDATED,
        ARCHIVED,
    ],
)
.indexed(&["key", "name"]);

pub static MEMBERSHIPS: Table = Table::new(
    "team_memberships",
    &["id"],
    &[
        ID,
        Column::text("userId"),
        Column::text("teamId"),
        Column::boolean("owner").default("false"),
        Column::float("sortOrder").default("0"),
        CREATED,
        UPDATED,
        ARCHIVED,
    ],
)
.indexed(&["userId", "teamId"]);

pub static STATES: Table = Table::new(
    "workflow_states",
    &["id"],
    &[
        ID,
        Column::text("teamId"),
        Column::text("name"),
        Column::text("color"),
        Column::text("description"),
        Column::float("position").default("0"),
        Column::text("type"),
        CREATED,
        UPDATED,
        ARCHIVED,
    ],
)
.indexed(&["teamId", "name"]);

pub static ISSUES: Table = Table::new(
    "issues",
    &["id"],
    &[
        ID,
        Column::text("identifier"),
        Column::float("number"),
        Column::text("title"),
        Column::text("description"),
        Column::text("teamId"),
        Column::text("stateId"),
        Column::text("assigneeId"),
        Column::text("creatorId"),
        Column::text("parentId"),
        Column::text("projectId"),
        Column::text("cycleId"),
        Column::float("priority").default("0"),
        Column::text("priorityLabel").default("No priority"),
        Column::float("estimate"),
        Column::date("dueDate"),
        Column::json("labelIds").default("[]"),
        Column::float("sortOrder").default("0"),
        Column::float("boardOrder").default("0"),
        Column::float("prioritySortOrder").default("0"),
        Column::integer("customerTicketCount").default("0"),
        Column::text("branchName"),
        Column::text("url"),
        Column::json("previousIdentifiers").default("[]"),
        Column::json("reactionData").default("{}"),
        Column::boolean("trashed"),
        Column::timestamp("startedAt"),
        Column::timestamp("startedTriageAt"),
        Column::timestamp("triagedAt"),
        Column::timestamp("completedAt"),
        Column::timestamp("canceledAt"),
        Column::timestamp("autoArchivedAt"),
        Column::timestamp("autoClosedAt"),
        Column::timestamp("slaStartedAt"),
        Column::timestamp("slaBreachesAt"),
        CREATED,
        UPDATED,
        ARCHIVED,
    ],
)
.indexed(&[
    "identifier",
    "title",
    "teamId",
    "stateId",
    "assigneeId",
    "creatorId",
    "parentId",
]);

pub static LABELS: Table = Table::new(
    "issue_labels",
    &["id"],
    &[
        ID,
        Column::text("name"),
        Column::text("color"),
        Column::text("description"),
        Column::text("organizationId"),
        Column::text("teamId"),
        Column::text("parentId"),
        Column::text("creatorId"),
        Column::boolean("isGroup").default("false"),
        Column::timestamp("retiredAt"),
        Column::timestamp("lastAppliedAt"),
        CREATED,
        UPDATED,
        ARCHIVED,
    ],
)
.indexed(&["name", "teamId", "parentId"]);

pub static ISSUE_LABELS: Table = Table::new(
    "issue_label_issue_association",
    &["issue_id", "issue_label_id"],
    &[Column::text("issue_id"), Column::text("issue_label_id")],
)
.indexed(&["issue_id", "issue_label_id"]);

pub static COMMENTS: Table = Table::new(
    "comments",
    &["id"],
    &[
        ID,
        Column::text("issueId"),
        Column::text("userId"),
        Column::text("parentId"),
        Column::text("body"),
        Column::text("bodyData"),
        Column::json("reactionData").default("{}"),
        Column::text("url"),
        Column::timestamp("editedAt"),
        CREATED,
        UPDATED,
        ARCHIVED,
    ],
)
.indexed(&["issueId", "userId", "parentId"]);

pub static RELATIONS: Table = Table::new(
    "issue_relations",
    &["id"],
    &[
        ID,
        Column::text("issueId"),
        Column::text("relatedIssueId"),
        Column::text("type"),
        Column::text("issueTitle"),
        Column::text("relatedIssueTitle"),
        CREATED,
        UPDATED,
        ARCHIVED,
    ],
)
.indexed(&["issueId", "relatedIssueId"]);

/// One row, with the seed's latest `createdAt`, after which all new rows are dated.
pub static CLOCK: Table = Table::new("_clock", &["id"], &[ID, CREATED]).hidden();

/// Puts rows in the order of `createdAt` and id, so that a list can stop when its page is full.
/// Only the first user, who acts by default, keeps their place.
pub fn prepare(seed: &mut Seed) -> Result<(), String> {
    if seed.tables.values().all(Vec::is_empty) {
        add_first_user(seed);
    }
    let mut latest = None;
    for table in ALL.iter().filter(|table| table.key == ["id"]) {
        let rows = seed.rows(table.name);
        latest = rows.iter().map(created).fold(latest, Option::max);
        // A faulty row is reported by its position, which must then be the one in the file.
        let mut ids = HashSet::new();
        if rows
            .iter()
            .all(|row| is_sound(table, row) && ids.insert(id(row)))
        {
            let fixed = usize::from(table.name == USERS.name).min(rows.len());
            rows[fixed..].sort_by_cached_key(|row| (created(row), id(row)));
        }
    }
    *seed.rows(CLOCK.name) = vec![fields! { "id" => "seed", "createdAt" => latest }];
    Ok(())
}

fn is_sound(table: &Table, row: &Fields) -> bool {
    let fits = |column: &Column| {
        row.get(column.name)
            .is_none_or(|cell| cell.clone().into_type(column.kind).is_some())
    };
    id(row).is_some() && table.columns.iter().all(fits)
}

fn id(row: &Fields) -> Option<Arc<str>> {
    match row.get("id")?.clone().into_type(Type::Text)? {
        Cell::Text(id) => Some(id),
        _ => None,
    }
}

fn created(row: &Fields) -> Option<DateTime<Utc>> {
    match row.get("createdAt")?.clone().into_type(Type::Timestamp)? {
        Cell::Timestamp(time) => Some(time),
        _ => None,
    }
}

/// No mutation makes a workspace or a user, so an empty template comes with one of each.
fn add_first_user(seed: &mut Seed) {
    let (organization, made) = (
        "00000000-0000-4000-8000-000000000001",
        "2025-01-01T00:00:00",
    );
    seed.rows(ORGANIZATIONS.name).push(fields! {
        "id" => organization,
        "name" => "Workspace",
        "urlKey" => "workspace",
        "createdAt" => made,
        "updatedAt" => made,
    });
    seed.rows(USERS.name).push(fields! {
        "id" => "00000000-0000-4000-8000-000000000002",
        "email" => "agent@example.com",
        "name" => "Agent",
        "displayName" => "agent",
        "organizationId" => organization,
        "admin" => true,
        "createdAt" => made,
        "updatedAt" => made,
    });
}
