use super::*;

#[tokio::test]
#[ignore = "needs scripts/test-platform"]
async fn memory() {
    let node = platform().start().await;
    let user = User::operator(&node).await.admit("user").await;
    run_program("memory", &user, json!({})).await;
}
