//! Following, cancelling and timing out.

use super::*;

fn held_then_echo() -> Value {
    chain([
        tool_node("a", "held", json!({})),
        tool_node("b", "echo", json!({"n": 1})),
    ])
}

#[tokio::test]
async fn a_stream_follows_each_change_and_replays_the_end() {
    let (_node, user) = author().await;
    let shop = Workshop::open(&user).await;
    let workflow = user.workflow(held_then_echo()).await;
    let execution = user.execute(&workflow, json!({})).await;
    let path = format!("{execution}/stream");
    let mut events = user.stream("GET", &path, Value::Null).await;
    let first =
        json!({"type": "status", "status": "running", "currentNode": "a", "nodeResults": {}});
    assert_eq!(events.next().await.unwrap(), first);
    shop.gate.open();
    let last = events.rest().await.pop().unwrap();
    assert_eq!(
        (&last["type"], &last["outputData"]),
        (&json!("completed"), &json!({"n": 1}))
    );
    assert_eq!(last["nodeResults"]["a"]["status"], "success");
    let replayed = user.stream("GET", &path, Value::Null).await.rest().await;
    assert_eq!(kinds(&replayed), ["status", "completed"]);

    let second = user.execute(&workflow, json!({})).await;
    let listed = user
        .get(&format!("/v1/workflows/{workflow}/executions?limit=1"))
        .await;
    assert!(listed[1].is_null() && second.ends_with(text_of(&listed[0]["executionId"])));
}

#[tokio::test]
async fn after_cancel_no_further_node_starts() {
    let (_node, user) = author().await;
    let shop = Workshop::open(&user).await;
    let inner = user.workflow(held_then_echo()).await;
    let mut definition = held_then_echo();
    definition["nodes"]
        .as_array_mut()
        .unwrap()
        .push(sub_workflow("c", &inner));
    let execution = user
        .execute(&user.workflow(definition).await, json!({}))
        .await;
    shop.wait_for_calls("held", 2).await;
    let events = user
        .stream("GET", &format!("{execution}/stream"), Value::Null)
        .await;

    let cancel = format!("{execution}/cancel");
    assert_eq!(
        user.post(&cancel, Value::Null).await,
        json!({"success": true})
    );
    shop.gate.open();
    assert_eq!(kinds(&events.rest().await).pop(), Some("cancelled"));
    user.refused(409, "POST", &cancel, Value::Null).await;
    let child = user.get(&format!("/v1/workflows/{inner}/executions")).await;
    assert_eq!(child[0]["status"], "cancelled");
    // By the time that a later execution has ended, the cancelled ones would have gone on.
    user.completed(&user.execute(&inner, json!({})).await).await;
    assert_eq!(shop.calls("echo").len(), 1);
    assert_eq!(user.get(&execution).await["status"], "cancelled");
}

#[tokio::test]
async fn running_time_is_capped_but_waiting_for_a_person_is_not() {
    let (_node, user) = author().await;
    let _shop = Workshop::open(&user).await;
    let capped = |mut definition: Value| {
        definition["timeoutMs"] = 1500.into();
        definition
    };
    let waiting = user.workflow(capped(chain([approval_node("a")]))).await;
    let waiting = user.execute(&waiting, json!({})).await;
    user.awaited(&waiting).await;
    assert_failed(
        &user.outcome_of(capped(held_then_echo()), json!({})).await,
        "timed out",
    );
    let mut inner = sub_workflow("a", &user.workflow(held_then_echo()).await);
    inner["timeoutMs"] = 100.into();
    assert_failed(
        &user.outcome_of(chain([inner]), json!({})).await,
        "timed out after 100 ms",
    );
    user.approve(&waiting).await;
    user.completed(&waiting).await;
}

#[tokio::test]
async fn deleting_a_workflow_ends_its_executions() {
    let (_node, user) = author().await;
    let inner = user.workflow(chain([approval_node("a")])).await;
    let outer = user.workflow(chain([sub_workflow("a", &inner)])).await;
    let (own, parent) = (
        user.execute(&inner, json!({})).await,
        user.execute(&outer, json!({})).await,
    );
    user.awaited(&parent).await;
    let events = user
        .stream("GET", &format!("{own}/stream"), Value::Null)
        .await;
    user.ok("DELETE", &format!("/v1/workflows/{inner}"), Value::Null)
        .await;
    assert_eq!(kinds(&events.rest().await).pop(), Some("cancelled"));
    assert_failed(&user.ended(&parent).await, "the node a failed");
}
