//! Keys cost nothing, so the rude peer has many.

use super::hoards::hoard_children;
use super::*;
use crate::discovery::record_of_nobody;

#[tokio::test]
async fn many_keys_take_no_children_from_a_known_peer_and_must_share_with_a_stranger() {
    let street = Street::start().await;
    let server = &street.server;
    let friend = visitor(server).await;
    server.name("friend", &friend).await;
    let mut keys = Vec::new();
    for _ in 0..4 {
        keys.push(visitor(server).await);
    }
    converge(
        keys.iter()
            .chain([server, &friend, &street.rude, &street.polite]),
    )
    .await;
    let mut hoards = Vec::new();
    for key in &keys {
        hoards.push(hoard_children(key, server).await);
    }
    let (even_share, refusal) = &hoards[3];
    assert!(
        even_share.len() == 24 && refusal.contains("96"),
        "{refusal}"
    );

    let (own, _) = hoard_children(&friend, server).await;
    assert_eq!(own.len(), 32);
    street.be_polite().await;
    // The node is full again, and a known caller takes a stranger's place.
    let _more = hoard_children(&keys[0], server).await;
    ShellSession::open(server, server).await.unwrap();
}

#[tokio::test]
async fn records_of_made_up_keys_keep_no_real_node_out_of_the_directory() {
    let street = Street::start().await;
    let Street { server, polite, .. } = &street;
    street.be_polite().await;
    let flood = async |count| {
        let records: Vec<_> = (0..count).map(|_| record_of_nobody()).collect();
        let request = street.behind_the_bridge("directory");
        let request = request.body(postcard::to_stdvec(&(0u8, records)).unwrap());
        request.fetch().await.assert_status(200).body.len()
    };
    assert!(flood(2048).await > 2048 * 96);

    let late = [visitor(server).await, visitor(polite).await];
    for _ in 0..2 {
        for reader in [server, polite] {
            for node in &late {
                reader.sees(node, &[]).await;
            }
        }
        flood(200).await;
    }
    street.be_polite().await;
}
