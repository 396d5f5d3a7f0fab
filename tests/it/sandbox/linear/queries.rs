use super::*;

async fn issues(env: &Environment, arguments: &str) -> String {
    let list = field(
        env,
        &format!("{{ issues({arguments}) {{ nodes {{ identifier }} }} }}"),
    )
    .await;
    each(&list["nodes"], "/identifier").join(" ")
}

#[tokio::test]
async fn variables_aliases_fragments_and_links_work() {
    let (_sandbox, env) = start().await;
    let query = "query Other { viewer { id } }
        query One($id: String!) {
          me: viewer { __typename name isMe teams { nodes { key } } }
          organization { urlKey }
          issue(id: $id) {
            ...Brief priority dueDate createdAt project { id } team { key } state { name } assignee { name } creator { name }
            children { nodes { parent { ...Brief } } } labels { nodes { name } } comments { edges { node { user { name } } } }
            relations { nodes { id } } inverseRelations { nodes { type issue { ...Brief } relatedIssue { ...Brief } } }
          }
        }
        fragment Brief on Issue { identifier }";
    let body = json!({"query": query, "operationName": "One", "variables": {"id": "ENG-2"}});
    let reply = env.post("/graphql").json(&body).fetch().await.json();
    let wanted = json!({"data": {
        "me": {"__typename": "User", "name": "Agent", "isMe": true, "teams": {"nodes": [{"key": "ENG"}]}},
        "organization": {"urlKey": "lighthouse"},
        "issue": {
            "identifier": "ENG-2", "priority": 3.0, "dueDate": "2025-03-01", "createdAt": "2025-01-03T09:00:00.000Z", "project": null,
            "team": {"key": "ENG"}, "state": {"name": "In Progress"}, "assignee": {"name": "Hugo Heron"}, "creator": {"name": "Agent"},
            "children": {"nodes": [{"parent": {"identifier": "ENG-2"}}]},
            "labels": {"nodes": [{"name": "Feature"}, {"name": "Weather"}]},
            "comments": {"edges": [{"node": {"user": {"name": "Hugo Heron"}}}]},
            "relations": {"nodes": []},
            "inverseRelations": {"nodes": [{"type": "blocks", "issue": {"identifier": "ENG-3"}, "relatedIssue": {"identifier": "ENG-2"}}]},
        },
    }});
    assert_eq!(reply, wanted);
    assert!(env.diff().await.is_empty());
}

/// Asks for every field that introspection names, one level deep.
#[tokio::test]
async fn every_field_of_every_entity_resolves() {
    let (_sandbox, env) = start().await;
    for name in [
        "Issue",
        "Team",
        "User",
        "WorkflowState",
        "IssueLabel",
        "Comment",
        "IssueRelation",
        "TeamMembership",
    ] {
        let query = format!(
            "{{ __type(name: {name:?}) {{ fields {{ name type {{ kind ofType {{ kind name }} }} }} }} }}"
        );
        let described = field(&env, &query).await;
        let selection = |field: &Value| {
            let (name, kind) = (field["name"].as_str().unwrap(), &field["type"]);
            match kind["ofType"]["name"].as_str() {
                Some(inner) if inner.ends_with("Connection") => {
                    format!("{name} {{ nodes {{ id }} pageInfo {{ hasNextPage }} }} ")
                }
                _ if kind["kind"] == "OBJECT" || kind["ofType"]["kind"] == "OBJECT" => {
                    format!("{name} {{ id }} ")
                }
                _ => format!("{name} "),
            }
        };
        let all: String = described["fields"]
            .as_array()
            .unwrap()
            .iter()
            .map(selection)
            .collect();
        let singular = name[..1].to_lowercase() + &name[1..];
        let list = field(&env, &format!("{{ {singular}s {{ nodes {{ {all} }} }} }}")).await;
        let first = &list["nodes"][0];
        assert_eq!(
            &field(
                &env,
                &format!("{{ {singular}(id: {}) {{ {all} }} }}", first["id"])
            )
            .await,
            first
        );
    }
    let rest = data(&env, "{ organization { users { nodes { id } } } projects { nodes { id } } issuePriorityValues { label } }").await;
    assert_eq!(
        each(&rest["organization"]["users"]["nodes"], "/id").len(),
        4
    );
    assert_eq!(
        [
            &rest["projects"]["nodes"],
            &rest["issuePriorityValues"][1]["label"]
        ],
        [&json!([]), &json!("Urgent")]
    );
}

#[tokio::test]
async fn filters_compare_and_nest() {
    let (_sandbox, env) = start().await;
    #[rustfmt::skip]
    let cases = [
        (r#"title: {contains: "Lamp"}"#, "ENG-1"),
        (r#"title: {containsIgnoreCase: "LAMP", notContains: "oil"}"#, "ENG-1 ENG-4"),
        (r#"title: {eqIgnoreCase: "order LAMP oil"}"#, "OPS-1"),
        (r#"or: [{title: {startsWith: "Auto"}}, {title: {endsWith: "relay"}}]"#, "ENG-2 ENG-4"),
        (r#"or: [{identifier: {in: ["OPS-1", "ENG-3"]}}, {team: {key: {eq: "OPS"}}}]"#, "ENG-3 OPS-1"),
        ("and: [{priority: {gt: 1}}, {priority: {lte: 3}}]", "ENG-1 ENG-2"),
        ("priority: {nin: [0, 1], lt: 4, gte: 3}", "ENG-2"),
        (r#"number: {eq: 1}, team: {key: {neq: "ENG"}}"#, "OPS-1"),
        ("description: {null: true}", "ENG-3"),
        (r#"dueDate: {lt: "2025-03-02"}"#, "ENG-2"),
        (r#"createdAt: {gt: "2025-01-05T09:00:00Z", lt: "-P1W"}"#, "OPS-1"),
        (r#"assignee: {name: {eq: "Olive Otter"}}, state: {type: {neq: "completed"}}"#, "ENG-1"),
        ("assignee: {null: true}", "ENG-3"),
        (r#"assignee: {or: [{null: true}, {email: {eq: "badger@example.com"}}]}"#, "ENG-3 OPS-1"),
        (r#"labels: {name: {eq: "Bug"}}"#, "ENG-1 ENG-4"),
        (r#"labels: {some: {name: {eq: "Weather"}}, length: {eq: 2}}"#, "ENG-2"),
        (r#"labels: {every: {name: {eq: "Feature"}}}"#, "ENG-3 OPS-1"),
        (r#"parent: {assignee: {displayName: {eq: "heron"}}}"#, "ENG-3"),
        ("comments: {user: {isMe: {eq: true}}}", "ENG-1"),
        ("hasBlockedByRelations: {eq: true}", "ENG-2"),
        (r#"searchableContent: {contains: "boathouse"}"#, "ENG-4"),
        (r#"project: {name: {eq: "Any"}}"#, ""),
    ];
    for (filter, wanted) in cases {
        assert_eq!(
            issues(&env, &format!("filter: {{{filter}}}")).await,
            wanted,
            "{filter}"
        );
    }
    assert_eq!(
        issues(&env, "sort: [{priority: {order: Ascending}}]").await,
        "OPS-1 ENG-1 ENG-2 ENG-4 ENG-3"
    );
    for (arguments, wanted) in [
        (r#"term: "LAMP the""#, "ENG-1 ENG-4 OPS-1"),
        (r#"term: "lamp", teamId: "OPS""#, "OPS-1"),
        (r#"term: "wired", includeComments: true"#, "ENG-2"),
    ] {
        let found = field(
            &env,
            &format!("{{ searchIssues({arguments}) {{ totalCount nodes {{ identifier }} }} }}"),
        )
        .await;
        assert_eq!(each(&found["nodes"], "/identifier").join(" "), wanted);
        assert_eq!(
            found["totalCount"].as_f64(),
            Some(wanted.split(' ').count() as f64)
        );
    }
}

#[tokio::test]
async fn pages_follow_creation_and_then_id_in_both_directions() {
    let sandbox = Sandbox::start().await;
    let user = |number: u32| json!({"id": format!("u{number:02}"), "createdAt": format!("2025-01-0{}T00:00:00", 1 + number / 30)});
    let seed = json!({"users": (0..60).map(|at| user((at * 7 + 33) % 60)).collect::<Vec<_>>()});
    sandbox
        .import_files(&[("seeds/linear/crowd.json", seed.to_string())])
        .await
        .success();
    let env = sandbox.environment("crowd").await;
    assert_eq!(field(&env, "{ viewer { id } }").await["id"], "u33");
    for (arguments, wanted, has_previous, has_next) in [
        ("first: null", 0..50, false, true),
        (r#"after: "u49""#, 50..60, true, false),
        (r#"first: 3, after: "u31""#, 32..35, true, true),
        ("last: 2", 58..60, true, false),
        (r#"last: 5, before: "u03""#, 0..3, false, true),
    ] {
        let query = format!(
            "{{ users({arguments}) {{ edges {{ cursor }} pageInfo {{ hasPreviousPage hasNextPage endCursor }} }} }}"
        );
        let page = field(&env, &query).await;
        let wanted: Vec<_> = wanted.map(|number| format!("u{number:02}")).collect();
        assert_eq!(each(&page["edges"], "/cursor"), wanted, "{arguments}");
        assert_eq!(
            page["pageInfo"],
            json!({"hasPreviousPage": has_previous, "hasNextPage": has_next, "endCursor": wanted.last()})
        );
    }
}

#[tokio::test]
async fn archived_rows_are_listed_only_on_request() {
    let (_sandbox, env) = start().await;
    mutate(&env, r#"issueArchive(id: "ENG-2") { success }"#).await;
    assert_eq!(issues(&env, "first: 2").await, "ENG-1 ENG-3");
    assert_eq!(
        issues(&env, "last: 2, includeArchived: true, orderBy: updatedAt").await,
        "OPS-1 ENG-2"
    );
    mutate(&env, r#"issueUnarchive(id: "ENG-2") { success }"#).await;
    assert_eq!(issues(&env, "first: 2").await, "ENG-1 ENG-2");
}

#[tokio::test]
async fn a_faulty_document_is_400_and_a_failed_operation_200() {
    let (_sandbox, env) = start().await;
    refused(&env, "{ issues {", 400, "syntax").await;
    refused(&env, "{ issues { nodes { colour } } }", 400, "colour").await;
    refused(
        &env,
        "query($id: String!) { issue(id: $id) { id } }",
        400,
        "missing value",
    )
    .await;
    refused(
        &env,
        "{ issues(first: -1) { nodes { id } } }",
        200,
        "first must be",
    )
    .await;
    refused(
        &env,
        r#"{ issues(after: "x") { nodes { id } } }"#,
        200,
        "not a cursor",
    )
    .await;
    refused(
        &env,
        r#"{ issues(filter: {dueDate: {lt: "soon"}}) { nodes { id } } }"#,
        200,
        "soon",
    )
    .await;
    let reply = refused(
        &env,
        r#"{ viewer { id } it: issue(id: "ENG-9") { id } }"#,
        200,
        "Entity not found: Issue",
    )
    .await;
    assert_eq!(reply["errors"][0]["path"], json!(["it"]));
    env.post("/graphql")
        .body("{")
        .fetch()
        .await
        .assert_status(400);
    env.get("/graphql").fetch().await.assert_status(405);
    env.post("/other").fetch().await.assert_status(404);
}

#[tokio::test]
async fn an_identifier_stands_for_an_id_in_a_filter() {
    let (_sandbox, env) = start().await;
    let issues = async |filter: &str| issues(&env, &format!("filter: {filter}")).await;
    assert_eq!(issues(r#"{id: {eq: "ENG-1"}}"#).await, "ENG-1");
    assert_eq!(
        issues(r#"{id: {in: ["ENG-1", "ENG-2", "ENG-0"], neq: "ENG-1"}}"#).await,
        "ENG-2"
    );
    let comments = r#"{ comments(filter: {issue: {id: {eq: "ENG-1"}}}) { nodes { id } } }"#;
    let own = field(
        &env,
        r#"{ issue(id: "ENG-1") { comments { nodes { id } } } }"#,
    )
    .await;
    assert!(own["comments"]["nodes"][0].is_object());
    assert_eq!(field(&env, comments).await, own["comments"]);
}
