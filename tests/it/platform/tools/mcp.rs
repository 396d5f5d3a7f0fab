//! With servers written here. `sdk::tools` has the official ones.

use std::sync::Arc;

use parking_lot::Mutex;

use super::*;

const SERVERS: &str = "/v1/mcp/servers";

/// Answers every request with its own process id and its variable, which it also logs.
const SCRIPT: &str = r#"
echo "starting with $HUSH" >&2
while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  [ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'$id',"result":{"protocolVersion":"2025-06-18",'\
'"capabilities":{"tools":{}},"tools":[{"name":"whoami"}],'\
'"content":[{"type":"text","text":"'$$ ${#HUSH} $HUSH'"}]}}'
done"#;

fn remote(url: &str) -> Value {
    json!({ "name": "s", "transportType": "http", "url": url })
}

async fn add(user: &User, server: Value) -> String {
    format!(
        "{SERVERS}/{}",
        text(&user.post(SERVERS, server).await["serverId"])
    )
}

async fn sync(user: &User, server: &str) -> Value {
    user.post(&format!("{server}/sync"), NONE).await
}

/// Wants a session, lists `tools` one to a page, and answers a call with its `Authorization`.
async fn strict(tools: Arc<Mutex<Vec<Value>>>) -> Backend {
    let answer = async move |fields: HeaderMap, Json(request): Json<Value>| {
        let params = &request["params"];
        let result = match request["method"].as_str().unwrap() {
            "initialize" => {
                json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {} } })
            }
            _ if !fields.contains_key("mcp-session-id") => json!({ "tools": [] }),
            "tools/list" => {
                let at: usize = params["cursor"].as_str().unwrap_or("0").parse().unwrap();
                let tools = tools.lock();
                let next = (at + 1 < tools.len()).then(|| (at + 1).to_string());
                json!({ "tools": [tools[at]], "nextCursor": next })
            }
            _ => {
                let said = fields.get("authorization").map(|it| it.to_str().unwrap());
                let content = json!([{ "type": "text", "text": said }]);
                json!({ "content": content, "isError": params["name"] == "broken" })
            }
        };
        let response = json!({ "jsonrpc": "2.0", "id": request["id"], "result": result });
        ([("mcp-session-id", "one")], Json(response))
    };
    Backend::serve(Router::new().route("/mcp", axum::routing::post(answer))).await
}

#[tokio::test]
async fn sync_follows_the_servers_list() {
    let (node, _, ada) = start().await;
    let tool = |name: &str, description: &str| json!({ "name": name, "description": description });
    let tools = Arc::new(Mutex::new(vec![
        tool("kept", ""),
        tool("edited", ""),
        tool("gone", ""),
    ]));
    let backend = strict(tools.clone()).await;
    let settings =
        json!({ "url": backend.url("/mcp"), "headers": { "Authorization": "Bearer hush-hush" } });
    let server =
        json!({ "name": "s", "connectionType": "streamable-http", "connectionConfig": settings });
    let server = add(&ada, server).await;
    assert_eq!(ada.get(&server).await["status"], "disconnected");
    assert_eq!(sync(&ada, &server).await["toolsAdded"], 3);
    let before = ada.get(&format!("{server}/tools")).await;

    *tools.lock() = vec![tool("kept", ""), tool("edited", "anew"), tool("broken", "")];
    let report = json!({
        "success": true, "toolsDiscovered": 3, "toolsAdded": 1, "toolsUpdated": 1,
        "toolsRemoved": 1, "resourcesDiscovered": 0, "promptsDiscovered": 0,
    });
    assert_eq!(sync(&ada, &server).await, report);
    let after = ada.get("/v1/mcp/tools").await;
    assert_eq!(
        column(&after["tools"], "toolName"),
        ["kept", "edited", "broken"]
    );
    assert_eq!(
        after["tools"][1]["mcpToolId"],
        before["tools"][1]["mcpToolId"]
    );
    assert_eq!(
        ada.get(&format!("{server}/prompts")).await,
        json!({ "prompts": [], "total": 0 })
    );

    // Written back as it was read, it keeps its secret and its session.
    let shown = ada.ok("PUT", &server, ada.get(&server).await).await;
    assert_eq!(
        (&shown["status"], &shown["toolsCount"]),
        (&json!("connected"), &json!(3))
    );
    assert!(!shown.to_string().contains("hush"));
    assert_eq!(invoke(&ada, "kept", NONE).await, "[redacted]");
    assert!(
        !invoke_refused(&ada, 502, "broken", NONE)
            .await
            .contains("hush")
    );
    let seen = backend.requests();
    assert_eq!(
        seen.iter()
            .filter(|it| it.json()["method"] == "initialize")
            .count(),
        1
    );
    assert!(
        seen.iter()
            .all(|it| it.header("authorization").unwrap() == "Bearer hush-hush")
    );
    assert!(seen.iter().all(|it| it.header("x-from-peer-id").is_none()));
    assert_nowhere(&node, "hush");

    ada.ok("DELETE", &server, NONE).await;
    let ended = async || (backend.last_request().method == "DELETE").then_some(());
    eventually("the session to end", ended).await;
    invoke_refused(&ada, 404, "kept", NONE).await;
}

#[tokio::test]
async fn a_failure_is_recorded_and_a_new_address_heals_it() {
    let ((_node, operator, ada), backend) = (start().await, Backend::mcp().await);
    for (server, field) in [
        (json!({ "name": "s" }), "transportType"),
        (
            json!({ "name": "s", "transportType": "ws" }),
            "transportType",
        ),
        (json!({ "name": "s", "transportType": "sse" }), "url"),
        (
            json!({ "transportType": "sse", "url": backend.url("") }),
            "name",
        ),
        (remote("file:///notes"), "url"),
    ] {
        assert!(
            ada.refused(400, "POST", SERVERS, server)
                .await
                .contains(field)
        );
    }
    let server = add(&ada, remote(&backend.url("/elsewhere"))).await;
    let message = ada
        .refused(502, "POST", &format!("{server}/connect"), NONE)
        .await;
    let shown = ada.get(&server).await;
    assert_eq!(
        (&shown["status"], &shown["lastError"]),
        (&json!("error"), &json!(message))
    );

    ada.ok("PUT", &server, json!({ "url": backend.url("/mcp") }))
        .await;
    let standing = ada.post(&format!("{server}/connect"), NONE).await;
    assert_eq!(
        (&standing["connected"], &standing["lastError"]),
        (&json!(true), &NONE)
    );
    assert_eq!(standing["capabilities"], json!(["tools"]));
    assert_eq!(ada.get(&format!("{server}/status")).await, standing);
    sync(&ada, &server).await;

    let bob = operator.admit("bob").await;
    let routes = "GET ,PUT ,DELETE ,POST /sync,POST /connect,POST /disconnect,GET /status,\
        GET /tools,GET /resources,GET /resources/read?uri=a,GET /prompts,POST /prompts/p";
    for (method, rest) in routes.split(',').filter_map(|it| it.split_once(' ')) {
        bob.refused(403, method, &format!("{server}{rest}"), NONE)
            .await;
    }
    let tool = text(&ada.get("/v1/mcp/tools").await["tools"][0]["mcpToolId"]);
    invoke_refused(&bob, 403, &tool, NONE).await;
    for list in ["/v1/mcp/servers?ownerId=ada", "/v1/mcp/tools?ownerId=ada"] {
        assert_eq!(bob.get(list).await["total"], 0);
        assert_eq!(operator.get(list).await["total"], 1);
    }
}

#[tokio::test]
async fn only_the_operator_starts_programs_and_they_end_on_disconnect() {
    let (mut node, operator, ada) = start().await;
    let settings =
        json!({ "command": "sh", "args": ["-c", SCRIPT], "env": { "HUSH": "hush-hush" } });
    let program = json!({ "name": "p", "connectionType": "stdio", "connectionConfig": settings, "ownerId": "ada" });
    ada.refused(403, "POST", SERVERS, program.clone()).await;
    let own = add(&ada, remote(&node.url("/never-called"))).await;
    ada.refused(403, "PUT", &own, program.clone()).await;
    let server = add(&operator, program).await;
    ada.refused(403, "PUT", &server, json!({ "args": ["-c", "true"] }))
        .await;
    let renamed = ada.ok("PUT", &server, json!({ "name": "renamed" })).await;
    assert_eq!(
        renamed["connectionConfig"]["env"],
        json!({ "HUSH": "****" })
    );

    sync(&ada, &server).await;
    let answer = text(&invoke(&ada, "whoami", NONE).await);
    let (pid, variable) = answer.split_once(' ').unwrap();
    assert_eq!(variable, "9 [redacted]");
    assert_eq!(invoke(&ada, "whoami", NONE).await, answer);
    node.process.wait_for_log("starting with [redacted]").await;
    assert_nowhere(&node, "hush-hush");

    ada.call("POST", &format!("{server}/disconnect"), NONE)
        .await
        .assert_status(204);
    assert_eq!(
        ada.get(&format!("{server}/status")).await["connected"],
        false
    );
    let pid = rustix::process::Pid::from_raw(pid.parse().unwrap()).unwrap();
    let gone = async || rustix::process::test_kill_process(pid).err();
    eventually("the program to end", gone).await;
    node.restart().await;
    let ada = User::new(ada.base, ada.key);
    assert_ne!(invoke(&ada, "whoami", NONE).await, answer);
    assert_eq!(ada.get(&server).await["status"], "connected");
}

#[tokio::test]
async fn the_marketplace_can_be_posted_back_and_holds_no_secret() {
    let ((_node, operator, ada), backend) = (start().await, Backend::mcp().await);
    let url = backend.url("/mcp?odd=hush").replace("//", "//ada:hush@");
    let settings = json!({ "url": url, "headers": { "X-Odd": "hush" } });
    add(&ada, json!({ "name": "open", "connectionType": "http", "connectionConfig": settings, "isPublic": true })).await;
    let settings = json!({ "command": "true", "args": ["--token", "hush", "--api-key=hush"], "env": { "A": "hush" } });
    add(&operator, json!({ "name": "local", "connectionType": "stdio", "connectionConfig": settings, "isPublic": true })).await;
    let odd = [
        "-y",
        "some-server",
        "hush",
        "-phush",
        "--odd=hush",
        "--odder",
        "hush",
    ];
    add(&operator, json!({ "name": "odd", "transportType": "stdio", "command": "npx", "args": odd, "isPublic": true })).await;
    let url = backend.url("/v1/hush/mcp");
    add(
        &ada,
        json!({ "name": "path", "transportType": "http", "url": url, "isPublic": true }),
    )
    .await;
    add(&ada, remote(&backend.url("/hush"))).await;

    let market = operator
        .admit("bob")
        .await
        .get(&format!("{SERVERS}/marketplace"))
        .await;
    assert!(!market.to_string().contains("hush"), "{market}");
    assert!(market.to_string().contains(r#"["-y","some-server","****""#));
    let listings = market["servers"].as_array().unwrap();
    assert_eq!(listings.last().unwrap()["url"], backend.url("/mcp"));
    assert!(listings.len() > 2 && market["total"] == listings.len());
    // Creating a server calls and starts nothing.
    for listing in listings {
        let made = operator.post(SERVERS, listing.clone()).await;
        assert_eq!(
            (&made["name"], &made["isPublic"]),
            (&listing["name"], &json!(false))
        );
    }
    backend.assert_never_called();
}

#[tokio::test]
async fn an_agent_uses_a_peers_service_only_with_the_right_to() {
    let (backend, far) = (Backend::mcp().await, sapwood());
    let url = format!("sapwood://{}/echo", far.id());
    let [near, far] = line([platform().set("mesh_allow", json!({ "ada": [url] })), far]).await;
    far.register("echo", &backend).await;
    let operator = User::operator(&near).await;
    let (ada, bob) = (operator.admit("ada").await, operator.admit("bob").await);
    bob.refused(403, "POST", SERVERS, remote(&url)).await;
    let server = add(&ada, remote(&url)).await;
    assert_eq!(sync(&ada, &server).await["toolsDiscovered"], 1);
    let call = || Model::scripted([Turn::call("echo", json!({ "text": "from afar" }))]);
    let model = call().await;
    ada.run(&ada.agent_on(&model).await, "go").await;
    assert_eq!(model.tool_results(), ["from afar"]);

    let (model, calls) = (call().await, backend.requests().len());
    let agent = bob.agent_on(&model).await;
    let tool = text(&ada.get("/v1/mcp/tools").await["tools"][0]["mcpToolId"]);
    assign(&operator, &agent, &tool).await;
    bob.run(&agent, "go").await;
    assert!(model.tool_results()[0].contains("mesh_allow"));
    assert_eq!(backend.requests().len(), calls);
}

#[cfg(feature = "terminals")]
#[tokio::test]
async fn terminal_tools_reach_only_an_agent_that_they_are_assigned_to() {
    let ((_node, operator, ada), model) = (start().await, Model::echo().await);
    let terminals = remote("sapwood://self/terminals");
    ada.refused(403, "POST", SERVERS, terminals.clone()).await;
    sync(&operator, &add(&operator, terminals).await).await;
    let tools = operator.get("/v1/mcp/tools").await["tools"].take();
    let (names, agent) = (column(&tools, "name"), operator.agent_on(&model).await);
    let offered = async || {
        operator.run(&agent, "go").await;
        Vec::from_iter(
            model
                .offered_tools()
                .into_iter()
                .filter(|it| names.contains(it)),
        )
    };
    assert!(offered().await.is_empty());
    assign(&operator, &agent, &text(&tools[0]["mcpToolId"])).await;
    assert_eq!(offered().await, names[..1]);
}

#[tokio::test]
async fn one_principal_cannot_hold_every_link() {
    let ((_node, operator, ada), gate) = (start().await, Gate::default());
    let held = gate.clone();
    let answer = async move |Json(request): Json<Value>| {
        if request["method"] == "resources/read" {
            held.opened().await;
        }
        let result = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "contents": [] });
        Json(json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }))
    };
    let slow = Backend::serve(Router::new().fallback(answer)).await;
    let mut reads = Vec::new();
    for _ in 0..129 {
        let server = add(&ada, remote(&slow.url("/mcp"))).await;
        reads.push(format!("{server}/resources/read?uri=a"));
    }
    let last = reads.pop().unwrap();
    let all = futures_util::future::join_all(reads.iter().map(|path| ada.get(path)));
    tokio::join!(all, async {
        eventually("128 calls", async || {
            let calls = slow.requests().into_iter();
            let reads =
                calls.filter(|it| memchr::memmem::find(&it.body, b"resources/read").is_some());
            (reads.count() == 128).then_some(())
        })
        .await;
        let message = ada.refused(429, "GET", &last, NONE).await;
        assert!(message.contains("128 MCP servers"), "{message}");
        let (bob, quick) = (operator.admit("bob").await, Backend::mcp().await);
        sync(&bob, &add(&bob, remote(&quick.url("/mcp"))).await).await;
        gate.open();
    });
    ada.get(&last).await;
}
