//! Who may link with a node, and what it does with a link that misbehaves.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::support::*;

const KEEP_ALIVE: [u8; 2] = [1, 1];

async fn connect_and_write(node: &Node, bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(node.link_port.address()).await.unwrap();
    // The node may hang up before it has read everything.
    let _ = stream.write_all(bytes).await;
    stream
}

async fn closed(stream: &mut TcpStream) {
    let _ = stream.read_to_end(&mut Vec::new()).await;
}

/// The limit is below every time-out of the protocol, so only the bytes can have closed the link.
async fn assert_refused(node: &Node, what: &str, bytes: &[u8]) {
    let mut stream = connect_and_write(node, bytes).await;
    within(
        seconds(2),
        &format!("refusal of {what}"),
        closed(&mut stream),
    )
    .await;
}

async fn listener_with_a_peer(scheme: &'static str) -> [Node; 2] {
    line([sapwood().scheme(scheme), sapwood()]).await
}

#[tokio::test]
async fn a_good_hello_makes_a_link() {
    let node = sapwood().scheme("tcp").start().await;
    let mut stream = connect_and_write(&node, &[known_hello(), KEEP_ALIVE.into()].concat()).await;
    assert!(timeout(seconds(2), closed(&mut stream)).await.is_err());
    assert_eq!(node.linked().await, [KNOWN_KEY.parse().unwrap()]);
}

#[tokio::test]
async fn malformed_hellos_are_refused() {
    let [node, peer] = listener_with_a_peer("tcp").await;
    for (what, index, byte) in [
        ("a wrong magic", 0, b'x'),
        ("a length too short for a signature", 5, 10),
        ("major version 1", 11, 1),
        ("minor version 4", 17, 4),
        ("a key of 31 bytes", 21, 31),
        ("a field that overruns", 20, 0xff),
        ("another key", 30, 0),
        ("a wrong signature", 100, 0),
    ] {
        let mut hello = known_hello();
        hello[index] = byte;
        assert_refused(&node, what, &hello).await;
    }
    assert_refused(&node, "HTTP", b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n").await;

    let mut own_hello = [0; 123];
    let mut stream = connect_and_write(&node, b"").await;
    stream.read_exact(&mut own_hello).await.unwrap();
    assert_refused(&node, "its own hello", &own_hello).await;

    assert_eq!(node.linked().await, [peer.id]);
    peer.deliver(&node, "still up").await;
}

#[tokio::test]
async fn malformed_frames_close_only_their_link() {
    let [node, peer] = listener_with_a_peer("tcp").await;
    let key = hex::decode(KNOWN_KEY).unwrap();
    let unsigned = [&[0xc4, 1, 4][..], &key, &key, &[1, 7, 0], &[0; 128]].concat();
    for (what, frame) in [
        ("an empty frame", &[0][..]),
        ("a frame over the size limit", &[0xff, 0xff, 0x07, 9]),
        ("an endless length", &[0xff; 11]),
        ("an unknown type", &[1, 99]),
        ("a short signature request", &[2, 2, 1]),
        ("spare bytes", &[4, 2, 1, 1, 1]),
        ("a short filter", &[3, 5, 0, 0]),
        ("a short lookup", &[3, 6, 0, 0]),
        ("short traffic", &[4, 9, 0, 0, 7]),
        ("an unsigned announcement", &unsigned),
    ] {
        assert_refused(&node, what, &[&known_hello(), frame].concat()).await;
    }
    peer.deliver(&node, "still up").await;
}

#[tokio::test]
async fn noise_does_not_stop_a_node() {
    for scheme in ["tcp", "tls"] {
        let [node, peer] = listener_with_a_peer(scheme).await;
        for seed in 0..50 {
            let start = if seed % 2 == 0 { known_hello() } else { vec![] };
            let bytes = [start, noise(4000, seed).into()].concat();
            let mut stream = connect_and_write(&node, &bytes).await;
            let _ = stream.shutdown().await;
            within(PATIENCE, "the node to hang up", closed(&mut stream)).await;
        }
        peer.deliver(&node, "still up").await;
    }
}

#[tokio::test]
async fn a_silent_caller_is_dropped_and_holds_nobody_up() {
    let node = sapwood().start().await;
    let mut silent = connect_and_write(&node, b"").await;
    let peer = sapwood().dial(&node).start().await;
    peer.deliver(&node, "past the silent one").await;
    within(seconds(10), "the time-out", closed(&mut silent)).await;
}

#[tokio::test]
async fn passwords_pins_and_allowed_keys_decide_who_links() {
    let port = Port::claim();
    let uri = format!("tls://{}", port.address());
    let [good, wrong_password, wrong_pin, unlisted] = [(); 4].map(|()| sapwood());
    let node = sapwood()
        .set("Listen", [format!("{uri}?password=s%20ecret")])
        .set(
            "AllowedPublicKeys",
            [good.id(), wrong_password.id(), wrong_pin.id()],
        )
        .start()
        .await;
    let dial = |spec: Spec, password, pin| {
        let uri = format!("{uri}?password={password}&key={pin}");
        spec.dial_uri(uri).start()
    };
    let _refused = [
        dial(wrong_password, "guess", node.id).await,
        dial(unlisted, "s%20ecret", node.id).await,
    ];
    let wrong_pin = dial(wrong_pin, "s%20ecret", absent_peer()).await;
    let good = dial(good, "s%20ecret", node.id).await;

    good.deliver(&node, "admitted").await;
    sleep(seconds(1)).await;
    assert_eq!(wrong_pin.linked().await, []);
    // The node cannot know of the wrong pin, so it counts that link until the other end closes it.
    let mut linked = node.linked().await;
    linked.retain(|&id| id != wrong_pin.id);
    assert_eq!(linked, [good.id]);
}
