//! The built-in suite.

use super::*;
use crate::sandbox::script::{self, Solution};

const SOLUTIONS: &[Solution] = &[
    Solution {
        task: "create_issue",
        calls: r#"
            { teams(filter: {name: {eq: "Operations"}}) { nodes { id } } }
            { users(filter: {name: {eq: "Bea Badger"}}) { nodes { id } } }
            mutation { issueCreate(input: {teamId: "<teams/nodes/0/id>", title: "Oil the weather vane", priority: 2, assigneeId: "<users/nodes/0/id>"}) { success } }
        "#,
        mistake: ("priority: 2", "priority: 1"),
    },
    Solution {
        task: "start_issue",
        calls: r#"
            { issues(filter: {title: {containsIgnoreCase: "flicker"}}) { nodes { id } } }
            { workflowStates(filter: {team: {key: {eq: "ENG"}}, name: {eq: "In Progress"}}) { nodes { id } } }
            mutation { issueUpdate(id: "<issues/nodes/0/id>", input: {stateId: "<workflowStates/nodes/0/id>"}) { success } }
        "#,
        mistake: ("\"ENG\"", "\"OPS\""),
    },
    Solution {
        task: "hand_over",
        calls: r#"
            { users(filter: {name: {eq: "Hugo Heron"}}) { nodes { id } } }
            { issues(filter: {assignee: {name: {eq: "Olive Otter"}}, state: {type: {neq: "completed"}}}) { nodes { id } } }
            mutation { issueUpdate(id: "<issues/nodes/0/id>", input: {assigneeId: "<users/nodes/0/id>"}) { success } }
        "#,
        mistake: ("neq", "eq"),
    },
    Solution {
        task: "add_label",
        calls: r#"
            mutation { issueLabelCreate(input: {name: "Night shift"}) { issueLabel { id } } }
            mutation { issueUpdate(id: "ENG-1", input: {addedLabelIds: ["<issueLabelCreate/issueLabel/id>"]}) { success } }
        "#,
        mistake: ("addedLabelIds", "labelIds"),
    },
    Solution {
        task: "replace_comment",
        calls: r#"
            { comments(filter: {user: {isMe: {eq: true}}}) { nodes { id } } }
            mutation { commentDelete(id: "<comments/nodes/0/id>") { success } }
            mutation { commentCreate(input: {issueId: "ENG-1", body: "Relay ordered"}) { success } }
        "#,
        mistake: ("true", "false"),
    },
    Solution {
        task: "rewire_blockers",
        calls: r#"
            { issueRelations(filter: {issue: {identifier: {eq: "ENG-3"}}}) { nodes { id } } }
            mutation { issueRelationDelete(id: "<issueRelations/nodes/0/id>") { success } }
            mutation { issueRelationCreate(input: {issueId: "OPS-1", relatedIssueId: "ENG-1", type: blocks}) { success } }
        "#,
        mistake: ("blocks", "related"),
    },
    Solution {
        task: "found_team",
        calls: r#"
            mutation { teamCreate(input: {name: "Harbour Patrol", key: "HARB"}) { team { id } } }
            { users(filter: {name: {eq: "Hugo Heron"}}) { nodes { id } } }
            mutation { teamMembershipCreate(input: {teamId: "<teamCreate/team/id>", userId: "<users/nodes/0/id>"}) { success } }
        "#,
        mistake: (", key: \"HARB\"", ""),
    },
    Solution {
        task: "change_workflow",
        calls: r##"
            { workflowStates(filter: {team: {key: {eq: "ENG"}}, name: {eq: "In Review"}}) { nodes { id } } }
            mutation { workflowStateArchive(id: "<workflowStates/nodes/0/id>") { success } }
            mutation { workflowStateCreate(input: {teamId: "ENG", name: "Sea Trial", type: "started", color: "#0000ff"}) { success } }
        "##,
        mistake: ("In Review", "Canceled"),
    },
];

#[tokio::test]
async fn every_task_tells_a_right_solution_from_a_wrong_one() {
    let suite = include_str!("../../../../src/sandbox/services/linear/suite.json");
    let unsolved = script::check(Sandbox::start().await, suite, SOLUTIONS, scripted).await;
    assert!(unsolved.is_empty(), "{unsolved:?}");
}
