//! The rude peer opens things until it is refused, and keeps them.

use std::process::Command;

use super::*;

/// Restarts `node` with few descriptors, and no way to get more.
async fn ration_descriptors(node: &mut Node) {
    node.kill();
    let usual = node.command();
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -n 1536 && exec "$@""#, "sh"]);
    command.arg(usual.get_program()).args(usual.get_args());
    node.process = Process::spawn(command.current_dir(node.dir()).env("HOME", node.dir()));
    node.process.topology_at(node.api_port).await;
}

#[tokio::test]
async fn streams_opened_until_refused_leave_descriptors_for_others() {
    let street = Street::around(sapwood(), ration_descriptors).await;
    let Street { rude, server, .. } = &street;
    let mut streams = Vec::new();
    let refusal = loop {
        let request = rude.mcp_client(Method::GET, server.id, "silent");
        let response = request.send().await.unwrap();
        if response.status() != 200 {
            break (response.status().as_u16(), response.text().await.unwrap());
        }
        streams.push(response);
    };
    assert!(refusal.0 == 503 && refusal.1.contains("256"), "{refusal:?}");
    assert!(streams.len() > 256 && street.descriptors() < 1024);
    street.be_polite().await;

    drop(streams);
    street.settles().await;
    rude.call_echo(server.id, "there is room again").await;
}

/// Opens sessions until one is refused, and keeps a stream open in each so that none is idle.
pub async fn hoard_children(rude: &Node, server: &Node) -> (Vec<reqwest::Response>, String) {
    let mut streams = Vec::new();
    loop {
        match ShellSession::open(rude, server).await {
            Ok(session) => streams.push(session.request(Method::GET).send().await.unwrap()),
            Err(refusal) => return (streams, refusal.internal_error(503)),
        }
        assert!(streams.len() <= 32, "a peer's children have no limit");
    }
}

#[tokio::test]
async fn children_started_until_refused_leave_some_for_others() {
    let street = Street::start().await;
    let (streams, refusal) = hoard_children(&street.rude, &street.server).await;
    assert!(streams.len() == 32 && refusal.contains("32"), "{refusal}");
    street.be_polite().await;
}

#[tokio::test]
async fn sessions_opened_without_end_push_out_only_the_openers() {
    let issue = async || {
        let id = hex::encode(rand::random::<[u8; 16]>());
        ([("Mcp-Session-Id", id)], "{}")
    };
    let backend = Backend::serve(Router::new().fallback(issue)).await;
    let street = Street::start().await;
    street.server.register("sessions", &backend).await;
    let request = |from: &Node| {
        let request = from.mcp_client(Method::POST, street.server.id, "sessions");
        request.json(&initialize())
    };
    let open = async |from| request(from).fetch().await;
    let (kept, lost) = (open(&street.polite).await, open(&street.rude).await);
    let more = stream::iter(0..4096).map(|_| open(&street.rude));
    more.buffer_unordered(32).count().await;

    for (from, opened, status) in [(&street.polite, kept, 200), (&street.rude, lost, 404)] {
        let again = request(from).header("Mcp-Session-Id", opened.header("Mcp-Session-Id"));
        again.fetch().await.assert_status(status);
    }
}

#[tokio::test]
async fn an_inbox_filled_by_one_peer_takes_anothers_messages() {
    let small = sapwood().set("inbox_max_bytes", 8 * MIB);
    let street = Street::around(small, async |_| {}).await;
    let Street { rude, server, .. } = &street;
    for (size, channels) in [(0, 2000), (64 << 10, 1)] {
        let mut accepted = 0;
        let send = async |number: usize| {
            let channel = (number % channels).to_string();
            rude.try_send_on(&channel, server.id, vec![0; size]).await
        };
        while send(accepted).await.status == 200 {
            accepted += 1;
            assert!(accepted < 2000, "the inbox has no limit");
        }
        send(accepted).await.assert_status(503);
        street.be_polite().await;
    }
}
