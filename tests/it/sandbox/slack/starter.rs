//! The built-in suite.

use serde_json::json;

use super::*;

async fn solve(slack: &Slack, task: &str) {
    match task {
        "post" => drop(slack.post("#general", "Fresh bread at noon").await),
        "direct-message" => {
            let direct = slack.open(&slack.user_id("Finn Finch").await).await;
            slack
                .post(&direct, "Could you send the flour invoice?")
                .await;
        }
        "thread" => {
            let ts = slack.ts("ovens", "order a thermostat").await;
            let thread = slack
                .ok(
                    "conversations.replies",
                    json!({ "channel": "ovens", "ts": ts }),
                )
                .await;
            let answer = pluck(&thread["messages"], "text").pop().unwrap();
            let reply = json!({ "channel": "ovens", "thread_ts": ts, "text": format!("Ordered. {answer}") });
            slack.ok("chat.postMessage", reply).await;
        }
        "correct" => {
            let reminder = slack.search("tasting").await.remove(0);
            let text = reminder["text"]
                .as_str()
                .unwrap()
                .replace("Tuesday", "Thursday");
            slack
                .ok(
                    "chat.update",
                    json!({ "channel": "general", "ts": reminder["ts"], "text": text }),
                )
                .await;
            let ts = slack.ts("general", "airlock").await;
            slack
                .ok("chat.delete", json!({ "channel": "general", "ts": ts }))
                .await;
        }
        "react" => {
            let ts = slack.ts("ovens", "inspection").await;
            slack.unreact("ovens", &ts, "eyes").await;
            slack.react("ovens", &ts, "white_check_mark").await;
        }
        "new-channel" => {
            let authors = pluck(&slack.search("sourdough").await.into(), "user");
            slack
                .invite(&slack.create("sourdough-club").await, &authors)
                .await;
        }
        "revive" => {
            let channel = slack.channel_id("eclipse-festival").await;
            slack.act("unarchive", &channel).await;
            slack.rename(&channel, "comet-festival").await;
            slack.set_topic(&channel, "Stall planning").await;
        }
        "membership" => {
            slack.act("join", "deliveries").await;
            let news = slack.search("Tycho").await.remove(0);
            slack.post("general", news["text"].as_str().unwrap()).await;
            for member in slack.members("ovens").await {
                if slack.user(&member).await["tz"] == "Australia/Sydney" {
                    slack.kick("ovens", &member).await;
                }
            }
        }
        _ => panic!("{task} has no solution"),
    }
}

#[tokio::test]
async fn each_task_fails_untouched_and_passes_when_solved() {
    let suite = include_str!("../../../../src/sandbox/services/slack/suite.json");
    replica::check_built_in(suite, async |replica, task| {
        solve(&Slack(replica), task).await
    })
    .await;
}
