use super::*;

#[tokio::test]
#[ignore = "needs slack_sdk"]
async fn slacks_python_client_works_unchanged() {
    let slack = Slack::start().await;
    slack.run_client("slack_client.py").await;
    assert_eq!(slack.added("messages").await.len(), 5);
}
