use super::*;

const LINKS: &str = "issue_label_issue_association";

#[tokio::test]
async fn a_new_issue_takes_its_teams_next_number_and_default_state() {
    let (_sandbox, env) = start().await;
    let bug = id_of(&env, "issueLabels", "Bug").await;
    let input = format!(
        r#"teamId: "ENG", title: "Fix the bell", priority: 1, parentId: "ENG-1", dueDate: "2025-05-01", estimate: 2, labelIds: [{bug}]"#
    );
    let made = mutate(&env, &format!("issueCreate(input: {{{input}}}) {{ success lastSyncId issue {{ state {{ name }} parent {{ id }} }} }}")).await;
    assert_eq!(
        [&made["success"], &made["issue"]["state"]["name"]],
        [&json!(true), &json!("Backlog")]
    );
    let diff = env.diff().await;
    let row = diff.inserts("issues")[0];
    assert_eq!(
        [&row["identifier"], &row["priorityLabel"], &row["dueDate"]],
        ["ENG-5", "Urgent", "2025-05-01"]
    );
    assert_eq!(row["parentId"], made["issue"]["parent"]["id"]);
    assert_eq!(diff.inserts(LINKS)[0]["issue_id"], row["id"]);
    assert_eq!(diff.changed_columns("teams"), ["issueCount", "updatedAt"]);
    let batch = r#"issueBatchCreate(input: {issues: [{teamId: "OPS", title: "A"}, {teamId: "OPS", title: "B"}]}) { issues { identifier } }"#;
    assert_eq!(
        each(&mutate(&env, batch).await["issues"], "/identifier"),
        ["OPS-2", "OPS-3"]
    );
}

#[tokio::test]
async fn an_update_touches_only_the_columns_sent() {
    let (_sandbox, mut env) = start().await;
    let (done, weather) = (
        id_of(&env, "workflowStates", "Done").await,
        id_of(&env, "issueLabels", "Weather").await,
    );
    for (input, columns, added, removed) in [
        (format!("stateId: {done}"), "stateId updatedAt", 0, 0),
        (r#"teamId: "OPS""#.into(), "teamId updatedAt", 0, 0),
        (
            "priority: 4".into(),
            "priority priorityLabel updatedAt",
            0,
            0,
        ),
        (
            "assigneeId: null, description: null".into(),
            "assigneeId description updatedAt",
            0,
            0,
        ),
        (
            format!("addedLabelIds: [{weather}]"),
            "labelIds updatedAt",
            1,
            0,
        ),
        (
            format!("removedLabelIds: [{weather}]"),
            "labelIds updatedAt",
            0,
            1,
        ),
        (
            format!("labelIds: [{weather}, {weather}]"),
            "labelIds updatedAt",
            1,
            1,
        ),
    ] {
        env.restart_run().await;
        mutate(
            &env,
            &format!(r#"issueUpdate(id: "ENG-1", input: {{{input}}}) {{ success }}"#),
        )
        .await;
        let diff = env.diff().await;
        let changed = diff.changed_columns("issues").join(" ");
        assert_eq!(
            (
                &*changed,
                diff.inserts(LINKS).len(),
                diff.deletes(LINKS).len()
            ),
            (columns, added, removed),
            "{input}"
        );
    }
    env.restart_run().await;
    let query = r#"mutation($title: String, $who: String) { issueUpdate(id: "ENG-2", input: {title: $title, assigneeId: $who}) { success } }"#;
    send(&env, query, json!({"title": "Horn"}))
        .await
        .assert_status(200);
    assert_eq!(
        env.diff().await.changed_columns("issues"),
        ["title", "updatedAt"],
        "a variable without a value clears nothing"
    );
}

#[tokio::test]
async fn each_change_writes_its_own_columns() {
    let (_sandbox, mut env) = start().await;
    let first = async |list: &str| {
        field(&env, &format!("{{ {list} {{ nodes {{ id }} }} }}")).await["nodes"][0]["id"]
            .to_string()
    };
    let (comment, relation, member) = (
        first("comments").await,
        first("issueRelations").await,
        first("teamMemberships").await,
    );
    let (label, state) = (
        id_of(&env, "issueLabels", "Weather").await,
        id_of(&env, "workflowStates", "In Review").await,
    );
    #[rustfmt::skip]
    let cases = [
        (format!(r#"commentUpdate(id: {comment}, input: {{body: "New"}})"#), "comments", "body editedAt"),
        (format!("commentDelete(id: {comment})"), "comments", "archivedAt"),
        (format!(r#"issueAddLabel(id: "ENG-3", labelId: {label})"#), "issues", "labelIds"),
        (format!(r#"issueRemoveLabel(id: "ENG-3", labelId: {label})"#), "issues", "labelIds"),
        (format!(r#"issueLabelUpdate(id: {label}, input: {{name: "Sky"}})"#), "issue_labels", "name"),
        (format!("issueLabelDelete(id: {label})"), "issue_labels", "archivedAt"),
        (format!(r#"issueRelationUpdate(id: {relation}, input: {{type: "related"}})"#), "issue_relations", "type"),
        (format!("issueRelationDelete(id: {relation})"), "issue_relations", "archivedAt"),
        (format!("teamMembershipUpdate(id: {member}, input: {{owner: true}})"), "team_memberships", "owner"),
        (format!("teamMembershipDelete(id: {member})"), "team_memberships", "archivedAt"),
        (format!("workflowStateUpdate(id: {state}, input: {{position: 9}})"), "workflow_states", "position"),
        (format!("workflowStateArchive(id: {state})"), "workflow_states", "archivedAt"),
        (r#"teamUpdate(id: "OPS", input: {name: "Stores", key: "OPS"})"#.into(), "teams", "name"),
        (r#"issueBatchUpdate(ids: ["ENG-1", "ENG-2"], input: {estimate: 1})"#.into(), "issues", "estimate"),
        (r#"issueDelete(id: "ENG-4")"#.into(), "issues", "archivedAt trashed"),
    ];
    for (mutation, table, columns) in cases {
        env.restart_run().await;
        assert_eq!(
            mutate(&env, &format!("{mutation} {{ success }}")).await["success"],
            true
        );
        assert_eq!(
            env.diff().await.changed_columns(table).join(" "),
            format!("{columns} updatedAt"),
            "{mutation}"
        );
    }
}

#[tokio::test]
async fn comments_and_relations_name_their_issues() {
    let (_sandbox, env) = start().await;
    let root = mutate(
        &env,
        r#"commentCreate(input: {issueId: "OPS-1", body: "Ordered"}) { comment { id } }"#,
    )
    .await;
    let root = &root["comment"]["id"];
    let reply = format!(
        r#"commentCreate(input: {{parentId: {root}, body: "Thanks"}}) {{ comment {{ issue {{ identifier }} user {{ name }} }} }}"#
    );
    assert_eq!(
        mutate(&env, &reply).await["comment"],
        json!({"issue": {"identifier": "OPS-1"}, "user": {"name": "Agent"}})
    );
    assert_eq!(
        &mutate(&env, &format!("commentDelete(id: {root}) {{ entityId }}")).await["entityId"],
        root
    );
    mutate(&env, r#"issueRelationCreate(input: {issueId: "OPS-1", relatedIssueId: "ENG-1", type: blocks}) { success }"#).await;
    let diff = env.diff().await;
    let rows = diff.inserts("issue_relations");
    assert_eq!(rows.len(), 1);
    assert_eq!(
        [&rows[0]["issueTitle"], &rows[0]["relatedIssueTitle"]],
        ["Order lamp oil", "Lamp flickers at dusk"]
    );
}

#[tokio::test]
async fn the_empty_template_takes_teams_states_and_issues() {
    let sandbox = Sandbox::start().await;
    let env = sandbox.environment("linear_base").await;
    let create = r#"teamCreate(input: {name: "A harbour"}) { team { key members { nodes { isMe } } states { nodes { name type } } } }"#;
    let team = mutate(&env, create).await["team"].take();
    assert_eq!(
        [&team["key"], &team["members"]["nodes"]],
        [&json!("AHARB"), &json!([{"isMe": true}])]
    );
    assert_eq!(
        each(&team["states"]["nodes"], "/name").join(","),
        "Triage,Backlog,Todo,In Progress,In Review,Done,Canceled,Duplicate"
    );
    assert_eq!(
        each(&team["states"]["nodes"], "/type").join(" "),
        "triage backlog unstarted started started completed canceled canceled"
    );
    assert_eq!(mutate(&env, create).await["team"]["key"], "AHARB1");
    let state = r##"workflowStateCreate(input: {teamId: "AHARB", name: "Adrift", color: "#000000", type: "started"}) { workflowState { position } }"##;
    assert_eq!(mutate(&env, state).await["workflowState"]["position"], 8.0);
    let issue = r#"mutation { issueCreate(input: {teamId: "AHARB", title: "First"}) { issue { identifier state { name } } } }"#;
    let text = env.tool("graphql", json!({"query": issue})).await.unwrap();
    assert!(
        text.contains("AHARB-1") && text.contains("Backlog"),
        "{text}"
    );
    assert!(
        env.tool("graphql", json!({"query": r#"{ issue(id: "x") { id } }"#}))
            .await
            .is_err()
    );
}

#[tokio::test]
async fn a_failed_mutation_undoes_the_whole_request() {
    let (_sandbox, env) = start().await;
    let todo = id_of(&env, "workflowStates", "Todo").await;
    let occupied = format!("workflowStateArchive(id: {todo})");
    #[rustfmt::skip]
    let cases = [
        (r#"issueCreate(input: {teamId: "ENG", title: "A", labelIds: ["x"]})"#, "not found: IssueLabel"),
        (r#"issueCreate(input: {teamId: "x", title: "A"})"#, "not found: Team"),
        (r#"issueCreate(input: {teamId: "ENG"})"#, "title must not be empty"),
        (r#"issueUpdate(id: "ENG-1", input: {title: null})"#, "title must not be empty"),
        (r#"issueUpdate(id: "ENG-1", input: {priority: 5})"#, "from 0 to 4"),
        (r#"issueUpdate(id: "ENG-1", input: {dueDate: "soon"})"#, "YYYY-MM-DD"),
        (r#"issueUpdate(id: "ENG-1", input: {assigneeId: "x"})"#, "not found: User"),
        (r#"issueUpdate(id: "ENG-1", input: {stateId: "x"})"#, "not found: WorkflowState"),
        (r#"issueUpdate(id: "ENG-1", input: {projectId: "x"})"#, "no projects"),
        (r#"issueUpdate(id: "ENG-2", input: {parentId: "ENG-3"})"#, "its own ancestor"),
        (r#"commentCreate(input: {body: "A"})"#, "needs an issueId"),
        (r#"commentDelete(id: "x")"#, "not found: Comment"),
        (r#"issueRelationCreate(input: {issueId: "ENG-1", relatedIssueId: "ENG-1", type: blocks})"#, "to itself"),
        (r#"teamCreate(input: {name: "A", key: "eng"})"#, "another team"),
        (r#"teamMembershipCreate(input: {teamId: "ENG", userId: "me"})"#, "already a member"),
        (r#"workflowStateCreate(input: {teamId: "ENG", name: "A", color: "red", type: "odd"})"#, "type must be"),
        (&occupied, "still has issues"),
    ];
    for (mutation, reason) in cases {
        let query = format!(
            r#"mutation {{ first: issueLabelCreate(input: {{name: "A"}}) {{ success }} {mutation} {{ success }} }}"#
        );
        refused(&env, &query, 200, reason).await;
    }
    assert!(env.diff().await.is_empty());
}
