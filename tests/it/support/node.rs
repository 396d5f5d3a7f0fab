//! A running node of any kind: its process, its config and its view of the mesh.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use sapwood::identity::PeerId;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Kind, Port, Process, Spec, client, eventually, outside_path, run, sapwood_command};

const CONFIG: &str = "config.json";

pub struct Node {
    pub id: PeerId,
    pub kind: Kind,
    /// Where the node listens for links.
    pub uri: String,
    pub process: Process,
    /// The HTTP port, which stock Yggdrasil lacks.
    pub api_port: u16,
    pub link_port: Port,
    pub(super) client: reqwest::Client,
    _api_claim: Port,
    dir: TempDir,
}

impl Node {
    pub(super) async fn start(spec: Spec) -> Self {
        let dir = TempDir::new().unwrap();
        let (api, link_port) = (Port::claim(), Port::claim());
        let uri = format!("{}://{}:{}", spec.scheme, spec.host, link_port.number);

        let mut config = match spec.kind {
            Kind::Sapwood => json!({"api_port": api.number, "state_dir": "state"}),
            Kind::Axl => json!({"api_port": api.number}),
            Kind::Stock => super::stock::settings(dir.path()),
        };
        config["PrivateKeyPath"] = json!("key.pem");
        config["Listen"] = json!([uri]);
        config["Peers"] = json!(spec.peers);
        let keys = config.as_object_mut().unwrap();
        keys.extend(spec.settings);
        keys.retain(|_, value| !value.is_null());
        let key = dir.path().join("key.pem");
        std::fs::write(&key, spec.identity.to_pem()).unwrap();
        std::fs::set_permissions(key, PermissionsExt::from_mode(0o600)).unwrap();
        std::fs::write(dir.path().join(CONFIG), format!("{config:#}")).unwrap();

        let mut node = Self {
            id: spec.identity.id(),
            kind: spec.kind,
            uri,
            process: Process::spawn(&mut command(spec.kind, dir.path())),
            api_port: config["api_port"].as_u64().unwrap_or(0) as u16,
            link_port,
            client: client(),
            _api_claim: api,
            dir,
        };
        node.wait_until_ready().await;
        node
    }

    async fn wait_until_ready(&mut self) {
        eventually("the node to start", async || {
            self.process.assert_running();
            match self.kind {
                Kind::Stock => self.try_admin("getSelf", json!({})).await.map(drop),
                _ => self.get("/topology").send().await.ok().map(drop),
            }
        })
        .await;
    }

    /// Kills the node with SIGKILL. Its ports stay reserved.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Kills the node if it runs, and starts it again with the same key, ports and state.
    pub async fn restart(&mut self) {
        self.kill();
        self.client = client();
        self.process = Process::spawn(&mut self.command());
        self.wait_until_ready().await;
    }

    /// The node's working folder, which holds its config, key and state.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// The command that runs this node. Add arguments to make it a subcommand.
    pub fn command(&self) -> Command {
        command(self.kind, self.dir())
    }

    pub async fn operator_key(&self) -> String {
        let printed = run(self.command().arg("key")).await.success();
        printed.trim_end().to_owned()
    }

    /// The node's IPv6 address on the mesh.
    pub async fn address(&self) -> String {
        let address = match self.kind {
            Kind::Stock => self.admin("getSelf", json!({})).await["address"].take(),
            _ => self.topology().await["our_ipv6"].take(),
        };
        address.as_str().unwrap().to_owned()
    }

    /// The keys at the far end of the links that are up.
    pub async fn linked(&self) -> Vec<PeerId> {
        let peers = self.listing("peers", "getPeers").await;
        let up = peers.iter().filter(|peer| peer["up"] == true);
        up.map(key_of).collect()
    }

    /// The top of this node's ancestry, if it knows the whole chain.
    pub async fn root(&self) -> Option<PeerId> {
        let tree = self.listing("tree", "getTree").await;
        let mut node = self.id;
        for _ in &tree {
            let record = tree.iter().find(|record| key_of(record) == node)?;
            let parent = record["parent"].as_str()?.parse().ok()?;
            if parent == node {
                return Some(node);
            }
            node = parent;
        }
        None
    }

    async fn listing(&self, field: &str, admin_request: &str) -> Vec<Value> {
        let view = match self.kind {
            Kind::Stock => self.admin(admin_request, json!({})).await,
            _ => self.topology().await,
        };
        view[field].as_array().cloned().unwrap_or_default()
    }
}

fn key_of(entry: &Value) -> PeerId {
    let key = entry.get("public_key").unwrap_or(&entry["key"]);
    key.as_str().unwrap().parse().unwrap()
}

fn command(kind: Kind, dir: &Path) -> Command {
    let (mut command, flag) = match kind {
        Kind::Sapwood => (sapwood_command(dir), "--config"),
        Kind::Axl => (Command::new(outside_path("AXL_BIN")), "-config"),
        Kind::Stock => (Command::new(outside_path("YGGDRASIL_BIN")), "-useconffile"),
    };
    command.current_dir(dir).args([flag, CONFIG]);
    command
}
