use super::*;

fn aliases(count: usize, field: &str) -> String {
    (0..count)
        .map(|number| format!("a{number}: {field} "))
        .collect()
}

fn nested(open: &str, depth: usize, inner: &str, close: &str) -> String {
    format!("{}{inner}{}", open.repeat(depth), close.repeat(depth))
}

#[tokio::test]
async fn deep_and_wide_queries_are_refused() {
    let (_sandbox, env) = start().await;
    let parents = |depth| {
        format!(
            r#"{{ issue(id: "ENG-3") {{ {} }} }}"#,
            nested("parent { ", depth, "id", " }")
        )
    };
    let doubling: String = (0..18)
        .map(|at| format!("fragment F{at} on User {{ ...F{0} ...F{0} }} ", at + 1))
        .collect();
    let circle = |inner: &str| {
        format!(
            "{{ {} }}",
            nested("issues { nodes { team { ", 5, inner, " } } }")
        )
    };
    let filter = nested("{and: [", 100, "{}", "]}");
    for (query, status, reason) in [
        (parents(25), 400, "too deep"),
        (parents(5000), 400, "too deep"),
        (
            format!("{{ issues(filter: {filter}) {{ nodes {{ id }} }} }}"),
            400,
            "too deep",
        ),
        (
            "{ viewer { ...A } } fragment A on User { ...A }".into(),
            400,
            "too deep",
        ),
        (
            format!("{{ {} }}", aliases(1001, "viewer { id }")),
            400,
            "too wide",
        ),
        (
            format!("{{ {} }}", aliases(10_000, "viewer { id }")),
            400,
            "too wide",
        ),
        (
            format!("{{ viewer {{ ...F0 }} }} {doubling} fragment F18 on User {{ id }}"),
            400,
            "too wide",
        ),
        (
            format!("{{ {}: viewer {{ id }} }}", "a".repeat(200)),
            400,
            "alias is too long",
        ),
        (
            format!("{{ viewer {{ id }} }} #{}", "a".repeat(300_000)),
            400,
            "too long",
        ),
        (circle(&aliases(500, "__typename")), 200, "too complex"),
        (
            format!(
                "{{ {} }}",
                aliases(300, "__schema { types { fields { name } } }")
            ),
            400,
            "introspection query is too wide",
        ),
        (
            format!(
                r#"{{ __type(name: "Issue") {{ {} }} }}"#,
                nested("fields { type { ", 3, "name", " } }")
            ),
            400,
            "introspection",
        ),
    ] {
        refused(&env, &query, status, reason).await;
    }
    let query = "query($filter: IssueFilter) { issues(filter: $filter) { nodes { id } } }";
    let deep = (0..50).fold(json!({}), |inner, _| json!({"parent": inner}));
    for (filter, reason) in [
        (deep, "too deep"),
        (json!({"id": {"in": vec!["x"; 30_000]}}), "too large"),
    ] {
        assert!(
            send(&env, query, json!({"filter": filter}))
                .await
                .assert_status(400)
                .text()
                .contains(reason)
        );
    }
    data(&env, &parents(18)).await;
    data(&env, &circle("id")).await;
}

#[tokio::test]
async fn the_whole_schema_can_be_introspected() {
    let (_sandbox, env) = start().await;
    let query = format!(
        "{{ __schema {{ queryType {{ name }} directives {{ name locations args {{ ...Input }} }} types {{
            kind name description interfaces {{ ...Type }} possibleTypes {{ ...Type }} inputFields {{ ...Input }} enumValues {{ name description }}
            fields(includeDeprecated: true) {{ name description isDeprecated deprecationReason args {{ ...Input }} type {{ ...Type }} }}
        }} }} }}
        fragment Input on __InputValue {{ name description defaultValue type {{ ...Type }} }}
        fragment Type on __Type {{ {} }}",
        nested("kind name ofType { ", 9, "kind name", " }")
    );
    let schema = field(&env, &query).await;
    let names = each(&schema["types"], "/name");
    for name in [
        "IssueCreateInput",
        "IssueUpdateInput",
        "IssueFilter",
        "IssueConnection",
        "NullableUserFilter",
    ] {
        assert!(names.contains(&name), "{name}");
    }
}
