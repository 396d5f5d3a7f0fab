//! Schedules on a node whose clock has been moved.

use serde_json::json;

use super::support::*;

/// Restarts the node with its clock two seconds before `time`, and waits until well after it.
async fn live_through(node: &mut Node, time: &str) {
    let time: chrono::DateTime<chrono::Utc> = time.parse().unwrap();
    let ahead = (time - chrono::Utc::now()).num_seconds() - 2;
    let mut command = node.command();
    command.env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketime.so.1");
    command.env("FAKETIME", format!("{ahead:+}"));
    command.env("DONT_FAKE_MONOTONIC", "1");
    node.kill();
    node.process = Process::spawn(&mut command);
    node.process.topology_at(node.api_port).await;
    tokio::time::sleep(seconds(4)).await;
}

#[tokio::test]
#[ignore = "needs libfaketime"]
async fn a_schedule_fires_once_across_a_daylight_saving_change() {
    // The slot, the other instant that could pass for it, and the next day's slot.
    let changes = [
        ("30 2 * * *", "2036-03-09", ["07:00", "07:30"], "2036-03-10"),
        ("30 1 * * *", "2036-11-02", ["05:30", "06:30"], "2036-11-03"),
    ];
    for (cron, day, times, next_day) in changes {
        let (mut node, model) = (platform().start().await, Model::echo().await);
        let user = User::operator(&node).await;
        let new = json!({
            "cronExpression": cron, "timezone": "America/New_York", "isRecurring": true,
            "scheduledFor": day,
        });
        let task = user.task(&user.agent_on(&model).await, new).await;
        for time in times {
            live_through(&mut node, &format!("{day}T{time}:00Z")).await;
            let task = user.reconnected().completed(&task).await;
            assert_eq!(task["nextRunAt"], format!("{next_day}T06:30:00.000Z"));
            assert_eq!(model.requests().len(), 1, "{cron} at {time}");
        }
    }
}
