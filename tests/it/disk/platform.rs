//! Agents, and the work that goes on with no caller.

use serde_json::{Value, json};

use super::*;
use crate::platform::support::*;

async fn start(disk: &Disk) -> (Node, User, Model) {
    let node = disk.under(platform_on(None)).start().await;
    let user = User::operator(&node).await.admit("user").await;
    (node, user, Model::echo().await)
}

/// Uses up the database's room, to the last page. Gives the number of memories that it took.
async fn cram(user: &User, agent: &str) -> usize {
    let mut total = 0;
    for size in [20_000, 100] {
        let remember = async |n| {
            let content = format!("note{n} {}", "x".repeat(size));
            let memory = json!({"agentId": agent, "content": content});
            user.call("POST", "/v1/memory", memory).await
        };
        let (count, refusal) = until_refused(remember).await;
        assert_eq!(refusal.json()["error"], "Insufficient Storage");
        total += count;
    }
    total
}

fn length(list: &Value) -> usize {
    list.get("data").unwrap_or(list).as_array().unwrap().len()
}

#[tokio::test]
#[ignore = "needs root"]
async fn writes_are_refused_reads_go_on_and_deleting_makes_room() {
    let disk = Disk::new();
    let (mut node, user, model) = start(&disk).await;
    let (agent, hoarder) = (user.agent_on(&model).await, user.agent_on(&model).await);
    for _ in 0..12 {
        user.run(&hoarder, &"word ".repeat(100_000)).await;
    }
    let asked = model.requests().len();
    disk.fill();
    let memories = cram(&user, &agent).await;
    let make = async |path, body: Value| {
        until_refused(async |_| user.call("POST", path, body.clone()).await)
            .await
            .0
    };
    let agents = make("/v1/agents", json!({"name": "More"})).await;
    let wallets = make("/v1/wallets", json!({"agentId": agent})).await;
    let definition = chain([approval_node("a")]);
    for (path, body) in [
        ("/v1/agents/run", run_body(&agent, "Hello")),
        ("/v1/agents/run/stream", run_body(&agent, "Hello")),
        ("/v1/tasks", json!({"agentId": agent, "title": "Chore"})),
        (
            "/v1/workflows",
            json!({"name": "Flow", "definition": definition}),
        ),
    ] {
        assert_full(&user.call("POST", path, body).await);
    }
    assert_eq!(model.requests().len(), asked);

    for _memory_and_then_disk in 0..2 {
        let user = user.reconnected();
        for (path, count) in [
            ("/v1/agents".into(), 2 + agents),
            (format!("/v1/wallets/agent/{agent}"), wallets),
            (format!("/v1/memory/agents/{agent}?limit=1000"), memories),
        ] {
            assert_eq!(length(&user.get(&path).await), count, "{path}");
        }
        stop_fill_and_start(&disk, &mut node).await;
    }
    let user = user.reconnected();
    let path = format!("/v1/agents/{hoarder}");
    user.ok("DELETE", &path, Value::Null).await;
    assert_eq!(user.run(&agent, "Hello").await["response"], "echo: Hello");
    node.kill();
    disk.assert_sound(&node);
}

#[tokio::test]
#[ignore = "needs root"]
async fn work_under_way_waits_for_room_and_then_ends_well() {
    let disk = Disk::new();
    let (mut node, user, model) = start(&disk).await;
    let (agent, shop) = (user.agent_on(&model).await, Workshop::open(&user).await);
    let long = "word ".repeat(40_000);
    let workflow = chain([
        tool_node("before", "echo", json!({})),
        tool_node("during", "held", json!({"text": long})),
        tool_node("after", "echo", json!({"n": 1})),
    ]);
    let execution = user
        .execute(&user.workflow(workflow).await, json!({}))
        .await;
    shop.wait_for_calls("held", 1).await;

    let now = json!({"scheduledFor": time_in(seconds(0))});
    let think = json!({"id": "think", "type": "agent_processor", "agentId": agent, "prompt": "Hm"});
    let thinking = user.workflow(chain([think])).await;
    (0..3).for_each(|_| model.push(Turn::text(&long).held(&shop.gate)));
    let task = user.task(&agent, now).await;
    let thought = user.execute(&thinking, json!({})).await;
    let (caller, body) = (user.clone(), run_body(&agent, "Hello"));
    let run = tokio::spawn(async move { caller.call("POST", "/v1/agents/run", body).await });
    model.wait_for_requests(3).await;
    let every_second = json!({"cronExpression": "* * * * * *", "isRecurring": true});
    let ticker = user.agent_on(&Model::echo().await).await;
    let schedule = user.task(&ticker, every_second).await;

    disk.fill();
    cram(&user, &agent).await;
    shop.gate.open();
    assert_full(&run.await.unwrap());
    let cpu = || {
        let times = fs::read_to_string(format!("/proc/{}/schedstat", node.process.pid()));
        let nanos = times.unwrap().split(' ').next().unwrap().parse();
        std::time::Duration::from_nanos(nanos.unwrap())
    };
    let before = cpu();
    tokio::time::sleep(seconds(12)).await;
    assert!(cpu() - before < seconds(1), "it spins");
    for path in [&execution, &thought, &task] {
        assert_eq!(user.get(path).await["status"], "running", "{path}");
    }
    assert_eq!((shop.calls("held").len(), model.requests().len()), (1, 3));
    let stalled_at = user.get(&schedule).await["lastRunAt"].take();

    disk.clear();
    assert_eq!(
        user.completed(&execution).await["outputData"],
        json!({"n": 1})
    );
    let keys = shop.keys("held");
    assert_eq!((shop.calls("echo").len(), &keys[0]), (2, &keys[1]));
    user.completed(&thought).await;
    user.completed(&task).await;
    user.once(&schedule, |it| it["lastRunAt"] != stalled_at)
        .await;
    node.kill();
    disk.assert_sound(&node);
}
