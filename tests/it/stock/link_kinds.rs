//! Each kind of link, from Sapwood to stock Yggdrasil and from stock to Sapwood.

use tempfile::TempDir;

use crate::peers::ping;
use crate::support::*;

const PASSWORD: &str = "?password=hunter2";

fn both_directions() -> [(Spec, Spec); 2] {
    [(sapwood(), stock()), (stock(), sapwood())]
}

/// Dials `uri`, and sends megabytes each way between Sapwood nodes at the link's two ends.
async fn assert_carries(dialler: Spec, uri: &str, listener: Spec, listen_uri: &str) {
    let side_door = Port::claim();
    let side_uri = format!("tcp://{}", side_door.address());
    let listen = [listen_uri.to_owned() + PASSWORD, side_uri.clone()];
    let listener = listener.set("Listen", listen).start().await;
    let dialler = dialler.dial_uri(uri.to_owned() + PASSWORD).start().await;
    let (ours, theirs, beyond) = match dialler.kind {
        Kind::Sapwood => (&dialler, &listener, sapwood().dial_uri(side_uri)),
        _ => (&listener, &dialler, sapwood().dial(&dialler)),
    };
    let beyond = beyond.start().await;
    converge([ours, theirs, &beyond]).await;
    assert_eq!(ours.linked().await, [theirs.id], "{uri}");
    ours.deliver(&beyond, noise(4 * MIB, 1)).await;
    beyond.deliver(ours, noise(4 * MIB, 2)).await;
    assert_eq!(ping(ours, theirs).await["kind"], "other");
    // Stock 0.5.12 would no longer answer had the first ping been IPv6.
    ping(&beyond, theirs).await;
    let shown = ours.process.log() + &ours.topology().await.to_string();
    assert!(
        !shown.contains("hunter2") && !shown.contains("lost the link"),
        "{shown}"
    );
}

async fn assert_direct(scheme: &str, path: &str) {
    for (dialler, listener) in both_directions() {
        let port = Port::claim();
        let uri = format!("{scheme}://{}{path}", port.address());
        assert_carries(dialler, &uri, listener, &uri).await;
    }
}

#[tokio::test]
#[ignore = "needs YGGDRASIL_BIN"]
async fn quic_works_in_both_directions() {
    assert_direct("quic", "").await;
}

#[tokio::test]
#[ignore = "needs YGGDRASIL_BIN"]
async fn ws_works_in_both_directions() {
    assert_direct("ws", "/mesh").await;
}

#[tokio::test]
#[ignore = "needs YGGDRASIL_BIN"]
async fn unix_works_in_both_directions() {
    for (dialler, listener) in both_directions() {
        let folder = TempDir::new().unwrap();
        let uri = format!("unix://{}/link.sock", folder.path().display());
        assert_carries(dialler, &uri, listener, &uri).await;
    }
}

#[tokio::test]
#[ignore = "needs YGGDRASIL_BIN"]
async fn wss_works_in_both_directions_behind_a_tls_proxy() {
    for (dialler, listener) in both_directions() {
        let port = Port::claim();
        let proxy = Proxy::tls(0, port.address()).await;
        let uri = format!("wss://{}/mesh", proxy.address);
        assert_carries(dialler, &uri, listener, &format!("ws://{}", port.address())).await;
        assert!(proxy.log().contains("GET /mesh"));
    }
}

#[tokio::test]
#[ignore = "needs YGGDRASIL_BIN"]
async fn socks_and_sockstls_work_in_both_directions() {
    for (scheme, inner, login) in [("socks", "tcp", ""), ("sockstls", "tls", "me:hunter2@")] {
        for (dialler, listener) in both_directions() {
            let (port, proxy) = (Port::claim(), Proxy::socks().await);
            let uri = format!(
                "{scheme}://{login}{}/far.test:{}",
                proxy.address, port.number
            );
            assert_carries(
                dialler,
                &uri,
                listener,
                &format!("{inner}://{}", port.address()),
            )
            .await;
            assert_eq!(proxy.log(), format!("{login}far.test"));
        }
    }
}

#[tokio::test]
#[ignore = "needs YGGDRASIL_BIN"]
async fn stock_is_told_that_a_restarted_quic_listener_has_lost_its_connection() {
    let port = Port::claim();
    let uri = format!("quic://{}", port.address());
    let mut ours = sapwood().set("Listen", [&uri]).start().await;
    let theirs = stock().dial_uri(uri).start().await;
    converge([&ours, &theirs]).await;
    ours.restart().await;
    // This has less patience than QUIC's own idle time-out.
    let is_linked = async || (ours.linked().await == [theirs.id]).then_some(());
    eventually("a new link", is_linked).await;
    ping(&ours, &theirs).await;
}
