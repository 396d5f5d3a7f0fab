//! Callers that open without end, or stall, beside one that means it.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use tokio::net::UdpSocket;
use tokio::task::{JoinSet, yield_now};

use super::super::connection::MAX_LINKS;
use super::super::listener::{BUSY_GREETINGS, MAX_GREETINGS};
use super::*;

fn address(node: &TestNode) -> SocketAddr {
    node.uri().split_once("://").unwrap().1.parse().unwrap()
}

#[tokio::test]
async fn silent_connections_lock_nobody_out() {
    for scheme in ["tcp", "tls", "ws"] {
        let mut a = TestNode::listening(&format!("{scheme}://127.0.0.1:0")).await;
        let mut silent = Vec::new();
        for _ in 0..MAX_GREETINGS {
            silent.push(a.connect().await);
        }
        let mut b = TestNode::dialling(&a.uri()).await;
        exchange(&mut b, &mut a).await;
        expect_hang_up(silent.remove(0)).await;
    }
}

/// Only Linux has a second loopback address without being told.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_slow_caller_outlasts_endless_connections_from_another_address() {
    let a = TestNode::listening("tcp://127.0.0.1:0").await;
    let slow = tokio::net::TcpSocket::new_v4().unwrap();
    slow.bind(([127, 0, 0, 2], 0).into()).unwrap();
    let mut slow = slow.connect(address(&a)).await.unwrap();
    let mut silent = Vec::new();
    for _ in 0..2 * MAX_GREETINGS {
        silent.push(a.connect().await);
    }
    expect_hang_up(silent.remove(MAX_GREETINGS - 1)).await;

    let caller = Identity::generate();
    slow.write_all(&hello::encode(&caller, 0, b""))
        .await
        .unwrap();
    eventually(|| a.mesh.vicinity().peers.contains(&caller.id()).then_some(())).await;
}

#[tokio::test]
async fn replayed_hellos_that_fill_the_node_lock_nobody_out() {
    // Two descriptors a link, which is more than some systems allow unasked.
    let mut limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    limit.current = limit
        .current
        .max(Some(4096))
        .min(limit.maximum.or(Some(u64::MAX)));
    rustix::process::setrlimit(rustix::process::Resource::Nofile, limit).unwrap();

    let mut a = TestNode::listening("tcp://127.0.0.1:0").await;
    let mut early = TestNode::dialling(&a.uri()).await;
    exchange(&mut early, &mut a).await;
    let (hello, mut stalled) = (hello::encode(&Identity::generate(), 0, b""), Vec::new());
    for _ in 0..MAX_LINKS + 10 {
        let mut socket = a.connect().await;
        socket.write_all(&hello).await.unwrap();
        stalled.push(socket);
        yield_now().await;
    }
    expect_hang_up(stalled.remove(0)).await;
    let mut late = TestNode::dialling(&a.uri()).await;
    exchange(&mut late, &mut a).await;
    exchange(&mut early, &mut a).await;
    assert_eq!(a.mesh.topology().peers.len(), MAX_LINKS);
    assert_eq!(early.mesh.topology().peers[0].last_error, None);
}

#[tokio::test]
async fn a_quic_listener_keeps_little_for_callers_that_cannot_hear_it() {
    const CALLERS: usize = 4 * BUSY_GREETINGS;
    let mut a = TestNode::listening("quic://127.0.0.1:0").await;
    // It passes on what the callers send and none of the replies, as if their address were forged.
    let one_way = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let uri: LinkUri = format!("quic://{}", one_way.local_addr().unwrap())
        .parse()
        .unwrap();
    let mut callers = JoinSet::new();
    for uri in std::iter::repeat_n(uri, CALLERS) {
        callers.spawn(async move { stream::connect(&uri).await.is_ok() });
    }
    let (mut served, mut retried, mut packet) = (BTreeSet::new(), BTreeSet::new(), [0; 2048]);
    while served.len() + retried.len() < CALLERS {
        let (len, from) = soon(one_way.recv_from(&mut packet)).await.unwrap();
        if from != address(&a) {
            one_way.send_to(&packet[..len], address(&a)).await.unwrap();
            continue;
        }
        // A long header: the type, four bytes of version, and the caller's id after its length.
        let caller = || packet[6..][..usize::from(packet[5])].to_vec();
        match packet[0] & 0xb0 {
            0xb0 => retried.insert(caller()),
            0x80 => served.insert(caller()),
            _ => false,
        };
    }
    assert_eq!(served.len(), BUSY_GREETINGS);

    let mut b = TestNode::dialling(&a.uri()).await;
    exchange(&mut b, &mut a).await;
}

#[tokio::test]
async fn a_link_that_must_wait_for_its_allowance_loses_no_frame() {
    const REQUESTS: usize = 1200;
    let a = TestNode::listening("tcp://127.0.0.1:0").await;
    let mut socket = a.connect().await;
    let hello = hello::encode(&Identity::generate(), 0, b"");
    let (request, answer) = ([3, 2, 77, 78], [68, 3, 77, 78, 1]);
    socket
        .write_all(&[hello, request.repeat(REQUESTS)].concat())
        .await
        .unwrap();
    let mut read = Vec::new();
    while read.windows(5).filter(|it| *it == answer).count() < REQUESTS {
        assert_ne!(soon(socket.read_buf(&mut read)).await.unwrap(), 0);
    }
}
