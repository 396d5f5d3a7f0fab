//! Three nodes on one PostgreSQL database.

use std::collections::HashSet;
use std::process::Command;

use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::support::*;

struct Cluster {
    nodes: Vec<Node>,
    /// One principal, calling each of the nodes.
    users: Vec<User>,
    database: String,
}

impl Cluster {
    async fn start(tune: impl Fn(usize, Spec) -> Spec) -> Self {
        let database = fresh_database().expect("SAPWOOD_TEST_POSTGRES must be set");
        let spec = |at| tune(at, platform_on(Some(&database)));
        let mut nodes = vec![spec(0).start().await];
        let key_file = nodes[0]
            .dir()
            .join(format!("state/{}/encryption.key", nodes[0].id));
        for at in 1..3 {
            nodes.push(spec(at).set("encryption_key_path", &key_file).start().await);
        }
        let key = User::operator(&nodes[0]).await.admit("owner").await.key;
        let users = nodes
            .iter()
            .map(|node| User::new(node.url(""), key.clone()))
            .collect();
        Self {
            nodes,
            users,
            database,
        }
    }

    /// Stops the first node, as if its machine had hung.
    fn freeze_the_first(&self) -> Pid {
        let frozen = Pid::from_raw(self.nodes[0].process.pid() as i32).unwrap();
        kill_process(frozen, Signal::STOP).unwrap();
        frozen
    }

    fn psql(&self, sql: &str) -> Command {
        let mut psql = Command::new("psql");
        psql.args(["--tuples-only", &self.database, "--command", sql]);
        psql
    }

    /// Waits until a connection to the database is waiting for `event`.
    async fn waiting_for(&self, event: &str) {
        let find = format!(
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = '{event}'"
        );
        let is_there = async || run(&mut self.psql(&find)).await.success().find('1');
        eventually(event, is_there).await;
    }

    /// Leaves the first node with work in hand, and the others free to take it over.
    async fn with_work_on_the_first() -> (Self, Workshop, String) {
        let mut cluster = Self::start(|_, spec| spec).await;
        cluster.nodes[1..].iter_mut().for_each(Node::kill);
        let (user, steps) = (
            &cluster.users[0],
            [("a", "echo"), ("b", "held"), ("c", "echo")],
        );
        let shop = Workshop::open(user).await;
        let definition = chain(steps.map(|(id, tool)| tool_node(id, tool, json!({ "id": id }))));
        let execution = user
            .execute(&user.workflow(definition).await, json!({}))
            .await;
        shop.wait_for_calls("held", 1).await;
        for node in &mut cluster.nodes[1..] {
            node.restart().await;
        }
        (cluster, shop, execution)
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_thousand_tasks_each_run_once() {
    let cluster = Cluster::start(|_, spec| spec.set("max_concurrent_jobs", 16)).await;
    let (users, model) = (&cluster.users, Model::echo().await);
    let agent = users[0].agent_on(&model).await;
    let create = async |number: usize| {
        let new = json!({"title": number.to_string(), "scheduledFor": time_in(seconds(0))});
        users[number % 3].task(&agent, new).await
    };
    let tasks: Vec<String> = stream::iter(0..1000)
        .map(create)
        .buffered(12)
        .collect()
        .await;
    for (number, task) in tasks.iter().enumerate() {
        let done = users[(number + 1) % 3].completed(task).await;
        assert_eq!(done["summary"], format!("echo: {number}"));
    }
    let asked = Vec::from_iter(model.requests().iter().map(last_text));
    assert_eq!(
        (asked.len(), HashSet::<&String>::from_iter(&asked).len()),
        (1000, 1000)
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_work_of_a_killed_node_is_taken_over() {
    let (mut cluster, shop, execution) = Cluster::with_work_on_the_first().await;
    let mut events = cluster.users[1]
        .stream("GET", &format!("{execution}/stream"), Value::Null)
        .await;
    assert_eq!(shop.calls("held").len(), 1);
    cluster.nodes[0].kill();
    shop.gate.open();
    assert_eq!(
        events.until("completed").await["outputData"],
        json!({"id": "c"})
    );
    assert_eq!(shop.calls("echo").len(), 2);
    assert!(matches!(&shop.keys("held")[..], [first, second] if first == second));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_node_that_has_lost_its_lease_records_nothing() {
    let (cluster, shop, execution) = Cluster::with_work_on_the_first().await;
    let frozen = cluster.freeze_the_first();
    shop.wait_for_calls("held", 2).await;
    shop.gate.open();
    let done = cluster.users[2].completed(&execution).await;
    // It wakes to find its call answered, and would go on to the next node.
    kill_process(frozen, Signal::CONT).unwrap();
    tokio::time::sleep(seconds(2)).await;
    assert_eq!(cluster.users[0].get(&execution).await, done);
    assert_eq!(shop.calls("echo").len(), 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn streams_approvals_and_cancelling_work_from_any_node() {
    let cluster =
        Cluster::start(|at, spec| spec.set("max_concurrent_jobs", u16::from(at == 0))).await;
    let [worker, watcher, other] = &cluster.users[..] else {
        unreachable!()
    };
    let (shop, model) = (Workshop::open(worker).await, Model::echo().await);
    let definition = chain([
        approval_node("a"),
        tool_node("b", "held", json!({})),
        tool_node("c", "echo", json!({})),
    ]);
    let workflow = other.workflow(definition).await;
    let execution = other.execute(&workflow, json!({})).await;
    let mut events = watcher
        .stream("GET", &format!("{execution}/stream"), Value::Null)
        .await;
    let (answer, approve) = (
        events.until("awaiting_approval").await,
        format!("{execution}/approve"),
    );
    let (one, two) = tokio::join!(
        watcher.call("POST", &approve, answer.clone()),
        other.call("POST", &approve, answer)
    );
    assert_eq!(
        [one.status.min(two.status), one.status.max(two.status)],
        [200, 409]
    );
    shop.wait_for_calls("held", 1).await;
    other
        .post(&format!("{execution}/cancel"), Value::Null)
        .await;
    shop.gate.open();
    events.until("cancelled").await;

    let task = other.task(&other.agent_on(&model).await, json!({})).await;
    let mut events = watcher
        .stream("GET", &format!("{task}/stream"), Value::Null)
        .await;
    assert_eq!(
        other.post(&format!("{task}/execute"), Value::Null).await["success"],
        true
    );
    assert_eq!(events.until("completed").await["summary"], "echo: Chore");
    assert!(shop.calls("echo").is_empty());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_rate_limit_is_shared() {
    let cluster = Cluster::start(|_, spec| spec.set("rate_limit", 10)).await;
    for user in cluster.users.iter().cycle().take(10) {
        user.get("/v1/tasks").await;
    }
    for user in &cluster.users {
        user.refused(429, "GET", "/v1/tasks", Value::Null).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_node_that_freezes_in_a_transaction_does_not_keep_its_work() {
    let (cluster, shop, execution) = Cluster::with_work_on_the_first().await;
    // The first node asks for the job's row, and is frozen by the time it has it.
    let hold = "BEGIN; SELECT 1 FROM jobs FOR UPDATE; SELECT pg_sleep(4); COMMIT";
    let _holder = Process::spawn(&mut cluster.psql(hold));
    cluster.waiting_for("PgSleep").await;
    let cancel = cluster.users[0].request(http::Method::POST, &format!("{execution}/cancel"));
    tokio::spawn(cancel.send());
    cluster.waiting_for("transactionid").await;
    cluster.freeze_the_first();
    shop.gate.open();
    cluster.users[1].completed(&execution).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_transfer_that_a_killed_node_signed_is_sent_by_another() {
    let gate = Gate::default();
    let broadcast = gate.clone();
    let answer = async move |Json(call): Json<Value>| {
        let result = match text_of(&call["method"]) {
            "eth_chainId" => json!("0x14a34"),
            "eth_getBlockByNumber" => json!({"number": "0x1", "baseFeePerGas": "0x1"}),
            "eth_getBalance" => json!("0xffffffffffffffffff"),
            "eth_estimateGas" => json!("0x5208"),
            "eth_sendRawTransaction" => {
                broadcast.opened().await;
                json!(format!("0x{:064}", 1))
            }
            _ => json!("0x0"),
        };
        Json(json!({"jsonrpc": "2.0", "id": call["id"], "result": result}))
    };
    let server = Backend::serve(Router::new().fallback(answer)).await;
    let chains = json!({"84532": {"rpc_url": server.url("/")}});
    let mut cluster = Cluster::start(|_, spec| spec.set("chains", &chains)).await;
    let purse = Purse::on(&cluster.nodes[0]).await;
    let sent = async |count| {
        let calls = server.requests().into_iter().map(|call| call.json());
        let sent = Vec::from_iter(calls.filter(|call| call["method"] == "eth_sendRawTransaction"));
        (sent.len() == count).then_some(sent)
    };
    tokio::spawn(purse.pay_once("rent", &order("1", "ETH")).send());
    eventually("a broadcast", async || sent(1).await).await;
    cluster.nodes[0].kill();
    gate.open();
    let sent = eventually("a second broadcast", async || sent(2).await).await;
    assert_eq!(sent[0], sent[1]);
}
