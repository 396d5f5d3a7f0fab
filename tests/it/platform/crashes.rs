//! Work goes on after SIGKILL, and what was finished is not done again.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::support::*;

const KILLS: usize = 50;
const STEPS: u64 = 12;

/// Calls whose `step` counts up: three nodes, a loop, a sub-workflow and three more nodes.
async fn numbered_workflow(user: &User) -> String {
    let arguments = |step: u64| json!({"run": "{{inputs.run}}", "step": step, "ms": 10});
    let call = |step: u64| tool_node(&format!("n{step}"), "echo", arguments(step));
    let inner = user.workflow(chain((6..9).map(call))).await;
    let mut each = tool_node("each", "echo", arguments(0));
    (each["type"], each["itemsPath"]) = ("loop".into(), "items".into());
    (each["parameters"]["step"], each["config"]) = ("{{item}}".into(), json!({"items": [3, 4, 5]}));
    let middle = [
        each,
        json!({"id": "pass", "type": "transform", "mapping": {"run": "results.0.run"}}),
        json!({"id": "sub", "type": "workflow", "workflowId": inner}),
    ];
    user.workflow(chain(
        (0..3).map(call).chain(middle).chain((9..STEPS).map(call)),
    ))
    .await
}

/// A step that was in flight at a kill may come again at once. One whose successor has started is
/// finished, and must not.
#[track_caller]
fn assert_in_order(run: &str, steps: &[u64]) {
    let mut distinct = steps.to_vec();
    distinct.dedup();
    assert_eq!(distinct, Vec::from_iter(0..STEPS), "{run}: {steps:?}");
}

#[tokio::test]
async fn fifty_kills_lose_nothing_and_repeat_no_finished_step() {
    let (mut node, model) = (platform().start().await, Model::echo().await);
    let mut user = User::operator(&node).await;
    let (shop, agent) = (Workshop::open(&user).await, user.agent_on(&model).await);
    let workflow = numbered_workflow(&user).await;
    let waiting = user
        .execute(&user.workflow(chain([approval_node("a")])).await, json!({}))
        .await;
    let answer = user.awaited(&waiting).await;
    let tick = user
        .workflow(chain([json!({"id": "a", "type": "input"})]))
        .await;
    let cron = json!({"workflowId": tick, "cronExpression": "* * * * * *", "isRecurring": true});
    user.task(&agent, cron).await;

    let (mut random, mut started, mut cut_short) = (StdRng::seed_from_u64(6), Vec::new(), 0);
    for kill in 0..KILLS {
        let steps = (0..STEPS).map(|step| json!({"title": format!("s{kill} {step}")}));
        let tasks = [
            json!({"workflowId": workflow, "workflowInputs": {"run": format!("t{kill}")}}),
            json!({"executionMode": "sequential", "subTasks": Value::from_iter(steps)}),
        ];
        for mut task in tasks {
            task["scheduledFor"] = time_in(seconds(0)).into();
            started.push(user.task(&agent, task).await);
        }
        let execution = user
            .execute(&workflow, json!({"run": format!("e{kill}")}))
            .await;
        // The point is counted in calls, so that it falls within the work on a machine of any speed.
        let calls = shop.calls("echo").len() + random.random_range(0..2 * STEPS as usize - 4);
        let is_reached = async || {
            let is_over = user.get(&execution).await["status"] != "running";
            (is_over || shop.calls("echo").len() >= calls).then_some(is_over)
        };
        cut_short += usize::from(!eventually("the point of the kill", is_reached).await);
        tokio::time::sleep(Duration::from_micros(random.random_range(0..10_000))).await;
        node.restart().await;
        user = user.reconnected();
        started.push(execution);
    }
    assert!(
        cut_short > KILLS / 2,
        "only {cut_short} kills fell within an execution"
    );
    for path in &started {
        user.completed(path).await;
    }
    user.post(&format!("{waiting}/approve"), answer).await;
    user.completed(&waiting).await;

    let (mut runs, mut keys) = (HashMap::<String, Vec<u64>>::new(), HashMap::new());
    for call in shop.calls("echo") {
        let (arguments, key) = (call.json(), call.header("idempotency-key").unwrap());
        let (run, step) = (
            text_of(&arguments["run"]).to_owned(),
            arguments["step"].as_u64().unwrap(),
        );
        assert_eq!(*keys.entry((run.clone(), step)).or_insert(key.clone()), key);
        runs.entry(run).or_default().push(step);
    }
    assert_eq!(
        HashSet::<&String>::from_iter(keys.values()).len(),
        keys.len()
    );
    for text in model.requests().iter().map(last_text) {
        let (run, step) = text.split_once(' ').unwrap();
        runs.entry(run.to_owned())
            .or_default()
            .push(step.parse().unwrap());
    }
    assert_eq!(runs.len(), 3 * KILLS);
    runs.iter()
        .for_each(|(run, steps)| assert_in_order(run, steps));

    let ticks = user
        .get(&format!("/v1/workflows/{tick}/executions?limit=1000"))
        .await;
    let slots = Vec::from_iter(
        ticks
            .as_array()
            .unwrap()
            .iter()
            .map(|it| text_of(&it["scheduledFor"])),
    );
    assert!(slots.len() > 1);
    assert_eq!(
        HashSet::<&&str>::from_iter(&slots).len(),
        slots.len(),
        "{slots:?}"
    );
}

#[tokio::test]
async fn a_result_that_was_shown_is_kept_and_missed_slots_collapse() {
    let (mut node, model) = (platform().start().await, Model::echo().await);
    let user = User::operator(&node).await;
    let (shop, agent) = (Workshop::open(&user).await, user.agent_on(&model).await);
    let definition = chain([
        tool_node("a", "echo", json!({})),
        tool_node("b", "held", json!({})),
    ]);
    let execution = user
        .execute(&user.workflow(definition).await, json!({}))
        .await;
    shop.wait_for_calls("held", 1).await;
    let tick = user.workflow(chain([])).await;
    let cron = json!({"workflowId": tick, "cronExpression": "* * * * * *", "isRecurring": true, "scheduledFor": time_in(seconds(2))});
    let task = user.task(&agent, cron).await;
    node.kill();
    tokio::time::sleep(seconds(6)).await;
    let restarted_at = std::time::Instant::now();
    node.restart().await;
    let user = user.reconnected();
    user.completed(&task).await;
    let runs = user.get(&format!("/v1/workflows/{tick}")).await["executionCount"].take();
    assert!(
        runs.as_u64().unwrap() <= 2 + restarted_at.elapsed().as_secs(),
        "{runs}"
    );

    shop.gate.open();
    user.completed(&execution).await;
    assert_eq!(shop.calls("echo").len(), 1);
    assert!(matches!(&shop.keys("held")[..], [first, second] if first == second));
}

#[tokio::test]
async fn a_restarted_node_does_not_wait_for_its_own_leases_to_lapse() {
    let mut node = platform().start().await;
    let user = User::operator(&node).await;
    let shop = Workshop::open(&user).await;
    let workflow = user
        .workflow(chain([tool_node("a", "held", json!({}))]))
        .await;
    user.execute(&workflow, json!({})).await;
    shop.wait_for_calls("held", 1).await;
    node.restart().await;
    within(
        seconds(4),
        "the work to resume",
        shop.wait_for_calls("held", 2),
    )
    .await;
}

#[tokio::test]
async fn a_model_that_is_asked_again_does_not_pay_again() {
    let (mut node, model) = (platform().start().await, Model::echo().await);
    let user = User::operator(&node).await.admit("user").await;
    let mut purse = Purse::of(&user, &user.agent_on(&model).await, json!({})).await;
    // Each transfer is recorded and waits for approval, so no chain is needed.
    purse.limit("USDC", json!({"amount": "0"})).await;
    let pay = || Turn::call("wallet_transfer", order("1", "USDC"));
    let reordered = json!({"token": "USDC", "amount": "1", "to": PAYEE});
    let ask = json!({"id": "a", "type": "agent_processor", "prompt": "Pay twice"});
    let workflow = user.workflow(chain([ask])).await;

    for (mut new, transfers) in [(json!({}), 2), (json!({ "workflowId": workflow }), 4)] {
        let asked = model.requests().len();
        model.push(pay());
        model.push(Turn::text("never").held(&Gate::default()));
        new["scheduledFor"] = time_in(seconds(0)).into();
        let task = purse.user.task(&purse.agent, new).await;
        model.wait_for_requests(asked + 2).await;
        model.push(Turn::call("wallet_transfer", reordered.clone()));
        model.push(pay());
        node.restart().await;
        purse = purse.at(&node);
        purse.user.completed(&task).await;
        let made = purse.get("/transfers").await;
        assert_eq!(made.as_array().unwrap().len(), transfers, "{made}");
    }
}
