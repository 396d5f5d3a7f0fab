//! The config file, and what commands read.

use std::fs::{self, File};
use std::path::Path;

use axum::{Json, Router};
use serde_json::{Map, Value, json};
use tempfile::{NamedTempFile, TempDir};

use super::capped;
use crate::support::*;

const MAX_CONFIG: usize = 4 << 20;

/// Has `sapwood id` read a config, and gives its complaint.
async fn load(config: &str) -> Result<(), String> {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("node-config.json"), config).unwrap();
    let finished = run(sapwood_command(folder.path()).arg("id")).await;
    match finished.status.success() {
        true => Ok(()),
        false => Err(finished.failure()),
    }
}

/// Runs a command with a file for its input, and gives its complaint.
async fn feed(node: &Node, line: &str, input: &Path) -> Result<(), String> {
    let mut command = tokio::process::Command::from(node.command());
    command.args(line.split(' ')).kill_on_drop(true);
    command.stdin(File::open(input).unwrap());
    let ended = within(PATIENCE, line, command.output()).await.unwrap();
    match ended.status.success() {
        true => Ok(()),
        false => Err(String::from_utf8(ended.stderr).unwrap()),
    }
}

/// Tries a line of `limit` bytes, longer ones, and one with no end. Gives what came of the first.
async fn try_input(node: &Node, line: &str, limit: usize) -> Result<(), String> {
    let [fits, over] = [limit, limit + 1].map(|size| {
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, "a".repeat(size)).unwrap();
        file
    });
    for input in [over.path(), Path::new("/dev/zero")] {
        let complaint = feed(node, line, input).await.unwrap_err();
        assert!(
            complaint.contains(&format!("{limit} bytes")),
            "{line}: {complaint}"
        );
    }
    feed(node, line, fits.path()).await
}

#[tokio::test]
async fn a_config_has_a_size_and_a_depth() {
    let sized: fn(usize) -> String = |size| "#".repeat(size);
    let nested = |depth| {
        format!(
            "NodeInfo: {{a: {}{}}}",
            "[".repeat(depth - 1),
            "]".repeat(depth - 1)
        )
    };
    for (config, limit, cause) in [(sized, MAX_CONFIG, "4 MiB"), (nested, 32, "32 deep")] {
        load(&config(limit)).await.unwrap();
        for over in [limit + 1, limit * 10] {
            let complaint = load(&config(over)).await.unwrap_err();
            assert!(complaint.contains(cause), "{complaint}");
        }
    }
}

/// A reader that looked back along its line for each block would not finish the first in time.
#[tokio::test]
async fn no_shape_of_config_is_slow() {
    let blocks = "'''a''',".repeat(MAX_CONFIG / 16);
    load(&format!("allowed_hosts: [{blocks}]")).await.unwrap();

    let spec = (0..100_000).fold(sapwood(), |spec, number| spec.set(&format!("k{number}"), 1));
    let (node, _cap) = capped(spec).await;
    let log = node.process.log();
    assert_eq!(log.matches("did you mean").count(), 20);
    assert!(log.contains("more unknown keys: 99980"), "{log}");
}

#[tokio::test]
async fn a_config_with_a_thousand_services_and_peers_runs() {
    let backend = Backend::mcp().await;
    let peers = Vec::from_iter((0..1000).map(|number| format!("{number:064x}")));
    let service = json!({"url": backend.url("/mcp"), "allow": peers[..10]});
    let services = Map::from_iter((0..1000).map(|number| (format!("s{number}"), service.clone())));
    let (node, _cap) = capped(
        sapwood()
            .set("services", services)
            .set("inbox_allow", peers),
    )
    .await;
    let status = run(node.command().arg("status")).await.success();
    assert_eq!(status.matches(&backend.url("/mcp")).count(), 1000);
}

#[tokio::test]
async fn commands_stop_reading_at_their_limits() {
    let (node, _cap) = capped(sapwood().set("max_message_size", 1 << 20)).await;
    try_input(&node, &format!("send {}", node.id), 1 << 20)
        .await
        .unwrap();
    assert_eq!(node.recv().await.body.len(), 1 << 20);
    try_input(&node, "publish news", 64 << 10).await.unwrap();

    let connect = format!(
        "connect {} absent --node 127.0.0.1:{}",
        node.id, node.api_port
    );
    try_input(&node, &connect, 64 << 20).await.unwrap();
}

#[cfg(feature = "terminals")]
#[tokio::test]
async fn a_terminals_prompt_is_read_to_its_limit() {
    let (node, _cap) = capped(sapwood()).await;
    let complaint = try_input(&node, "term prompt absent -", 1 << 20)
        .await
        .unwrap_err();
    assert!(complaint.contains("session"), "{complaint}");
}

#[cfg(feature = "platform")]
#[tokio::test]
async fn an_agents_prompt_is_read_to_its_limit() {
    let server = Backend::fixed((http::StatusCode::BAD_REQUEST, "no such model")).await;
    let model = json!({"provider": "custom", "id": "m", "base_url": server.url("/v1"),
        "context_tokens": 10_000_000});
    let (node, _cap) = capped(sapwood().set("model", model)).await;
    run(node.command().args(["agent", "create", "a"]))
        .await
        .success();
    for (line, calls) in [("agent run a", 1), ("agent chat a", 2)] {
        try_input(&node, line, 8 << 20).await.unwrap_err();
        assert_eq!(server.requests().len(), calls);
        assert!(server.last_request().body.len() > 8 << 20);
    }
}

#[tokio::test]
async fn a_list_of_tools_has_a_hundred_pages() {
    let (node, _cap) = capped(sapwood()).await;
    for pages in [100, 101, 1000] {
        let list = move |Json(request): Json<Value>| async move {
            let page = request["params"]["cursor"]
                .as_str()
                .map_or(1, |it| it.parse().unwrap());
            let next = (page < pages).then(|| (page + 1u32).to_string());
            let result = json!({"tools": [{"name": "tool"}], "nextCursor": next});
            Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result}))
        };
        let server = Backend::serve(Router::new().fallback(list)).await;
        node.register("pages", &server).await;
        let listed = run(node.command().args(["call", &node.id.to_string(), "pages"])).await;
        match pages {
            100 => assert_eq!(listed.success().matches("tool").count(), 100),
            _ => assert!(listed.failure().contains("100 pages")),
        }
    }
}

#[cfg(feature = "sandbox")]
#[tokio::test]
async fn a_folder_to_import_has_a_depth_and_a_size() {
    use std::os::unix::fs::symlink;
    let (node, _cap) = capped(sapwood()).await;
    let folder = TempDir::new().unwrap();
    let import = async || {
        run(node
            .command()
            .args(["sandbox", "import"])
            .arg(folder.path()))
        .await
    };
    let slack = folder.path().join("seeds/slack");
    let deepest = slack.join("a/".repeat(30));
    fs::create_dir_all(&deepest).unwrap();
    fs::write(slack.join("empty.json"), "{}").unwrap();
    import().await.success();

    let large = File::create(slack.join("large")).unwrap();
    for size in [256 << 20, 2560 << 20] {
        large.set_len(size).unwrap();
        assert!(import().await.failure().contains("268435456 bytes"));
    }
    large.set_len(0).unwrap();

    // Three levels of 50 links each make 125,000 entries.
    let levels = [0, 1, 2, 3].map(|level| folder.path().join(format!("level{level}")));
    levels.iter().for_each(|it| fs::create_dir(it).unwrap());
    for (pair, name) in levels
        .windows(2)
        .flat_map(|it| (0..50).map(move |name| (it, name)))
    {
        symlink(&pair[1], pair[0].join(name.to_string())).unwrap();
    }
    symlink(&levels[0], slack.join("wide")).unwrap();
    assert!(import().await.failure().contains("100000 files"));
    fs::remove_file(slack.join("wide")).unwrap();

    symlink(&deepest, deepest.join("loop")).unwrap();
    assert!(import().await.failure().contains("32 folders deep"));
}
