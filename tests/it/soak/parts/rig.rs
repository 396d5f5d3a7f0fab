//! Three nodes in a line, the servers behind them, and their callers.

use std::sync::Arc;

use parking_lot::Mutex;
use sapwood::identity::PeerId;
use serde_json::{Value, json};

use crate::platform::support::*;
use crate::terminals::deck::Deck;

/// A stdio MCP server that answers each request with the request.
const MIRROR: &str = r#"
while read -r line; do
    case $line in *'"id":'*) ;; *) continue ;; esac
    id=${line#*\"id\":}
    printf '{"jsonrpc":"2.0","id":%s,"result":{%s,"request":%s}}\n' "${id%%[,\}]*}" \
        '"protocolVersion":"2025-11-25","capabilities":{},"serverInfo":{"name":"m","version":"1"}' "$line"
done"#;

pub struct Rig {
    near: Deck,
    relay: Node,
    far: Deck,
    pub callers: Vec<Caller>,
    /// Has its agent use a tool and its memory, and then answers with their results.
    pub model: Model,
    /// Holds the answer to `stall` back.
    pub stall: Arc<Mutex<Gate>>,
    _backends: [Backend; 3],
}

/// Somebody on one node, who uses a node's parts: the same one, or another through `/peer`.
pub struct Caller {
    from: PeerId,
    to: PeerId,
    pub user: User,
    pub agent: String,
    pub workflow: String,
    /// The path of a task that runs the workflow every other second.
    pub schedule: String,
    _workshop: Workshop,
}

impl Rig {
    pub async fn start(history_secs: u64) -> Self {
        let backends = [
            Backend::mcp().await,
            Backend::weather().await,
            Backend::agent().await,
        ];
        let host = async |spec: Spec| {
            let mirror = json!({"command": "sh", "args": ["-c", MIRROR], "allow": ["*"]});
            let spec = spec.set("services", json!({"mirror": mirror}));
            let spec = spec.set("history_secs", history_secs);
            let deck = Deck::on(spec.a2a_server(&backends[2]).start().await, &[]).await;
            deck.register("echo", &backends[0]).await;
            deck.register("weather", &backends[1]).await;
            deck
        };
        let (relay, stall) = (sapwood().start().await, Arc::<Mutex<Gate>>::default());
        let gate = stall.clone();
        let mut rig = Self {
            near: host(platform()).await,
            far: host(platform().dial(&relay)).await,
            relay,
            callers: Vec::new(),
            model: Model::answering(move |request| answer(request, &gate.lock())).await,
            stall,
            _backends: backends,
        };
        rig.link(&rig.relay, true).await;
        let scopes = ["platform", "sandbox", "terminals"];
        let grant = json!({"peer": rig.near.id, "granted": true, "scopes": scopes});
        rig.far.call("/grants", grant).await;
        rig.await_contact().await;
        let (near, far) = (&*rig.near, &*rig.far);
        for (from, to) in [(near, far), (near, near), (far, far)] {
            rig.callers.push(Caller::new(from, to, &rig.model).await);
        }
        rig
    }

    pub fn nodes(&self) -> [(&'static str, &Node); 3] {
        [
            ("near", &self.near),
            ("relay", &self.relay),
            ("far", &self.far),
        ]
    }

    /// The caller's own node, and the one that it uses.
    pub fn ends(&self, caller: &Caller) -> [&Node; 2] {
        let node = |id| self.nodes().into_iter().find(|(_, it)| it.id == id);
        [caller.from, caller.to].map(|id| node(id).unwrap().1)
    }

    pub async fn toggle_shortcut(&self, is_up: bool) {
        self.link(&self.far, is_up).await;
    }

    /// For a time when there is no shortcut.
    pub async fn cut_off_and_rejoin(&self) {
        self.link(&self.relay, false).await;
        assert_eq!(self.near.linked().await, []);
        self.link(&self.relay, true).await;
        self.await_contact().await;
    }

    async fn link(&self, to: &Node, is_up: bool) {
        let request = match is_up {
            true => self.near.post("/links").json(&json!({"uri": to.uri})),
            false => self.near.delete(&format!("/links?uri={}", to.uri)),
        };
        request.fetch().await.assert_status(200);
        let is_done = async || self.near.linked().await.contains(&to.id) == is_up;
        eventually("the link", async || is_done().await.then_some(())).await;
    }

    async fn await_contact(&self) {
        converge(self.nodes().map(|(_, node)| node)).await;
        self.near.call_echo(self.far.id, "there?").await;
    }
}

impl Caller {
    async fn new(from: &Node, to: &Node, model: &Model) -> Self {
        let mut user = User::operator(from).await;
        if from.id != to.id {
            user.base += &format!("/peer/{}", to.id);
        } else {
            // The operator would see the tools of the peer too.
            user.key = user.admit("local").await.key;
        }
        let workshop = Workshop::open(&user).await;
        let agent = user.agent_on(model).await;
        let first = tool_node("a", "echo", json!({"n": "{{inputs.n}}"}));
        let second = tool_node("b", "echo", json!({"n": "{{a.output.n}}"}));
        let workflow = user.workflow(chain([first, second])).await;
        let schedule = json!({
            "cronExpression": "*/2 * * * * *", "isRecurring": true,
            "executionMode": "workflow", "workflowId": workflow, "workflowInputs": {"n": 0},
        });
        Self {
            from: from.id,
            to: to.id,
            schedule: user.task(&agent, schedule).await,
            user,
            agent,
            workflow,
            _workshop: workshop,
        }
    }

    /// The same caller with no key, as the user of its node.
    pub fn keyless(&self, method: http::Method, path: &str) -> reqwest::RequestBuilder {
        client().request(method, format!("{}{path}", self.user.base))
    }
}

fn answer(request: &Value, stall: &Gate) -> Turn {
    let messages = request["messages"].as_array().unwrap();
    let question = last_text(request);
    if messages.last().unwrap()["role"] == "tool" {
        let results = messages.iter().filter(|it| it["role"] == "tool");
        Turn::text(Value::from_iter(results.map(|it| it["content"].clone())).to_string())
    } else if question.starts_with("stall") {
        Turn::text("one two three").held(stall)
    } else {
        Turn::Calls(vec![
            ("echo".into(), json!({"said": question})),
            (
                "remember".into(),
                json!({"content": "The gate code is 4417"}),
            ),
            ("search_memory".into(), json!({"query": "gate"})),
        ])
    }
}
