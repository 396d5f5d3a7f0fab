//! Messages and reactions.

use serde_json::{Value, json};

use super::*;

#[tokio::test]
async fn a_post_adds_one_row_with_a_rising_ts() {
    let slack = Slack::start().await;
    let mut earlier = String::new();
    for channel in [GENERAL, "general", "#general"] {
        let posted = slack.post(channel, "héllo").await;
        assert!(posted > earlier, "{posted} after {earlier}");
        let (seconds, micros) = posted.split_once('.').unwrap();
        assert_eq!(micros.len(), 6);
        assert!((chrono::Utc::now().timestamp() - seconds.parse::<i64>().unwrap()).abs() < 600);
        earlier = posted;
    }
    assert_eq!(slack.changes().await, ["+messages"; 3]);
    let rows = slack.added("messages").await;
    let row = rows
        .iter()
        .find(|row| row["message_id"] == earlier)
        .unwrap();
    let expected = json!({ "channel_id": GENERAL, "user_id": AGENT, "message_text": "héllo", "parent_id": null, "blocks": null, "ts": null });
    assert_has(row, expected);
}

#[tokio::test]
async fn a_reply_to_a_reply_joins_the_thread() {
    let slack = Slack::start().await;
    let reply = json!({ "channel": "ovens", "text": "Ordered.", "thread_ts": THREAD_REPLY });
    let reply = slack.ok("chat.postMessage", reply).await;
    assert_eq!(reply["message"]["thread_ts"], THREAD);
    assert_eq!(slack.added("messages").await[0]["parent_id"], THREAD);
}

#[tokio::test]
async fn a_post_to_a_user_goes_to_the_direct_conversation() {
    let slack = Slack::start().await;
    slack.post(OLIVE, "Yes.").await;
    assert_eq!(slack.added("messages").await[0]["channel_id"], DIRECT);
    slack.post(BASIL, "Hello.").await;
    assert_eq!(slack.added("channels").await[0]["is_dm"], true);
}

#[tokio::test]
async fn blocks_are_stored_as_sent_and_stand_in_for_text() {
    let slack = Slack::start().await;
    let words = |text: &str| json!({ "type": "rich_text_section", "elements": [{ "type": "text", "text": text }] });
    let blocks = json!([
        { "type": "header", "text": { "type": "plain_text", "text": "Menu" } },
        { "type": "section", "text": { "type": "mrkdwn", "text": "Today" }, "fields": [{ "type": "mrkdwn", "text": "Rye" }] },
        { "type": "divider" },
        { "type": "markdown", "text": "**Fresh**" },
        { "type": "rich_text", "elements": [
            { "type": "rich_text_section", "elements": [
                { "type": "text", "text": "Hot", "style": { "bold": true, "italic": true } },
                { "type": "user", "user_id": OLIVE },
                { "type": "emoji", "name": "fire" },
                { "type": "link", "url": "https://moonbase.example", "text": "us" },
            ] },
            { "type": "rich_text_list", "style": "ordered", "elements": [words("Mix"), words("Bake")] },
            { "type": "rich_text_quote", "elements": [{ "type": "text", "text": "Yum" }] },
            { "type": "rich_text_preformatted", "elements": [{ "type": "text", "text": "200 C" }] },
        ] },
        { "type": "table", "rows": [[{ "type": "raw_text", "text": "Bun" }, { "type": "rich_text", "elements": [words("3")] }]] },
        { "type": "context", "elements": [{ "type": "mrkdwn", "text": "Noon" }] },
        { "type": "image", "image_url": "https://moonbase.example/bun.png", "alt_text": "A bun" },
        { "type": "actions", "elements": [{ "type": "button", "text": { "type": "plain_text", "text": "Buy" } }] },
        { "type": "context_actions", "elements": [] },
        { "type": "input", "element": { "type": "plain_text_input" } },
        { "type": "file", "external_id": "1", "source": "remote" },
        { "type": "video", "video_url": "https://moonbase.example/bun.mp4" },
    ]);
    slack
        .ok(
            "chat.postMessage",
            json!({ "channel": GENERAL, "blocks": blocks }),
        )
        .await;
    let text = "*Menu*\nToday\nRye\n---\n**Fresh**\n_*Hot*_<@U02OTTER001>:fire:<https://moonbase.example|us>\n\
                1. Mix\n2. Bake\n>Yum\n```200 C```\nBun | 3\nNoon\nA bun\nBuy";
    assert_has(
        &slack.added("messages").await[0],
        json!({ "blocks": blocks, "message_text": text }),
    );
}

#[tokio::test]
async fn faulty_posts_are_refused() {
    let slack = Slack::start().await;
    let dividers = |count| Value::from(vec![json!({ "type": "divider" }); count]);
    slack
        .refuses(
            "chat.postMessage",
            [
                (
                    "channel_not_found",
                    json!({ "channel": "nowhere", "text": "x" }),
                ),
                ("channel_not_found", json!({ "text": "x" })),
                (
                    "not_in_channel",
                    json!({ "channel": "deliveries", "text": "x" }),
                ),
                ("is_archived", json!({ "channel": FESTIVAL, "text": "x" })),
                ("no_text", json!({ "channel": GENERAL })),
                (
                    "no_text",
                    json!({ "channel": GENERAL, "text": "", "blocks": [] }),
                ),
                (
                    "invalid_arguments",
                    json!({ "channel": GENERAL, "text": ["x"] }),
                ),
                (
                    "invalid_blocks",
                    json!({ "channel": GENERAL, "blocks": "[" }),
                ),
                (
                    "invalid_blocks",
                    json!({ "channel": GENERAL, "blocks": { "type": "divider" } }),
                ),
                (
                    "invalid_blocks",
                    json!({ "channel": GENERAL, "blocks": [{ "type": "poem" }] }),
                ),
                (
                    "invalid_blocks",
                    json!({ "channel": GENERAL, "blocks": [{ "type": "section" }] }),
                ),
                (
                    "invalid_blocks",
                    json!({ "channel": GENERAL, "blocks": dividers(51) }),
                ),
                (
                    "thread_not_found",
                    json!({ "channel": GENERAL, "text": "x", "thread_ts": THREAD }),
                ),
                (
                    "thread_not_found",
                    json!({ "channel": BASIL, "text": "x", "thread_ts": THREAD }),
                ),
            ],
        )
        .await;
    slack
        .ok(
            "chat.postMessage",
            json!({ "channel": GENERAL, "blocks": dividers(50) }),
        )
        .await;

    slack
        .ok("conversations.archive", json!({ "channel": "deliveries" }))
        .await;
    let outsider = json!({ "channel": "deliveries", "text": "x" });
    slack
        .refuses("chat.postMessage", [("is_archived", outsider)])
        .await;
}

#[tokio::test]
async fn an_update_writes_blocks_only_if_they_are_sent() {
    let slack = Slack::start().await;
    let edit = json!({ "channel": GENERAL, "ts": REMINDER, "text": "Thursday" });
    assert_eq!(
        slack.ok("chat.update", edit.clone()).await["text"],
        "Thursday"
    );
    assert_eq!(slack.changes().await, ["~messages message_text"]);

    let blocks = json!([{ "type": "markdown", "text": "Friday" }]);
    let with_blocks = json!({ "channel": GENERAL, "ts": REMINDER, "blocks": blocks });
    assert_eq!(slack.ok("chat.update", with_blocks).await["text"], "Friday");
    assert_eq!(
        slack.ok("chat.update", edit).await["message"]["blocks"],
        blocks
    );
    assert_eq!(slack.changes().await, ["~messages blocks message_text"]);

    slack
        .refuses(
            "chat.update",
            [
                (
                    "cant_update_message",
                    json!({ "channel": GENERAL, "ts": WELCOME, "text": "x" }),
                ),
                (
                    "message_not_found",
                    json!({ "channel": "random", "ts": REMINDER, "text": "x" }),
                ),
                ("no_text", json!({ "channel": GENERAL, "ts": REMINDER })),
                (
                    "invalid_arguments",
                    json!({ "channel": GENERAL, "text": "x" }),
                ),
                (
                    "is_archived",
                    json!({ "channel": FESTIVAL, "ts": REMINDER, "text": "x" }),
                ),
            ],
        )
        .await;
}

#[tokio::test]
async fn deleting_removes_the_row_and_its_reactions() {
    let slack = Slack::start().await;
    slack
        .refuses(
            "chat.delete",
            [
                (
                    "cant_delete_message",
                    json!({ "channel": GENERAL, "ts": WELCOME }),
                ),
                (
                    "message_not_found",
                    json!({ "channel": GENERAL, "ts": "1.000000" }),
                ),
            ],
        )
        .await;
    slack.react(GENERAL, REMINDER, "eyes").await;
    // As a JSON number, the ts loses its last zeros.
    let ts: f64 = REMINDER.parse().unwrap();
    slack
        .ok("chat.delete", json!({ "channel": GENERAL, "ts": ts }))
        .await;
    assert_eq!(slack.changes().await, ["-messages"]);
}

#[tokio::test]
async fn any_well_formed_emoji_is_a_reaction() {
    let slack = Slack::start().await;
    for name in [":TADA:", "+1", "our_own-loaf", "wave::skin-tone-3"] {
        slack.react(GENERAL, WELCOME, name).await;
    }
    assert_eq!(slack.changes().await, ["+message_reactions"; 4]);
    let on = |name: &str| json!({ "channel": GENERAL, "timestamp": WELCOME, "name": name });
    let reactions = &slack.ok("reactions.get", on("")).await["message"]["reactions"];
    assert_eq!(
        pluck(reactions, "name"),
        ["tada", "+1", "our_own-loaf", "wave::skin-tone-3"]
    );
    assert_has(
        &reactions[0],
        json!({ "count": 3, "users": [HAZEL, FERRET, AGENT] }),
    );

    slack
        .refuses(
            "reactions.add",
            [
                ("already_reacted", on("tada")),
                ("invalid_name", on("two words")),
                ("invalid_name", on("::")),
                ("invalid_name", on("wave::skin-tone-9")),
                (
                    "no_item_specified",
                    json!({ "channel": GENERAL, "name": "x" }),
                ),
                (
                    "message_not_found",
                    json!({ "channel": "random", "timestamp": WELCOME, "name": "x" }),
                ),
                (
                    "not_in_channel",
                    json!({ "channel": "deliveries", "timestamp": WELCOME, "name": "x" }),
                ),
                (
                    "is_archived",
                    json!({ "channel": FESTIVAL, "timestamp": WELCOME, "name": "x" }),
                ),
            ],
        )
        .await;

    slack.ok("reactions.remove", on(":tada:")).await;
    slack
        .refuses("reactions.remove", [("no_reaction", on("tada"))])
        .await;
    assert_eq!(slack.changes().await, ["+message_reactions"; 3]);
}
