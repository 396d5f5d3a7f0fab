//! A node with sandboxes, and environments on it.
//!
//! ```ignore
//! let sandbox = Sandbox::start().await;
//! let env = sandbox.environment("slack_default").await;
//! env.post("/chat.postMessage").json(&json!({"channel": "general", "text": "hi"})).fetch().await;
//! assert_eq!(env.diff().await.inserts("messages").len(), 1);
//! ```

#![allow(
    dead_code,
    reason = "the benchmark shares this module, and uses only a part of it"
)]

use std::path::{Path, PathBuf};
use std::process::Command;

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::support::*;

pub struct Sandbox {
    pub node: Node,
    /// The operator's.
    pub key: String,
    /// `/peer/{id}`, if the sandboxes are another node's.
    pub prefix: String,
}

impl Sandbox {
    pub async fn start() -> Self {
        Self::on(sapwood().start().await).await
    }

    pub async fn on(node: Node) -> Self {
        let key = node.operator_key().await;
        Self {
            node,
            key,
            prefix: String::new(),
        }
    }

    /// With the public templates and suites.
    pub async fn public() -> Self {
        let sandbox = Self::start().await;
        sandbox.import(&public_data()).await.success();
        sandbox
    }

    /// A sandbox, and a linked node that has been granted its use.
    pub async fn with_guest() -> (Self, Self) {
        let [host, guest] = pair().await;
        run(host
            .command()
            .args(["grant", &guest.id.to_string(), "sandbox"]))
        .await
        .success();
        let prefix = format!("/peer/{}", host.id);
        (
            Self::on(host).await,
            Self {
                prefix,
                ..Self::on(guest).await
            },
        )
    }

    pub fn state_file(&self, name: &str) -> PathBuf {
        self.node
            .dir()
            .join(format!("state/{}/{name}", self.node.id))
    }

    pub async fn import(&self, folder: &Path) -> Finished {
        run(self.node.command().args(["sandbox", "import"]).arg(folder)).await
    }

    /// Imports a folder of these files, such as `seeds/slack/mine.json`.
    pub async fn import_files(&self, files: &[(&str, String)]) -> Finished {
        let folder = tempfile::tempdir().unwrap();
        for (path, content) in files {
            let path = folder.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        self.import(folder.path()).await
    }

    /// A request to a path below `/api/platform`.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.node
            .request(method, &format!("{}/api/platform{path}", self.prefix))
            .header("X-API-Key", &self.key)
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.request(Method::GET, path).fetch().await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        self.request(Method::POST, path).json(&body).fetch().await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        self.request(Method::DELETE, path).fetch().await
    }

    /// An environment with a run started, in which the template's first user acts.
    pub async fn environment(&self, template: &str) -> Environment {
        self.init(json!({ "templateSchema": template })).await
    }

    pub async fn environment_as(&self, template: &str, user: &str) -> Environment {
        self.init(json!({ "templateSchema": template, "impersonateUserId": user }))
            .await
    }

    /// An environment with a run started for one test of a suite file, by the names in that file.
    pub async fn task(&self, suite: &str, test: &str) -> Environment {
        let id = uuid::Uuid::new_v5(
            &uuid::Uuid::NAMESPACE_DNS,
            format!("test:{suite}:{test}").as_bytes(),
        );
        self.init(json!({ "testId": id })).await
    }

    /// Calls `initEnv` with `request`, and then `startRun`.
    pub async fn init(&self, request: Value) -> Environment {
        let created = self
            .post("/initEnv", request.clone())
            .await
            .assert_status(201)
            .json();
        let text = |name: &str| created[name].as_str().unwrap().to_owned();
        let start = json!({ "envId": text("environmentId"), "testId": request["testId"] });
        let started = self
            .post("/startRun", start)
            .await
            .assert_status(201)
            .json();
        Environment {
            id: text("environmentId"),
            path: text("environmentUrl"),
            token: text("agentToken"),
            run: started["runId"].as_str().unwrap().into(),
            origin: self.node.url(&self.prefix),
            key: self.key.clone(),
            client: client(),
        }
    }
}

pub struct Environment {
    pub id: String,
    /// `environmentUrl`.
    pub path: String,
    pub token: String,
    pub run: String,
    origin: String,
    key: String,
    client: reqwest::Client,
}

impl Environment {
    /// The whole URL of a path below the service.
    pub fn url(&self, path: &str) -> String {
        format!("{}{}{path}", self.origin, self.path)
    }

    /// A request to a path below the service, with the agent's token.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client
            .request(method, self.url(path))
            .bearer_auth(&self.token)
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    pub fn post(&self, path: &str) -> RequestBuilder {
        self.request(Method::POST, path)
    }

    pub fn put(&self, path: &str) -> RequestBuilder {
        self.request(Method::PUT, path)
    }

    pub fn patch(&self, path: &str) -> RequestBuilder {
        self.request(Method::PATCH, path)
    }

    pub fn delete(&self, path: &str) -> RequestBuilder {
        self.request(Method::DELETE, path)
    }

    /// The result of a request to the environment's MCP server.
    pub async fn mcp(&self, method: &str, params: Value) -> Value {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let url = format!("{}/api/env/{}/mcp", self.origin, self.id);
        self.client
            .post(url)
            .bearer_auth(&self.token)
            .json(&request)
            .fetch()
            .await
            .result()
    }

    /// The text that a tool gives, as an error if it says that the call failed.
    pub async fn tool(&self, name: &str, arguments: Value) -> Result<String, String> {
        let result = self
            .mcp(
                "tools/call",
                json!({ "name": name, "arguments": arguments }),
            )
            .await;
        let text = result["content"][0]["text"].as_str().unwrap().to_owned();
        if result["isError"] == true {
            Err(text)
        } else {
            Ok(text)
        }
    }

    /// Starts another run, so that later diffs leave out what has been done so far.
    pub async fn restart_run(&mut self) {
        let started = self.platform("startRun", json!({ "envId": self.id })).await;
        self.run = started["runId"].as_str().unwrap().into();
    }

    pub async fn diff(&self) -> Diff {
        Diff(self.platform("diffRun", json!({ "runId": self.run })).await["diff"].take())
    }

    /// The reply of `evaluateRun` for `spec`, or for the run's test if it is null.
    pub async fn evaluate(&self, spec: Value) -> Value {
        self.platform(
            "evaluateRun",
            json!({ "runId": self.run, "expectedOutput": spec }),
        )
        .await
    }

    /// Asserts the verdict on the run's test.
    pub async fn assert_passed(&self, passed: bool) {
        let result = self.evaluate(Value::Null).await;
        assert_eq!(result["status"], "completed", "{result:#}");
        assert_eq!(result["passed"], passed, "{result:#}");
    }

    /// Runs a program in `tests/sdk/sandbox` with the service's URL and the token as its arguments.
    pub async fn run_client(&self, program: &str) -> String {
        run(sdk_program(program).args([&self.url(""), &self.token]))
            .await
            .success()
    }

    async fn platform(&self, route: &str, body: Value) -> Value {
        let request = self
            .client
            .post(format!("{}/api/platform/{route}", self.origin));
        let reply = request
            .header("X-API-Key", &self.key)
            .json(&body)
            .fetch()
            .await;
        assert!(reply.status < 300, "{reply:?}");
        reply.json()
    }
}

#[derive(Debug, PartialEq)]
pub struct Diff(pub Value);

impl Diff {
    pub fn inserts(&self, table: &str) -> Vec<&Value> {
        self.rows("inserts", table)
    }

    /// Each has `before` and `after`.
    pub fn updates(&self, table: &str) -> Vec<&Value> {
        self.rows("updates", table)
    }

    pub fn deletes(&self, table: &str) -> Vec<&Value> {
        self.rows("deletes", table)
    }

    /// The columns that differ in any update of `table`, sorted.
    pub fn changed_columns(&self, table: &str) -> Vec<&str> {
        let mut columns = Vec::new();
        for update in self.updates(table) {
            let after = update["after"].as_object().unwrap().iter();
            let differing = after.filter(|(column, value)| update["before"][column] != **value);
            columns.extend(differing.map(|(column, _)| column.as_str()));
        }
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    pub fn is_empty(&self) -> bool {
        self.0 == json!({ "inserts": [], "updates": [], "deletes": [] })
    }

    fn rows(&self, list: &str, table: &str) -> Vec<&Value> {
        let rows = self.0[list].as_array().unwrap().iter();
        rows.filter(|row| row["__table__"] == table).collect()
    }
}

/// The `detail` of an error that must have this status and code.
#[track_caller]
pub fn refusal(reply: &Reply, status: u16, code: &str) -> String {
    let error = reply.assert_status(status).json();
    assert_eq!(
        (&error["ok"], &error["error"]),
        (&json!(false), &json!(code)),
        "{error}"
    );
    error["detail"].as_str().unwrap().to_owned()
}

/// Calls a Slack method that must succeed.
pub async fn slack(env: &Environment, method: &str, arguments: Value) -> Value {
    let reply = env
        .post(&format!("/{method}"))
        .json(&arguments)
        .fetch()
        .await
        .json();
    assert_eq!(reply["ok"], true, "{reply}");
    reply
}

/// Posts in Slack's `#general`, and gives the message's id.
pub async fn say(env: &Environment, text: &str) -> Value {
    slack(
        env,
        "chat.postMessage",
        json!({ "channel": "general", "text": text }),
    )
    .await["ts"]
        .take()
}

/// A spec that wants exactly one new Slack message, with this text.
pub fn wants_message(text: &str) -> Value {
    let assertion = json!({
        "diff_type": "added", "entity": "messages", "where": { "message_text": text }, "expected_count": 1,
    });
    json!({ "assertions": [assertion] })
}

/// A suite file with one test on `slack_default` for each text, whose prompt and name it is.
pub fn message_suite(name: &str, texts: &[&str]) -> Value {
    let test = |text: &&str| {
        json!({
            "id": text, "name": text, "prompt": text, "type": "actionEval", "seed_template": "slack_default",
            "assertions": wants_message(text)["assertions"],
        })
    };
    json!({ "name": name, "service": "slack", "tests": texts.iter().map(test).collect::<Vec<_>>() })
}

pub fn public_data() -> PathBuf {
    outside_path("AGENT_DIFF_DATA")
}

/// A program in `tests/sdk/sandbox`, with an environment that names no proxy and holds no key.
pub fn sdk_program(program: &str) -> Command {
    let mut command = Command::new(installed("sandbox/.venv/bin/python"));
    command.arg(installed(&format!("sandbox/{program}")));
    let path = format!("{}:/usr/bin:/bin", installed("sandbox/.venv/bin").display());
    command.env_clear().env("PATH", path);
    command
}
