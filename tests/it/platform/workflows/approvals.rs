//! Pausing for a person.

use futures_util::future::join_all;

use super::*;

#[tokio::test]
async fn an_approval_resumes_the_definition_that_the_execution_began_with() {
    let (_node, user) = author().await;
    let mut definition = chain([
        json!({"id": "if", "type": "condition", "expression": "true"}),
        json!({"id": "ask", "type": "human_approval", "prompt": "Pay {{inputs.sum}}?"}),
        json!({"id": "out", "type": "output"}),
    ]);
    let dead = json!({"source": "if", "target": "never", "sourceHandle": "false"});
    definition["nodes"]
        .as_array_mut()
        .unwrap()
        .push(json!({"id": "never"}));
    definition["edges"].as_array_mut().unwrap().push(dead);
    let workflow = user.workflow(definition).await;
    let execution = user.execute(&workflow, json!({"sum": 5})).await;
    let mut answer = user.awaited(&execution).await;
    let mut events = user
        .stream("GET", &format!("{execution}/stream"), Value::Null)
        .await;
    let pause = events.until("awaiting_approval").await;
    assert_eq!(
        [&pause["pausedAtNode"], &pause["prompt"]],
        ["ask", "Pay 5?"]
    );
    assert_eq!(pause["approvalToken"], answer["approvalToken"]);
    let emptied = json!({"definition": chain([])});
    user.ok("PUT", &format!("/v1/workflows/{workflow}"), emptied)
        .await;

    let approve = format!("{execution}/approve");
    user.refused(400, "POST", &approve, json!({})).await;
    user.refused(400, "POST", &approve, json!({"approvalToken": "guess"}))
        .await;
    answer["approvalData"] = json!({"by": "me"});
    assert_eq!(
        user.post(&approve, answer.clone()).await["action"],
        "approved"
    );
    let output = json!({"approved": true, "approvalData": {"by": "me"}});
    assert_eq!(events.until("completed").await["outputData"], output);
    user.refused(409, "POST", &approve, answer).await;
    let done = user.get(&execution).await;
    assert_eq!(done["nodeResults"]["never"]["status"], "skipped");
    assert!(done.get("approvalToken").is_none());
}

#[tokio::test]
async fn parallel_approvals_have_their_own_tokens_and_each_is_used_once() {
    let (_node, user) = author().await;
    let shop = Workshop::open(&user).await;
    let nodes = [
        approval_node("a"),
        approval_node("b"),
        tool_node("slow", "held", json!({})),
        tool_node("next", "echo", json!({})),
    ];
    let workflow = user
        .workflow(json!({"nodes": nodes, "edges": [{"from": "a", "to": "next"}]}))
        .await;
    let execution = user.execute(&workflow, json!({})).await;
    let paused = user
        .once(&execution, |it| it["pendingApprovals"][1].is_object())
        .await;
    let [a, b] = ["a", "b"].map(|node| {
        let mut pending = paused["pendingApprovals"].as_array().unwrap().iter();
        pending
            .find(|it| it["pausedAtNode"] == node)
            .unwrap()
            .clone()
    });
    assert_ne!(a["approvalToken"], b["approvalToken"]);

    let approve = format!("{execution}/approve");
    let replies = join_all((0..8).map(|_| user.call("POST", &approve, a.clone()))).await;
    let mut statuses = Vec::from_iter(replies.iter().map(|reply| reply.status));
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 409, 409, 409, 409, 409, 409, 409]);
    // Its branch goes on while one branch runs and another waits.
    shop.wait_for_calls("echo", 1).await;
    assert_eq!(user.get(&execution).await["pausedAtNode"], "b");
    user.post(&approve, b).await;
    shop.gate.open();
    user.completed(&execution).await;
    assert_eq!(shop.backend.requests().len(), 2);
}

#[tokio::test]
async fn a_rejection_fails_the_execution_with_its_reason() {
    let (_node, user) = author().await;
    let workflow = user
        .workflow(chain([
            approval_node("a"),
            json!({"id": "b", "type": "output"}),
        ]))
        .await;
    let execution = user.execute(&workflow, json!({})).await;
    let mut answer = user.awaited(&execution).await;
    answer["reason"] = "too dear".into();
    let reply = user
        .post(&format!("{execution}/reject"), answer.clone())
        .await;
    assert_eq!(reply["action"], "rejected");
    let failed = user.get(&execution).await;
    assert_eq!(
        [&failed["status"], &failed["errorMessage"]],
        ["failed", "too dear"]
    );
    assert!(failed["nodeResults"]["b"].is_null());
    user.refused(409, "POST", &format!("{execution}/approve"), answer)
        .await;
}

#[tokio::test]
async fn a_sub_workflows_token_surfaces_in_its_parent() {
    let (_node, user) = author().await;
    let inner = user
        .workflow(chain([approval_node("a"), approval_node("b")]))
        .await;
    let mut node = sub_workflow("sub", &inner);
    node["retries"] = 3.into();
    let outer = user.workflow(chain([node])).await;
    let newest_child = async || {
        let list = format!("/v1/workflows/{inner}/executions");
        format!(
            "{list}/{}",
            text_of(&user.get(&list).await[0]["executionId"])
        )
    };

    let execution = user.execute(&outer, json!({})).await;
    let answer = user.awaited(&execution).await;
    assert_eq!(user.get(&execution).await["pausedAtNode"], "sub");
    assert_eq!(user.awaited(&newest_child().await).await, answer);
    user.approve(&execution).await;
    user.approve(&newest_child().await).await;
    assert_eq!(
        user.completed(&execution).await["outputData"]["result"]["approved"],
        true
    );

    // What a person has refused is not retried.
    let execution = user.execute(&outer, json!({})).await;
    let answer = user.awaited(&execution).await;
    user.post(&format!("{}/reject", newest_child().await), answer)
        .await;
    assert_failed(&user.ended(&execution).await, "rejected");
}

#[tokio::test]
async fn approvals_are_bounded_in_length_and_number() {
    let (_node, user) = author().await;
    let mut wordy = approval_node("a");
    wordy["prompt"] = "{{inputs.text}}{{inputs.text}}".into();
    let inputs = json!({"text": "x".repeat(40_000)});
    assert_failed(&user.outcome_of(chain([wordy]), inputs).await, "64 KiB");

    let many = (0..501).map(|id| approval_node(&id.to_string()));
    let inner = user
        .workflow(json!({"nodes": Value::from_iter(many)}))
        .await;
    let both = json!({"nodes": [sub_workflow("a", &inner), sub_workflow("b", &inner)]});
    assert_failed(&user.outcome_of(both, json!({})).await, "1000 approvals");
}
