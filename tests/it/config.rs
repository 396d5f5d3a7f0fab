//! Starting a node: flags, the config file, keys and state.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

/// A working folder with hand-written files.
struct Folder {
    dir: TempDir,
    api: Port,
}

impl Folder {
    fn new() -> Self {
        Self {
            dir: TempDir::new().unwrap(),
            api: Port::claim(),
        }
    }

    /// Writes a file in which `API_PORT` stands for a free port.
    fn write(&self, name: &str, text: &str) {
        let path = self.dir.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text.replace("API_PORT", &self.api.number.to_string())).unwrap();
    }

    /// Starts a node, and returns it with its `/topology`.
    async fn start(&self, arguments: &[&str]) -> (Process, Value) {
        let mut process = Process::spawn(sapwood_command(self.dir.path()).args(arguments));
        let topology = process.topology_at(self.api.number).await;
        (process, topology)
    }

    async fn complaint_about(&self, config: &str) -> String {
        self.write("wrong.json", config);
        let mut command = sapwood_command(self.dir.path());
        let finished = run(command.args(["--config", "wrong.json"])).await;
        finished.failure()
    }
}

#[tokio::test]
async fn axl_spellings_of_the_flags_work_and_listen_adds_a_listener() {
    let (folder, configured, added) = (Folder::new(), Port::claim(), Port::claim());
    let listen = [format!("tcp://{}", configured.address())];
    let config = json!({"api_port": folder.api.number, "Listen": listen});
    folder.write("axl.json", &config.to_string());
    let uri = format!("tls://{}", added.address());

    for flags in [["-config", "-listen"], ["--config", "--listen"]] {
        let _node = folder.start(&[flags[0], "axl.json", flags[1], &uri]).await;
        assert!(configured.is_open() && added.is_open(), "{flags:?}");
    }
    let joined = ["-config=axl.json", &format!("-listen={uri}")];
    let _node = folder.start(&joined).await;
    assert!(added.is_open());
}

#[tokio::test]
async fn the_default_file_is_hjson_with_keys_in_any_case() {
    let folder = Folder::new();
    let config = format!(
        "# No braces, quotes or commas.\nAPI_port: API_PORT\nprivatekey: {KNOWN_SEED}{KNOWN_KEY}\n"
    );
    folder.write("node-config.json", &config);
    let (_node, topology) = folder.start(&[]).await;
    assert_eq!(topology["our_public_key"], KNOWN_KEY);
    assert_eq!(topology["our_ipv6"], KNOWN_ADDRESS);
}

#[tokio::test]
async fn a_key_from_openssl_is_found_relative_to_the_working_folder() {
    let folder = Folder::new();
    let der = hex::decode(format!("302e020100300506032b657004220420{KNOWN_SEED}")).unwrap();
    let body = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, der);
    let pem = format!("-----BEGIN PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----\n");
    folder.write("private.pem", &pem);
    let config = r#"{"api_port": API_PORT, "PrivateKeyPath": "private.pem"}"#;
    folder.write("elsewhere/node.json", config);
    let (_node, topology) = folder.start(&["--config", "elsewhere/node.json"]).await;
    assert_eq!(topology["our_public_key"], KNOWN_KEY);
}

#[tokio::test]
async fn a_made_key_is_kept_beside_the_config_for_the_owner_only() {
    let folder = Folder::new();
    folder.write("etc/node.json", r#"{"api_port": API_PORT}"#);
    let (_, first) = folder.start(&["--config", "etc/node.json"]).await;
    let (_, second) = folder.start(&["--config", "etc/node.json"]).await;
    assert_eq!(first["our_public_key"], second["our_public_key"]);
    assert_eq!(first["peers"], json!([]));

    let state = folder.dir.path().join("etc/sapwood-state");
    assert_eq!(state.metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[tokio::test]
async fn a_shared_folder_is_not_taken_from_its_other_users() {
    let (folder, shared) = (Folder::new(), TempDir::new().unwrap());
    std::fs::set_permissions(&shared, PermissionsExt::from_mode(0o1777)).unwrap();
    let config = json!({"api_port": folder.api.number, "state_dir": shared.path()});
    let complaint = folder.complaint_about(&config.to_string()).await;
    assert!(complaint.contains("shared with other users"), "{complaint}");
    let mode = shared.path().metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o7777, 0o1777);
}

#[tokio::test]
async fn a_state_folder_serves_one_node_at_a_time() {
    let folder = Folder::new();
    folder.write("node-config.json", r#"{"api_port": API_PORT}"#);
    let _running = folder.start(&[]).await;
    let other = Port::claim();
    let config = json!({"api_port": other.number}).to_string();
    let complaint = folder.complaint_about(&config).await;
    assert!(complaint.contains("sapwood-state"), "{complaint}");
}

#[tokio::test]
async fn nodes_with_their_own_keys_can_share_a_state_folder() {
    let shared = TempDir::new().unwrap();
    let [a, b] = line([(); 2].map(|()| sapwood().set("state_dir", shared.path()))).await;
    a.send(b.id, "for b").await;
    a.assert_inbox_empty().await;
    assert_eq!(b.recv().await.body, "for b");
}

#[tokio::test]
async fn a_wrong_config_names_the_file_and_the_place() {
    let folder = Folder::new();
    for (setting, place) in [
        (r#""Peers": ["tls://127.0.0.1:1" }"#, "Peers"),
        (r#""tcp_port": "many""#, "tcp_port"),
        (r#""tcp_port": 70000"#, "tcp_port"),
        (r#""Peers": "tls://127.0.0.1:1""#, "Peers"),
        (r#""Peers": ["pigeon://127.0.0.1:1"]"#, "Peers"),
        (r#""Listen": ["tls://127.0.0.1"]"#, "Listen"),
        (r#""PrivateKey": "abcd""#, "PrivateKey"),
        (r#""PrivateKeyPath": "missing.pem""#, "missing.pem"),
        (r#""inbox_allow": ["abc"]"#, "inbox_allow"),
        (r#""trusted_clients": ["everyone"]"#, "trusted_clients"),
        (
            r#""services": {"x": {"url": "http://127.0.0.1:1"}}"#,
            "allow",
        ),
    ] {
        let config = format!("{{\n  \"api_port\": API_PORT,\n  {setting}\n}}\n");
        let complaint = folder.complaint_about(&config).await;
        let (_, after_file) = (complaint.split_once("wrong.json"))
            .unwrap_or_else(|| panic!("{setting}: no file name in {complaint}"));
        assert!(after_file.starts_with(":3:"), "{setting}: {complaint}");
        assert!(complaint.contains(place), "{setting}: {complaint}");
    }
}

#[tokio::test]
async fn a_named_config_that_is_missing_is_an_error() {
    let dir = TempDir::new().unwrap();
    let mut command = sapwood_command(dir.path());
    let complaint = run(command.args(["--config", "gone.json"])).await.failure();
    assert!(complaint.contains("gone.json"), "{complaint}");
}

#[tokio::test]
async fn a_port_in_use_is_named() {
    let node = sapwood().start().await;
    let config = json!({"api_port": node.api_port}).to_string();
    let complaint = Folder::new().complaint_about(&config).await;
    assert!(
        complaint.contains(&node.api_port.to_string()),
        "{complaint}"
    );
}

#[tokio::test]
async fn unknown_keys_draw_a_warning_and_yggdrasil_keys_do_not() {
    let spec = sapwood().set("max_mesage_size", 1).set("IfMTU", 65535);
    let mut node = spec.set("NodeInfoPrivacy", false).start().await;
    let log = node.process.wait_for_log("max_mesage_size").await;
    assert!(log.contains("max_message_size"), "{log}");
    assert!(!log.contains("IfMTU") && !log.contains("NodeInfoPrivacy"));
}

#[tokio::test]
async fn further_ports_have_the_same_routes() {
    let port = Port::claim();
    let mut node = sapwood().set("also_listen", [port.number]).start().await;
    let topology = node.process.topology_at(port.number).await;
    assert_eq!(topology["our_public_key"], node.id.to_string());
}
