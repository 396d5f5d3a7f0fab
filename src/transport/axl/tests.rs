//! Crowds of AXL nodes that stall or call without end, and one that behaves.

use std::time::Duration;

use bytes::Bytes;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::flows::FlowId;
use super::tcp::Stream;
use crate::transport::message_request;
use crate::transport::tests::{Hub, MIB, call_never, soon};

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
        let stranger = hub.caller().await;
        let id = FlowId {
            peer: hub.id,
            remote_port: stranger.axl.port,
            local_port: 20_000,
        };
        let flow = stranger.axl.flows.open(id).unwrap();
        let mut stream = soon(Stream::connect(flow)).await.unwrap();
        stream.write(&(MIB as u32).to_be_bytes()).await.unwrap();
        stream.flush().await.unwrap();
        crowd.push((stranger, stream));
    }
    assert_takes_a_message(&hub, MIB, 0).await;
}
