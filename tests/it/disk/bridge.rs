//! The inbox, the bridge's tables, backups, and starting.

use serde_json::json;

use super::*;

#[tokio::test]
#[ignore = "needs root"]
async fn the_inbox_refuses_loses_nothing_and_can_be_drained() {
    let (disk, backend) = (Disk::new(), Backend::mcp().await);
    let [near, mut far] = line([sapwood(), disk.under(sapwood())]).await;
    far.register("echo", &backend).await;
    // More than the database's log holds, and now and then one that goes to a file.
    let message = |n: usize| noise(if n % 100 == 1 { 100_000 } else { 16_000 }, n as u64);
    const BEFORE: usize = 1500;
    for n in 0..BEFORE {
        near.send(far.id, message(n)).await;
    }
    disk.fill();
    let send = async |n| near.try_send(far.id, message(BEFORE + n)).await;
    let (more, refusal) = until_refused(send).await;
    assert_eq!(refusal.text(), "the peer's disk is full\n");
    assert_full(&near.try_send(far.id, noise(4 * MIB, 0)).await);
    near.call_echo(far.id, "still relayed").await;
    assert_eq!(far.get_json("/inbox").await[0]["messages"], BEFORE + more);

    for n in 0..BEFORE + more {
        // Whatever fills the disk takes all that the first few hundred give back.
        if n < 400 && n % 20 == 0 {
            disk.fill();
        }
        match n {
            100 => far.restart().await,
            200 => stop_fill_and_start(&disk, &mut far).await,
            _ => {}
        }
        let lease = if n % 2 == 0 { "?lease=60" } else { "" };
        let read = far.get(&format!("/recv{lease}")).fetch().await;
        assert!(read.assert_status(200).body == message(n), "message {n}");
        if n % 2 == 0 {
            let id = read.header("X-Message-Id");
            let acknowledged = far.delete(&format!("/recv/{id}")).fetch().await;
            acknowledged.assert_status(204);
        }
    }
    far.assert_inbox_empty().await;
    assert!(disk.free() > 8 * MIB);
    near.deliver(&far, message(0)).await;
    disk.clear();
    near.deliver(&far, noise(4 * MIB, 0)).await;
    far.kill();
    disk.assert_sound(&far);
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_node_that_fills_its_own_disk_can_empty_it() {
    for size in [30_000, 3 * MIB] {
        let disk = Disk::new();
        mount("-o remount,size=48m", disk.0.path());
        let mut node = disk.under(sapwood()).start().await;
        let send = async |_| node.try_send(node.id, noise(size, 0)).await;
        let (count, _) = until_refused(send).await;
        let purged = node.delete("/inbox").fetch().await;
        assert_eq!(purged.assert_status(200).json()["purged"], count);
        let send = async || node.try_send(node.id, noise(size, 0)).await.status == 200;
        eventually("room", async || send().await.then_some(())).await;
        node.kill();
        disk.assert_sound(&node);
    }
}

#[tokio::test]
#[ignore = "needs root and AXL_BIN"]
async fn a_message_from_axl_waits_for_room() {
    let disk = Disk::new();
    let [near, mut far] = line([axl(), disk.under(sapwood())]).await;
    near.deliver(&far, "before").await;
    disk.fill();
    until_refused(async |_| far.try_send_on("own", far.id, "filler").await).await;
    near.send(far.id, "patient").await;
    far.get("/recv?wait=2").fetch().await.assert_status(204);
    disk.clear();
    assert_eq!(far.recv().await.body, "patient");
    far.kill();
    disk.assert_sound(&far);
}

#[tokio::test]
#[ignore = "needs root"]
async fn settings_stay_as_they_were_acknowledged() {
    let disk = Disk::new();
    let mut node = disk.under(sapwood()).start().await;
    let post = async |node: &Node, path, body| node.post(path).json(&body).fetch().await;
    let service = |n| {
        let endpoint = format!("http://127.0.0.1:1/{}", "x".repeat(4000));
        json!({"service": format!("s{n}"), "endpoint": endpoint})
    };
    let alias = |n| json!({"name": format!("a{n}"), "peer": absent_peer()});
    let grant = |granted| json!({"peer": absent_peer(), "granted": granted, "scopes": ["sandbox"]});
    disk.fill();
    let (services, refusal) =
        until_refused(async |n| post(&node, "/register", service(n)).await).await;
    assert!(refusal.json()["error"].is_string());
    let (aliases, _) = until_refused(async |n| post(&node, "/aliases", alias(n)).await).await;
    let (grants, _) = until_refused(async |_| post(&node, "/grants", grant(true)).await).await;
    let withdrawn = node.delete("/register/s0").fetch().await;
    withdrawn.assert_status(200);

    for _memory_and_then_disk in 0..2 {
        let mut counts = Vec::new();
        for path in ["/services", "/aliases", "/grants"] {
            let listed = node.get_json(path).await;
            let length = listed.as_array().map(Vec::len);
            counts.push(length.unwrap_or_else(|| listed.as_object().unwrap().len()));
        }
        assert_eq!(counts, [services - 1, aliases, grants]);
        node.restart().await;
    }
    disk.clear();
    for n in services..services + 100 {
        let registered = post(&node, "/register", service(n)).await;
        registered.assert_status(200);
    }
    node.kill();
    disk.assert_sound(&node);
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_first_start_a_backup_and_a_restore_say_why_they_fail_and_leave_nothing() {
    let disk = Disk::new();
    let mut node = disk.under(sapwood()).start().await;
    let (archive, folder) = (
        node.dir().join("backup.tar"),
        disk.state().join(node.id.to_string()),
    );
    let back_up = async |node: &Node| run(node.command().arg("backup").arg(&archive)).await;
    node.send(node.id, "kept").await;
    disk.fill();
    assert_full(&node.get("/backup").fetch().await);
    assert!(back_up(&node).await.failure().contains("disk is full"));
    assert!(!archive.exists() && !folder.join("backup.partial").exists());
    disk.clear();
    back_up(&node).await.success();

    node.kill();
    fs::remove_dir_all(&folder).unwrap();
    disk.fill();
    let restore = async |node: &Node| run(node.command().arg("restore").arg(&archive)).await;
    assert!(restore(&node).await.failure().contains("No space left"));
    disk.clear();
    restore(&node).await.success();
    node.restart().await;
    assert_eq!(node.recv().await.body, "kept");

    // With room for none of a first start, and for the keys but not the databases.
    for room in [0, 40 << 10, 300 << 10] {
        node.kill();
        fs::remove_dir_all(&folder).unwrap();
        disk.fill();
        let ballast = File::options().write(true).open(disk.ballast()).unwrap();
        (ballast.set_len(ballast.metadata().unwrap().len() - room)).unwrap();
        if room < 100 << 10 || cfg!(feature = "platform") {
            let complaint = run(&mut node.command()).await.failure();
            let names_it =
                complaint.contains("No space left") || complaint.contains("disk is full");
            assert!(names_it, "{complaint}");
        }
        drop(ballast);
        disk.clear();
        node.restart().await;
        node.deliver(&node, "new").await;
    }
}
