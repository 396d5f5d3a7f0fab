//! `sapwood demo`: three nodes in a line on loopback, and real calls from one end to the other.

#[cfg(feature = "platform")]
mod agents;
pub mod weather;

use std::path::Path;
use std::time::Instant;

use anyhow::Context;
use bytes::Bytes;
use http::{HeaderMap, HeaderName, Method};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::cli::{Api, interrupted};
use crate::config::Config;
use crate::identity::PeerId;
use crate::node::Node;
use crate::web::headers;

/// Of the user's `config`, it takes only the settings for models.
pub(crate) async fn run(config: Config, once: bool) -> anyhow::Result<()> {
    let interrupted = interrupted()?;
    let folder = tempfile::Builder::new().prefix("sapwood-demo-").tempdir()?;
    let start = async |state_dir: &Path, relay: Option<&Node>, api_port| {
        Node::start(settings(&config, state_dir, relay, api_port)?).await
    };
    let relay = start(&folder.path().join("relay"), None, 0).await?;
    let far = start(&folder.path().join("far"), Some(&relay), 0).await?;
    // The usual port, if it is free, so that the examples in the docs work as they stand.
    let near_state = folder.path().join("near");
    let near = match start(&near_state, Some(&relay), if once { 0 } else { 9002 }).await {
        Ok(near) => near,
        Err(_) => start(&near_state, Some(&relay), 0).await?,
    };
    println!("Three nodes, linked by TLS: near <-> relay <-> far\n");
    for (name, node) in [("near", &near), ("relay", &relay), ("far", &far)] {
        println!("  {name:<5}  {}  http://{}", node.id(), node.address());
    }

    let tour = Tour {
        near: Api::at(&near.address().to_string())?,
        far: Api::at(&far.address().to_string())?,
        peer: far.id(),
    };
    let weather = tour.publish().await?;
    tour.message().await?;
    tour.calls().await?;
    #[cfg(feature = "platform")]
    if config.model.is_some() {
        let host = |name, node: &Node| {
            let config = settings(
                &config,
                &folder.path().join(name),
                None,
                node.address().port(),
            )?;
            let key = crate::access::OperatorKey::load(&crate::store::StateDir::open(&config)?)?;
            let api = Api::of_node(&config, Some(&key))?;
            anyhow::Ok(agents::Host { id: node.id(), api })
        };
        let hosts = [
            host("near", &near)?,
            host("relay", &relay)?,
            host("far", &far)?,
        ];
        agents::tour(hosts, &weather).await?;
    } else {
        println!("\nWith a `model` in the config, agents on these nodes would now work together.");
    }
    tour.suggest();
    if !once {
        println!("\nThe nodes keep running. Press Ctrl-C to stop them.");
        interrupted.await;
    }
    tokio::join!(near.shutdown(), far.shutdown(), relay.shutdown());
    Ok(())
}

/// Those of a node that dials `relay`, or with none, of the relay itself.
fn settings(
    users: &Config,
    state_dir: &Path,
    relay: Option<&Node>,
    api_port: u16,
) -> anyhow::Result<Config> {
    let mut config = Config {
        state_dir: state_dir.to_owned(),
        api_port,
        model: users.model.clone(),
        providers: users.providers.clone(),
        ..Config::default()
    };
    match relay {
        Some(relay) => config.peers = relay.listening(),
        None => config.listen.push("tls://127.0.0.1:0".parse()?),
    }
    Ok(config)
}

/// Everything here goes through the nodes' HTTP bridges, as any program's calls would.
struct Tour {
    near: Api,
    far: Api,
    peer: PeerId,
}

impl Tour {
    /// Gives the server's URL.
    async fn publish(&self) -> anyhow::Result<String> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let endpoint = format!("http://{}/mcp", listener.local_addr()?);
        tokio::spawn(axum::serve(listener, weather::router()).into_future());
        let registration = json!({ "service": "weather", "endpoint": endpoint });
        self.far.post::<Value>("/register", &registration).await?;
        println!("\nFar publishes the MCP server at {endpoint} as \"weather\". From near:\n");
        Ok(endpoint)
    }

    async fn message(&self) -> anyhow::Result<()> {
        let started = Instant::now();
        let to = (
            HeaderName::from_static("x-destination-peer-id"),
            self.peer.into(),
        );
        let text = Bytes::from("hello across the mesh");
        let sent = (self.near).send(Method::POST, "/send", HeaderMap::from_iter([to]), text);
        Api::read(sent.await?).await?;
        let received = self.far.ask(Method::GET, "/recv?wait=5");
        let received = Api::read(received.await?).await?;
        let from =
            headers::text(received.headers(), headers::FROM_PEER).context("no message came")?;
        let text = String::from_utf8_lossy(received.body());
        report(
            "send",
            started,
            &format!("far received {text:?} from {from:.12}…"),
        );
        Ok(())
    }

    async fn calls(&self) -> anyhow::Result<()> {
        for protocol in ["MCP", "A2A"] {
            for (request, answer) in [
                (list_tools(), "/result/tools/0/name"),
                (call_tool(), "/result/content/0/text"),
            ] {
                let started = Instant::now();
                let response = match protocol {
                    "MCP" => self.near.post(&self.mcp_path(), &request).await?,
                    _ => {
                        let task = self
                            .near
                            .post(&self.a2a_path(), &send_message(&request))
                            .await?;
                        serde_json::from_str(text_at(
                            &task,
                            "/result/task/artifacts/0/parts/0/text",
                        )?)?
                    }
                };
                let step = format!("{protocol} {}", text_at(&request, "/method")?);
                report(&step, started, text_at(&response, answer)?);
            }
        }
        Ok(())
    }

    fn suggest(&self) {
        let (near, far, peer) = (self.near.url(), self.far.url(), self.peer);
        let post = |path: String, json: Value| {
            println!(
                "\n  curl {near}{path} \\\n    -H 'Content-Type: application/json' -d '{json}'"
            );
        };
        println!("\nTo do the same yourself:");
        post(self.mcp_path(), call_tool());
        post(self.a2a_path(), send_message(&list_tools()));
        println!("\n  curl {near}/send -H 'X-Destination-Peer-Id: {peer}' -d hello");
        println!("  curl -i {far}/recv");
        println!("  curl {near}/topology");
    }

    fn mcp_path(&self) -> String {
        format!("/mcp/{}/weather", self.peer)
    }

    fn a2a_path(&self) -> String {
        format!("/a2a/{}", self.peer)
    }
}

fn rpc(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

fn list_tools() -> Value {
    rpc("tools/list", json!({}))
}

fn call_tool() -> Value {
    rpc(
        "tools/call",
        json!({ "name": "get_weather", "arguments": { "city": "Dublin" } }),
    )
}

fn send_message(request: &Value) -> Value {
    let text = json!({ "service": "weather", "request": request }).to_string();
    let message = json!({ "role": "ROLE_USER", "messageId": "1", "parts": [{ "text": text }] });
    rpc("SendMessage", json!({ "message": message }))
}

fn text_at<'a>(json: &'a Value, pointer: &str) -> anyhow::Result<&'a str> {
    let text = json.pointer(pointer).and_then(Value::as_str);
    text.with_context(|| format!("unexpected answer: {json}"))
}

fn report(step: &str, started: Instant, outcome: &str) {
    let millis = started.elapsed().as_secs_f64() * 1000.0;
    println!("  {step:<14} {millis:>6.1} ms  {outcome}");
}
