//! Each page in headless Chromium. `scripts/test-console` installs and builds the programs, which
//! are in `tests/sdk/console`.

use std::process::Command;

use serde_json::{Value, json};

use crate::platform::support::*;

const MARKUP: &str = "<img src=x onerror=alert(1)>";

async fn drive(program: &str, node: &Node, mut settings: Value) {
    settings["link"] = super::link(node).await.into();
    settings["key"] = node.operator_key().await.into();
    settings["markup"] = MARKUP.into();
    settings["screenshots"] = concat!(env!("CARGO_TARGET_TMPDIR"), "/console").into();
    let mut command = Command::new("node");
    command.arg(installed(&format!("console/dist/{program}.js")));
    run(command.arg(settings.to_string())).await.success();
}

#[tokio::test]
#[ignore = "needs scripts/test-console"]
async fn a_new_node_says_what_to_do_on_each_page() {
    drive("empty", &platform().start().await, json!({})).await;
}

#[tokio::test]
#[ignore = "needs scripts/test-console"]
async fn the_mesh_is_drawn_as_it_changes() {
    let named = |name: &str| sapwood().set("name", name);
    let [relay, root] = line([named("relay"), named("archive").root()]).await;
    let (lab, odd) = (named("lab").start().await, named(MARKUP).start().await);
    let closed = Port::claim();
    let node = sapwood().dial(&relay).dial(&lab);
    let node = node
        .dial_uri(format!("tls://{}", closed.address()))
        .start()
        .await;
    converge([&node, &relay, &root, &lab]).await;
    drive("mesh", &node, json!({ "lab": lab.id, "other": odd.uri })).await;
}

#[tokio::test]
#[ignore = "needs scripts/test-console"]
async fn a_tool_is_tried_and_a_peers_page_can_do_nothing() {
    let answer = async |axum::Json(request): axum::Json<Value>| {
        let properties = json!({ "text": { "type": "string" }, "times": { "type": "integer" } });
        let schema = json!({ "properties": properties, "required": ["text"] });
        let tool = json!({ "name": "echo", "description": MARKUP, "inputSchema": schema });
        let content =
            [json!({ "type": "text", "text": request["params"]["arguments"].to_string() })];
        let result = json!({ "tools": [tool], "content": content });
        axum::Json(json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }))
    };
    let tools = Backend::serve(axum::Router::new().fallback(answer)).await;
    let script = "<p>A peer's page</p><img src=/recv>
        <script>document.body.append('ran'); fetch('/inbox', {method: 'DELETE'})</script>";
    let page = Backend::fixed(([("Content-Type", "text/html")], script)).await;
    let [near, far] = line([sapwood(), sapwood().set("name", "lab")]).await;
    let endpoint = tools.url("/mcp?key=hunter2").replace("//", "//me:hunter2@");
    (near.register_with(json!({"service": "notes", "endpoint": endpoint}))).await;
    far.register("echo", &tools).await;
    far.register("page", &page).await;
    near.send(near.id, "kept").await;
    drive("services", &near, json!({ "far": far.id })).await;
    assert_eq!(near.recv().await.body, "kept");
}

#[tokio::test]
#[ignore = "needs scripts/test-console"]
async fn an_agent_is_made_and_its_answer_streams() {
    let page = Backend::fixed("Rain until noon, then clear.").await;
    let turns = [
        Turn::call("web_scraper", json!({ "url": page.url("/") })),
        Turn::text("It rains until noon, so leave after lunch."),
        Turn::text(format!("Noted: {MARKUP}")),
        Turn::text("Unfinished answer").held(&Gate::default()),
    ];
    let model = Model::scripted(turns).await;
    let node = platform().set("model", model.setting()).start().await;
    drive("agents", &node, json!({})).await;
    assert_eq!(model.texts_of("user").len(), 3);
}

#[tokio::test]
#[ignore = "needs scripts/test-console"]
async fn an_execution_is_approved_and_another_rejected() {
    drive("workflows", &platform().start().await, json!({})).await;
}

#[tokio::test]
#[ignore = "needs scripts/test-console"]
async fn a_result_shows_its_diff() {
    drive("sandboxes", &platform().start().await, json!({})).await;
}

#[tokio::test]
#[ignore = "needs scripts/test-console"]
async fn a_terminal_is_started_typed_in_and_closed() {
    let deck = crate::terminals::deck::Deck::start().await;
    drive("terminals", &deck, json!({})).await;
}
