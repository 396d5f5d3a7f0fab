//! Numbered messages, and the check that each accepted one arrived whole, once and in order.

use std::cell::Cell;

use bytes::{Buf, Bytes};
use tokio::time::sleep;

use crate::support::*;

/// Each channel's name, and the size of its messages.
const CHANNELS: [(&str, usize); 2] = [("small", 100), ("large", MIB)];

/// Runs `fault` while small and large messages flow, and returns how many of them were refused.
pub async fn with_messages(from: &Node, to: &Node, fault: impl Future<Output = ()>) -> usize {
    let over = Cell::new(false);
    let fault = async {
        sleep(seconds(1)).await;
        fault.await;
        over.set(true);
    };
    let [small, large] = CHANNELS.map(|channel| carry(from, to, channel, &over));
    let (small, large, ()) = tokio::join!(small, large, fault);
    small + large
}

/// The number, and bytes that follow from it.
fn message(number: u64, size: usize) -> Bytes {
    [&number.to_be_bytes()[..], &noise(size, number)]
        .concat()
        .into()
}

/// Sends until a message that left after the fault has been accepted.
async fn carry(from: &Node, to: &Node, (channel, size): (&str, usize), over: &Cell<bool>) -> usize {
    let (mut refused, mut last_read) = (0, None);
    for number in 0.. {
        let is_last = over.get();
        let reply = from.try_send_on(channel, to.id, message(number, size));
        let reply = reply.await;
        let accepted = reply.status == 200;
        if !accepted {
            reply.assert_status(502);
            assert!(!is_last, "{channel} {number} was refused after the fault");
            refused += 1;
        }
        // A refused message may have arrived as well, but never behind a later one.
        while let Some(read) = read(to, channel, size).await {
            assert!(
                Some(read) > last_read,
                "{channel} {read} after {last_read:?}"
            );
            last_read = Some(read);
        }
        assert!(
            !accepted || last_read == Some(number),
            "{channel} {number} was lost"
        );
        if is_last {
            break;
        }
        sleep(seconds(1) / 100).await;
    }
    refused
}

async fn read(node: &Node, channel: &str, size: usize) -> Option<u64> {
    let reply = node.get(&format!("/recv?channel={channel}")).fetch().await;
    (reply.status != 204).then(|| {
        let number = reply.assert_status(200).body.clone().get_u64();
        assert!(
            reply.body == message(number, size),
            "{channel} {number} was changed"
        );
        number
    })
}
