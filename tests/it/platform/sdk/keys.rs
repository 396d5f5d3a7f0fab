use super::*;

#[tokio::test]
#[ignore = "needs scripts/test-platform"]
async fn keys() {
    let node = platform().start().await;
    let user = User::operator(&node).await.admit("0xAbC").await;
    run_program("keys", &user, json!({})).await;
}
