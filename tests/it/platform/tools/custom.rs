use super::*;

#[tokio::test]
async fn a_tool_is_made_read_changed_and_deleted_by_its_owner_alone() {
    let ((_node, operator, ada), server) = (start().await, mirror().await);
    let bob = operator.admit("bob").await;
    let mut tool = at("Weather API", &server.url("/w?q={{city}}"));
    tool["owner"] = "bob".into();
    let made = ada.post("/v1/tools", tool.clone()).await;
    assert_eq!(made["data"]["toolId"], made["toolId"]);
    assert_eq!(
        (&made["owner"], &made["endpoint"]),
        (&json!("ada"), &tool["endpoint"])
    );
    ada.refused(409, "POST", "/v1/tools", tool.clone()).await;

    let path = format!("/v1/tools/{}", text(&made["toolId"]));
    for (method, rest) in [
        ("GET", ""),
        ("PUT", ""),
        ("DELETE", ""),
        ("POST", "/invoke"),
    ] {
        bob.refused(403, method, &format!("{path}{rest}"), NONE)
            .await;
    }
    bob.refused(404, "GET", "/v1/tools/Weather%20API", NONE)
        .await;
    assert_eq!(operator.get("/v1/tools/Weather%20API").await, made);
    let builtin = column(&bob.get("/v1/tools/static").await["data"], "name");
    assert!(builtin.contains(&"web_scraper".into()));
    assert_eq!(
        column(&bob.get("/v1/tools?owner=ada").await["data"], "name"),
        builtin
    );
    assert_eq!(
        ada.get("/v1/tools?visibility=private").await["data"],
        json!([made["data"]])
    );
    assert_eq!(
        ada.get("/v1/tools?visibility=public").await["data"],
        json!([])
    );
    make(&bob, tool).await;
    let all = operator.get("/v1/tools?visibility=private").await;
    assert_eq!(column(&all["data"], "owner"), ["bob", "ada"]);
    operator
        .refused(409, "GET", "/v1/tools/Weather%20API", NONE)
        .await;

    let changed = ada.ok("PUT", &path, json!({ "name": "weather" })).await;
    assert_eq!(changed["endpoint"], made["endpoint"]);
    assert_eq!(
        invoke(&ada, "weather", json!({ "city": 7 })).await["url"],
        "/w?q=7"
    );
    ada.refused(400, "DELETE", "/v1/tools/web_scraper", NONE)
        .await;
    ada.ok("DELETE", "/v1/tools/weather", NONE).await;
    ada.refused(404, "GET", &path, NONE).await;
}

#[tokio::test]
async fn a_bad_definition_names_its_field() {
    let ((_node, _, ada), server) = (start().await, mirror().await);
    for (tool, field) in [
        (json!({}), "name"),
        (at(" ", &server.url("")), "name"),
        (at("t", "file:///notes"), "endpoint"),
        (at("t", "http://{{host}}/x"), "endpoint"),
        (at("t", &server.url("{{rest}}")), "endpoint"),
        (json!({ "name": "t", "method": "FETCH" }), "method"),
        (json!({ "name": "t", "apiSpec": {} }), "apiSpec.baseUrl"),
        (
            api("t", &server, json!({ "authType": "magic" })),
            "apiSpec.authType",
        ),
        (
            api("t", &server, json!({ "authType": "oauth2" })),
            "oauthProviderKey",
        ),
        (
            api("t", &server, json!({ "headers": { "Host": "a" } })),
            "apiSpec.headers",
        ),
        (
            json!({ "name": "t", "description": "x".repeat(300_000) }),
            "bytes",
        ),
    ] {
        let message = ada.refused(400, "POST", "/v1/tools", tool).await;
        assert!(message.contains(field), "{field}: {message}");
    }
}

#[tokio::test]
async fn arguments_stay_text_in_a_url() {
    let ((_node, _, ada), server) = (start().await, mirror().await);
    let tool = make(&ada, at("t", &server.url("/users/{{id}}/posts?q={{ q }}"))).await;
    for id in [json!(".."), json!("a/../../b"), json!(""), NONE] {
        invoke_refused(&ada, 400, &tool, json!({ "id": id, "q": "" })).await;
    }
    assert!(
        invoke_refused(&ada, 400, &tool, json!({ "id": 1 }))
            .await
            .contains("input.q")
    );
    server.assert_never_called();
    invoke(&ada, &tool, json!({ "id": "a/b?c#{{q}}", "q": "São &x=1" })).await;
    let target = "/users/a%2Fb%3Fc%23%7B%7Bq%7D%7D/posts?q=S%C3%A3o%20%26x%3D1";
    assert_eq!(server.last_request().target, target);
}

#[tokio::test]
async fn the_sdk_form_fills_query_headers_and_body() {
    let ((_node, _, ada), server) = (start().await, mirror().await);
    let spec = json!({
        "path": "{kind}", "method": "post",
        "queryParams": { "n": "{n}", "absent": "{absent}", "fixed": 1 },
        "headers": { "X-Note": "for {kind}" },
        "bodyTemplate": { "n": "{n}", "in": ["{n} of {kind}"], "gone": "{absent}", "q": "{me{id}}" },
    });
    let tool = make(&ada, api("t", &server, spec)).await;
    invoke(&ada, &tool, json!({ "kind": "pets", "n": 3 })).await;
    let seen = server.last_request();
    assert_eq!(seen.target, "/pets?n=3&fixed=1");
    assert_eq!(seen.header("x-note").unwrap(), "for pets");
    assert_eq!(
        seen.json(),
        json!({ "n": 3, "in": ["3 of pets"], "q": "{me{id}}" })
    );
    invoke_refused(&ada, 400, &tool, json!({ "kind": "a\r\nX-More: 1" })).await;

    let whole = make(&ada, api("whole", &server, json!({ "method": "PUT" }))).await;
    let request = ada.request(http::Method::POST, &format!("/v1/tools/{whole}/invoke"));
    let request = request.header("Idempotency-Key", "once");
    request
        .json(&json!({ "input": { "a": [1] } }))
        .fetch()
        .await
        .assert_status(200);
    assert_eq!(server.last_request().json(), json!({ "a": [1] }));
    assert_eq!(
        server.last_request().header("idempotency-key").unwrap(),
        "once"
    );
}

#[tokio::test]
async fn a_reply_is_json_or_text_or_a_failure() {
    let ((_node, _, ada), server) = (start().await, mirror().await);
    let plain = Backend::fixed("007").await;
    assert_eq!(
        invoke(&ada, &make(&ada, at("a", &plain.url(""))).await, NONE).await,
        "007"
    );
    let huge = Backend::fixed("x".repeat(11 << 20)).await;
    let endless = Backend::fixed(axum::response::Redirect::to("/")).await;
    for (url, cause) in [
        (server.url("/fail"), "500"),
        (huge.url(""), "limit"),
        (endless.url(""), "redirects"),
    ] {
        let tool = make(&ada, at(cause, &url)).await;
        let message = invoke_refused(&ada, 502, &tool, NONE).await;
        assert!(message.contains(cause), "{message}");
    }
}

#[tokio::test]
async fn secrets_in_a_definition_are_masked_and_survive_being_written_back() {
    let ((node, _, ada), server) = (start().await, mirror().await);
    let spec = json!({
        "path": "/v?api_key=hush-in-query&q={q}",
        "headers": { "Authorization": "Bearer hush-in-header", "X-Plain": "plain-to-see" },
    });
    let made = ada.post("/v1/tools", api("t", &server, spec)).await;
    assert_eq!(made["apiSpec"]["path"], "/v?api_key=****&q={q}");
    assert_eq!(made["apiSpec"]["headers"]["X-Plain"], "plain-to-see");

    let mut edited = made["data"].clone();
    edited["apiSpec"]["headers"]["X-Plain"] = "edited".into();
    let changed = ada.ok("PUT", "/v1/tools/t", edited.clone()).await;
    let output = invoke(&ada, "t", json!({ "q": 1 })).await;
    assert_eq!(output["headers"]["x-plain"], "edited");
    let seen = server.last_request();
    assert_eq!(seen.target, "/v?api_key=hush-in-query&q=1");
    assert_eq!(
        seen.header("authorization").unwrap(),
        "Bearer hush-in-header"
    );
    let replies = json!([made, changed, output, ada.get("/v1/tools").await]);
    assert!(!replies.to_string().contains("hush"), "{replies}");
    assert_nowhere(&node, "hush");

    edited["apiSpec"]["path"] = "/other?api_key=****".into();
    assert!(
        ada.refused(400, "PUT", "/v1/tools/t", edited)
            .await
            .contains("masked")
    );
}
