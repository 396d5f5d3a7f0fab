//! Publishing commands, and the life and end of their processes.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use super::puppet::{SCRIPT, ended, is_running, signal};
use super::*;

/// Answers `initialize`, which is the node's first request.
const GREET: &str =
    r#"read _; echo '{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":"2025-11-25"}}'"#;

async fn node_running(stage: &Stage, script: &str) -> Node {
    let services = json!({SERVICE: stage.service_running(script)});
    sapwood().set("services", services).start().await
}

async fn open_on(near: &Node, far: &Node) -> Reply {
    near.mcp(far.id, SERVICE, &initialize()).await
}

async fn end_on(near: &Node, far: &Node, opened: &Reply) {
    let end = near.mcp_client(Method::DELETE, far.id, SERVICE);
    let end = end.header("Mcp-Session-Id", opened.header("Mcp-Session-Id"));
    end.fetch().await.assert_status(200);
}

#[tokio::test]
async fn serve_runs_a_command_as_its_shell_would_and_outlives_a_restart() {
    let (stage, [near, mut far]) = (Stage::new(), pair().await);
    let file = stage.dir().join("bin/puppet");
    std::fs::create_dir(stage.dir().join("bin")).unwrap();
    std::fs::write(&file, format!("#!/bin/sh\nexport ARGS=\"$*\"{SCRIPT}")).unwrap();
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o755)).unwrap();

    // The config's own paths are relative to the working folder.
    for name in ["config.json", "key.pem", "state"] {
        std::os::unix::fs::symlink(far.dir().join(name), stage.dir().join(name)).unwrap();
    }
    let mut serve = far.command();
    serve
        .current_dir(stage.dir())
        .env("PATH", "bin:/usr/bin:/bin");
    serve.env("TOKEN", "s3cret").env("UNNAMED", "1");
    serve.args(["serve", SERVICE, "--allow", &near.id.to_string()]);
    serve.args([
        "--env", "TOKEN", "--env", "MODE=a=b", "--", "puppet", "-config", "x",
    ]);
    run(&mut serve).await.success();

    far.kill();
    far.process = Process::spawn(far.command().env("NODE_SECRET", "1"));
    far.process.topology_at(far.api_port).await;
    let listing = far.get_json("/services").await;
    assert_eq!(listing[SERVICE]["endpoint"], "stdio:puppet");
    assert!(!listing.to_string().contains("s3cret"));

    let (reply, puppet) = tokio::join!(open_on(&far, &far), stage.greet("2025-11-25"));
    reply.result();
    for line in ["TOKEN=s3cret", "MODE=a=b", "ARGS=-config x"] {
        assert!(puppet.env.lines().any(|set| set == line), "{line}");
    }
    assert!(puppet.env.contains("HOME="));
    assert!(!puppet.env.contains("UNNAMED") && !puppet.env.contains("NODE_SECRET"));
}

#[tokio::test]
async fn a_bad_command_is_refused_with_its_cause() {
    let node = sapwood().start().await;
    for (arguments, cause) in [
        (
            &["--", "no-such-command"][..],
            "no-such-command was not found",
        ),
        (&["--", "./config.json"], "not an executable"),
        (&["--env", "NOT_SET_HERE", "--", "sh"], "NOT_SET_HERE"),
        (
            &["--url", "http://127.0.0.1:1", "--", "sh"],
            "cannot be used with",
        ),
        (&[], "required"),
    ] {
        let mut serve = node.command();
        serve
            .args(["serve", SERVICE, "--allow", "*"])
            .args(arguments);
        let complaint = run(&mut serve).await.failure();
        assert!(complaint.contains(cause), "{complaint}");
    }
    let keyless = json!({"service": SERVICE, "command": "sh", "allow": ["*"]});
    node.post("/register")
        .json(&keyless)
        .fetch()
        .await
        .assert_status(403);
    assert_eq!(node.get_json("/services").await, json!({}));

    for (service, cause) in [
        (
            json!({"url": "http://127.0.0.1:1", "command": "sh", "allow": []}),
            "not both",
        ),
        (
            json!({"url": "http://127.0.0.1:1", "args": [], "allow": []}),
            "only with",
        ),
        (
            json!({"command": "sh", "env": {"A=": ""}, "allow": []}),
            "variable",
        ),
        (json!({"command": "sh"}), "allow"),
        (json!({"allow": []}), "`command`"),
    ] {
        let config = json!({"services": {SERVICE: service}}).to_string();
        std::fs::write(node.dir().join("bad.json"), config).unwrap();
        let mut command = sapwood_command(node.dir());
        let complaint = run(command.args(["--config", "bad.json", "key"]))
            .await
            .failure();
        assert!(complaint.contains(cause), "{complaint}");
    }
}

#[tokio::test]
async fn a_crash_fails_open_calls_clearly_and_the_server_starts_again() {
    let mut rig = Rig::start().await;
    let (session, mut puppet) = rig.open().await;
    let streaming = tokio::spawn(Stream::open(session.post(&with_id(tools_list(), 7))));
    puppet.hear().await;
    puppet.say(log_line("working")).await;
    let mut streaming = streaming.await.unwrap();
    streaming.next().await;
    let silent = begin(session.post(&tools_list()));
    puppet.hear().await;
    puppet.crash();

    let reason = "service play ended (exit status: 3)";
    assert_eq!(silent.await.unwrap().internal_error(502), reason);
    let last = streaming.next().await.unwrap();
    assert_eq!(
        (&last["id"], &last["error"]["message"]),
        (&json!(7), &json!(reason))
    );
    assert_eq!(
        rig.far.get_json("/services").await[SERVICE]["healthy"],
        false
    );
    session.post(&tools_list()).fetch().await.assert_status(404);
    rig.open().await;
    rig.far.process.wait_for_log("stderr: last words").await;
}

#[tokio::test]
async fn a_bare_caller_does_not_notice_a_crash_between_calls() {
    let rig = Rig::start().await;
    for _ in 0..2 {
        let server = async {
            let mut puppet = rig.stage.greet("2025-11-25").await;
            puppet.expect("notifications/initialized").await;
            puppet.serve("tools/list", json!({})).await;
            puppet
        };
        let request = tools_list();
        let (reply, mut puppet) = tokio::join!(rig.near.mcp(rig.far.id, SERVICE, &request), server);
        reply.result();
        puppet.crash();
        assert_eq!(puppet.line().await, "");
    }
}

#[tokio::test]
async fn a_server_that_keeps_crashing_is_given_a_pause() {
    let stage = Stage::new();
    let node = node_running(&stage, "echo $$ >> started; exit 7").await;
    let mut crashes = 0;
    let refusal = eventually("a pause", async || {
        let reply = open_on(&node, &node).await;
        assert!(reply.text().contains("exit status: 7"), "{reply:?}");
        crashes += usize::from(reply.status == 502);
        (reply.status == 503).then_some(reply)
    });
    assert!(refusal.await.text().contains("keeps failing"));
    assert_eq!(stage.started().len(), crashes);
}

#[tokio::test]
async fn children_are_capped_for_each_peer_and_in_all() {
    let stage = Stage::new();
    let far = node_running(&stage, &format!("{GREET}; read _")).await;
    let mut peers = Vec::new();
    for name in ["a", "b", "c", "d"] {
        let peer = sapwood().dial(&far).start().await;
        far.name(name, &peer).await;
        peers.push(peer);
    }
    converge(peers.iter().chain([&far])).await;
    let mut last = Vec::new();
    for peer in &peers {
        last = futures_util::future::join_all((0..32).map(|_| open_on(peer, &far))).await;
        assert!(last.iter().all(|reply| reply.status == 200), "{last:?}");
        assert!(
            open_on(peer, &far)
                .await
                .internal_error(503)
                .contains("for this peer")
        );
    }
    assert!(
        open_on(&far, &far)
            .await
            .internal_error(503)
            .contains("in all")
    );
    end_on(&peers[3], &far, &last[0]).await;
    open_on(&far, &far).await.result();
}

#[tokio::test]
async fn a_child_stops_when_its_peer_or_its_service_goes() {
    let (stage, [near, far]) = (Stage::new(), pair().await);
    let rig = Rig { near, far, stage };
    let operate = async |arguments: &[&str]| run(rig.far.command().args(arguments)).await.success();
    let serve = async |allow: &str, mark: &str| {
        let script = format!("cd {:?}{SCRIPT}", rig.stage.dir());
        operate(&[
            "serve", SERVICE, "--allow", allow, "--", "sh", "-c", &script, mark,
        ])
        .await;
    };
    let peer = rig.near.id.to_string();

    serve(&peer, "first").await;
    let (_, local) = tokio::join!(open_on(&rig.far, &rig.far), rig.stage.greet("2025-11-25"));
    let (_, revoked) = rig.open().await;
    operate(&["revoke", &peer]).await;
    ended(revoked.pid).await;

    serve(&peer, "first").await;
    let (_, unlisted) = rig.open().await;
    serve(&absent_peer().to_string(), "first").await;
    ended(unlisted.pid).await;
    assert!(is_running(local.pid));

    serve(&peer, "second").await;
    ended(local.pid).await;

    let (session, mut withdrawn) = rig.open().await;
    let call = begin(session.post(&tools_list()));
    withdrawn.hear().await;
    operate(&["unserve", SERVICE]).await;
    assert!(
        call.await
            .unwrap()
            .internal_error(502)
            .contains("withdrawn")
    );
    ended(withdrawn.pid).await;
}

#[tokio::test]
async fn a_stop_closes_the_input_then_asks_then_insists() {
    let stage = Stage::new();
    let script = format!(
        "echo $$ >> started; trap 'echo term >> steps' TERM; {GREET}
         read _; echo closed >> steps; while :; do sleep 0.1; done"
    );
    let node = node_running(&stage, &script).await;
    end_on(&node, &node, &open_on(&node, &node).await).await;
    ended(stage.started()[0]).await;
    let steps = std::fs::read_to_string(stage.dir().join("steps"));
    assert_eq!(steps.unwrap(), "closed\nterm\n");
}

#[tokio::test]
async fn no_child_or_grandchild_outlives_the_node() {
    let script = format!(
        "trap '' TERM HUP; (sleep 600 & echo $! >> started); sleep 600 & echo $! >> started
         echo $$ >> started; {GREET}; exec sleep 600"
    );
    for how in [Signal::KILL, Signal::TERM] {
        let stage = Stage::new();
        let node = node_running(&stage, &script).await;
        open_on(&node, &node).await.result();
        let family = stage.started();
        assert_eq!(family.iter().filter(|&&pid| is_running(pid)).count(), 3);
        signal(node.process.pid() as i32, how);
        for pid in family {
            ended(pid).await;
        }
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_daemon_that_a_child_starts_ends_with_its_session_or_the_node() {
    let daemon = "env -i setsid sh -c 'echo $$ >> started; exec sleep 600' <&- >&- 2>&-";
    let script = format!("trap '' TERM; ({daemon} &); {GREET}; read _");
    for how in [None, Some(Signal::KILL), Some(Signal::TERM)] {
        let stage = Stage::new();
        let node = node_running(&stage, &script).await;
        let opened = open_on(&node, &node).await;
        let daemon = eventually("the daemon", async || stage.started().pop()).await;
        assert!(is_running(daemon));
        match how {
            Some(how) => signal(node.process.pid() as i32, how),
            None => end_on(&node, &node, &opened).await,
        }
        ended(daemon).await;
    }
}

#[tokio::test]
async fn a_clean_exit_waits_for_a_child_that_ignores_its_input() {
    let stage = Stage::new();
    let script = format!("trap '' TERM; echo $$ >> started; {GREET}; exec sleep 600");
    let node = node_running(&stage, &script).await;
    open_on(&node, &node).await.result();
    signal(node.process.pid() as i32, Signal::TERM);
    node.process.finish().await.success();
    assert!(!is_running(stage.started()[0]));
}

/// The child is this test binary, running this very test.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_child_gets_the_bridge_routes_only() {
    const NAME: &str = "stdio::supervision::a_child_gets_the_bridge_routes_only";
    let statuses = async |node: &str| {
        let status = async |route| client().get(format!("{node}{route}")).fetch().await.status;
        [status("/topology").await, status("/grants").await]
    };
    if let Ok(node) = std::env::var("NODE_UNDER_TEST") {
        return assert_eq!(statuses(&node).await, [200, 401]);
    }
    let (stage, mut node) = (Stage::new(), sapwood().start().await);
    assert_eq!(statuses(&node.url("")).await, [200, 200]);

    // Once as a child, and once as an orphan that has left the group.
    let test = format!("{:?} --exact {NAME} >&2", std::env::current_exe().unwrap());
    let script = format!(
        "{test} && ( (setsid -f sh -c 'sleep 0.2; {test} && echo orphan passed >&2') & ); {GREET}; read _"
    );
    let mut service = stage.service_running(&script);
    service["service"] = json!(SERVICE);
    service["env"] = json!({"NODE_UNDER_TEST": node.url("")});
    let register = node
        .post("/register")
        .header("X-API-Key", node.operator_key().await);
    register.json(&service).fetch().await.assert_status(200);
    open_on(&node, &node).await.result();
    let log = node.process.wait_for_log("orphan passed").await;
    assert_eq!(log.matches("1 passed").count(), 2, "{log}");
}

#[tokio::test]
async fn a_child_that_breaks_its_pipes_fails_its_calls() {
    for (script, cause) in [
        (
            "exec <&-; echo $$ >> started; exec sleep 600",
            "closed its input",
        ),
        (
            "echo $$ >> started; read _; exec sleep 600 >&-",
            "closed its output",
        ),
        (
            "echo $$ >> started; read _; exec cat /dev/zero",
            "a line of over",
        ),
    ] {
        let stage = Stage::new();
        let node = node_running(&stage, &format!("{GREET}; {script}")).await;
        let opened = open_on(&node, &node).await;
        let pid = eventually("the child", async || stage.started().pop()).await;
        let call = node.mcp_client(Method::POST, node.id, SERVICE);
        let call = call.header("Mcp-Session-Id", opened.header("Mcp-Session-Id"));
        let failure = call.json(&tools_list()).fetch().await.internal_error(502);
        assert!(failure.contains(cause), "{failure}");
        ended(pid).await;
    }
}
