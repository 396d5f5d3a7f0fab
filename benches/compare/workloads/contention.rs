//! Small calls to one peer, while the same node sends all that it can to another.

use std::process::Command;
use std::thread;
use std::time::Duration;

use serde_json::json;
use tokio::time::sleep;

use super::table::Figure;
use crate::calls::CALL;
use crate::calls::{self, ANSWER};
use crate::messages;
use crate::nginx::{Answers, Nginx};
use crate::plan::{Contender, Reader};
use crate::stage::{Stage, backend_host, node};
use crate::support::{Namespace, Node, Tunnel, eventually, run, stock};
use crate::wrk::{Target, Timing};

/// How long the transfer runs before the calls, and after them.
const MARGIN: Duration = Duration::from_millis(500);
/// A new peer can change the tree, and filters are passed on once a second.
const SETTLE: Duration = Duration::from_secs(2);
const MAX_SLOWDOWN: f64 = 2.0;
// From a block reserved for documentation.
const NEAR_HOST: &str = "198.51.100.1";
const OTHER_HOST: &str = "198.51.100.2";

struct Outcome {
    alone: Timing,
    beside: Timing,
    megabytes_per_second: f64,
}

pub async fn measure(stage: &Stage, length: Duration) -> Vec<Figure> {
    let outcome = match stage.tunnel() {
        Some(tunnel) => beside_iperf(tunnel, stage.near(), length).await,
        None => beside_messages(stage, length).await,
    };
    let mut figures = Vec::new();
    for (which, alone, beside) in [
        ("median", outcome.alone.median, outcome.beside.median),
        ("99th percentile", outcome.alone.p99, outcome.beside.p99),
    ] {
        let slowdown = format!("Slowdown beside bulk ({which})");
        figures.extend([
            Figure::time(format!("Call alone ({which})"), alone),
            Figure::time(format!("Call beside bulk ({which})"), beside),
            Figure::cost(slowdown, beside / alone, "x").under(MAX_SLOWDOWN),
        ]);
    }
    let rate = outcome.megabytes_per_second;
    figures.push(Figure::rate("Bulk beside calls".into(), rate, " MB/s"));
    figures
}

async fn beside_messages(stage: &Stage, length: Duration) -> Outcome {
    let (near, target) = (stage.near(), stage.nginx_target());
    let other = node(stage.contender).dial(near).start().await;
    settle(near, &other).await;
    near.deliver(&other, "hello").await;
    stage.nginx.answer_with(ANSWER);
    let reader = match stage.contender {
        Contender::Axl => Reader::Polling,
        _ => Reader::Waiting,
    };
    let alone = target.load(CALL, ANSWER, 1, length);
    thread::scope(|scope| {
        let bulk = scope.spawn(|| messages::bulk(near, &other, reader, length + 2 * MARGIN));
        thread::sleep(MARGIN);
        Outcome {
            alone,
            beside: target.load(CALL, ANSWER, 1, length),
            megabytes_per_second: bulk.join().unwrap(),
        }
    })
}

/// iperf3 runs to the far node, so here it is the calls that go to the added peer.
async fn beside_iperf(tunnel: &Tunnel, near: &Node, length: Duration) -> Outcome {
    let network = Namespace::new();
    let cable = format!("eth0 type veth peer eth1 netns {}", near.process.pid());
    ip(&network, &format!("link add {cable}")).await;
    for (end, device, host) in [
        (&network, "eth0", OTHER_HOST),
        (&tunnel.near, "eth1", NEAR_HOST),
    ] {
        ip(end, &format!("address add {host}/24 dev {device}")).await;
        ip(end, &format!("link set {device} up")).await;
    }
    let (other, nginx) = {
        let _inside = network.enter();
        let other = stock().set("IfName", "auto").host(OTHER_HOST).start().await;
        let nginx = Nginx::start(backend_host(Contender::Tunnel), Answers::FromFile).await;
        (other, nginx)
    };
    nginx.answer_with(ANSWER);
    near.admin("addPeer", json!({"uri": other.uri})).await;
    settle(near, &other).await;

    let _inside = tunnel.near.enter();
    let (host, port) = (other.address().await, nginx.port.number);
    let url = format!("http://[{host}]:{port}/mcp");
    calls::once(&url).await;
    let load = || Target::client(&url).load(CALL, ANSWER, 1, length);
    let alone = load();
    let seconds = (length + 2 * MARGIN).as_secs().to_string();
    let options = ["--time", &seconds];
    let (received, beside) = tokio::join!(tunnel.iperf(&options), async {
        sleep(MARGIN).await;
        load()
    });
    Outcome {
        alone,
        beside,
        megabytes_per_second: received["bits_per_second"].as_f64().unwrap() / 8e6,
    }
}

async fn settle(near: &Node, other: &Node) {
    eventually("the added peer to join the tree", async || {
        (near.root().await? == other.root().await?).then_some(())
    })
    .await;
    sleep(SETTLE).await;
}

async fn ip(network: &Namespace, arguments: &str) {
    let _inside = network.enter();
    let finished = run(Command::new("ip").args(arguments.split(' '))).await;
    finished.success();
}
