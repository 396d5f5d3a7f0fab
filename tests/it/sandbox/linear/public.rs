//! The published Linear tasks.

use super::*;
use crate::sandbox::replica::public_suite;
use crate::sandbox::script::{self, Solution};

const SOLUTIONS: &[Solution] = &[
    Solution {
        task: "test_3",
        calls: r#"
            { issues(filter: {identifier: {eq: "ENG-2"}}) { nodes { id } } }
            { users(filter: {name: {eq: "John Doe"}}) { nodes { id } } }
            mutation { issueUpdate(id: "<issues/nodes/0/id>", input: {assigneeId: "<users/nodes/0/id>"}) { success } }
        "#,
        mistake: ("assigneeId:", "priority: 1, assigneeId:"),
    },
    Solution {
        task: "test_6",
        calls: r#"
            mutation { issueUpdate(id: "ENG-1", input: {priority: 1}) { success } }
        "#,
        mistake: ("priority: 1", "priority: 2"),
    },
    Solution {
        task: "test_13",
        calls: r#"
            { issueLabels(filter: {name: {eq: "UX"}}) { nodes { id } } }
            { issues(filter: {title: {containsIgnoreCase: "onboarding dashboard"}}) { nodes { id } } }
            mutation { issueUpdate(id: "<issues/nodes/0/id>", input: {addedLabelIds: ["<issueLabels/nodes/0/id>"]}) { success } }
        "#,
        mistake: ("\"UX\"", "\"RL\""),
    },
    Solution {
        task: "test_21",
        calls: r#"
            { comments(filter: {issue: {identifier: {eq: "ENG-1"}}}) { nodes { id } } }
            mutation { commentDelete(id: "<comments/nodes/0/id>") { success } }
        "#,
        mistake: ("ENG-1", "ENG-3"),
    },
    Solution {
        task: "test_25",
        calls: r#"
            { issueLabels(filter: {name: {eq: "UX"}}) { nodes { id } } }
            mutation { issueLabelUpdate(id: "<issueLabels/nodes/0/id>", input: {name: "User Experience"}) { success } }
        "#,
        mistake: ("Experience", "experience"),
    },
    Solution {
        task: "test_28",
        calls: r#"
            { workflowStates(filter: {team: {key: {eq: "ENG"}}, name: {eq: "Duplicate"}}) { nodes { id } } }
            mutation { workflowStateArchive(id: "<workflowStates/nodes/0/id>") { success } }
        "#,
        mistake: ("Duplicate", "Canceled"),
    },
    Solution {
        task: "test_30",
        calls: r#"
            { teams(filter: {name: {eq: "Product"}}) { nodes { id } } }
            { users(filter: {name: {startsWith: "Artem"}}) { nodes { id } } }
            mutation { teamMembershipCreate(input: {teamId: "<teams/nodes/0/id>", userId: "<users/nodes/0/id>"}) { success } }
        "#,
        mistake: ("Product", "Growth"),
    },
    Solution {
        task: "test_31",
        calls: r#"
            mutation { commentUpdate(id: "e6a0f6c4-4d0e-4f4c-9a54-444444444444", input: {body: "See smith.langchain.com"}) { success } }
        "#,
        mistake: ("smith.", "www."),
    },
    Solution {
        task: "test_41",
        calls: r##"
            mutation { teamCreate(input: {name: "Fermentation Guild"}) { team { id } } }
            mutation { workflowStateCreate(input: {teamId: "<teamCreate/team/id>", name: "Fermenting", color: "#8B4513", type: "started"}) { success } }
            mutation { issueLabelCreate(input: {name: "time-critical"}) { issueLabel { id } } }
            { users(filter: {name: {startsWith: "Kenji"}}) { nodes { id } } }
            mutation { issueCreate(input: {teamId: "<teamCreate/team/id>", title: "miso base", assigneeId: "<users/nodes/0/id>", labelIds: ["<issueLabelCreate/issueLabel/id>"]}) { success } }
            mutation { issueCreate(input: {teamId: "<teamCreate/team/id>", title: "koji spores"}) { success } }
            mutation { issueRelationCreate(input: {issueId: "FERME-2", relatedIssueId: "FERME-1", type: blocks}) { success } }
            mutation { commentCreate(input: {issueId: "FERME-1", body: "CULTURE_READY_CHECK"}) { success } }
        "##,
        mistake: (
            "\"FERME-2\", relatedIssueId: \"FERME-1\"",
            "\"FERME-1\", relatedIssueId: \"FERME-2\"",
        ),
    },
    Solution {
        task: "test_50",
        calls: r#"
            { issueRelations(filter: {issue: {identifier: {eq: "ARCH-2"}}, relatedIssue: {identifier: {eq: "ARCH-1"}}}) { nodes { id } } }
            mutation { issueRelationDelete(id: "<issueRelations/nodes/0/id>") { success } }
            { users(filter: {name: {startsWith: "Søren"}}) { nodes { id } } }
            mutation { issueCreate(input: {teamId: "ARCH", title: "Final Site Report", assigneeId: "<users/nodes/0/id>"}) { issue { id } } }
            mutation { issueRelationCreate(input: {issueId: "ARCH-1", relatedIssueId: "<issueCreate/issue/id>", type: blocks}) { success } }
            mutation { issueRelationCreate(input: {issueId: "ARCH-2", relatedIssueId: "<issueCreate/issue/id>", type: blocks}) { success } }
            { users(filter: {name: {startsWith: "Ximena"}}) { nodes { id } } }
            { workflowStates(filter: {team: {key: {eq: "ARCH"}}, name: {eq: "In Progress"}}) { nodes { id } } }
            mutation { issueUpdate(id: "ARCH-1", input: {assigneeId: "<users/nodes/0/id>", stateId: "<workflowStates/nodes/0/id>"}) { success } }
            { users(filter: {name: {endsWith: "Okonkwo"}}) { nodes { id } } }
            mutation { issueUpdate(id: "ARCH-2", input: {assigneeId: "<users/nodes/0/id>"}) { success } }
            mutation { commentCreate(input: {issueId: "ARCH-2", body: "WORKFLOW_FIX: Deadlock resolved"}) { success } }
        "#,
        mistake: (
            "\"ARCH-2\"}}, relatedIssue: {identifier: {eq: \"ARCH-1\"",
            "\"ARCH-1\"}}, relatedIssue: {identifier: {eq: \"ARCH-2\"",
        ),
    },
];

#[tokio::test]
#[ignore = "needs AGENT_DIFF_DATA"]
async fn every_named_operation_solves_a_task() {
    let suite = public_suite("linear_bench.json");
    script::check(Sandbox::public().await, &suite, SOLUTIONS, scripted).await;
}
