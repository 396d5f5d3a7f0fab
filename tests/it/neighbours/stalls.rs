//! Uploads that stop halfway, and replies that are never read.

use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::*;

/// Posts to the rude node's own bridge, but only the start of `size` bytes.
async fn stall(street: &Street, route: &str, size: usize) -> TcpStream {
    let (port, far) = (street.rude.api_port, street.server.id);
    let mut connection = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    let start = "x".repeat(1000);
    let request = format!(
        "POST {route} HTTP/1.1\r\nHost: localhost\r\nX-Destination-Peer-Id: {far}\r\n\
         Content-Length: {size}\r\n\r\n{start}"
    );
    connection.write_all(request.as_bytes()).await.unwrap();
    connection
}

#[tokio::test]
async fn uploads_that_stall_hold_up_nobody_else() {
    let street = Street::start().await;
    let call = format!("/peer/{}/mesh/mcp/echo", street.server.id);
    let mut stalled = join_all((0..300).map(|_| stall(&street, "/send", 40_000))).await;
    let are_open = async || (street.descriptors() > 300).then_some(());
    eventually("the uploads to begin", are_open).await;
    for route in ["/send", &call] {
        stalled.extend(join_all((0..80).map(|_| stall(&street, route, 16 * MIB))).await);
    }

    street.be_polite().await;
    let Street { server, polite, .. } = &street;
    polite.deliver(server, noise(16 * MIB, 1)).await;
    polite.call_echo(server.id, &"x".repeat(4 * MIB)).await;
    drop(stalled);
    street.settles().await;
}

#[tokio::test]
async fn gossip_that_stalls_is_refused_past_eight_exchanges() {
    let street = Street::start().await;
    let route = format!("/peer/{}/mesh/gossip", street.server.id);
    let mut stalled = join_all((0..9).map(|_| stall(&street, &route, 2000))).await;
    let replies = stalled.iter_mut().map(|connection| {
        Box::pin(async {
            let mut status = [0; 12];
            connection.read_exact(&mut status).await.unwrap();
            status
        })
    });
    let first = futures_util::future::select_all(replies);
    assert_eq!(
        &within(PATIENCE, "a refusal", first).await.0,
        b"HTTP/1.1 429"
    );
    street.be_polite().await;
}

#[tokio::test]
async fn streams_that_are_never_read_hold_up_nobody_else() {
    let street = Street::start().await;
    let Street { rude, server, .. } = &street;
    let open = |_| rude.mcp_client(Method::GET, server.id, "endless").send();
    let unread = join_all((0..24).map(open)).await;
    assert!(unread.iter().all(|it| it.as_ref().unwrap().status() == 200));
    for _ in 0..5 {
        street.be_polite().await;
    }
    drop(unread);
    street.settles().await;
}

#[tokio::test]
async fn large_replies_that_are_never_read_do_not_fill_the_memory() {
    let street = Street::start().await;
    let large = rpc("pad-15000000", json!({}));
    let session = ShellSession::open(&street.rude, &street.server).await;
    let (session, mut unread) = (session.unwrap(), Vec::new());
    // Together they are more than the server may use.
    for _ in 0..40 {
        unread.push(session.post(&large).send().await);
    }
    street.be_polite().await;
    let own = ShellSession::open(&street.polite, &street.server).await;
    let reply = own.unwrap().post(&large).fetch().await;
    assert!(reply.assert_status(200).body.len() > 15_000_000);

    let is_whole = async |reply: reqwest::Result<reqwest::Response>| match reply {
        Ok(response) => response.status() == 200 && response.bytes().await.is_ok(),
        Err(_) => false,
    };
    assert!(!is_whole(unread.pop().unwrap()).await);
    assert!(is_whole(unread.remove(0)).await);
}
