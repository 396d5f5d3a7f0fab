//! What each type of node does, and how values reach it.

use super::*;

#[tokio::test]
async fn a_page_is_scraped_summarised_and_posted() {
    let model = Model::scripted([Turn::text("Oaks grow {{slowly}}.")]).await;
    let node = platform().set("model", model.setting()).start().await;
    let user = User::operator(&node).await.admit("author").await;
    let page = Backend::fixed(axum::response::Html("<p>All about oaks</p>")).await;
    let feed = Backend::fixed(axum::Json(json!({"id": 7}))).await;
    user.post_tool("twitter_post", &feed.url("/")).await;
    let definition = chain([
        tool_node("get", "web_scraper", json!({"url": "{{inputs.url}}"})),
        json!({"id": "gist", "type": "agent_processor", "prompt": "Shorten this: {{get.output}}"}),
        tool_node(
            "post",
            "twitter_post",
            json!({"content": "{{gist.output}}"}),
        ),
    ]);
    let done = user
        .outcome_of(definition, json!({"url": page.url("/")}))
        .await;
    assert_eq!(done["outputData"], json!({"id": 7}), "{done}");
    assert_eq!(
        (&done["result"], &done["stepResults"]),
        (&done["outputData"], &done["nodeResults"])
    );
    assert_eq!(
        done["nodeResults"]["gist"]["output"],
        json!({"result": "Oaks grow {{slowly}}."})
    );
    let asked = last_text(&model.last_request());
    assert!(
        asked.starts_with("Shorten this: ") && asked.contains("All about oaks"),
        "{asked}"
    );
    assert_eq!(
        feed.last_request().json(),
        json!({"content": "Oaks grow {{slowly}}."})
    );
}

#[tokio::test]
async fn edges_map_merge_and_convert() {
    let (_node, user) = author().await;
    let _shop = Workshop::open(&user).await;
    let mut definition = json!({
        "nodes": [
            {"id": "in", "type": "input"},
            {"id": "shape", "type": "transform", "config": {"mapping": {"lon": "list.0.latlng.1"}, "static": {"unit": "deg"}}},
            {"id": "call", "label": "Call", "config": {"toolName": "echo", "unit": "rad"}},
        ],
        "edges": [
            {"id": "1", "source": "in", "target": "shape"},
            {"from": "shape", "to": "call"},
            {"source": "in", "target": "call", "mapping": {"n": "deep.n"}, "targetTypes": {"deep.n": "integer", "lon": "string"}},
            {"source": "shape", "target": "call", "sourceHandle": "result", "targetHandle": "whole"},
        ],
    });
    let inputs = json!({"list": [{"latlng": [1, 38]}], "n": "42"});
    let done = user.outcome_of(definition.clone(), inputs.clone()).await;
    let expected =
        json!({"lon": "38", "unit": "rad", "deep": {"n": 42}, "whole": {"lon": 38, "unit": "deg"}});
    assert_eq!(done["outputData"], expected, "{done}");

    definition["outputMapping"] = json!({"n": "call.deep.n", "unit": "shape.output.unit"});
    let done = user.outcome_of(definition.clone(), inputs).await;
    assert_eq!(done["outputData"], json!({"n": 42, "unit": "deg"}));
    let failed = user.outcome_of(definition, json!({"n": "4.5"})).await;
    assert_failed(&failed, "deep.n cannot be converted to integer");
}

#[tokio::test]
async fn a_dead_branch_is_skipped_and_a_join_runs_once() {
    let (_node, user) = author().await;
    let shop = Workshop::open(&user).await;
    let definition = json!({
        "nodes": [
            {"id": "if", "type": "condition", "expression": "n > 3 && tags.includes('x')"},
            {"id": "yes", "type": "transform", "static": {"side": "yes"}},
            {"id": "no", "type": "transform", "static": {"side": "no"}},
            {"id": "after", "type": "input"},
            tool_node("join", "echo", json!({"side": "{{side}}", "n": ["{{inputs.n}}", "n={{if.output.inputs.n}}"]})),
        ],
        "edges": [
            {"source": "if", "target": "yes", "sourceHandle": "true"},
            {"source": "if", "target": "no", "sourceHandle": "false"},
            {"from": "no", "to": "after"}, {"from": "after", "to": "join"}, {"from": "yes", "to": "join"},
        ],
    });
    for (n, side, skipped) in [(5, "yes", "after"), (1, "no", "yes")] {
        let done = user
            .outcome_of(definition.clone(), json!({"n": n, "tags": ["x"]}))
            .await;
        assert_eq!(
            done["outputData"],
            json!({"side": side, "n": [n, format!("n={n}")]}),
            "{done}"
        );
        assert_eq!(done["nodeResults"][skipped]["status"], "skipped");
    }
    assert_eq!(shop.calls("echo").len(), 2);
}

#[tokio::test]
async fn ready_nodes_run_side_by_side() {
    let (_node, user) = author().await;
    let shop = Workshop::open(&user).await;
    let nodes = ["a", "b", "c"].map(|id| tool_node(id, "held", json!({ "id": id })));
    let workflow = user
        .workflow(json!({"nodes": nodes, "endNodeId": "b"}))
        .await;
    let execution = user.execute(&workflow, json!({})).await;
    shop.wait_for_calls("held", 3).await;
    shop.gate.open();
    assert_eq!(
        user.completed(&execution).await["outputData"],
        json!({"id": "b"})
    );
}

#[tokio::test]
async fn an_error_fails_the_execution_unless_the_node_may_fail() {
    let (_node, user) = author().await;
    let shop = Workshop::open(&user).await;
    let next = || tool_node("next", "echo", json!({}));
    let faults = [
        (
            tool_node("a", "echo", json!({"x": "{{inputs.absent}}"})),
            "{{inputs.absent}} finds nothing",
        ),
        (tool_node("a", "unknown", json!({})), "unknown"),
        (json!({"id": "a"}), "toolId or toolName is required"),
        (
            json!({"id": "a", "type": "condition", "expression": "process.exit(1)"}),
            "exit() cannot be called",
        ),
        (
            json!({"id": "a", "type": "loop", "itemsPath": "absent"}),
            "itemsPath",
        ),
    ];
    for (mut node, cause) in faults {
        let before = shop.calls("echo").len();
        let failed = user
            .outcome_of(chain([node.clone(), next()]), json!({}))
            .await;
        assert_failed(&failed, cause);
        assert_eq!(failed["nodeResults"]["a"]["status"], "error");
        assert_eq!(shop.calls("echo").len(), before);
        node["continueOnError"] = true.into();
        let done = user.outcome_of(chain([node, next()]), json!({})).await;
        assert_eq!(done["nodeResults"]["next"]["status"], "success", "{done}");
    }
}

#[tokio::test]
async fn a_value_that_doubles_at_each_step_is_stopped() {
    let (_node, user) = author().await;
    let double =
        |n: u32| json!({"id": n.to_string(), "type": "transform", "mapping": {"a": "", "b": ""}});
    let workflow = user.workflow(chain((0..40).map(double))).await;
    let execution = user
        .execute(&workflow, json!({"text": "x".repeat(3 << 20)}))
        .await;
    assert_failed(&user.ended(&execution).await, "over 16 MiB");
}

#[tokio::test]
async fn retries_keep_the_idempotency_key_of_their_node_or_item() {
    let (_node, user) = author().await;
    let shop = Workshop::open(&user).await;
    let retrying = |mut node: Value| {
        node["config"] = json!({"retries": 2, "retryDelayMs": 50});
        chain([node])
    };
    let done = user
        .outcome_of(
            retrying(tool_node("a", "flaky", json!({"failures": 2}))),
            json!({}),
        )
        .await;
    assert_eq!(done["status"], "completed", "{done}");
    assert!(done["nodeResults"]["a"]["duration"].as_u64() >= Some(50 + 100 - 2));
    let failed = user
        .outcome_of(
            retrying(tool_node("a", "flaky", json!({"failures": 3}))),
            json!({}),
        )
        .await;
    assert_failed(&failed, "500");

    let each = json!({"id": "a", "type": "loop", "itemsPath": "items", "toolId": "flaky"});
    let items = json!([{"failures": 2}, {"failures": 0}, {"failures": 1}]);
    let done = user
        .outcome_of(retrying(each), json!({ "items": items }))
        .await;
    assert_eq!(done["outputData"], json!({"results": items, "count": 3}));
    let keys = shop.keys("flaky");
    let attempts = Vec::from_iter(keys.chunk_by(|a, b| a == b).map(<[_]>::len));
    assert_eq!(attempts, [3, 3, 3, 1, 2]);
}

#[tokio::test]
async fn a_loop_counts_or_fills_its_parameters() {
    let (_node, user) = author().await;
    let _shop = Workshop::open(&user).await;
    let counting = json!({"id": "a", "type": "loop", "config": {"iterations": 2}});
    let done = user.outcome_of(chain([counting]), json!({})).await;
    assert_eq!(done["outputData"], json!({"results": [0, 1], "count": 2}));
    let mut each = tool_node("a", "echo", json!({"line": "{{index}}: {{item}} {{unit}}"}));
    (each["type"], each["itemsPath"]) = ("loop".into(), "sizes".into());
    let done = user
        .outcome_of(chain([each]), json!({"sizes": [5], "unit": "m"}))
        .await;
    assert_eq!(done["outputData"]["results"], json!([{"line": "0: 5 m"}]));
}

#[tokio::test]
async fn an_agent_node_uses_its_own_agent_or_the_executions() {
    let (_node, user) = author().await;
    let (own, given) = (
        Model::scripted([Turn::text("first")]).await,
        Model::echo().await,
    );
    let workflow = user.workflow(chain([
        json!({"id": "a", "type": "agent_processor", "config": {"prompt": "Go", "agentId": user.agent_on(&own).await}}),
        json!({"id": "b", "type": "agent_processor", "prompt": "Then {{a.output}}"}),
    ])).await;
    let start = json!({"inputData": {"n": 1}, "agentId": user.agent_on(&given).await});
    let started = user
        .post(&format!("/v1/workflows/{workflow}/execute"), start)
        .await;
    let path = format!(
        "/v1/workflows/{workflow}/executions/{}",
        text_of(&started["executionId"])
    );
    let output = &user.completed(&path).await["outputData"];
    assert_eq!(own.texts_of("user"), ["Go\n\n{\"n\":1}"]);
    assert_eq!(
        output["result"],
        "echo: Then first\n\n{\"result\":\"first\"}"
    );
}

#[tokio::test]
async fn sub_workflows_go_two_levels_deep_within_one_slot() {
    let node = platform().set("max_concurrent_jobs", 1).start().await;
    let user = User::operator(&node).await;
    let mut levels = vec![
        user.workflow(chain([json!({"id": "a", "type": "output"})]))
            .await,
    ];
    for level in 0..3 {
        levels.push(
            user.workflow(chain([sub_workflow("a", &levels[level])]))
                .await,
        );
    }
    let done = user
        .completed(&user.execute(&levels[2], json!({"n": 1})).await)
        .await;
    let inner = &done["outputData"];
    assert_eq!(
        [&inner["workflowId"], &inner["status"]],
        [&levels[1], "completed"]
    );
    assert_eq!(inner["result"]["result"], json!({"n": 1}));
    assert_failed(
        &user.ended(&user.execute(&levels[3], json!({})).await).await,
        "two levels",
    );

    let itself = json!({"definition": chain([sub_workflow("a", &levels[0])])});
    user.ok("PUT", &format!("/v1/workflows/{}", levels[0]), itself)
        .await;
    assert_failed(
        &user.ended(&user.execute(&levels[0], json!({})).await).await,
        "itself",
    );
}
