//! With a provider written here. `sdk::tools` runs the flow against `oauth2-mock-server`.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;

use super::*;

const CONNECTIONS: &str = "/v1/oauth/connections";

struct Provider {
    backend: Backend,
    /// What the token endpoint says next, with 200 as GitHub and Slack do. After that it is down.
    answers: Arc<Mutex<VecDeque<Value>>>,
}

fn form(text: &[u8]) -> HashMap<String, String> {
    url::form_urlencoded::parse(text).into_owned().collect()
}

fn query(url: &str) -> HashMap<String, String> {
    form(url.split_once('?').unwrap().1.as_bytes())
}

fn grant(number: u32, seconds: u32) -> Value {
    json!({
        "access_token": format!("hush-access-{number}"), "expires_in": seconds,
        "refresh_token": format!("hush-refresh-{number}"), "scope": "read,write",
    })
}

impl Provider {
    async fn start(answers: impl IntoIterator<Item = Value>) -> Self {
        let answers = Arc::new(Mutex::new(VecDeque::from_iter(answers)));
        let queue = answers.clone();
        let token = async move || {
            // Long enough for simultaneous calls to meet.
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            let answer = queue.lock().pop_front();
            answer.map(Json).ok_or(StatusCode::SERVICE_UNAVAILABLE)
        };
        let routes = Router::new().route("/token", any(token));
        let routes = routes.fallback(async || Json(json!({ "email": "ada@example.com" })));
        let backend = Backend::serve(routes).await;
        Self { backend, answers }
    }

    fn node(&self) -> Spec {
        let url = |path| self.backend.url(path);
        let own = json!({
            "client_id": "id", "client_secret": "hush-client", "scopes": ["read"],
            "auth_url": url("/authorize"), "token_url": url("/token"),
            "revoke_url": url("/revoke"), "userinfo_url": url("/me"),
        });
        platform().set("oauth_providers", json!({ "own": own }))
    }

    fn forms(&self, path: &str) -> Vec<HashMap<String, String>> {
        let requests = self.backend.requests().into_iter();
        requests
            .filter(|it| it.target == path)
            .map(|it| form(&it.body))
            .collect()
    }
}

async fn invite(user: &User, mut wish: Value) -> Value {
    wish["providerKey"] = "own".into();
    user.post("/v1/oauth/connect", wish).await
}

/// Where a browser, which has no key, is sent on to.
async fn come_back(user: &User, rest: &str) -> String {
    let request = client().get(format!("{}/v1/oauth/callback/{rest}", user.base));
    let reply = request.header("Sec-Fetch-Site", "cross-site").fetch().await;
    reply.assert_status(302).header("location").to_owned()
}

fn with_code(invitation: &Value) -> String {
    format!("own?code=c&state={}", text(&invitation["state"]))
}

async fn connect(user: &User, wish: Value) -> String {
    let location = come_back(user, &with_code(&invite(user, wish).await)).await;
    format!("{CONNECTIONS}/{}", query(&location)["connectionId"])
}

async fn oauth_tool(user: &User, server: &Backend) {
    let spec = json!({ "authType": "oauth2", "oauthProviderKey": "own" });
    make(user, api("t", server, spec)).await;
}

#[tokio::test]
async fn the_known_providers_need_only_credentials() {
    let google = json!({ "google": { "client_id": "id", "client_secret": "hush" } });
    let spec = platform().set("oauth_providers", google);
    let (node, _, ada) = start_with(spec.set("public_url", "https://node.example/")).await;
    let list = node.get_json("/v1/oauth/providers").await;
    let keys = ["google_workspace", "github", "slack", "canva", "x"];
    assert_eq!(column(&list["providers"], "providerKey"), keys);
    assert!(!list.to_string().contains("hush"));
    let google = node.get_json("/v1/oauth/providers/google").await;
    assert_eq!(google["provider"], list["providers"][0]);
    assert!(google["provider"]["isActive"] == true && list["providers"][1]["isActive"] == false);

    let wish = |key: &str| json!({ "providerKey": key });
    let url = text(&ada.post("/v1/oauth/connect", wish("google")).await["authUrl"]);
    assert!(url.starts_with("https://accounts.google.com/"));
    let asked = query(&url);
    assert_eq!(
        asked["redirect_uri"],
        "https://node.example/v1/oauth/callback/google_workspace"
    );
    assert_eq!(
        [&asked["access_type"], &asked["code_challenge_method"]],
        ["offline", "S256"]
    );
    ada.refused(404, "POST", "/v1/oauth/connect", wish("none"))
        .await;
    let message = ada
        .refused(400, "POST", "/v1/oauth/connect", wish("slack"))
        .await;
    assert!(message.contains("oauth_providers.slack"));
}

#[tokio::test]
async fn a_state_works_once() {
    let provider = Provider::start([grant(1, 3600), json!({ "error": "invalid_grant" })]).await;
    let (node, _, ada) = start_with(provider.node()).await;
    let (invitation, failed) = (
        invite(&ada, json!({})).await,
        "/oauth/error?code=callback_failed",
    );
    let rest = with_code(&invitation);
    assert_eq!(
        come_back(&ada, &rest.replacen("own", "github", 1)).await,
        failed
    );
    let mut places = join_all((0..8).map(|_| come_back(&ada, &rest))).await;
    places.retain(|place| place != failed);
    assert!(places.len() == 1 && places[0].starts_with("/oauth/success?connectionId="));
    assert_eq!(provider.forms("/token").len(), 1);
    assert_nowhere(&node, &provider.forms("/token")[0]["code_verifier"]);
    assert_nowhere(&node, &text(&invitation["state"]));

    let denied = with_code(&invite(&ada, json!({})).await);
    let refused = with_code(&invite(&ada, json!({})).await);
    for (rest, code) in [
        (
            denied.replace("code=c", "error=access_denied"),
            "provider_authorization_failed",
        ),
        (denied, "callback_failed"),
        ("own?state=s".into(), "missing_authorization_code"),
        (refused, "callback_failed"),
    ] {
        assert_eq!(
            come_back(&ada, &rest).await,
            format!("/oauth/error?code={code}")
        );
    }
    assert_eq!(
        column(&ada.get(CONNECTIONS).await["connections"], "status"),
        ["active"]
    );
    for page in [&places[0], "/oauth/error?code=%3Cscript%3E"] {
        let page = node.get(page).fetch().await.assert_status(200).text();
        assert!(page.contains("<h1>") && !page.contains("script"));
    }
}

#[tokio::test]
async fn the_browser_returns_only_to_a_permitted_place() {
    let provider = Provider::start([grant(1, 3600)]).await;
    let spec = provider
        .node()
        .set("oauth_return_urls", ["https://app.example"]);
    let (node, _, ada) = start_with(spec).await;
    for uri in [
        "https://other.example/",
        "https://app.example@other.example/",
        "javascript:1",
        "//a",
    ] {
        let wish = json!({ "providerKey": "own", "redirectUri": uri });
        assert!(
            ada.refused(400, "POST", "/v1/oauth/connect", wish)
                .await
                .contains("redirectUri")
        );
    }
    let invitation = invite(
        &ada,
        json!({ "redirectUri": "https://app.example/done?a=1" }),
    )
    .await;
    let callback = &query(&text(&invitation["authUrl"]))["redirect_uri"];
    assert_eq!(*callback, node.url("/v1/oauth/callback/own"));
    let place = come_back(&ada, &with_code(&invitation)).await;
    assert!(
        place.starts_with("https://app.example/done?a=1&connectionId="),
        "{place}"
    );
}

#[tokio::test]
async fn ten_calls_that_need_a_refresh_cause_one() {
    let provider = Provider::start([grant(1, 200), grant(2, 3600)]).await;
    let (nodes, server) = (replicas(2, || provider.node()).await, mirror().await);
    let ada = User::operator(&nodes[0]).await.admit("ada").await;
    let users = Vec::from_iter(
        nodes
            .iter()
            .map(|it| User::new(it.url(""), ada.key.clone())),
    );
    oauth_tool(&ada, &server).await;
    let connection = connect(&ada, json!({})).await;
    let outputs = join_all(
        users
            .iter()
            .cycle()
            .take(10)
            .map(|it| invoke(it, "t", NONE)),
    )
    .await;
    let asked = provider.forms("/token");
    assert_eq!(
        (asked.len(), &*asked[1]["refresh_token"]),
        (2, "hush-refresh-1")
    );
    let sent = server
        .requests()
        .into_iter()
        .map(|it| it.header("authorization").unwrap());
    assert_eq!(Vec::from_iter(sent), ["Bearer hush-access-2"; 10]);
    assert!(
        !json!([outputs, ada.get(&connection).await])
            .to_string()
            .contains("hush")
    );
    assert_nowhere(&nodes[0], "hush");
}

#[tokio::test]
async fn a_failed_refresh_is_retried_unless_it_is_final() {
    let (provider, server) = (Provider::start([grant(1, 0)]).await, mirror().await);
    let (_node, _, ada) = start_with(provider.node()).await;
    oauth_tool(&ada, &server).await;
    assert!(
        invoke_refused(&ada, 409, "t", NONE)
            .await
            .contains("/v1/oauth/connect")
    );
    let connection = connect(&ada, json!({})).await;
    let status = async || text(&ada.get(&connection).await["connection"]["status"]);
    invoke_refused(&ada, 502, "t", NONE).await;
    assert_eq!(status().await, "error");

    let brief = json!({ "access_token": "brief", "expires_in": "0" });
    let refusal = json!({ "error": "invalid_grant", "error_description": "hush-refresh-1" });
    provider.answers.lock().extend([brief, refusal]);
    let refresh = format!("{connection}/refresh");
    ada.post(&refresh, NONE).await;
    assert_eq!(status().await, "active");
    let message = ada.refused(502, "POST", &refresh, NONE).await;
    assert_eq!(message, "the provider refused: invalid_grant");
    assert_eq!(status().await, "expired");
    invoke_refused(&ada, 409, "t", NONE).await;
    assert_eq!(
        ada.get(&format!("{connection}/test")).await["accessTokenValid"],
        false
    );
    assert_eq!(provider.forms("/token").len(), 4);
    server.assert_never_called();
}

#[tokio::test]
async fn a_connection_serves_its_owner_or_its_agent_until_it_is_revoked() {
    let provider = Provider::start([grant(1, 3600), grant(2, 3600)]).await;
    let (_node, operator, ada) = start_with(provider.node()).await;
    let (server, model, bob) = (
        mirror().await,
        Model::echo().await,
        operator.admit("bob").await,
    );
    let (agent, other) = (ada.agent_on(&model).await, ada.agent_on(&model).await);
    oauth_tool(&ada, &server).await;
    oauth_tool(&bob, &server).await;
    let used = async |agent: &str| {
        let reply = ada
            .call("POST", "/v1/tools/t/invoke", json!({ "agentId": agent }))
            .await;
        (reply.status == 200).then(|| server.last_request().header("authorization").unwrap())
    };
    connect(&ada, json!({ "agentId": agent })).await;
    assert_eq!(used(&other).await, None);
    let general = connect(&ada, json!({})).await;
    assert_eq!(used(&agent).await.unwrap(), "Bearer hush-access-1");
    assert_eq!(used(&other).await.unwrap(), "Bearer hush-access-2");
    let shown = ada.get(&general).await["connection"].take();
    assert_eq!(shown["providerUserEmail"], "ada@example.com");
    assert_eq!(shown["scopes"], json!(["read", "write"]));

    invoke_refused(&bob, 409, "t", NONE).await;
    assert_eq!(bob.get(CONNECTIONS).await["connections"], json!([]));
    for (method, rest) in [
        ("GET", ""),
        ("PUT", ""),
        ("DELETE", ""),
        ("POST", "/refresh"),
        ("GET", "/test"),
    ] {
        bob.refused(403, method, &format!("{general}{rest}"), NONE)
            .await;
    }
    let wish = json!({ "providerKey": "own", "agentId": agent });
    bob.refused(403, "POST", "/v1/oauth/connect", wish).await;

    for is_active in [false, true] {
        ada.ok("PUT", &general, json!({ "isActive": is_active }))
            .await;
        assert_eq!(used(&other).await.is_some(), is_active);
    }
    ada.ok("DELETE", &general, NONE).await;
    let revoked = provider
        .forms("/revoke")
        .into_iter()
        .map(|it| it["token"].clone());
    assert_eq!(Vec::from_iter(revoked), ["hush-refresh-2", "hush-access-2"]);
    assert_eq!(ada.get(&general).await["connection"]["status"], "revoked");
    assert_eq!(used(&other).await, None);
    ada.refused(409, "PUT", &general, json!({ "isActive": true }))
        .await;
    ada.refused(409, "POST", &format!("{general}/refresh"), NONE)
        .await;
}

#[tokio::test]
async fn a_principal_has_a_share_of_connections_and_of_waiting_links() {
    let provider = Provider::start((0..260).map(|number| grant(number, 3600))).await;
    let (_node, operator, ada) = start_with(provider.node()).await;
    let late = with_code(&invite(&ada, json!({})).await);
    let mut made = Vec::new();
    for _ in 0..8 {
        made.extend(join_all((0..32).map(|_| connect(&ada, json!({})))).await);
    }
    let wish = json!({ "providerKey": "own" });
    let refusal = async |user: &User| {
        user.refused(409, "POST", "/v1/oauth/connect", wish.clone())
            .await
    };
    assert!(refusal(&ada).await.contains("256 connections"));
    assert!(come_back(&ada, &late).await.ends_with("callback_failed"));
    ada.ok("DELETE", &made[0], NONE).await;
    connect(&ada, json!({})).await;

    let bob = operator.admit("bob").await;
    connect(&bob, json!({})).await;
    for _ in 0..1000 {
        invite(&bob, json!({})).await;
    }
    assert!(refusal(&bob).await.contains("1000 authorizations"));
}
