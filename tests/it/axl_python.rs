//! AXL's own Python programs, unchanged. They insist on port 9002, so each test has its own network.

use std::process::Command;

use serde_json::json;

use crate::support::*;

const CLIENT: &str = "examples/python-client/client.py";

fn python(script: &str) -> Command {
    // Resolving a virtual environment's link to its interpreter would leave that environment.
    let mut command = Command::new(std::env::var_os("AXL_PYTHON").expect("AXL_PYTHON must be set"));
    command.args(["-u", "-B"]).env("no_proxy", "*");
    command.arg(outside_path("AXL_SRC").join(script));
    command
}

fn on_the_default_port() -> Spec {
    sapwood().set("api_port", 9002)
}

/// Runs the example A2A client against the node on port 9002, and checks its card and its answer.
async fn assert_a2a_client_lists_tools(peer: &Node) {
    let mut client = python("examples/python-client/a2a_client.py");
    client.args(["--service", "echo", "--peer-id", &peer.id.to_string()]);
    let output = run(&mut client).await.success();
    let documents = serde_json::Deserializer::from_str(&output).into_iter();
    let documents: Vec<serde_json::Value> = documents.map(Result::unwrap).collect();
    let [card, reply] = &documents[..] else {
        panic!("expected a card and a reply:\n{output}");
    };
    assert_eq!(card["skills"][0]["id"], "echo");
    let artifact = &reply["result"]["task"]["artifacts"][0];
    assert!(
        artifact["parts"][0]["text"]
            .to_string()
            .contains("inputSchema"),
        "{reply}"
    );
}

async fn start_a2a_server() -> Process {
    let mut server = Process::spawn(&mut python("integrations/a2a_serving/a2a_server.py"));
    server.wait_for_log("Uvicorn running").await;
    server
}

#[tokio::test]
#[ignore = "needs root, AXL_SRC and AXL_PYTHON"]
async fn the_router_and_the_a2a_server_work_behind_sapwood() {
    let _private = Namespace::new().enter();
    let backend = Backend::mcp().await;
    let mut router = Process::spawn(&mut python("integrations/mcp_routing/mcp_router.py"));
    router.wait_for_log("listening").await;
    let service = json!({"service": "echo", "endpoint": backend.url("/mcp")});
    let register = client().post("http://127.0.0.1:9003/register");
    register.json(&service).fetch().await.assert_status(200);

    let far = sapwood().set("router_addr", "http://127.0.0.1");
    let [near, far] = line([
        on_the_default_port(),
        far.set("a2a_addr", "http://127.0.0.1"),
    ])
    .await;
    near.call_echo(far.id, "through the router").await;
    let caller = backend.last_request().header("X-From-Peer-Id");
    assert_eq!(caller.unwrap(), near.id.to_string());
    near.mcp(far.id, "nothing", &tools_list())
        .await
        .internal_error(200);

    let _server = start_a2a_server().await;
    assert_a2a_client_lists_tools(&far).await;
    let base = near.url(&format!("/a2a/{}/", far.id));
    assert_eq!(
        near.card(far.id).await["supportedInterfaces"][0]["url"],
        base
    );
}

#[tokio::test]
#[ignore = "needs root, AXL_SRC and AXL_PYTHON"]
async fn the_a2a_server_works_with_sapwood_as_its_router() {
    let _private = Namespace::new().enter();
    let backend = Backend::mcp().await;
    let far = sapwood().set("also_listen", [9003]).a2a_port(9004);
    let [_near, far] = line([on_the_default_port(), far]).await;
    far.register("echo", &backend).await;
    let _server = start_a2a_server().await;
    assert_a2a_client_lists_tools(&far).await;
}

#[tokio::test]
#[ignore = "needs root, AXL_SRC and AXL_PYTHON"]
async fn the_a2a_client_works_with_the_built_in_agent() {
    let _private = Namespace::new().enter();
    let backend = Backend::mcp().await;
    let [_near, far] = line([on_the_default_port(), sapwood()]).await;
    far.register("echo", &backend).await;
    assert_a2a_client_lists_tools(&far).await;
}

#[tokio::test]
#[ignore = "needs root, AXL_SRC and AXL_PYTHON"]
async fn the_tensor_client_sends_and_receives() {
    let _private = Namespace::new().enter();
    let [node, peer] = line([on_the_default_port(), sapwood()]).await;
    let output = run(python(CLIENT).arg("tensor")).await.success();
    assert!(output.contains("'success': True"), "{output}");

    peer.send(node.id, peer.recv().await.body).await;
    let mut receiver = Process::spawn(python(CLIENT).arg("recv"));
    let output = receiver.wait_for_log("torch.Size([3, 3])").await;
    assert!(
        output.contains(&format!("From: {:.32}", peer.id)),
        "{output}"
    );
}

#[tokio::test]
#[ignore = "needs root, AXL_SRC and AXL_PYTHON"]
async fn convergecast_finds_its_parent_in_the_topology() {
    let _private = Namespace::new().enter();
    let [root, leaf] = line([sapwood().root(), on_the_default_port()]).await;
    let mut convergecast = python("examples/python-client/convergecast.py");
    let output = run(&mut convergecast).await.success();
    assert!(
        output.contains("Role: LEAF") && output.contains("Success: True"),
        "{output}"
    );
    let message = root.recv().await;
    assert_eq!(message.from, leaf.id);
    assert!(String::from_utf8_lossy(&message.body).contains("convergecast_data"));
}
