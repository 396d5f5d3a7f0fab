use super::*;

async fn batch(env: &Environment, calls: &[String]) -> Reply {
    let parts = calls.iter().enumerate();
    let body: String = parts.map(|(id, call)| format!("--cut\r\nContent-Type: application/http\r\nContent-ID: <call{id}>\r\n\r\n{call}\r\n")).collect();
    let request = env
        .post("/batch/calendar/v3")
        .header("Content-Type", "multipart/mixed; boundary=cut");
    request.body(body + "--cut--").fetch().await
}

#[tokio::test]
async fn each_part_succeeds_or_fails_alone() {
    let (_sandbox, env) = start().await;
    let backwards = between("2018-07-01T10:00", "2018-07-01T09:00");
    let calls = [
        "GET /calendar/v3/calendars/primary/events?q=foghorn HTTP/1.1".to_owned(),
        format!(
            "POST {}/calendars HTTP/1.1\r\nContent-Type: application/json\r\n\r\n{{\"summary\": \"Storms\"}}",
            env.path
        ),
        format!("POST /calendar/v3/calendars/primary/events\r\n\r\n{backwards}"),
        "DELETE /calendar/v3/calendars/primary/events/evt_picnic".to_owned(),
        "POST /calendar/v3/batch/calendar/v3".to_owned(),
        "GET /api/platform/templates".to_owned(),
    ];
    let reply = batch(&env, &calls).await;
    let boundary = reply
        .assert_status(200)
        .header("content-type")
        .strip_prefix("multipart/mixed; boundary=")
        .unwrap();
    let text = reply.text();
    let parts: Vec<_> = text.split(&format!("--{boundary}")).skip(1).collect();
    for (id, status) in [200, 200, 400, 204, 404, 404].iter().enumerate() {
        assert!(
            parts[id].contains(&format!(
                "Content-ID: <response-call{id}>\r\n\r\nHTTP/1.1 {status} "
            )),
            "{text}"
        );
    }
    assert!(parts[0].contains("evt_foghorn"));
    let diff = env.diff().await;
    assert_eq!(
        [
            diff.inserts("calendars").len(),
            diff.inserts("calendar_events").len(),
            diff.updates("calendar_events").len()
        ],
        [1, 0, 1]
    );
}

#[tokio::test]
async fn a_batch_has_one_to_a_thousand_parts() {
    let (_sandbox, env) = start().await;
    for (parts, status) in [(0, 400), (1000, 200), (1001, 400)] {
        batch(
            &env,
            &vec!["GET /calendar/v3/calendars/primary".to_owned(); parts],
        )
        .await
        .assert_status(status);
    }
    refused(&env, "POST /batch/calendar/v3", json!({}), "400 invalid").await;
}
