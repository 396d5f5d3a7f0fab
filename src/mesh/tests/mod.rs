//! Whole nodes on loopback sockets.

mod crowds;

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::proto::hello;
use super::*;

const DEADLINE: Duration = Duration::from_secs(5);

struct TestNode {
    mesh: Mesh,
    incoming: Incoming,
}

impl TestNode {
    async fn start(identity: &Identity, config: MeshConfig) -> Self {
        let (mesh, incoming) = Mesh::start(identity, config).await.unwrap();
        Self { mesh, incoming }
    }

    async fn listening(uri: &str) -> Self {
        Self::start(&Identity::generate(), listen_on(uri)).await
    }

    async fn dialling(uri: &str) -> Self {
        Self::start(&Identity::generate(), dial(uri)).await
    }

    fn uri(&self) -> String {
        self.mesh.listening()[0].to_string()
    }

    async fn connect(&self) -> TcpStream {
        let uri = self.uri();
        let (_, address) = uri.split_once("://").unwrap();
        TcpStream::connect(address).await.unwrap()
    }

    async fn recv(&mut self) -> (PeerId, Bytes) {
        soon(self.incoming.sapwood.recv()).await
    }

    /// Why the first configured peer is down.
    async fn dial_error(&self) -> String {
        eventually(|| self.mesh.topology().peers[0].last_error.clone()).await
    }
}

fn listen_on(uri: &str) -> MeshConfig {
    MeshConfig {
        listen: vec![uri.parse().unwrap()],
        ..MeshConfig::default()
    }
}

fn dial(uri: &str) -> MeshConfig {
    MeshConfig {
        peers: vec![uri.parse().unwrap()],
        ..MeshConfig::default()
    }
}

async fn soon<T>(future: impl Future<Output = T>) -> T {
    timeout(DEADLINE, future).await.expect("timed out")
}

async fn eventually<T>(mut probe: impl FnMut() -> Option<T>) -> T {
    soon(async {
        loop {
            match probe() {
                Some(value) => return value,
                None => sleep(Duration::from_millis(5)).await,
            }
        }
    })
    .await
}

/// One datagram each way, neither of which may be lost.
async fn exchange(a: &mut TestNode, b: &mut TestNode) {
    a.mesh.send(b.mesh.id(), Protocol::Sapwood, b"there");
    assert_eq!(b.recv().await, (a.mesh.id(), "there".into()));
    b.mesh.send(a.mesh.id(), Protocol::Sapwood, b"back");
    assert_eq!(a.recv().await, (b.mesh.id(), "back".into()));
}

/// Reads until the node hangs up.
async fn expect_hang_up(mut socket: TcpStream) {
    soon(socket.read_to_end(&mut Vec::new())).await.ok();
}

#[tokio::test]
async fn a_burst_crosses_a_link_of_any_kind_whole_and_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let unix = format!("unix://{}/link", folder.path().display());
    let others = ["tcp", "tls", "quic", "ws"].map(|scheme| format!("{scheme}://127.0.0.1:0"));
    for uri in others.iter().chain([&unix]) {
        let mut a = TestNode::listening(uri).await;
        let mut b = TestNode::dialling(&a.uri()).await;
        exchange(&mut b, &mut a).await;
        for (index, len) in [0, 1, 16_000, 65_535, 100].into_iter().enumerate() {
            (b.mesh).send(a.mesh.id(), Protocol::Sapwood, &vec![index as u8; len]);
        }
        for (index, len) in [0, 1, 16_000, 65_535, 100].into_iter().enumerate() {
            assert_eq!(a.recv().await.1, vec![index as u8; len]);
        }
    }
}

#[tokio::test]
async fn a_relay_carries_datagrams_lookups_and_node_info() {
    let relay = TestNode::listening("tls://127.0.0.1:0").await;
    let mut config = dial(&relay.uri());
    config.node_info.insert("name".into(), "far".into());
    let mut far = TestNode::start(&Identity::generate(), config).await;
    let mut near = TestNode::dialling(&relay.uri()).await;

    let id = far.mesh.id();
    assert_eq!(soon(near.mesh.resolve(partial_key_of(&id))).await, id);
    assert_eq!(soon(near.mesh.node_info(id)).await, r#"{"name":"far"}"#);
    exchange(&mut near, &mut far).await;
    assert_eq!(far.incoming.restarts.try_recv(), Ok(near.mesh.id()));
}

#[tokio::test]
async fn a_node_reaches_itself() {
    let mut node = TestNode::start(&Identity::generate(), MeshConfig::default()).await;
    let id = node.mesh.id();
    node.mesh.send(id, Protocol::Sapwood, b"me");
    assert_eq!(node.incoming.sapwood.try_recv(), Some((id, "me".into())));
    assert_eq!(soon(node.mesh.node_info(id)).await, "{}");
    assert_eq!(soon(node.mesh.resolve(partial_key_of(&id))).await, id);
}

#[tokio::test]
async fn a_restarted_listener_is_redialled_and_usable() {
    let identity = Identity::generate();
    let mut a = TestNode::start(&identity, listen_on("tls://127.0.0.1:0")).await;
    let mut b = TestNode::dialling(&a.uri()).await;
    exchange(&mut b, &mut a).await;
    assert_eq!(b.incoming.restarts.try_recv(), Ok(identity.id()));

    a.mesh.shutdown();
    let mut a = TestNode::start(&identity, listen_on(&a.uri())).await;
    exchange(&mut a, &mut b).await;
    assert_eq!(b.incoming.restarts.try_recv(), Ok(identity.id()));
}

#[tokio::test(start_paused = true)]
async fn a_peer_long_down_is_redialled_at_once_when_somebody_needs_it() {
    let identity = Identity::generate();
    let a = TestNode::start(&identity, listen_on("tcp://127.0.0.1:0")).await;
    a.mesh.shutdown();
    let b = TestNode::dialling(&a.uri()).await;
    sleep(Duration::from_secs(3600)).await;

    let mut a = TestNode::start(&identity, listen_on(&a.uri())).await;
    b.mesh.send(identity.id(), Protocol::Sapwood, b"back?");
    // Short steps, or paused time would leap to the deadline while the sockets are busy.
    let (_, payload) = eventually(|| a.incoming.sapwood.try_recv()).await;
    assert_eq!(payload, "back?");
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_was_down_for_an_hour_is_back_within_a_minute_unasked() {
    let identity = Identity::generate();
    let a = TestNode::start(&identity, listen_on("tcp://127.0.0.1:0")).await;
    a.mesh.shutdown();
    let b = TestNode::dialling(&format!("{}?maxbackoff=1h", a.uri())).await;
    sleep(Duration::from_secs(3600)).await;

    let _a = TestNode::start(&identity, listen_on(&a.uri())).await;
    let back_at = Instant::now();
    while !b.mesh.topology().peers[0].up {
        assert!(back_at.elapsed() < Duration::from_secs(60));
        sleep(Duration::from_millis(5)).await;
    }
}

#[tokio::test]
async fn sessions_form_only_within_a_group_but_anyone_relays_them() {
    let relay = TestNode::listening("tcp://127.0.0.1:0").await;
    let member = async |password: &str| {
        let mut config = dial(&relay.uri());
        config.group_password = password.to_owned().into();
        TestNode::start(&Identity::generate(), config).await
    };
    let (mut a, mut b) = (member("ours").await, member("ours").await);
    let outsider = member("theirs").await;
    exchange(&mut a, &mut b).await;
    let across = async {
        tokio::select! {
            _ = a.mesh.node_info(outsider.mesh.id()) => {}
            _ = a.mesh.node_info(relay.mesh.id()) => {}
            _ = relay.mesh.node_info(a.mesh.id()) => {}
        }
    };
    assert!(timeout(Duration::from_secs(1), across).await.is_err());
}

#[tokio::test]
async fn a_unix_listener_replaces_only_an_abandoned_socket() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("link");
    let uri = format!("unix://{}", path.display());
    let fails = async || (Mesh::start(&Identity::generate(), listen_on(&uri)).await).is_err();

    std::fs::write(&path, "precious").unwrap();
    assert!(fails().await);
    std::fs::remove_file(&path).unwrap();
    drop(std::os::unix::net::UnixListener::bind(&path).unwrap());
    let node = TestNode::listening(&uri).await;
    assert!(fails().await);
    node.mesh.shutdown();
    assert!(!path.exists());
}

#[tokio::test]
async fn a_consumer_that_never_reads_holds_up_nothing_else() {
    let mut a = TestNode::listening("tcp://127.0.0.1:0").await;
    let b = TestNode::dialling(&a.uri()).await;
    for round in 0..200 {
        b.mesh
            .send(a.mesh.id(), Protocol::Sapwood, &[round; 60_000]);
        soon(b.mesh.node_info(a.mesh.id())).await;
    }
    let kept = std::iter::from_fn(|| a.incoming.sapwood.try_recv());
    assert!(kept.map(|(_, payload)| payload[0]).eq(61..200));
}

#[tokio::test]
async fn the_topology_lists_links_up_and_down_without_passwords() {
    let mut a = TestNode::listening("tcp://127.0.0.1:0?password=hunter2").await;
    let mut b = TestNode::dialling(&format!("{}?password=hunter2", a.uri())).await;
    exchange(&mut b, &mut a).await;
    let inbound = &a.mesh.topology().peers[0];
    assert!(inbound.up && inbound.inbound && inbound.bytes_received > 0);
    assert_eq!((inbound.public_key, inbound.port), (Some(b.mesh.id()), 1));
    assert_eq!(b.mesh.topology().tree.len(), 2);

    let uri = a.uri();
    drop(a);
    b.dial_error().await;
    let json = serde_json::to_value(b.mesh.topology()).unwrap();
    assert_eq!(json["our_ipv6"], address_of(&b.mesh.id()).to_string());
    assert_eq!(json["peers"][0]["uri"], uri);
    assert_eq!(json["peers"][0]["up"], false);
    assert_eq!(json["peers"][0]["public_key"], "");
    assert_eq!(json["peers"][0]["coords"], serde_json::json!([]));
    assert!(!json.to_string().contains("hunter2"));
}

#[tokio::test]
async fn a_wrong_password_is_named() {
    let a = TestNode::listening("tls://127.0.0.1:0?password=one").await;
    let b = TestNode::dialling(&format!("{}?password=two", a.uri())).await;
    assert!(b.dial_error().await.contains("same password"));
    assert!(a.mesh.topology().peers.is_empty());
}

#[tokio::test]
async fn a_pin_admits_only_its_keys() {
    let mut a = TestNode::listening("tcp://127.0.0.1:0").await;
    let pinned_to_other = format!("{}?key={}", a.uri(), Identity::generate().id());
    let refusing = TestNode::dialling(&pinned_to_other).await;
    let error = refusing.dial_error().await;
    assert!(error.contains(&a.mesh.id().to_string()), "{error}");

    let mut b = TestNode::dialling(&format!("{pinned_to_other}&key={}", a.mesh.id())).await;
    exchange(&mut b, &mut a).await;
}

#[tokio::test]
async fn a_listener_admits_only_the_allowed_keys() {
    let friend = Identity::generate();
    let mut config = listen_on("tcp://127.0.0.1:0");
    config.allowed_keys.push(friend.id());
    let mut a = TestNode::start(&Identity::generate(), config).await;
    TestNode::dialling(&a.uri()).await.dial_error().await;
    assert!(a.mesh.topology().peers.is_empty());

    let mut b = TestNode::start(&friend, dial(&a.uri())).await;
    exchange(&mut b, &mut a).await;
}

#[tokio::test]
async fn a_node_does_not_link_to_its_own_key() {
    let identity = Identity::generate();
    let a = TestNode::start(&identity, listen_on("tcp://127.0.0.1:0")).await;
    let twin = TestNode::start(&identity, dial(&a.uri())).await;
    assert!(twin.dial_error().await.contains("own key"));
}

#[tokio::test]
async fn malformed_hellos_and_frames_end_only_their_own_link() {
    let mut a = TestNode::listening("tcp://127.0.0.1:0").await;
    let mut b = TestNode::dialling(&a.uri()).await;
    let hello = hello::encode(&Identity::generate(), 0, b"");
    let mut forged = hello.clone();
    *forged.last_mut().unwrap() ^= 1;
    let bad_hellos = [&b"GET / HTTP/1.1\r\n\r\n"[..], b"meta\0\x01x", &forged];
    let bad_frames: [&[u8]; 5] = [&[0], &[0xff, 0xff, 0x07], &[1, 10], &[2, 2, 1], &[0xff; 11]];
    let after_hello = bad_frames.map(|frame| [&hello, frame].concat());
    for input in (after_hello.iter().map(Vec::as_slice)).chain(bad_hellos) {
        let mut socket = a.connect().await;
        socket.write_all(input).await.unwrap();
        expect_hang_up(socket).await;
    }
    exchange(&mut b, &mut a).await;
    assert_eq!(a.mesh.topology().peers.len(), 1);
}

#[tokio::test]
async fn starting_fails_with_the_cause() {
    let start = async |config| {
        let started = Mesh::start(&Identity::generate(), config).await;
        started.err().unwrap().to_string()
    };
    let taken = TestNode::listening("tcp://127.0.0.1:0").await;
    assert!(start(listen_on(&taken.uri())).await.contains(&taken.uri()));
    for (config, cause) in [
        (listen_on("tls://127.0.0.1:0?sni=a.example"), "`sni`"),
        (listen_on("wss://127.0.0.1:0"), "reverse proxy"),
        (listen_on("socks://127.0.0.1:0/a:1"), "dialled"),
        (
            dial(&format!("{}?origin=*", taken.uri().replace("tcp", "ws"))),
            "`origin`",
        ),
    ] {
        let error = start(config).await;
        assert!(error.contains(cause), "{error}");
    }
    let mut config = MeshConfig::default();
    (config.node_info).insert("long".into(), "x".repeat(20_000).into());
    assert!(start(config).await.contains("16384"));
}
