//! What a tool's server may send.

use axum::extract::Path;
use axum::response::{IntoResponse, Redirect};
use axum::routing::{get, post};
use axum::{Json, Router};

use super::*;

#[tokio::test]
async fn a_custom_tools_reply() {
    let s = Scene::new().await;
    let serve = async |Path((kind, size)): Path<(String, usize)>| match &*kind {
        "hops" if size > 0 => Redirect::to(&format!("/hops/{}", size - 1)).into_response(),
        "values" => format!("[{}0]", "0,".repeat(size - 1)).into_response(),
        _ => letters(size).into_response(),
    };
    let server = Backend::serve(Router::new().route("/{kind}/{size}", get(serve))).await;
    let tool = json!({ "name": "t", "endpoint": server.url("/{{kind}}/{{size}}") });
    s.user.post("/v1/tools", tool).await;
    let path = "/v1/tools/t/invoke";
    let order = |kind: &str, size: usize| json!({ "input": { "kind": kind, "size": size } });
    for (kind, most, limit) in [("bytes", 10 * MIB, "10485760"), ("hops", 5, "5 times")] {
        s.user.post(path, order(kind, most)).await;
        for size in [most + 1, 10 * most] {
            assert_names(
                &s.user.refused(502, "POST", path, order(kind, size)).await,
                limit,
            );
        }
    }
    for (size, is_read) in [(500_000, true), (500_001, false), (5_000_000, false)] {
        let reply = s.user.post(path, order("values", size)).await;
        assert_eq!(reply["output"].is_array(), is_read);
    }
}

#[tokio::test]
async fn an_mcp_servers_list() {
    let s = Scene::new().await;
    let serve = async |Path((kind, size)): Path<(String, usize)>, Json(request): Json<Value>| {
        let list = match &*kind {
            _ if request["method"] != "resources/list" => String::new(),
            "items" => vec![r#"{"uri":"a"}"#; size].join(","),
            "values" => format!("[{}0]", "0,".repeat(size)),
            _ => format!(r#""{}""#, letters(size)),
        };
        let result = format!(
            r#"{{"protocolVersion":"2025-06-18","capabilities":{{"resources":{{}}}},"resources":[{list}]}}"#
        );
        let response = format!(
            r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#,
            request["id"]
        );
        ([("Content-Type", "application/json")], response)
    };
    let backend = Backend::serve(Router::new().route("/{kind}/{size}", post(serve))).await;
    let list = async |kind: &str, size: usize| {
        let url = backend.url(&format!("/{kind}/{size}"));
        let server = json!({ "name": "s", "transportType": "http", "url": url });
        let id = s.user.post("/v1/mcp/servers", server).await["serverId"].take();
        let path = format!("/v1/mcp/servers/{}/resources", text_of(&id));
        s.user.call("GET", &path, Value::Null).await
    };
    for (kind, most, excess, limit) in [
        ("items", 10_000, 10_001, "10000 items"),
        ("values", 499_900, 500_000, "500000 JSON values"),
        ("bytes", 16 * MIB - 1024, 16 * MIB, "limit of"),
    ] {
        list(kind, most).await.assert_status(200);
        for size in [excess, 10 * most] {
            assert_names(&list(kind, size).await.assert_status(502).text(), limit);
        }
    }
}
