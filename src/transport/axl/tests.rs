//! Crowds of AXL nodes that stall or call without end, and one that behaves.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::flows::FlowId;
use super::tcp::Stream;
use crate::transport::room::GRACE;
use crate::transport::tests::{Hub, MIB, call_never, soon};
use crate::transport::{Transport, message_request};

fn deadline() -> Instant {
    Instant::now() + Duration::from_secs(20)
}

async fn assert_takes_a_message(hub: &Hub, size: usize, requests_before: usize) {
    let caller = hub.caller().await;
    let peer = caller.peers.get(hub.id).unwrap();
    let message = message_request(Bytes::from(vec![1; size]));
    caller.axl.send(&peer, message, deadline()).await.unwrap();
    hub.wait_for_requests(requests_before + 1).await;
}

/// A new peer declares a message of `size` bytes, and sends its `start`.
async fn begin_message(hub: &Hub, size: usize, start: &[u8]) -> (Arc<Transport>, Stream) {
    let stranger = hub.caller().await;
    let id = FlowId {
        peer: hub.id,
        remote_port: stranger.axl.port,
        local_port: 20_000,
    };
    let flow = stranger.axl.flows.open(id).unwrap();
    let mut stream = soon(Stream::connect(flow)).await.unwrap();
    stream.write(&(size as u32).to_be_bytes()).await.unwrap();
    stream.write(start).await.unwrap();
    stream.flush().await.unwrap();
    (stranger, stream)
}

#[tokio::test]
async fn a_message_that_is_slow_or_waits_for_the_inbox_keeps_its_connection() {
    let hub = Hub::start(|limits| limits.axl_connections = 2).await;
    let full = hub.gate.write().await;
    let _waiting = begin_message(&hub, 5, b"whole").await;
    let (_sender, mut slow) = begin_message(&hub, 4, b"sl").await;
    let finish = async {
        // The newcomer asks for a place throughout, also once the slow one has begun to lag.
        sleep(2 * GRACE).await;
        slow.write(b"ow").await.unwrap();
        slow.flush().await.unwrap();
        drop(full);
    };
    tokio::join!(assert_takes_a_message(&hub, 100, 2), finish);
}

#[tokio::test]
async fn calls_that_hold_every_connection_lock_nobody_out() {
    let hub = Hub::start(|limits| limits.axl_connections = 8).await;
    let mut crowd = JoinSet::new();
    for _ in 0..4 {
        for stranger in vec![hub.caller().await; 2] {
            let peer = stranger.peers.get(hub.id).unwrap();
            crowd
                .spawn(async move { stranger.axl.exchange(&peer, call_never(), deadline()).await });
        }
        hub.wait_for_requests(crowd.len()).await;
    }
    assert_takes_a_message(&hub, 100, 8).await;
}

#[tokio::test]
async fn messages_that_stall_give_way_to_one_that_moves() {
    let hub = Hub::start(|limits| limits.axl_memory = 4 * MIB).await;
    let mut crowd = Vec::new();
    for _ in 0..4 {
        crowd.push(begin_message(&hub, MIB, b"").await);
    }
    assert_takes_a_message(&hub, MIB, 0).await;
}
