//! The kinds of row, and how they link to each other.

use super::tables::{
    COMMENTS, ISSUE_LABELS, ISSUES, LABELS, MEMBERSHIPS, ORGANIZATIONS, RELATIONS, STATES, TEAMS,
    USERS,
};
use crate::sandbox::rows::Table;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entity {
    Organization,
    User,
    Team,
    Membership,
    State,
    Issue,
    Label,
    Comment,
    Relation,
}

/// The way from a row to others.
#[derive(Clone, Copy)]
pub enum Link {
    /// The row whose id is in this column of ours.
    One(Entity, &'static str),
    /// The rows that have our id in this column.
    Many(Entity, &'static str),
    /// The rows named in the second column of a table's rows that have our id in the first.
    Through(Entity, &'static Table, &'static str, &'static str),
    /// Every row.
    All(Entity),
    /// To something that has no table, such as a project.
    Nothing,
}

impl Entity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Organization => "Organization",
            Self::User => "User",
            Self::Team => "Team",
            Self::Membership => "TeamMembership",
            Self::State => "WorkflowState",
            Self::Issue => "Issue",
            Self::Label => "IssueLabel",
            Self::Comment => "Comment",
            Self::Relation => "IssueRelation",
        }
    }

    pub fn table(self) -> &'static Table {
        match self {
            Self::Organization => &ORGANIZATIONS,
            Self::User => &USERS,
            Self::Team => &TEAMS,
            Self::Membership => &MEMBERSHIPS,
            Self::State => &STATES,
            Self::Issue => &ISSUES,
            Self::Label => &LABELS,
            Self::Comment => &COMMENTS,
            Self::Relation => &RELATIONS,
        }
    }

    pub fn is_indexed(self, column: &str) -> bool {
        column == "id" || self.table().indexes.contains(&column)
    }

    /// What a field leads to, unless it is a column.
    pub fn link(self, field: &str) -> Option<Link> {
        use Entity::*;
        use Link::*;
        Some(match (self, field) {
            (_, "team") => One(Team, "teamId"),
            (_, "user") => One(User, "userId"),
            (_, "creator") => One(User, "creatorId"),
            (_, "issue") => One(Issue, "issueId"),
            (_, "parent") => One(self, "parentId"),
            (_, "children") => Many(self, "parentId"),
            (
                _,
                "project" | "projects" | "cycle" | "cycles" | "activeCycle" | "attachments"
                | "subscribers",
            ) => Nothing,
            (Organization, "users") => All(User),
            (Organization, "teams") => All(Team),
            (Organization, "labels") => All(Label),
            (User, "teams") => Through(Team, &MEMBERSHIPS, "userId", "teamId"),
            (User, "teamMemberships") => Many(Membership, "userId"),
            (User, "assignedIssues") => Many(Issue, "assigneeId"),
            (User, "createdIssues") => Many(Issue, "creatorId"),
            (Team, "states") => Many(State, "teamId"),
            (Team, "issues") => Many(Issue, "teamId"),
            (Team, "labels") => Many(Label, "teamId"),
            (Team, "members") => Through(User, &MEMBERSHIPS, "teamId", "userId"),
            (Team, "memberships") => Many(Membership, "teamId"),
            (State, "inheritedFrom") => Nothing,
            (State, "issues") => Many(Issue, "stateId"),
            (Issue, "state") => One(State, "stateId"),
            (Issue, "assignee") => One(User, "assigneeId"),
            (Issue, "labels") => Through(Label, &ISSUE_LABELS, "issue_id", "issue_label_id"),
            (Issue, "comments") => Many(Comment, "issueId"),
            (Issue, "relations") => Many(Relation, "issueId"),
            (Issue, "inverseRelations") => Many(Relation, "relatedIssueId"),
            (Label, "issues") => Through(Issue, &ISSUE_LABELS, "issue_label_id", "issue_id"),
            (Relation, "relatedIssue") => One(Issue, "relatedIssueId"),
            _ => return None,
        })
    }
}

impl Link {
    pub fn target(self) -> Option<Entity> {
        match self {
            Self::One(entity, _)
            | Self::Many(entity, _)
            | Self::Through(entity, ..)
            | Self::All(entity) => Some(entity),
            Self::Nothing => None,
        }
    }

    /// The way back to `origin`, if an index gives one.
    pub fn reversed(self, origin: Entity) -> Option<Self> {
        match self {
            Self::One(_, column) => origin
                .is_indexed(column)
                .then_some(Self::Many(origin, column)),
            Self::Many(_, column) => Some(Self::One(origin, column)),
            Self::Through(_, table, from, to) => Some(Self::Through(origin, table, to, from)),
            Self::All(_) | Self::Nothing => None,
        }
    }
}
