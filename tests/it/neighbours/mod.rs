//! A rude peer floods, stalls or hoards, and a polite one must notice nothing.

#![cfg(target_os = "linux")]

mod floods;
mod hoards;
mod keys;
mod stalls;

use std::cell::Cell;

use axum::Router;
use axum::body::Body;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::Method;
use reqwest::RequestBuilder;
use serde_json::json;

use crate::support::*;

const MEGABYTES: u64 = 512;

/// Three nodes in a line. Both outer ones are strangers to the server.
struct Street {
    /// First, so that it is checked while the server runs.
    _cap: MemoryCap,
    rude: Node,
    server: Node,
    polite: Node,
    _backends: [Backend; 3],
}

impl Street {
    async fn start() -> Self {
        Self::around(sapwood(), async |_| {}).await
    }

    async fn around(server: Spec, prepare: impl AsyncFnOnce(&mut Node)) -> Self {
        let silence = async || Body::from_stream(stream::pending::<std::io::Result<Bytes>>());
        let torrent = async || {
            let piece = noise(64 << 10, 1);
            Body::from_stream(stream::repeat(piece).map(std::io::Result::Ok))
        };
        let [echo, silent, endless] = [
            Backend::mcp().await,
            Backend::serve(Router::new().fallback(silence)).await,
            Backend::serve(Router::new().fallback(torrent)).await,
        ];
        let open = |backend: &Backend| json!({"url": backend.url("/mcp"), "allow": ["*"]});
        let services = json!({
            "echo": open(&echo),
            "silent": open(&silent),
            "endless": open(&endless),
            "shell": shell_service(),
        });
        let mut server = server.set("services", services).start().await;
        prepare(&mut server).await;
        let [rude, polite] = [visitor(&server).await, visitor(&server).await];
        converge([&rude, &server, &polite]).await;
        Self {
            _cap: MemoryCap::on(&server, MEGABYTES),
            rude,
            server,
            polite,
            _backends: [echo, silent, endless],
        }
    }

    /// The polite peer uses each thing that the server offers, once.
    async fn be_polite(&self) {
        let Self { server, polite, .. } = self;
        polite.call_echo(server.id, "good morning").await;

        let letter = noise(100_000, 2);
        let sent = polite
            .try_send_on("polite", server.id, letter.clone())
            .await;
        sent.assert_status(200);
        assert!(server.get("/recv?channel=polite").fetch().await.body == letter);

        let session = ShellSession::open(polite, server).await.unwrap();
        session.post(&tools_list()).fetch().await.result();
        let ended = session.request(Method::DELETE).fetch().await;
        ended.assert_status(200);

        let task = polite
            .a2a(server.id, &skill_call("echo", &echo("hi")))
            .await;
        assert_eq!(task.mcp_artifact()["result"]["content"][0]["text"], "hi");

        polite
            .sees(server, &["echo", "endless", "shell", "silent"])
            .await;
    }

    /// The polite peer carries on for as long as `rudeness` lasts.
    async fn be_polite_during(&self, rudeness: impl Future<Output = ()>) {
        let is_over = Cell::new(false);
        let rude = async {
            rudeness.await;
            is_over.set(true);
        };
        let polite = async {
            while !is_over.get() {
                self.be_polite().await;
            }
        };
        tokio::join!(rude, polite);
    }

    /// A request of the rude peer's own making, to a route that the server opens to peers.
    fn behind_the_bridge(&self, route: &str) -> RequestBuilder {
        (self.rude).post(&format!("/peer/{}/mesh/{route}", self.server.id))
    }

    fn descriptors(&self) -> usize {
        let folder = format!("/proc/{}/fd", self.server.process.pid());
        std::fs::read_dir(folder).unwrap().count()
    }

    /// Waits until the server holds about as many descriptors as an idle one.
    async fn settles(&self) {
        let is_idle = async || (self.descriptors() < 64).then_some(());
        eventually("the server to close its descriptors", is_idle).await;
    }
}

async fn visitor(server: &Node) -> Node {
    sapwood().dial(server).start().await
}
