use super::*;

#[tokio::test]
#[ignore = "needs google-api-python-client"]
async fn googles_python_client_works_unchanged() {
    let (_sandbox, env) = start().await;
    env.run_client("google_calendar.py").await;
    assert_eq!(
        env.diff().await.inserts("calendars")[0]["summary"],
        "Storm Watch"
    );
}
