use super::*;

const SECRET: &str = "hush/key+0042";

#[tokio::test]
async fn a_key_goes_out_as_its_tool_says_and_never_comes_back() {
    let ((node, _, ada), server) = (start().await, mirror().await);
    for (spec, header, expected) in [
        (json!({}), "authorization", Some("Bearer hush/key+0042")),
        (json!({ "authType": "api-key" }), "x-api-key", Some(SECRET)),
        (
            json!({ "authType": "api-key", "authKeyName": "X-Own" }),
            "x-own",
            Some(SECRET),
        ),
        (
            json!({ "authType": "basic" }),
            "authorization",
            Some("Basic aHVzaC9rZXkrMDA0Mg=="),
        ),
        (json!({ "authType": "none" }), "authorization", None),
    ] {
        let tool = make(&ada, api(&spec.to_string(), &server, spec)).await;
        add_key(&ada, &tool, SECRET).await;
        let output = invoke(&ada, &tool, NONE).await.to_string();
        assert_eq!(server.last_request().header(header).as_deref(), expected);
        assert!(
            !output.contains("hush") && !output.contains("aHVz"),
            "{output}"
        );
    }
    let failing = make(&ada, at("failing", &server.url("/fail"))).await;
    add_key(&ada, &failing, SECRET).await;
    let message = invoke_refused(&ada, 502, &failing, NONE).await;
    assert!(message.contains("Bearer [redacted]"), "{message}");
    let keys = ada.get("/v1/tool-keys").await;
    assert_eq!(column(&keys["data"], "maskedValue"), ["****0042"; 6]);
    assert!(!keys.to_string().contains("hush"));
    assert_nowhere(&node, "hush");
}

#[tokio::test]
async fn no_secret_follows_a_redirect_to_another_origin() {
    let ((_node, _, ada), home, away) = (start().await, mirror().await, mirror().await);
    let spec = json!({
        "path": "/redirect?to={to}", "authType": "api-key", "headers": { "X-Team": "blue" },
    });
    let tool = make(&ada, api("t", &home, spec)).await;
    add_key(&ada, &tool, "hush-hush").await;
    invoke(&ada, &tool, json!({ "to": "/moved" })).await;
    assert_eq!(
        home.last_request().header("x-api-key").unwrap(),
        "hush-hush"
    );

    invoke_refused(&ada, 502, &tool, json!({ "to": away.url("/?k=hush-hush") })).await;
    let spec = json!({
        "path": "/redirect?to={to}", "method": "POST", "bodyTemplate": { "token": "hush-in-body" },
    });
    let posting = make(&ada, api("posting", &home, spec)).await;
    invoke_refused(&ada, 502, &posting, json!({ "to": away.url("/") })).await;
    away.assert_never_called();

    let back = away.url(&format!("/redirect?to={}", home.url("/back")));
    assert_eq!(
        invoke(&ada, &tool, json!({ "to": back })).await["url"],
        "/back"
    );
    for seen in [away.last_request(), home.last_request()] {
        assert_eq!(
            (seen.header("x-api-key"), seen.header("x-team")),
            (None, None)
        );
    }
}

#[tokio::test]
async fn a_mapping_comes_before_the_newest_usable_key() {
    let ((_node, _, ada), server, model) = (start().await, mirror().await, Model::echo().await);
    let tool = make(&ada, at("t", &server.url(""))).await;
    let agent = ada.agent_on(&model).await;
    let used = async |agent: Option<&str>| {
        ada.post("/v1/tools/t/invoke", json!({ "agentId": agent }))
            .await;
        let header = server.last_request().header("authorization");
        header.unwrap_or_default().replace("Bearer ", "")
    };
    assert_eq!(used(None).await, "");
    let (old, new) = (
        add_key(&ada, &tool, "old").await,
        add_key(&ada, &tool, "new").await,
    );
    assert_eq!(used(None).await, "new");
    let at_new = |rest| format!("/v1/tool-keys/{new}{rest}");
    for (changes, expected) in [
        (json!({ "isActive": false }), "old"),
        (
            json!({ "isActive": true, "expiresAt": "2020-01-01" }),
            "old",
        ),
        (json!({ "expiresAt": null }), "new"),
    ] {
        ada.ok("PUT", &at_new("/metadata"), changes).await;
        assert_eq!(used(None).await, expected);
    }
    let changed = ada
        .ok("PUT", &at_new("/value"), json!({ "value": "newer\n" }))
        .await;
    assert_eq!(changed["data"]["maskedValue"], "****");
    assert_eq!(used(None).await, "newer");

    let map = async |key: &str, kind: &str, context: &str, priority: i32| {
        let mapping = json!({
            "toolId": tool, "keyId": key, "contextType": kind, "contextId": context,
            "priority": priority,
        });
        text(&ada.post("/v1/tool-keys/map", mapping).await["data"]["id"])
    };
    let loose = json!({ "keyName": "loose", "value": "loose" });
    let loose = text(&ada.post("/v1/tool-keys", loose).await["data"]["keyId"]);
    map(&loose, "agent", &agent, 0).await;
    let everywhere = map(&old, "global", "any", 0).await;
    assert_eq!(
        [used(None).await, used(Some(&agent)).await],
        ["old", "loose"]
    );
    map(&new, "user", "ADA", 5).await;
    assert_eq!(used(Some(&agent)).await, "newer");
    ada.ok("DELETE", &at_new(""), NONE).await;
    ada.ok("DELETE", &format!("/v1/tool-keys/{old}"), NONE)
        .await;
    ada.refused(
        404,
        "DELETE",
        &format!("/v1/tool-keys/map/{everywhere}"),
        NONE,
    )
    .await;
    assert_eq!(used(None).await, "");
}

#[tokio::test]
async fn a_key_serves_only_its_owner() {
    let ((_node, operator, ada), server) = (start().await, mirror().await);
    let bob = operator.admit("bob").await;
    let spec = json!({ "headers": { "X-Team": "known-to-ada" } });
    let tool = make(&ada, api("t", &server, spec)).await;
    let key = add_key(&operator, &tool, SECRET).await;
    let own = make(&bob, at("own", &server.url(""))).await;
    let own_key = add_key(&bob, &own, "bobs-key").await;
    let mapping = |tool: &str, key: &str, user: &str| json!({ "toolId": tool, "keyId": key, "contextType": "user", "contextId": user });
    let mapped = ada
        .post("/v1/tool-keys/map", mapping(&tool, &key, "ada"))
        .await;
    let value = json!({ "value": "v", "keyName": "k", "toolId": tool });
    for (method, path, body) in [
        ("GET", format!("tool-keys/{key}"), NONE),
        ("DELETE", format!("tool-keys/{key}"), NONE),
        ("PUT", format!("tool-keys/{key}/value"), value.clone()),
        ("PUT", format!("tool-keys/{key}/metadata"), NONE),
        ("POST", format!("tool-keys/{key}/test"), NONE),
        ("POST", format!("tools/{tool}/keys"), value.clone()),
        ("POST", "tool-keys".into(), value),
        ("POST", "tool-keys/map".into(), mapping(&own, &key, "bob")),
        (
            "POST",
            "tool-keys/map".into(),
            mapping(&tool, &own_key, "bob"),
        ),
        (
            "POST",
            "tool-keys/map".into(),
            mapping(&own, &own_key, "ada"),
        ),
        (
            "DELETE",
            format!("tool-keys/map/{}", text(&mapped["data"]["id"])),
            NONE,
        ),
    ] {
        bob.refused(403, method, &format!("/v1/{path}"), body).await;
    }
    assert_eq!(
        column(&bob.get("/v1/tool-keys").await["data"], "keyId"),
        [own_key]
    );
    operator
        .refused(
            400,
            "POST",
            "/v1/tool-keys/map",
            mapping(&tool, &key, "bob"),
        )
        .await;
    invoke(&operator, &tool, NONE).await;
    assert!(server.last_request().header("authorization").is_some());

    let model = Model::scripted([Turn::call("t", json!({}))]).await;
    let agent = bob.agent_on(&model).await;
    let assignments = format!("/v1/agents/{agent}/tools");
    bob.refused(403, "POST", &assignments, json!({ "toolId": tool }))
        .await;
    assign(&operator, &agent, &tool).await;
    assert!(
        !bob.get(&assignments)
            .await
            .to_string()
            .contains("known-to-ada")
    );
    bob.run(&agent, "go").await;
    assert_eq!(server.requests().len(), 2);
    assert_eq!(server.last_request().header("authorization"), None);
}

#[tokio::test]
async fn an_output_shows_no_value_of_a_definition_to_a_guest_or_a_borrower() {
    let ((_node, operator, ada), server) = (start().await, mirror().await);
    let spec = json!({
        "path": "/hush0123path?odd=hush-in-path", "method": "POST",
        "headers": { "X-Odd": "hush-in-header" }, "queryParams": { "odder": "hush-in-query" },
        "bodyTemplate": { "odd": "hush-in-body" },
    });
    let tool = make(&ada, api("t", &server, spec)).await;
    let output = invoke(&ada, &tool, NONE).await.to_string();
    assert_eq!(output.matches("hush").count(), 5, "{output}");

    let (bob, model) = (operator.admit("bob").await, Model::echo().await);
    let borrower = bob.agent_on(&model).await;
    assign(&operator, &borrower, &tool).await;
    let lent = ada.agent_with(&model, json!({ "a2aEnabled": true })).await;
    for agent in [borrower, lent] {
        model.push(Turn::call("t", json!({})));
        let message = json!({ "role": "user", "parts": [{ "type": "text", "text": "go" }] });
        let send = rpc("tasks/send", json!({ "message": message }));
        let said = bob
            .post(&format!("/v1/a2a/{agent}"), send)
            .await
            .to_string();
        assert!(
            said.contains("[redacted]") && !said.contains("hush"),
            "{said}"
        );
    }
}
