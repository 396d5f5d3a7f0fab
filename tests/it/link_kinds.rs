//! Links over QUIC and WebSocket, between Sapwood nodes.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

/// Calls between Sapwood nodes are QUIC too, so on the first link one runs inside the other.
#[tokio::test]
async fn messages_cross_quic_and_websocket_links() {
    let specs = [sapwood().scheme("quic"), sapwood().scheme("ws"), sapwood()];
    let [first, _relay, last] = line(specs).await;
    first.deliver(&last, noise(8 * MIB, 1)).await;
    last.deliver(&first, noise(8 * MIB, 2)).await;
}

#[tokio::test]
async fn a_restarted_quic_listener_is_usable_within_five_seconds() {
    let [mut listener, dialler] = line([sapwood().scheme("quic"), sapwood()]).await;
    dialler.deliver(&listener, "before").await;
    listener.restart().await;
    within(seconds(5), "recovery", dialler.deliver(&listener, "after")).await;
}

#[tokio::test]
async fn a_websocket_request_holds_no_password() {
    let port = Port::claim();
    let listen = format!("ws://{}?password=hunter2", port.address());
    let listener = sapwood().set("Listen", [listen]).start().await;
    let proxy = Proxy::tls(0, port.address()).await;
    let uri = format!("wss://{}/a/b?password=hunter2&sni=cdn.test", proxy.address);
    let dialler = sapwood().dial_uri(uri).start().await;
    dialler.deliver(&listener, "inside").await;
    let request = proxy.log();
    assert!(
        request.starts_with("cdn.test GET /a/b HTTP/1.1\r\n"),
        "{request}"
    );
    assert!(!request.contains("hunter2"), "{request}");
}

#[tokio::test]
async fn a_websocket_listener_answers_other_requests_and_stays_up() {
    let port = Port::claim();
    let uri = format!("ws://{}", port.address());
    let listen = format!("{uri}?origin=*.good.test");
    let listener = sapwood().set("Listen", [listen]).start().await;
    let upgrade = "GET / HTTP/1.1\r\nConnection: keep-alive, Upgrade\r\nUpgrade: websocket\r\n\
                   Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n";
    for (request, expected) in [
        ("GET /healthz HTTP/1.1\r\n".to_owned(), "\r\n\r\nOK"),
        ("GET / HTTP/1.1\r\n".to_owned(), " 426 "),
        ("\0\r\n".to_owned(), " 400 "),
        (format!("{upgrade}Origin: https://bad.test\r\n"), " 403 "),
        // The key and its answer are the example in RFC 6455.
        (
            format!("{upgrade}Origin: https://a.good.test\r\n"),
            "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=",
        ),
        (upgrade.to_owned(), "the subprotocol must be ygg-ws"),
    ] {
        let mut socket = TcpStream::connect(port.address()).await.unwrap();
        socket
            .write_all((request + "\r\n").as_bytes())
            .await
            .unwrap();
        let mut reply = Vec::new();
        within(PATIENCE, "a hang-up", socket.read_to_end(&mut reply))
            .await
            .unwrap();
        let reply = String::from_utf8_lossy(&reply);
        assert!(reply.contains(expected), "{reply}");
    }
    let dialler = sapwood().dial_uri(uri).start().await;
    dialler.deliver(&listener, "still up").await;
}
