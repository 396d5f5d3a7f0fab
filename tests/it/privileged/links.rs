//! Links that need a network of their own: LANs, interfaces and fixed ports. And a false clock.

use std::process::Command;

use serde_json::{Value, json};
use tokio::time::sleep;

use crate::peers::ping;
use crate::support::*;

/// Nodes with no `Peers` or `Listen`, each in its own namespace, on one bridge.
struct Lan {
    switch: Namespace,
    hosts: usize,
}

impl Lan {
    fn new() -> Self {
        let switch = Namespace::new();
        switch.make_switch();
        Self { switch, hosts: 0 }
    }

    async fn join(&mut self, spec: Spec, rule: Value) -> (Namespace, Node) {
        let host = Namespace::new();
        self.hosts += 1;
        self.switch.plug_in(&host, self.hosts);
        let _inside = host.enter();
        let spec = spec.set("Listen", json!([]));
        let node = spec.set("MulticastInterfaces", [rule]).start().await;
        (host, node)
    }
}

fn rule(beacon: bool, listen: bool, password: &str) -> Value {
    json!({"Regex": "^eth", "Beacon": beacon, "Listen": listen, "Password": password})
}

async fn await_link(node: &Node, peer: &Node) {
    let is_linked = async || node.linked().await.contains(&peer.id).then_some(());
    eventually("a link", is_linked).await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn nodes_on_a_bridge_find_each_other_if_their_passwords_agree() {
    let mut lan = Lan::new();
    let (_, stranger) = lan.join(sapwood(), rule(true, true, "other")).await;
    let (_, elsewhere) = lan
        .join(sapwood(), json!({"Regex": "wlan", "Password": "lan"}))
        .await;
    let (_, far) = lan.join(sapwood(), rule(true, true, "lan")).await;
    let (host, near) = lan.join(sapwood(), rule(true, true, "lan")).await;
    let _inside = host.enter();
    await_link(&near, &far).await;
    assert_eq!(ping(&near, &far).await["kind"], "sapwood");

    sleep(seconds(4)).await;
    let linked = near.linked().await;
    assert!(linked.len() <= 2 && linked.iter().all(|id| *id == far.id));
    for node in [stranger, elsewhere] {
        assert!(!node.process.log().contains("linked to"));
    }
}

#[tokio::test]
#[ignore = "needs root and YGGDRASIL_BIN"]
async fn sapwood_and_stock_each_follow_the_others_beacons() {
    for we_announce in [true, false] {
        let mut lan = Lan::new();
        let (_, theirs) = lan
            .join(stock(), rule(!we_announce, we_announce, "lan"))
            .await;
        let (host, ours) = lan
            .join(sapwood(), rule(we_announce, !we_announce, "lan"))
            .await;
        let _inside = host.enter();
        await_link(&ours, &theirs).await;
        assert_eq!(ours.topology().await["peers"][0]["inbound"], we_announce);
        assert_eq!(ping(&ours, &theirs).await["kind"], "other");
    }
}

fn cable() -> [Namespace; 2] {
    let ends = [Namespace::new(), Namespace::new()];
    Namespace::connect([(&ends[0], "10.0.0.1"), (&ends[1], "10.0.0.2")]);
    ends
}

async fn configure(namespace: &Namespace, line: &str) {
    let _inside = namespace.enter();
    let mut words = line.split(' ');
    run(Command::new(words.next().unwrap()).args(words))
        .await
        .success();
}

#[tokio::test]
#[ignore = "needs root"]
async fn zones_and_interface_peers_choose_the_interface() {
    let [here, there] = cable();
    configure(&here, "ip address add fe80::1/64 dev eth0 nodad").await;
    configure(&there, "ip address add fe80::2/64 dev eth0 nodad").await;
    let inside = there.enter();
    let listen = [
        "tls://[fe80::2%eth0]:1",
        "quic://[::]:2",
        "tcp://10.0.0.2:3",
    ];
    let far = sapwood().set("Listen", listen).start().await;
    drop(inside);

    let _inside = here.enter();
    let bound = json!({
        "eth0": ["quic://[fe80::2]:2", "tcp://10.0.0.2:3"],
        "lo": ["tcp://10.0.0.2:3"],
        "none0": ["tcp://10.0.0.2:3"],
    });
    let near = sapwood().dial_uri("tls://[fe80::2%25eth0]:1".into());
    let near = near.set("InterfacePeers", bound).start().await;
    let peers = eventually("three links and two failures", async || {
        let peers = near.topology().await["peers"].take();
        let up = (0..3).all(|index| peers[index]["public_key"] == json!(far.id));
        (up && (3..5).all(|index| peers[index]["last_error"].is_string())).then_some(peers)
    })
    .await;
    assert_eq!(
        (&peers[3]["interface"], &peers[3]["up"]),
        (&json!("lo"), &json!(false))
    );
    assert!(peers[4]["last_error"].to_string().contains("none0"));
}

#[tokio::test]
#[ignore = "needs root and YGGDRASIL_BIN"]
async fn websocket_uris_need_no_port() {
    let _private = Namespace::new().enter();
    let theirs = stock().set("Listen", ["ws://127.0.0.1:80"]).start().await;
    let proxy = Proxy::tls(443, ([127, 0, 0, 1], 80).into()).await;
    for uri in ["ws://localhost", "wss://localhost"] {
        let ours = sapwood().dial_uri(uri.into()).start().await;
        await_link(&ours, &theirs).await;
    }
    assert!(
        proxy
            .log()
            .starts_with("localhost GET / HTTP/1.1\r\nHost: localhost\r\n")
    );
}

#[tokio::test]
#[ignore = "needs root, YGGDRASIL_BIN and libfaketime"]
async fn stock_answers_again_after_a_restart_with_the_clock_set_back() {
    let set_back = |command: &mut Command| {
        command.env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketime.so.1");
        command.envs([("FAKETIME", "-1h"), ("DONT_FAKE_MONOTONIC", "1")]);
    };
    let mut date = Command::new("date");
    set_back(date.arg("+%s"));
    let faked: u64 = run(&mut date).await.success().trim().parse().unwrap();
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    assert!(now - faked >= 3600, "libfaketime is not installed");

    let [theirs, mut ours] = line([stock(), sapwood()]).await;
    ping(&ours, &theirs).await;
    ours.kill();
    let mut command = ours.command();
    set_back(&mut command);
    ours.process = Process::spawn(&mut command);
    ours.process.topology_at(ours.api_port).await;
    within(seconds(5), "an answer", ping(&ours, &theirs)).await;
}
