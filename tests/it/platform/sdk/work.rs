use super::*;

#[tokio::test]
#[ignore = "needs scripts/test-platform"]
async fn heartbeats_tasks_and_workflows() {
    let model = Model::echo().await;
    let node = platform().set("model", model.setting()).start().await;
    let user = User::operator(&node).await.admit("0xAbC").await;
    let page = Backend::fixed(axum::response::Html("<p>All about oaks</p>")).await;
    let feed = Backend::fixed(axum::Json(json!({"id": 7}))).await;
    user.post_tool("twitter_post", &feed.url("/")).await;
    let settings = json!({"agentId": user.agent_on(&model).await, "pageUrl": page.url("/")});
    run_program("work", &user, settings).await;
    let posted = feed.last_request().json();
    assert!(
        text_of(&posted["content"]).contains("All about oaks"),
        "{posted}"
    );
}
