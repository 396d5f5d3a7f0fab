//! What an execution may hold.

use super::*;

fn passing(count: usize) -> Value {
    chain((0..count).map(|id| json!({ "id": id.to_string(), "type": "input" })))
}

/// The error of an execution, through a task, whose reply does not repeat all results.
async fn fault_of(user: &User, definition: Value, inputs: Value) -> Option<String> {
    let agent = user.post("/v1/agents", json!({ "name": "a" })).await["agentId"].take();
    let task = json!({ "workflowId": user.workflow(definition).await, "workflowInputs": inputs });
    let task = user.task(text_of(&agent), task).await;
    let report = user.post(&format!("{task}/execute"), Value::Null).await;
    report["data"]["errorMessage"].as_str().map(str::to_owned)
}

/// What the failure says, the most that works, and the definition and inputs of a given size.
type Row = (&'static str, usize, fn(usize) -> (Value, Value));

#[tokio::test]
async fn values_loops_and_expressions() {
    let s = Scene::new().await;
    fn condition(expression: String) -> (Value, Value) {
        (
            chain([json!({ "id": "a", "type": "condition", "expression": expression })]),
            json!({}),
        )
    }
    #[rustfmt::skip]
    let rows: [Row; 6] = [
        ("4096 bytes", 4096, |n| condition(format!("{:n$}", "true"))),
        ("32 deep", 32, |n| condition("!".repeat(n - 1) + "true")),
        ("10000 items", 10_000, |n| {
            (chain([json!({ "id": "a", "type": "loop", "itemsPath": "all" })]), json!({ "all": vec![0; n] }))
        }),
        ("16 MiB", 16, |n| {
            let mapping = Value::from_iter((0..n).map(|at| (format!("c{at}"), "text")));
            (chain([json!({ "id": "a", "type": "transform", "mapping": mapping })]), json!({ "text": letters(MIB - 4096) }))
        }),
        ("64 MiB", 64, |n| (passing(n), json!(letters(MIB - 4096)))),
        ("64 MiB", 64, |n| (passing(n), json!(vec![0; 16_300]))),
    ];
    for (limit, most, case) in rows {
        for size in [most, most + 1, 10 * most] {
            let (definition, inputs) = case(size);
            let fault = fault_of(&s.user, definition, inputs).await;
            assert_eq!(fault.is_some(), size > most, "{limit}, {size}: {fault:?}");
            fault.iter().for_each(|fault| assert_names(fault, limit));
        }
    }
}

#[tokio::test]
async fn inputs_nest_64_deep() {
    let s = Scene::new().await;
    let path = format!(
        "/v1/workflows/{}/execute",
        s.user.workflow(passing(1)).await
    );
    let nested = |depth| json!({ "inputs": (0..depth).fold(json!(1), |inner, _| json!([inner])) });
    s.user.post(&path, nested(64)).await;
    for (depth, limit) in [(65, "64 deep"), (640, "recursion limit")] {
        assert_names(
            &s.user.refused(400, "POST", &path, nested(depth)).await,
            limit,
        );
    }
}

#[tokio::test]
async fn nodes_at_once() {
    for (input, width) in [(1, 32), (9 * MIB, 4)] {
        let s = Scene::new().await;
        let shop = Workshop::open(&s.user).await;
        let nodes = many(40, |id| json!({ "id": id.to_string(), "toolName": "held" }));
        let workflow = s.user.workflow(json!({ "nodes": nodes })).await;
        s.user
            .execute(&workflow, json!({ "text": letters(input) }))
            .await;
        shop.wait_for_calls("held", width).await;
        s.user.outcome_of(passing(3), json!({})).await;
        assert_eq!(shop.calls("held").len(), width);
    }
}

#[tokio::test]
async fn a_journal_of_60_mib_is_resumed_after_a_crash_and_shown() {
    let mut s = Scene::new().await;
    let shop = Workshop::open(&s.user).await;
    let steps = (0..30).map(|id| json!({ "id": id.to_string(), "type": "input" }));
    let last = tool_node("end", "held", json!({}));
    let workflow = s.user.workflow(chain(steps.chain([last]))).await;
    let execution = s.user.execute(&workflow, json!(letters(2 * MIB))).await;
    shop.wait_for_calls("held", 1).await;

    s.node.restart().await;
    let (_cap, user) = (MemoryCap::on(&s.node, 1024), s.user.reconnected());
    shop.wait_for_calls("held", 2).await;
    shop.gate.open();
    let results = &user.completed(&execution).await["nodeResults"];
    assert_eq!(text_of(&results["29"]["output"]).len(), 2 * MIB);
}
