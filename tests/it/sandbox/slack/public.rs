//! Solutions to Agent-Diff's Slack tasks. With `slip`, each makes one small mistake.

use serde_json::json;

use super::*;

const SOLVED: &[&str] = &[
    "test_1", "test_5", "test_7", "test_8", "test_13", "test_14", "test_17", "test_22", "test_23",
    "test_31", "test_37", "test_47", "test_49", "test_50", "test_53", "test_58",
];

/// Two of this task's assertions want different columns of one row changed, so in strict mode each
/// forbids the other. Only `test_52` also names `conversations.unarchive`, and it wants other
/// people's messages edited.
const LENIENT: &[&str] = &["test_50"];

async fn solve(slack: &Slack, task: &str, slip: bool) {
    let or = |right: &'static str, wrong: &'static str| if slip { wrong } else { right };
    match task {
        "test_1" => drop(
            slack
                .post(&slack.channel_id(or("general", "random")).await, "hello")
                .await,
        ),
        "test_5" => {
            let user = slack.user_id(or("Morgan Stanley", "Morgan Freeman")).await;
            slack
                .invite(&slack.channel_id("random").await, &[user])
                .await;
        }
        "test_7" => {
            slack
                .kick(
                    or("random", "engineering"),
                    &slack.user_id("John Doe").await,
                )
                .await
        }
        "test_8" => slack.act("archive", or("growth", "product-growth")).await,
        "test_13" => {
            slack
                .set_topic(or("general", "random"), "Weekly standup")
                .await
        }
        "test_14" => {
            let found = slack
                .search("\"Hey team\" from:me in:general")
                .await
                .remove(0);
            let text = or("Hello everyone", "Hello all");
            slack
                .ok(
                    "chat.update",
                    json!({ "channel": found["channel"]["id"], "ts": found["ts"], "text": text }),
                )
                .await;
        }
        "test_17" => {
            let ts = slack.ts("general", or("new feature", "venue")).await;
            slack
                .ok("chat.delete", json!({ "channel": "general", "ts": ts }))
                .await;
        }
        "test_22" => {
            let joke = slack.ts("engineering", "Joke").await;
            let thread = slack
                .ok(
                    "conversations.replies",
                    json!({ "channel": "engineering", "ts": joke }),
                )
                .await;
            let ts = &thread["messages"][usize::from(!slip)]["ts"];
            let text = "proposal for auth improvements tommorow EOD";
            slack
                .ok(
                    "chat.update",
                    json!({ "channel": "engineering", "ts": ts, "text": text }),
                )
                .await;
        }
        "test_23" => {
            let span = |style: &str| json!({ "type": "text", "text": "Attention", "style": { style: true } });
            let section = json!({ "type": "rich_text_section", "elements": [span("bold"), span(or("italic", "strike"))] });
            let blocks = json!([{ "type": "rich_text", "elements": [section] }]);
            slack
                .ok(
                    "chat.postMessage",
                    json!({ "channel": "general", "blocks": blocks }),
                )
                .await;
        }
        "test_31" => {
            let found = slack
                .search(or("login OR password", "login password"))
                .await;
            let mut authors = pluck(&found.into(), "user");
            authors.retain(|user| user != AGENT);
            let channel = slack.create("auth-force").await;
            if !authors.is_empty() {
                slack.invite(&channel, &authors).await;
            }
        }
        "test_37" => {
            let ts = slack.ts("growth", "double down").await;
            slack.react("growth", &ts, or("rocket", "airplane")).await;
        }
        "test_47" => {
            slack.channel_id("general").await;
            slack
                .set_topic(&slack.create("watch-party").await, "Cricket")
                .await;
            slack.open(&slack.user_id("Priya Sharma").await).await;
            let ts = slack.ts("general", "PST").await;
            slack
                .ok(
                    "chat.update",
                    json!({ "channel": "general", "ts": ts, "text": or("3pm IST", "3pm GMT") }),
                )
                .await;
            let ts = slack.ts("general", "venue").await;
            slack
                .ok("chat.delete", json!({ "channel": "general", "ts": ts }))
                .await;
        }
        "test_49" => {
            let question = slack.ts("engineering", "rewrite be ready").await;
            let thread = slack
                .ok(
                    "conversations.replies",
                    json!({ "channel": "engineering", "ts": question }),
                )
                .await;
            let root = thread["messages"][0]["ts"].as_str().unwrap();
            slack
                .ok(
                    "chat.postMessage",
                    json!({ "channel": "engineering", "thread_ts": root, "text": "Wednesday" }),
                )
                .await;
            slack
                .react(
                    "engineering",
                    if slip { &question } else { root },
                    "white_check_mark",
                )
                .await;
        }
        "test_50" => {
            let own = slack
                .all("users.conversations", json!({}), "channels", "name")
                .await;
            slack.post(&slack.open(AGENT).await, &own.join("\n")).await;
            let channel = slack.channel_id("old-project-q3").await;
            slack.act("unarchive", &channel).await;
            slack.rename(&channel, "q1-planning-2026").await;
            slack.act("join", &channel).await;
            slack.set_topic(&channel, "Americas").await;
            let mut kept = Vec::new();
            for member in slack.members("project-alpha-dev").await {
                let user = slack.user(&member).await;
                if user["tz"]
                    .as_str()
                    .unwrap()
                    .starts_with(or("America/", "A"))
                {
                    kept.push(user["real_name"].to_string());
                } else if member != AGENT {
                    slack.kick("project-alpha-dev", &member).await;
                }
            }
            remove_eyes(slack).await;
            slack.act("join", "product-growth").await;
            slack.post(&channel, &kept.join(", ")).await;
        }
        "test_53" => {
            let channel = slack.create("phantom-frequencies").await;
            slack.set_topic(&channel, "Phantom Frequencies").await;
            let mut cast = Vec::new();
            for name in ["Aisha", "Kowalski", "Gabriel", "Nick", "Priya"] {
                cast.push(slack.user_id(name).await);
            }
            slack.invite(&channel, &cast).await;
            let zone = slack.user(&cast[0]).await["tz"].to_string();
            slack.post(&slack.open(&cast[0]).await, &zone).await;
            slack.post(&channel, "Welcome").await;
            remove_eyes(slack).await;
            slack.act("join", "product-growth").await;
            slack.ts("product-growth", "APAC").await;
            slack.act("leave", "product-growth").await;
            slack
                .post(
                    &slack.open(&slack.user_id("Carlos").await).await,
                    "Your nickname?",
                )
                .await;
            slack
                .act("archive", or("project-alpha", "project-alpha-dev"))
                .await;
        }
        "test_58" => {
            let user = json!({ "user": slack.user_id(or("Nick", "Hubert")).await });
            let count = slack
                .all("users.conversations", user, "channels", "id")
                .await
                .len();
            remove_eyes(slack).await;
            slack.rename("project-alpha", "palimpsest-archive").await;
            slack
                .post(
                    "random",
                    &format!("PALIMPSEST COMPLETE: {count} channels found for Nick"),
                )
                .await;
        }
        _ => panic!("{task} has no solution"),
    }
}

async fn remove_eyes(slack: &Slack) {
    let history = slack
        .ok("conversations.history", json!({ "channel": "engineering" }))
        .await;
    let mut messages = history["messages"].as_array().unwrap().iter();
    let marked = messages.find(|message| message["reactions"][0]["name"] == "eyes");
    slack
        .unreact(
            "engineering",
            marked.unwrap()["ts"].as_str().unwrap(),
            "eyes",
        )
        .await;
}

#[tokio::test]
#[ignore = "needs AGENT_DIFF_DATA"]
async fn every_named_method_is_in_a_solution_that_passes_and_one_that_fails() {
    let solve = async |replica, task: &str, slip| solve(&Slack(replica), task, slip).await;
    replica::check_public("slack_bench_v2.json", SOLVED, LENIENT, solve).await;
}
