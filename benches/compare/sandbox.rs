//! The cost of one test in a sandbox.
//!
//! | Row | Method |
//! |---|---|
//! | Cycle | `initEnv`, `startRun`, a write, a read of what was written, `evaluateRun` and deletion, in turn on one keep-alive connection. Every reply is checked, and the run must pass. The mean over a third of `--seconds`, after one cycle that loads the template |
//! | Six health calls | Timed after each cycle, on the same connection |
//! | 100 times as large | The built-in template with 99 copies of each row under other ids |
//! | Live environments | The node's resident memory with 10,000 Slack environments, each with a run and a message |
//!
//! If `AGENT_DIFF_DATA` names a folder with Agent-Diff's `seeds`, its templates are measured too.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::connection::Connection;
use crate::idle;
use crate::plan::{Group, Plan};

#[path = "../../tests/it/sandbox/support.rs"]
mod support;
use support::{Sandbox, public_data};

const SERVICES: [&str; 4] = ["slack", "box", "calendar", "linear"];
const CYCLE_LIMIT_MS: f64 = 6.0;
const HEALTH_RATIO_LIMIT: f64 = 10.0;
const ENVIRONMENTS: usize = 10_000;
const MEMORY_LIMIT_MB: f64 = 200.0;

pub async fn measure(plan: &Plan) {
    if !plan.includes(Group::Sandbox) {
        return;
    }
    let length = Duration::from_secs(plan.seconds) / 3;
    println!("\n| Sandbox template | Cycle | Six health calls | Ratio | Under 6 ms and 10x |");
    println!("|---|--:|--:|--:|---|");
    let sandbox = Sandbox::start().await;
    for service in SERVICES {
        let (name, large) = (format!("{service}_default"), format!("{service}_large"));
        let file = format!("seeds/{service}/{large}.json");
        sandbox
            .import_files(&[(&file, enlarged(service))])
            .await
            .success();
        let mut driver = Driver::new(&sandbox);
        driver.print_row(&format!("Built-in `{name}`"), &name, length);
        driver.print_row("The same, 100 times as large", &large, length);
    }
    if std::env::var_os("AGENT_DIFF_DATA").is_some() {
        let sandbox = Sandbox::public().await;
        for service in SERVICES {
            for name in seeds_in(&public_data().join("seeds").join(service)) {
                Driver::new(&sandbox).print_row(&format!("Public `{name}`"), &name, length);
            }
        }
    }

    let sandbox = Sandbox::start().await;
    let mut driver = Driver::new(&sandbox);
    for _ in 0..ENVIRONMENTS {
        let (environment, _) = driver.begin("slack_default");
        driver.act(&environment, &Value::Null);
    }
    let megabytes = idle::watch(&[sandbox.node.process.pid()]).await.megabytes;
    let verdict = verdict(megabytes < MEMORY_LIMIT_MB);
    println!(
        "\n{ENVIRONMENTS} live environments: {megabytes:.1} MB (under {MEMORY_LIMIT_MB} MB: {verdict})"
    );
}

fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "**missed**" }
}

struct Driver {
    connection: Connection,
    key: String,
}

impl Driver {
    fn new(sandbox: &Sandbox) -> Self {
        Self {
            connection: Connection::open(sandbox.node.api_port),
            key: sandbox.key.clone(),
        }
    }

    fn print_row(&mut self, label: &str, template: &str, length: Duration) {
        let (environment, _) = self.begin(template);
        let team = match text(&environment["service"]) {
            "linear" => self.graphql(&environment, "{ teams(first: 1) { nodes { id } } }")["teams"]
                ["nodes"][0]["id"]
                .take(),
            _ => Value::Null,
        };
        self.cycle(template, &team);

        let (mut cycles, mut health, mut count) = (Duration::ZERO, Duration::ZERO, 0.0);
        while cycles < length {
            let started = Instant::now();
            self.cycle(template, &team);
            cycles += started.elapsed();
            let started = Instant::now();
            for _ in 0..6 {
                assert_eq!(
                    self.call("GET", "/api/platform/health", None)["status"],
                    "healthy"
                );
            }
            health += started.elapsed();
            count += 1.0;
        }
        let [cycle, health] = [cycles, health].map(|total| total.as_secs_f64() * 1e3 / count);
        let ratio = cycle / health;
        let verdict = verdict(cycle < CYCLE_LIMIT_MS && ratio <= HEALTH_RATIO_LIMIT);
        println!("| {label} | {cycle:.3} ms | {health:.3} ms | {ratio:.1}x | {verdict} |");
    }

    fn cycle(&mut self, template: &str, team: &Value) {
        let (environment, run) = self.begin(template);
        let (table, column) = self.act(&environment, team);
        let assertion = json!({ "diff_type": "added", "entity": table, "where": { column: "measured" }, "expected_count": 1 });
        let request =
            json!({ "runId": run["runId"], "expectedOutput": { "assertions": [assertion] } });
        let result = self.call("POST", "/api/platform/evaluateRun", Some(request));
        assert_eq!(result["passed"], true, "{result}");
        self.call(
            "DELETE",
            &format!("/api/platform/env/{}", text(&environment["environmentId"])),
            None,
        );
    }

    /// The replies of `initEnv` and `startRun`.
    fn begin(&mut self, template: &str) -> (Value, Value) {
        let environment = self.call(
            "POST",
            "/api/platform/initEnv",
            Some(json!({ "templateSchema": template })),
        );
        let run = self.call(
            "POST",
            "/api/platform/startRun",
            Some(json!({ "envId": environment["environmentId"] })),
        );
        (environment, run)
    }

    /// Makes something called `measured` and reads it back. Gives the table and column that hold it.
    fn act(&mut self, environment: &Value, team: &Value) -> (&'static str, &'static str) {
        let url = text(&environment["environmentUrl"]);
        let mut add_and_get = |collection: &str, body| {
            let made = self.call("POST", &format!("{url}{collection}"), Some(body));
            self.call(
                "GET",
                &format!("{url}{collection}/{}", text(&made["id"])),
                None,
            )
        };
        let (read, place) = match text(&environment["service"]) {
            "box" => {
                let folder = json!({ "name": "measured", "parent": { "id": "0" } });
                (
                    add_and_get("/2.0/folders", folder)["name"].take(),
                    ("box_folders", "name"),
                )
            }
            "calendar" => {
                let time = |hour| json!({ "dateTime": format!("2018-06-20T{hour}:00:00Z") });
                let event = json!({ "summary": "measured", "start": time(10), "end": time(11) });
                (
                    add_and_get("/calendars/primary/events", event)["summary"].take(),
                    ("calendar_events", "summary"),
                )
            }
            "linear" => {
                let create = format!(
                    r#"mutation {{ issueCreate(input: {{ teamId: {team}, title: "measured" }}) {{ issue {{ id }} }} }}"#
                );
                let id = self.graphql(environment, &create)["issueCreate"]["issue"]["id"].take();
                let read = format!("{{ issue(id: {id}) {{ title state {{ name }} }} }}");
                (
                    self.graphql(environment, &read)["issue"]["title"].take(),
                    ("issues", "title"),
                )
            }
            _ => {
                let message = json!({ "channel": "general", "text": "measured" });
                self.call("POST", &format!("{url}/chat.postMessage"), Some(message));
                let mut history = self.call(
                    "GET",
                    &format!("{url}/conversations.history?channel=general"),
                    None,
                );
                (
                    history["messages"][0]["text"].take(),
                    ("messages", "message_text"),
                )
            }
        };
        assert_eq!(read, "measured");
        place
    }

    fn graphql(&mut self, environment: &Value, query: &str) -> Value {
        let url = format!("{}/graphql", text(&environment["environmentUrl"]));
        self.call("POST", &url, Some(json!({ "query": query })))["data"].take()
    }

    fn call(&mut self, method: &str, target: &str, body: Option<Value>) -> Value {
        let body = body.map(|body| body.to_string()).unwrap_or_default();
        let (key, length) = (&self.key, body.len());
        let request = format!(
            "{method} {target} HTTP/1.1\r\nHost: localhost\r\nX-API-Key: {key}\r\n\
             Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n{body}"
        );
        self.connection.write(request.as_bytes());
        serde_json::from_slice(&self.connection.read_success()).unwrap()
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn seeds_in(folder: &Path) -> Vec<String> {
    let files = folder
        .read_dir()
        .unwrap()
        .map(|entry| PathBuf::from(entry.unwrap().file_name()));
    let mut names: Vec<_> = files
        .filter_map(|file| Some(file.to_str()?.strip_suffix(".json")?.to_owned()))
        .collect();
    names.sort();
    names
}

/// The built-in seed, and 99 copies in which whatever identifies a row has a prefix.
fn enlarged(service: &str) -> String {
    let identifies = |column: &str| {
        column.ends_with("_id")
            || column.ends_with("Id")
            || [
                "id",
                "email",
                "login",
                "username",
                "channel_name",
                "key",
                "identifier",
            ]
            .contains(&column)
    };
    let file = format!(
        "{}/src/sandbox/services/{service}/{service}_default.json",
        env!("CARGO_MANIFEST_DIR")
    );
    let mut seed: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    for rows in seed
        .as_object_mut()
        .unwrap()
        .values_mut()
        .filter_map(Value::as_array_mut)
    {
        let originals = rows.clone();
        for (copy, mut row) in
            (1..100).flat_map(|copy| originals.iter().map(move |row| (copy, row.clone())))
        {
            for (column, value) in row
                .as_object_mut()
                .unwrap()
                .iter_mut()
                .filter(|(column, _)| identifies(column))
            {
                *value = match value.take() {
                    // A Slack message's id is its time.
                    Value::String(ts)
                        if ["message_id", "parent_id"].contains(&column.as_str())
                            && ts.contains('.') =>
                    {
                        format!("{}{copy:02}", &ts[..ts.len() - 2]).into()
                    }
                    Value::String(id) => format!("{}{id}", 100 + copy).into(),
                    Value::Number(id) => (id.as_i64().unwrap() + copy * 1_000_000).into(),
                    other => other,
                };
            }
            rows.push(row);
        }
    }
    seed.to_string()
}
