//! `sapwood init`, `doctor` and `completions`, and stopping a node.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

async fn sapwood_in(dir: &Path, arguments: &[&str]) -> Finished {
    run(sapwood_command(dir).args(arguments)).await
}

/// The doctor's findings of one verdict, each with its cure.
async fn findings(mut command: std::process::Command, verdict: &str) -> Vec<String> {
    let report = run(command.args(["doctor", "--json"])).await;
    let all = report
        .stdout
        .lines()
        .map(|line| line.parse::<Value>().unwrap());
    let all = Vec::from_iter(all);
    assert_eq!(
        report.status.success(),
        all.iter().all(|it| it["verdict"] != "fault")
    );
    let picked = all.iter().filter(|it| it["verdict"] == verdict);
    Vec::from_iter(picked.map(|it| format!("{}: {} {}", it["subject"], it["finding"], it["cure"])))
}

#[tokio::test]
async fn a_second_machine_joins_with_the_line_that_the_first_prints() {
    let [a, b] = [(); 2].map(|()| TempDir::new().unwrap());
    let [link, api_a, api_b] = [(); 3].map(|()| Port::claim());
    let (listen, port) = (link.address().to_string(), api_a.number.to_string());
    let first = ["init", "--listen", &listen, "--api-port", &port];
    let printed = sapwood_in(a.path(), &first).await.success();
    let line = printed
        .lines()
        .find(|line| line.contains("--peer"))
        .unwrap();
    let (uri, port) = (line.split('\'').nth(1).unwrap(), api_b.number.to_string());
    sapwood_in(b.path(), &["init", "--peer", uri, "--api-port", &port])
        .await
        .success();

    let config = a.path().join("node-config.json");
    assert_eq!(
        config.metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert!(
        sapwood_in(a.path(), &first)
            .await
            .failure()
            .contains("exists already")
    );

    let [mut node_a, mut node_b] =
        [&a, &b].map(|dir| Process::spawn(&mut sapwood_command(dir.path())));
    let id = node_a.topology_at(api_a.number).await["our_public_key"].take();
    assert!(printed.contains(id.as_str().unwrap()));
    eventually("the link", async || {
        (node_b.topology_at(api_b.number).await["peers"][0]["public_key"] == id).then_some(())
    })
    .await;
    assert_eq!(findings(sapwood_command(b.path()), "fault").await, [""; 0]);
}

#[tokio::test]
async fn the_doctor_names_each_peers_fault_and_its_cure() {
    let (far, closed) = (sapwood().start().await, Port::claim());
    let node = sapwood()
        .dial(&far)
        .dial_uri(format!("tls://{}", closed.address()));
    let other = sapwood().start().await;
    let node = node
        .dial_uri(format!("{}?password=hunter2", other.uri))
        .start()
        .await;
    let faults = eventually("both failures", async || {
        Some(findings(node.command(), "fault").await).filter(|faults| faults.len() == 2)
    })
    .await;
    assert!(
        faults[0].contains("refused") && faults[0].contains("Start the node"),
        "{faults:?}"
    );
    assert!(
        faults[1].contains("password") && !faults[1].contains("hunter2"),
        "{faults:?}"
    );
    assert!(
        findings(node.command(), "ok")
            .await
            .concat()
            .contains(&far.uri)
    );
}

#[tokio::test]
async fn the_doctor_finds_what_keeps_a_node_from_starting() {
    let mut node = sapwood().start().await;
    node.kill();
    assert!(
        findings(node.command(), "note")
            .await
            .concat()
            .contains("not running")
    );

    let _taken = std::net::TcpListener::bind(node.link_port.address()).unwrap();
    let key = node.dir().join("key.pem");
    std::fs::set_permissions(key, PermissionsExt::from_mode(0o644)).unwrap();
    let faults = findings(node.command(), "fault").await;
    assert!(
        faults[0].contains("chmod 600") && faults[1].contains("`Listen`"),
        "{faults:?}"
    );

    std::fs::write(node.dir().join("config.json"), r#"{"api_port": "x"}"#).unwrap();
    assert!(findings(node.command(), "fault").await[0].contains("config.json:1"));
}

#[cfg(feature = "platform")]
#[tokio::test]
async fn the_doctor_tries_the_model() {
    use crate::platform::support::{Model, Turn, platform};
    let model = Model::scripted([Turn::fail("no such model")]).await;
    let node = platform().set("model", model.setting()).start().await;
    assert!(findings(node.command(), "fault").await[0].contains("no such model"));
    assert!(
        findings(node.command(), "ok")
            .await
            .concat()
            .contains("scripted answers")
    );
}

#[tokio::test]
async fn bash_completes_commands() {
    let dir = TempDir::new().unwrap();
    let script = sapwood_in(dir.path(), &["completions", "bash"])
        .await
        .success();
    std::fs::write(dir.path().join("script"), script).unwrap();
    let ask = r#". ./script; COMP_WORDS=(sapwood doc) COMP_CWORD=1; _sapwood sapwood doc sapwood; echo "${COMPREPLY[@]}""#;
    let mut bash = std::process::Command::new("bash");
    assert_eq!(
        run(bash.current_dir(&dir).args(["-c", ask]))
            .await
            .success(),
        "doctor\n"
    );
}

#[tokio::test]
async fn sigterm_stops_a_node_cleanly_though_a_client_is_waiting() {
    let node = sapwood().start().await;
    node.send(node.id, "kept").await;
    let _stream = node.get("/subscribe/news").send().await.unwrap();
    let mut command = node.command();
    let pid = Pid::from_raw(node.process.pid() as i32).unwrap();
    kill_process(pid, Signal::TERM).unwrap();
    let (mut node, blank) = (node, Process::spawn(command.arg("--version")));
    std::mem::replace(&mut node.process, blank)
        .finish()
        .await
        .success();
    node.restart().await;
    assert_eq!(node.recv().await.body, "kept");
}
