//! The demo's second half: an agent on near uses a tool on the relay, and delegates to one on far.

use std::time::Instant;

use serde_json::{Value, json};

use super::{report, text_at};
use crate::cli::Api;
use crate::identity::PeerId;

/// A node, called with its operator's key.
pub struct Host {
    pub id: PeerId,
    pub api: Api,
}

pub async fn tour([near, relay, far]: [Host; 3], weather: &str) -> anyhow::Result<()> {
    let service = json!({ "service": "weather", "endpoint": weather, "allow": [near.id] });
    relay.api.post::<Value>("/register", &service).await?;
    let url = format!("sapwood://{}/weather", relay.id);
    let server = json!({ "name": "weather", "transportType": "http", "url": url });
    let server = near.api.post("/v1/mcp/servers", &server).await?;
    let sync = format!("/v1/mcp/servers/{}/sync", text_at(&server, "/serverId")?);
    near.api.post::<Value>(&sync, &json!({})).await?;

    let poet = create(&far, "poet", "Answer with a poem of two lines.").await?;
    let grant = json!({ "peer": near.id, "granted": true, "scopes": [format!("agent:{poet}")] });
    far.api.post::<Value>("/grants", &grant).await?;
    let instructions = format!(
        "Get the weather with get_weather. Then have the agent sapwood://{}/agents/{poet} write \
         about it, with delegate_to_agent, and answer with its poem.",
        far.id
    );
    let reporter = create(&near, "reporter", &instructions).await?;
    println!(
        "\nThe relay grants near its \"weather\", and far grants near its agent \"poet\". \
         Near's agent is asked about Dublin:\n"
    );

    let started = Instant::now();
    let question = json!({ "role": "user", "content": "What is the weather in Dublin?" });
    let run = json!({ "agentId": reporter, "messages": [question] });
    let result = near.api.post("/v1/agents/run", &run).await?;
    let session = format!("/v1/sessions/{}", text_at(&result, "/sessionId")?);
    show_calls(&near.api.get(&session).await?);
    report("answer", started, text_at(&result, "/response")?);

    let usage = format!("/v1/usage/agents/{poet}?initiator={}", near.id);
    let usage: Value = far.api.get(&usage).await?;
    println!(
        "\nFar has recorded {} tokens against near's key.",
        usage["totalTokens"]
    );
    Ok(())
}

async fn create(host: &Host, name: &str, instructions: &str) -> anyhow::Result<String> {
    let agent = json!({ "name": name, "instructions": instructions });
    let made = host.api.post("/v1/agents", &agent).await?;
    Ok(text_at(&made, "/agentId")?.to_owned())
}

fn show_calls(session: &Value) {
    let turns = session["data"]["history"].as_array().into_iter().flatten();
    let calls = turns.filter_map(|turn| turn["metadata"]["toolCalls"].as_array());
    for call in calls.flatten() {
        let [name, output] = ["name", "result"].map(|it| call[it].as_str().unwrap_or_default());
        println!("  {name:<24}  {:.100}", output.escape_debug().to_string());
    }
}
