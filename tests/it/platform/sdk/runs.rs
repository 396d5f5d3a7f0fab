use super::*;

#[tokio::test]
#[ignore = "needs scripts/test-platform"]
async fn agents_sessions_runs_usage_and_logs() {
    let (node, model) = (platform().start().await, Model::echo().await);
    let user = User::operator(&node).await.admit("0xAbC").await;
    model.push(Turn::call("unheard_of", json!({ "a": 1 })));
    model.push(Turn::text("Two words"));
    model.push(Turn::fail("no luck"));
    run_program("runs", &user, json!({ "modelUrl": model.url() })).await;
}
