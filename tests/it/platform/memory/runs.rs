//! What a model sees of its memory, and does with it.

use super::*;

#[tokio::test]
async fn the_best_twelve_summaries_are_in_the_prompt() {
    let (node, model) = (platform().start().await, Model::echo().await);
    let user = User::operator(&node).await.admit("user").await;
    let agent = user.agent_on(&model).await;
    let mind = Mind { user, agent };
    let wanted = json!({"content": "keeps bees", "summary": "A beekeeper", "importanceScore": 0});
    mind.keep_with(wanted).await;
    for number in 0..20 {
        mind.keep(&format!("filler {number}")).await;
    }
    mind.user.run(&mind.agent, "Tell me about bees").await;
    let first = model.requests().remove(0);
    let prompt = first["messages"][0]["content"].as_str().unwrap();
    assert!(prompt.contains("A beekeeper"), "{prompt}");
    assert_eq!(prompt.matches("filler").count(), 11, "{prompt}");
}

#[tokio::test]
async fn an_agent_remembers_a_thing_once_and_finds_it() {
    let fact = json!({"content": "The gate code is 4417", "tags": ["home"]});
    let turns = [
        Turn::call("remember", fact.clone()),
        Turn::call("remember", fact),
        Turn::call("search_memory", json!({"query": "gate"})),
    ];
    let (node, model) = (platform().start().await, Model::scripted(turns).await);
    let user = User::operator(&node).await.admit("user").await;
    let agent = user.agent_on(&model).await;
    let mind = Mind { user, agent };
    let result = mind.user.run(&mind.agent, "Hi").await;
    assert!(result["response"].as_str().unwrap().contains("4417"));

    let kept = mind.get("").await;
    let kept = kept.as_array().unwrap().iter();
    let kept = Vec::from_iter(kept.filter(|it| it["content"] == "The gate code is 4417"));
    assert_eq!(kept.len(), 1);
    assert_eq!(kept[0]["sourceType"], "auto");
    assert_eq!(kept[0]["sessionId"], result["sessionId"]);

    let other = Mind::of(mind.user.clone()).await;
    let body = json!({"agentId": other.agent, "content": "x", "sessionId": result["sessionId"]});
    let message = other.user.refused(400, "POST", "/v1/memory", body).await;
    assert!(message.contains("sessionId"));
}
