//! Which tools a model is offered.

use super::*;

#[tokio::test]
async fn a_model_sees_and_calls_its_owners_tools() {
    let ((_node, operator, ada), server) = (start().await, mirror().await);
    let mut weather = at("Weather API", &server.url("/{{city}}"));
    weather["schema"] = json!({ "input": { "city": { "type": "string", "required": true } } });
    make(&ada, weather).await;
    add_key(&ada, "Weather%20API", "hush-hush").await;
    let parameters = json!({ "type": "object", "properties": { "n": { "type": "number" } } });
    let mut failing = api("failing", &server, json!({ "path": "/fail" }));
    let function = json!({ "name": "f", "description": "Fails", "parameters": parameters });
    failing["schema"] = json!({ "type": "function", "function": function });
    make(&ada, failing).await;
    make(&operator, at("foreign", &server.url(""))).await;

    let calls = [
        ("Weather_API", json!({ "city": "Oslo" })),
        ("failing", json!({})),
    ];
    let calls = Turn::Calls(calls.map(|(name, input)| (name.into(), input)).into());
    let model = Model::scripted([calls]).await;
    ada.run(&ada.agent_on(&model).await, "go").await;
    let (request, offered) = (model.last_request(), model.offered_tools());
    assert_eq!(offered[..3], ["Weather_API", "failing", "web_scraper"]);
    assert!(!offered.contains(&"foreign".into()));
    let city = json!({ "type": "object", "properties": { "city": { "type": "string" } }, "required": ["city"] });
    assert_eq!(request["tools"][0]["function"]["parameters"], city);
    assert_eq!(request["tools"][1]["function"]["parameters"], parameters);
    assert_eq!(request["tools"][1]["function"]["description"], "Fails");
    let results = model.tool_results();
    assert!(
        results[0].contains("/Oslo") && results[1].contains("500"),
        "{results:?}"
    );
    assert!(!request.to_string().contains("hush"));
}

#[tokio::test]
async fn names_that_clash_are_told_apart() {
    let ((_node, _, ada), server) = (start().await, mirror().await);
    let long = "x".repeat(64);
    let names = [
        "a b",
        "a.b",
        "a_b_2",
        &format!("{long}1"),
        &format!("{long}2"),
        "web_scraper",
    ];
    for (number, name) in names.iter().enumerate() {
        make(&ada, at(name, &server.url(&format!("/{number}")))).await;
    }
    let model = Model::scripted([Turn::call("a_b_3", json!({}))]).await;
    ada.run(&ada.agent_on(&model).await, "go").await;
    let cut = format!("{}_2", &long[..62]);
    let expected = [
        "a_b",
        "a_b_3",
        "a_b_2",
        &long,
        &cut,
        "web_scraper",
        "web_scraper_2",
    ];
    assert_eq!(model.offered_tools()[..7], expected);
    assert_eq!(server.last_request().target, "/1");
}

#[tokio::test]
async fn assignments_show_and_hide_tools() {
    let ((_node, operator, ada), server) = (start().await, mirror().await);
    let plain = make(&ada, at("plain", &server.url(""))).await;
    let spec = json!({ "authType": "oauth2", "oauthProviderKey": "github" });
    let oauth = make(&ada, api("oauth", &server, spec)).await;
    let model = Model::echo().await;
    let agent = ada.agent_on(&model).await;
    let offered = async || {
        ada.run(&agent, "go").await;
        let all = model.offered_tools();
        ["plain", "oauth", "web_scraper"].map(|name| all.iter().filter(|it| *it == name).count())
    };
    assert_eq!(offered().await, [1, 0, 1]);
    let mut paths = Vec::new();
    for tool in [&plain, &oauth, "web_scraper"] {
        paths.push(format!(
            "/v1/agents/tools/{}",
            assign(&ada, &agent, tool).await
        ));
    }
    assert_eq!(offered().await, [1, 1, 1]);
    for path in &paths {
        let changes = json!({ "enabled": false, "usageComments": "Sparingly" });
        assert_eq!(
            ada.ok("PATCH", path, changes).await["data"]["isEnabled"],
            false
        );
    }
    assert_eq!(offered().await, [0, 0, 0]);
    model.push(Turn::call("plain", json!({})));
    ada.run(&agent, "go").await;
    server.assert_never_called();

    assert!(paths[0].ends_with(&assign(&ada, &agent, &plain).await));
    ada.ok("DELETE", &paths[2], NONE).await;
    assert_eq!(offered().await, [1, 0, 1]);
    let description = &model.last_request()["tools"][0]["function"]["description"];
    assert_eq!(description, "A tool\n\nSparingly");

    let (bob, list) = (
        operator.admit("bob").await,
        format!("/v1/agents/{agent}/tools"),
    );
    for (method, path) in [
        ("GET", &list),
        ("POST", &list),
        ("PATCH", &paths[0]),
        ("DELETE", &paths[0]),
    ] {
        bob.refused(403, method, path, NONE).await;
    }
    ada.ok("DELETE", "/v1/tools/oauth", NONE).await;
    let left = ada.get(&list).await;
    assert_eq!(column(&left["data"], "toolId"), [plain]);
    assert_eq!(left["data"][0]["tool"]["name"], "plain");
    ada.ok("DELETE", &format!("/v1/agents/{agent}"), NONE).await;
    ada.refused(404, "DELETE", &paths[0], NONE).await;
}
