use super::*;
use crate::platform::peers::decide;

async fn model() -> Model {
    let answer = |request: &Value| match last_text(request).as_str() {
        "wait" => Turn::text("never ends").held(&Gate::default()),
        text => Turn::text(format!("echo: {text}")),
    };
    Model::answering(answer).await
}

#[tokio::test]
#[ignore = "needs scripts/test-platform"]
async fn a2a() {
    let (node, model) = (platform().start().await, model().await);
    let user = User::operator(&node).await.admit("user").await;
    let agent = user.agent_on(&model).await;
    run_program("a2a", &user, json!({ "agentId": agent })).await;
}

#[tokio::test]
#[ignore = "needs scripts/test-platform"]
async fn the_official_client_calls_a_granted_agent_across_a_relay() {
    let [near, _relay, far] = line([sapwood(), sapwood(), platform()]).await;
    let model = model().await;
    let agent = User::operator(&far).await.agent_on(&model).await;
    let url = near.url(&format!("/a2a/{}/agents/{agent}/", far.id));
    let call = async |version| run(python("a2a_hosted.py").arg(&url).arg(version)).await;
    assert!(call("1.0").await.failure().contains("403"));

    decide(&far, "grant", &near, &format!("agent:{agent}")).await;
    for version in ["1.0", "0.3"] {
        call(version).await.success();
        assert_eq!(model.texts_of("user")[1..], ["again"]);
    }
}
