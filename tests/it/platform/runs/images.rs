//! A model's server that is not a provider's own is never given a URL to fetch.

use super::*;

fn showing(agent: &str, urls: &[String]) -> Value {
    let part = |url| json!({ "type": "image_url", "image_url": { "url": url } });
    let content = Value::from_iter(urls.iter().map(part));
    json!({ "agentId": agent, "messages": [{ "role": "user", "content": content }] })
}

async fn picture(bytes: usize) -> Backend {
    Backend::fixed(([("Content-Type", "image/png")], vec![0u8; bytes])).await
}

#[tokio::test]
async fn the_node_fetches_an_image_through_its_guard() {
    let (model, open, closed) = (Model::echo().await, picture(3).await, picture(3).await);
    let allowed = [model.backend.port, open.port].map(|port| format!("127.0.0.1:{port}"));
    let spec = platform().set("outbound_allow", allowed);
    let s = Scene::with(spec.set("model", model.setting()), model, json!({})).await;
    let on_default = s.user.post("/v1/agents", json!({ "name": "Plain" })).await;
    for agent in [&s.agent, &text(&on_default["agentId"])] {
        let body = showing(agent, &[closed.url("/a.png")]);
        let message = s.user.refused(502, "POST", RUN, body).await;
        assert!(message.contains("outbound_allow"), "{message}");

        s.user
            .post(RUN, showing(agent, &[open.url("/a.png")]))
            .await;
        let sent = &s.model.last_request()["messages"][1]["content"][0];
        assert_eq!(sent["image_url"]["url"], "data:image/png;base64,AAAA");
    }
    closed.assert_never_called();
    assert_eq!(s.model.requests().len(), 2);
}

#[tokio::test]
async fn an_earlier_image_that_is_gone_does_not_end_the_session() {
    let (s, once) = (Scene::new().await, Gate::default());
    let serve = async move || {
        let is_gone = futures_util::FutureExt::now_or_never(once.opened()).is_some();
        once.open();
        [(
            "Content-Type",
            if is_gone { "text/html" } else { "image/png" },
        )]
    };
    let server = Backend::serve(Router::new().fallback(serve)).await;
    let body = showing(&s.agent, &[server.url("/a.png")]);
    let session = text(&s.user.post(RUN, body).await["sessionId"]);
    s.run(&session, "And now?").await;
    assert!(s.model.texts_of("user")[0].contains("no longer"));
    let shown = &s.history(&session).await[0]["metadata"]["images"];
    assert_eq!(shown[0], server.url("/a.png"));
}

#[tokio::test]
async fn a_run_fetches_32_images_and_10_mib() {
    let s = Scene::new().await;
    for (count, bytes, status) in [
        (32, 1, 200),
        (33, 1, 400),
        (2, 5 * MIB, 200),
        (2, 5 * MIB + 1, 400),
    ] {
        let server = picture(bytes).await;
        let urls = Vec::from_iter((0..count).map(|at| server.url(&format!("/{at}"))));
        let reply = s.user.call("POST", RUN, showing(&s.agent, &urls)).await;
        let is_named = reply
            .assert_status(status)
            .text()
            .contains("32 images and 10 MiB");
        assert_eq!(is_named, status == 400);
    }
}
