//! A node whose terminals have an empty environment and a throw-away home. Its holders end when
//! its folder is removed, so a test leaves none behind however it ends.

use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::*;

pub struct Deck {
    node: Node,
    pub env: Vec<(String, String)>,
}

impl Deref for Deck {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.node
    }
}

pub fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is no string"))
}

/// The path of a session, with `rest` below it.
pub fn at(session: &Value, rest: &str) -> String {
    format!("/api/sessions/{}{rest}", text(&session["session_id"]))
}

pub async fn signal(name: &str, pid: &str) {
    let script = format!("kill -{name} {pid}");
    run(std::process::Command::new("sh").args(["-c", &script]))
        .await
        .success();
}

/// Answers each line with `re: ` and the line. It fails on `fail`, and does not record `late`
/// until the file `released` exists.
pub const AGY: &str = r#"
brain=~/.gemini/antigravity-cli/brain/00000000-0000-4000-8000-$TERMDECK_SESSION_ID
logs=$brain/.system_generated/logs
mkdir -p $logs
exec 3>> $logs/transcript.jsonl
echo $PPID > holder
while read -r -p '> ' line; do
    while [ "$line" = late ] && [ ! -e released ]; do sleep 0.05; done
    [ "$line" = fail ] && status=ERROR || status=DONE
    printf '{"type":"USER_INPUT","content":"%s"}\n{"status":"%s","content":"re: %s"}\n' \
        "$line" $status "$line" >&3
    echo "$line" >> heard
done"#;

pub fn is_alive(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z"))
}

impl Deck {
    pub async fn start() -> Self {
        Self::on(sapwood().start().await, &[]).await
    }

    pub async fn on(node: Node, env: &[(&str, &str)]) -> Self {
        let home = node.dir().to_str().unwrap();
        let path = format!("{home}/bin:/usr/bin:/bin");
        let usual = [
            ("HOME", home),
            ("PATH", &path),
            ("SHELL", "/bin/bash"),
            ("HISTFILE", ""),
        ];
        let env = (usual.iter().chain(env)).map(|&(name, value)| (name.into(), value.into()));
        let mut deck = Self {
            env: env.collect(),
            node,
        };
        deck.restart().await;
        deck
    }

    pub fn kill(&mut self) {
        self.node.kill();
    }

    /// Kills the node with SIGKILL, and starts it again.
    pub async fn restart(&mut self) {
        self.node.kill();
        self.node.process = Process::spawn(self.node.command().env_clear().envs(self.env.clone()));
        self.node.process.topology_at(self.node.api_port).await;
    }

    pub fn write(&self, name: &str, content: &str) -> PathBuf {
        let path = self.dir().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn install(&self, program: &str, script: &str) {
        let path = self.write(&format!("bin/{program}"), &format!("#!/bin/bash\n{script}"));
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// The text of a file, once it has `lines` whole lines.
    pub async fn lines(&self, name: &str, lines: usize) -> String {
        let read = async || std::fs::read_to_string(self.dir().join(name)).ok();
        eventually(name, async || {
            read().await.filter(|it| it.matches('\n').count() >= lines)
        })
        .await
    }

    pub async fn try_call(&self, path: &str, body: Value) -> Reply {
        self.post(path).json(&body).fetch().await
    }

    pub async fn call(&self, path: &str, body: Value) -> Value {
        self.try_call(path, body).await.assert_status(200).json()
    }

    pub async fn open(&self, fields: Value) -> Value {
        self.call("/api/sessions", fields).await
    }

    pub async fn task(&self, fields: Value) -> Value {
        self.call("/api/terminals/task", fields).await
    }

    pub async fn prompt(&self, session: &Value, text: &str) -> Value {
        self.call(&at(session, "/prompt"), json!({ "text": text }))
            .await
    }

    pub async fn press(&self, session: &Value, keys: &str) {
        self.call(&at(session, "/input"), json!({ "data": keys }))
            .await;
    }

    pub async fn close(&self, session: &Value) {
        self.delete(&at(session, ""))
            .fetch()
            .await
            .assert_status(200);
    }

    pub async fn turns(&self, session: &Value) -> Vec<Value> {
        serde_json::from_value(self.get_json(&at(session, "/turns")).await).unwrap()
    }

    /// What `rest` gives, once its `field` is `wanted`. A failure shows the screen.
    pub async fn until(&self, session: &Value, rest: &str, field: &str, wanted: Value) -> Value {
        let started = std::time::Instant::now();
        loop {
            let found = self.get_json(&at(session, rest)).await;
            if found[field] == wanted {
                return found;
            }
            if started.elapsed() > PATIENCE || found["ended_at"].is_string() {
                let screen = self.get(&at(session, "/screen")).fetch().await.json();
                panic!(
                    "{field} is not {wanted}: {:.1500}\n{}",
                    found.to_string(),
                    text(&screen["text"])
                );
            }
            tokio::time::sleep(std::time::Duration::from_millis(40)).await;
        }
    }

    /// The turn that `sent` began, once it is in `state`.
    pub async fn turn(&self, session: &Value, sent: &Value, state: &str) -> Value {
        let rest = format!("/turns/{}", text(&sent["turn_id"]));
        self.until(session, &rest, "state", json!(state)).await
    }

    pub async fn answer(&self, session: &Value, sent: &Value) -> String {
        text(&self.turn(session, sent, "completed").await["answer"]).to_owned()
    }
}
