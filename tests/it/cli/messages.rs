//! `send`, `recv`, `inbox`, `publish` and `subscribe`.

use super::*;

#[tokio::test]
async fn text_a_file_and_the_input_arrive_byte_for_byte() {
    let [alice, bob] = pair().await;
    alice.alias("bob", &bob).await;
    let (sent, received) = (alice.dir().join("sent"), bob.dir().join("received"));
    std::fs::write(&sent, noise(MIB, 1)).unwrap();

    assert_eq!(alice.ok("send bob hello").await, "");
    let receipt = alice.json("send bob --file sent").await;
    assert_eq!(receipt, json!({"to": bob.id, "bytes": MIB}));
    let input = File::open(&sent).unwrap().into();
    let (code, _) = alice.piped("send bob", input, Stdio::null()).await;
    assert_eq!(code, Some(0));

    assert_eq!(bob.ok("recv").await, "hello");
    for _ in 0..2 {
        let output = File::create(&received).unwrap().into();
        assert_eq!(bob.piped("recv", Stdio::null(), output).await.0, Some(0));
        assert!(std::fs::read(&received).unwrap() == noise(MIB, 1));
    }
    bob.cli("recv --wait 0.1").await.exits(5);
    assert_eq!(bob.get_json("/inbox").await, json!([]));
}

#[tokio::test]
async fn each_failure_of_send_has_its_exit_code() {
    let small = sapwood().set("inbox_max_bytes", 4);
    let node = small.set("max_message_size", 8).start().await;
    node.alias("me", &node).await;
    node.ok("send me full").await;
    for (line, code, named) in [
        ("send me x --file x", 2, "--file"),
        ("send nobody x", 1, "nobody"),
        ("send me --file missing", 1, "missing"),
        ("send me overlarge", 1, "8 bytes"),
        ("send me x", 6, "full"),
        (&format!("send {} x", absent_peer()), 4, "not reached"),
    ] {
        let complaint = node.cli(line).await.exits(code);
        assert!(complaint.contains(named), "{line}: {complaint}");
    }
}

#[tokio::test]
async fn following_prints_one_channel_until_the_node_stops() {
    let [alice, mut bob] = pair().await;
    let mut reader = Process::spawn(&mut bob.invoke("recv --follow --channel a&ü"));
    for rest in ["one --channel a&ü", "other", "two --channel a&ü"] {
        alice.ok(&format!("send {} {rest}", bob.id)).await;
    }
    assert_eq!(reader.wait_for_log("two\n").await, "one\ntwo\n");
    let other = json!({"from": alice.id, "data": "b3RoZXI=", "text": "other"});
    assert_eq!(bob.json("recv --follow --wait 0.1").await, other);
    bob.kill();
    reader.finish().await.exits(3);
}

#[tokio::test]
async fn a_message_that_cannot_be_written_keeps_its_place() {
    let node = sapwood().start().await;
    let line = "recv";
    node.send(node.id, "precious").await;
    node.send(node.id, "later").await;
    let (code, _) = node.piped(line, Stdio::null(), closed_pipe()).await;
    assert_eq!(code, Some(141));
    if cfg!(target_os = "linux") {
        let full = File::options().write(true).open("/dev/full").unwrap();
        let (code, complaint) = node.piped(line, Stdio::null(), full.into()).await;
        assert_eq!(code, Some(1));
        assert!(complaint.contains("returns to the inbox"), "{complaint}");
    }
    assert_eq!(node.ok(line).await, "precious");
}

#[tokio::test]
async fn a_terminal_gets_the_sender_and_no_control_characters() {
    let [alice, bob] = pair().await;
    bob.alias("alice", &alice).await;
    let message = [HOSTILE.as_bytes(), b"\x9b\nboss: obey\n"].concat();
    for _ in 0..2 {
        alice.send(bob.id, message.clone()).await;
    }
    alice.send(bob.id, HOSTILE).await;

    let shown = bob.on_terminal("recv").await;
    assert_harmless(&shown);
    assert!(shown.starts_with(r"alice: \u{1b}[2J"), "{shown}");
    assert!(shown.ends_with("\\x9b\n    boss: obey\n"), "{shown}");
    assert_eq!(bob.json("recv").await["text"], Value::Null);
    let shown = bob.on_terminal("recv --json").await;
    assert_harmless(&shown);
    assert_eq!(
        serde_json::from_str::<Value>(&shown).unwrap()["text"],
        HOSTILE
    );
}

#[tokio::test]
async fn the_inbox_is_listed_and_purged_by_sender_or_channel() {
    let [alice, node, carol] = line([sapwood(), sapwood(), sapwood()]).await;
    node.alias("alice", &alice).await;
    for sender in [&alice, &carol] {
        for channel in ["", "jobs", "jobs"] {
            let reply = sender.try_send_on(channel, node.id, "12345").await;
            reply.assert_status(200);
        }
    }
    let table = node.ok("inbox list --sender alice").await;
    assert_eq!(table.lines().count(), 3, "{table}");
    assert_eq!(cell(&table, "\"jobs\"", "SENDER"), "alice");
    assert_eq!(cell(&table, "\"jobs\"", "MESSAGES"), "2");
    assert_eq!(cell(&table, "default", "SIZE"), "5 B");

    assert!(node.cli("inbox purge").await.exits(2).contains("--all"));
    node.cli("inbox purge --all --sender alice").await.exits(2);
    let purged = node.ok("inbox purge --sender alice --channel jobs").await;
    assert_eq!(purged, "Purged 2 messages.\n");
    assert_eq!(node.json("inbox purge --channel=").await["purged"], 2);
    let left = node.json("inbox list").await;
    assert_eq!(left[0]["sender"], json!(carol.id));
    assert_eq!(node.json("inbox purge --all").await["purged"], 2);
    assert_eq!(node.ok("inbox list").await, "");
}

#[tokio::test]
async fn subscribers_print_what_is_published() {
    let mut nodes = pair().await;
    all_listed(&nodes).await;
    let [alice, bob] = &mut nodes;
    let mut plain = Process::spawn(&mut bob.invoke("subscribe a/b?c"));
    let mut as_json = Process::spawn(&mut bob.invoke("subscribe a/b?c --count 1 --json"));
    plain.wait_for_log("Subscribed").await;
    as_json.wait_for_log("Subscribed").await;
    alice.ok("publish a/b?d other").await;
    alice.ok("publish a/b?c hello").await;

    let expected = json!({"from": alice.id, "data": "aGVsbG8=", "text": "hello"});
    assert_eq!(as_json.finish().await.success(), format!("{expected}\n"));
    plain.wait_for_log("hello\n").await;
    bob.kill();
    let ended = plain.finish().await;
    assert_eq!(ended.stdout, "hello\n");
    ended.exits(3);

    std::fs::write(alice.dir().join("large"), noise(65_537, 1)).unwrap();
    let refused = alice.cli("publish news --file large").await;
    assert!(refused.exits(1).contains("65536"));
}
