//! `call`.

use axum::{Json, Router};

use super::*;

/// A node that knows as `bob` a peer with the service `echo`.
async fn caller_of(backend: &Backend) -> [Node; 2] {
    let [node, bob] = pair_serving(backend).await;
    node.alias("bob", &bob).await;
    [node, bob]
}

/// A server that lists its tools on two pages. Each answers as its name says.
async fn toolbox() -> Backend {
    let handler = async |Json(request): Json<Value>| {
        let params = &request["params"];
        let content = json!([{"type": "text", "text": HOSTILE}]);
        let result = match (params["name"].as_str(), params["cursor"].as_str()) {
            (None, None) => {
                json!({"tools": [{"name": "shout", "description": HOSTILE}], "nextCursor": "2"})
            }
            (None, Some(_)) => json!({"tools": [{"name": "file", "inputSchema": {
                "properties": {
                    "zip": {"type": "string"},
                    "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
                    "count": {"type": "integer"},
                },
                "required": ["zip"],
            }}]}),
            (Some("shout"), _) => json!({"content": content}),
            (Some("fail"), _) => json!({"content": content, "isError": true}),
            (Some("file"), _) => json!({"content": [], "structuredContent": {"filed": true}}),
            _ => return Json(json!({"id": 1, "error": {"code": -32602, "message": HOSTILE}})),
        };
        Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result}))
    };
    Backend::serve(Router::new().fallback(handler)).await
}

#[cfg(feature = "demo")]
#[tokio::test]
async fn an_sdk_servers_tools_are_listed_and_called() {
    let backend = Backend::weather().await;
    let [node, _bob] = caller_of(&backend).await;
    let table = node.ok("call bob echo").await;
    assert_eq!(cell(&table, "get_weather", "ARGUMENTS"), "city=<string>");
    for arguments in ["city=1066", r#"{"city":"1066"}"#] {
        let line = format!("call bob echo get_weather {arguments}");
        assert!(node.ok(&line).await.starts_with("1066: "));
        assert_eq!(node.json(&line).await["content"][0]["type"], "text");
    }
    let lacking = node.cli("call bob echo get_weather").await;
    assert!(lacking.exits(1).contains("city"));
}

#[tokio::test]
async fn values_take_their_type_from_the_tool_and_keep_their_digits() {
    let backend = toolbox().await;
    let [node, _bob] = caller_of(&backend).await;
    let line = "call bob echo file zip=12345 note=true count=18446744073709551617 a=b=c on=[1]";
    assert_eq!(node.ok(line).await, "{\"filed\":true}\n");
    let sent = String::from_utf8(backend.last_request().body.into()).unwrap();
    let expected =
        r#"{"zip":"12345","note":"true","count":18446744073709551617,"a":"b=c","on":[1]}"#;
    assert!(sent.contains(expected), "{sent}");

    let table = node.ok("call bob echo").await;
    let arguments = "zip=<string> [note=<string>] [count=<integer>]";
    assert_eq!(cell(&table, "file", "ARGUMENTS"), arguments);
    assert_eq!(node.json("call bob echo").await[1]["name"], "file");
}

#[tokio::test]
async fn bad_arguments_call_nothing() {
    let backend = toolbox().await;
    let [node, _bob] = caller_of(&backend).await;
    for (words, named) in [
        ("zip", "NAME=VALUE"),
        ("{zip", "JSON"),
        ("a=x a=y", "twice"),
    ] {
        let refused = node.cli(&format!("call bob echo file {words}")).await;
        assert!(refused.exits(1).contains(named), "{words}");
    }
    backend.assert_never_called();
}

#[tokio::test]
async fn failures_are_failing_exit_codes_and_a_servers_text_is_made_harmless() {
    let backend = toolbox().await;
    let [node, _bob] = caller_of(&backend).await;
    for line in ["call bob echo", "call bob echo shout"] {
        let shown = node.on_terminal(line).await;
        assert_harmless(&shown);
        assert!(shown.contains("[2J"));
    }
    assert_eq!(node.ok("call bob echo shout").await, format!("{HOSTILE}\n"));
    for tool in ["fail", "unknown"] {
        let complaint = node.cli(&format!("call bob echo {tool}")).await.exits(1);
        assert_harmless(&complaint);
        assert!(complaint.contains("[2J"));
    }
    let failed = node.cli("call bob echo fail --json").await;
    assert!(failed.stdout.contains(r#""isError":true"#));
    failed.exits(1);
    assert!(
        node.cli("call bob nothing")
            .await
            .exits(1)
            .contains("nothing")
    );
}

#[tokio::test]
async fn connect_takes_an_alias() {
    let backend = Backend::mcp().await;
    let [node, _bob] = caller_of(&backend).await;
    let [input, output] = ["input", "output"].map(|name| node.dir().join(name));
    std::fs::write(&input, format!("{}\n", echo("by alias"))).unwrap();
    let keyless = format!("connect bob echo --node 127.0.0.1:{}", node.api_port);
    for line in ["connect bob echo", &keyless] {
        let (from, to) = (File::open(&input).unwrap(), File::create(&output).unwrap());
        let (code, complaint) = node.piped(line, from.into(), to.into()).await;
        assert_eq!(code, Some(0), "{complaint}");
        let reply: Value = serde_json::from_slice(&std::fs::read(&output).unwrap()).unwrap();
        assert_eq!(reply["result"]["content"][0]["text"], "by alias");
    }
    assert!(node.cli("connect eve echo").await.exits(1).contains("eve"));
}
