//! Callers of 2026-07-28, who share a child.

use super::puppet::ended;
use super::*;

const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

impl Rig {
    /// A request with the metadata and the standard mirror headers.
    pub fn stateless(&self, request: &Value) -> RequestBuilder {
        let mut fields = http::HeaderMap::new();
        fields.insert("MCP-Protocol-Version", "2026-07-28".parse().unwrap());
        for (name, value) in [
            ("Mcp-Method", &request["method"]),
            ("Mcp-Name", &request["params"]["name"]),
        ] {
            if let Some(value) = value.as_str() {
                fields.insert(name, value.parse().unwrap());
            }
        }
        let post = self.request(Method::POST).headers(fields);
        post.json(&stateless(request.clone()))
    }

    async fn discovered(&self) -> Puppet {
        let call = begin(self.stateless(&tools_list()));
        let mut puppet = self.stage.discover().await;
        puppet.serve("tools/list", mirrored_tools()).await;
        call.await.unwrap().result();
        puppet
    }
}

#[tokio::test]
async fn callers_with_one_id_and_one_token_each_get_their_own() {
    let rig = Rig::start().await;
    let mut puppet = rig.discovered().await;
    let mut calls = Vec::new();
    for who in ["a", "b"] {
        let request = rpc(
            "slow",
            json!({"who": who, "_meta": {"progressToken": "same"}}),
        );
        let stream = tokio::spawn(Stream::open(rig.stateless(&request)));
        calls.push((who, stream, puppet.hear().await));
    }
    let progress =
        |token: &Value, who| notice("progress", json!({"progressToken": token, "message": who}));
    for (who, stream, seen) in calls {
        puppet
            .say(progress(&seen["params"]["_meta"]["progressToken"], who))
            .await;
        puppet.answer(&seen, json!(who)).await;
        let mut stream = stream.await.unwrap();
        assert_eq!(stream.next().await, Some(progress(&json!("same"), who)));
        assert_eq!(
            stream.next().await,
            Some(json!({"jsonrpc": "2.0", "id": 1, "result": who}))
        );
    }
    assert_eq!(rig.stage.started().len(), 1);
}

#[tokio::test]
async fn a_subscription_keeps_its_callers_id_and_closing_cancels() {
    let rig = Rig::start().await;
    let mut puppet = rig.discovered().await;
    let listen = with_id(rpc("subscriptions/listen", json!({})), "mine");
    let meta = |id: &Value| json!({"_meta": {SUBSCRIPTION: id}});
    for server_ends in [true, false] {
        let stream = tokio::spawn(Stream::open(rig.stateless(&listen)));
        let seen = puppet.hear().await;
        puppet.say(log_line("for no subscription")).await;
        puppet
            .say(notice("tools/list_changed", meta(&seen["id"])))
            .await;
        let mut stream = stream.await.unwrap();
        assert_eq!(stream.next().await.unwrap()["params"], meta(&json!("mine")));
        if server_ends {
            puppet.answer(&seen, meta(&seen["id"])).await;
            assert_eq!(stream.next().await.unwrap()["result"], meta(&json!("mine")));
        } else {
            drop(stream);
            let heard = puppet.expect("notifications/cancelled").await;
            assert_eq!(heard["params"]["requestId"], seen["id"]);
        }
    }

    let silent = begin(rig.stateless(&tools_list()));
    let seen = puppet.hear().await;
    silent.abort();
    assert_eq!(puppet.hear().await["params"]["requestId"], seen["id"]);
}

#[tokio::test]
async fn mirror_headers_are_checked_against_the_body() {
    let rig = Rig::start().await;
    let mut puppet = rig.discovered().await;
    let find = || rig.stateless(&tool_call("find", json!({"region": "é"})));
    let find_with = |name: &str, value: &str| {
        find().headers(http::HeaderMap::from_iter([(
            name.parse().unwrap(),
            value.parse().unwrap(),
        )]))
    };
    let code = |reply: Reply| reply.assert_status(400).json()["error"]["code"].take();
    for name in ["MCP-Protocol-Version", "Mcp-Method", "Mcp-Name"] {
        assert_eq!(code(find_with(name, "other").fetch().await), -32020);
    }
    assert_eq!(code(find().json(&tools_list()).fetch().await), -32602);
    for request in [find(), find_with("Mcp-Param-Region", "e")] {
        let call = begin(request);
        puppet.serve("tools/list", mirrored_tools()).await;
        assert_eq!(code(call.await.unwrap()), -32020);
    }
    let call = begin(find_with("Mcp-Param-Region", "=?base64?w6k=?="));
    puppet.serve("tools/call", json!({})).await;
    call.await.unwrap().result();
}

#[tokio::test]
async fn errors_have_their_statuses() {
    let rig = Rig::start().await;
    let mut puppet = rig.discovered().await;
    for (code, status) in [(-32021, 400), (-32022, 400), (-32601, 404), (-32603, 200)] {
        let call = begin(rig.stateless(&tools_list()));
        let seen = puppet.hear().await;
        puppet.refuse(&seen, code).await;
        assert_eq!(
            call.await.unwrap().assert_status(status).json()["error"]["code"],
            code
        );
    }
    rig.stateless(&initialize())
        .fetch()
        .await
        .assert_status(404);
    rig.stateless(&log_line("x"))
        .fetch()
        .await
        .assert_status(202);
    let get = rig.near.get(&format!("/mcp/{}/{SERVICE}", rig.far.id));
    get.header("MCP-Protocol-Version", "2026-07-28")
        .fetch()
        .await
        .assert_status(405);
}

#[tokio::test]
async fn a_server_that_refuses_the_probe_or_ignores_it_sends_callers_to_initialize() {
    let attempt = async |refuses: bool| {
        let rig = Rig::start().await;
        let first = begin(rig.stateless(&tools_list()));
        let mut puppet = rig.stage.meet().await;
        let probe = puppet.expect("server/discover").await;
        if refuses {
            puppet.refuse(&probe, -32601).await;
            ended(puppet.pid).await;
        }
        for reply in [
            first.await.unwrap(),
            rig.stateless(&tools_list()).fetch().await,
        ] {
            assert_eq!(reply.assert_status(400).json()["error"]["code"], -32600);
        }
        assert_eq!(rig.stage.started().len(), 1);
        rig.open().await;
    };
    tokio::join!(attempt(true), attempt(false));
}

#[tokio::test]
async fn a_bare_call_reaches_a_server_with_no_sessions() {
    let rig = Rig::start().await;
    let server = async {
        let mut refuser = rig.stage.meet().await;
        let request = refuser.expect("initialize").await;
        refuser.refuse(&request, -32022).await;
        let mut puppet = rig.stage.discover().await;
        puppet.serve("tools/list", mirrored_tools()).await;
        puppet
    };
    let request = tools_list();
    let (reply, _puppet) = tokio::join!(rig.near.mcp(rig.far.id, SERVICE, &request), server);
    assert_eq!(reply.result(), mirrored_tools());
}

#[tokio::test]
async fn each_peer_has_its_own_child_and_a_crashed_one_is_replaced() {
    let rig = Rig::start().await;
    let mut puppet = rig.discovered().await;
    let mut local = rig.stateless(&tools_list()).build().unwrap();
    local.url_mut().set_port(Some(rig.far.api_port)).unwrap();
    let local = begin(RequestBuilder::from_parts(client(), local));
    let mut other = rig.stage.discover().await;

    let call = begin(rig.stateless(&tools_list()));
    puppet.hear().await;
    puppet.crash();
    assert!(
        call.await
            .unwrap()
            .internal_error(502)
            .contains("exit status: 3")
    );
    other.serve("tools/list", json!({})).await;
    local.await.unwrap().result();
    rig.discovered().await;
}
