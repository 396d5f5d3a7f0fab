//! Metrics, logs and traces.

use std::process::Command;

use serde_json::Value;

use crate::support::*;

const TRACE_ID: &str = "4bf92f3577b34da6a3ce929d0e0e4736";

fn traceparent() -> String {
    format!("00-{TRACE_ID}-00f067aa0ba902b7-01")
}

/// The metrics of a node that has done a little of everything.
async fn metrics_after_use() -> (String, Node) {
    let backend = Backend::mcp().await;
    let [near, far] = line([sapwood(), sapwood().set("outbound_allow", ["127.0.0.1"])]).await;
    far.register("echo", &backend).await;
    near.call_echo(far.id, "a").await;
    near.mcp(far.id, "made-up", &tools_list()).await;
    near.send(far.id, "12345").await;
    #[cfg(feature = "platform")]
    {
        use crate::platform::support::{Model, User};
        let (model, operator) = (Model::echo().await, User::operator(&far).await);
        operator.run(&operator.agent_on(&model).await, "hi").await;
    }
    (
        far.get("/metrics").fetch().await.assert_status(200).text(),
        near,
    )
}

#[tokio::test]
async fn the_metrics_show_links_the_inbox_calls_and_runs() {
    let (metrics, near) = metrics_after_use().await;
    for line in [
        r#"sapwood_links{state="up"} 1"#,
        &format!(r#"sapwood_link_drops_total{{peer="{}"}} 0"#, near.id),
        "sapwood_inbox_messages 1",
        "sapwood_inbox_bytes 5",
        r#"sapwood_inbox_arrivals_total{outcome="stored"} 1"#,
        r#"sapwood_service_call_seconds_count{outcome="ok",service="echo"} 1"#,
        r#"sapwood_service_call_seconds_count{outcome="error",service="(other)"} 1"#,
        #[cfg(feature = "platform")]
        r#"sapwood_run_seconds_count{outcome="ok"} 1"#,
        #[cfg(feature = "platform")]
        r#"sapwood_model_tokens_total{direction="input",provider="openai"} 10"#,
    ] {
        assert!(
            metrics.lines().any(|it| it == line),
            "no {line} in:\n{metrics}"
        );
    }
}

#[tokio::test]
#[ignore = "needs promtool"]
async fn promtool_accepts_the_metrics() {
    let (metrics, _) = metrics_after_use().await;
    let check = r#"printf %s "$0" | promtool check metrics"#;
    run(Command::new("sh").args(["-c", check, &metrics]))
        .await
        .success();
}

#[tokio::test]
async fn a_trace_reaches_the_far_backend_and_the_far_log() {
    let backend = Backend::mcp().await;
    let [near, mut far] = pair_serving(&backend).await;
    far.kill();
    let mut command = far.command();
    command
        .env("SAPWOOD_LOG", "sapwood=debug")
        .env("SAPWOOD_LOG_FORMAT", "json");
    far.process = Process::spawn(&mut command);
    far.process.topology_at(far.api_port).await;
    converge([&near, &far]).await;

    let routed = serde_json::json!({ "service": "echo", "request": tools_list() });
    for request in [
        far.post("/route").json(&routed),
        near.post(&format!("/mcp/{}/echo", far.id))
            .json(&tools_list()),
    ] {
        request
            .header("traceparent", traceparent())
            .fetch()
            .await
            .assert_status(200);
        assert_eq!(
            backend.last_request().header("traceparent"),
            Some(traceparent())
        );
    }
    let log = far.process.log();
    let lines = Vec::from_iter(log.lines().map(|line| line.parse::<Value>().unwrap()));
    let call = lines
        .iter()
        .rfind(|line| line["message"] == "call")
        .unwrap();
    assert_eq!(
        (&call["service"], &call["span"]["trace_id"]),
        (&"echo".into(), &TRACE_ID.into())
    );
    assert_eq!(call["from"], near.id.to_string());
}

#[cfg(feature = "platform")]
#[tokio::test]
async fn a_trace_follows_a_delegation_to_the_far_agents_tool() {
    use serde_json::json;

    use crate::platform::support::*;
    let ([near, far], page) = (
        line([platform(), platform()]).await,
        Backend::fixed("page").await,
    );
    let far_model = Model::scripted([Turn::call("web_scraper", json!({ "url": page.url("/") }))]);
    let far_model = far_model.await;
    let helper = User::operator(&far).await.agent_on(&far_model).await;
    let grant = ["grant", &near.id.to_string(), &format!("agent:{helper}")];
    run(far.command().args(grant)).await.success();

    let ask = json!({ "agent": format!("sapwood://{}/agents/{helper}", far.id), "message": "go" });
    let model = Model::scripted([Turn::call("delegate_to_agent", ask)]).await;
    let operator = User::operator(&near).await;
    let body = run_body(&operator.agent_on(&model).await, "go");
    let request = operator
        .request(http::Method::POST, "/v1/agents/run")
        .json(&body);
    request
        .header("traceparent", traceparent())
        .fetch()
        .await
        .assert_status(200);
    assert_eq!(
        page.last_request().header("traceparent"),
        Some(traceparent())
    );
}
