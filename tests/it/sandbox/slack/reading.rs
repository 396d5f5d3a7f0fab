//! History, search and users.

use serde_json::json;

use super::*;

#[tokio::test]
async fn history_is_ordered_and_filtered_by_ts() {
    let slack = Slack::start().await;
    let posted = slack.post(GENERAL, "Latest").await;
    for (arguments, expected) in [
        (json!({}), vec![&*posted, AIRLOCK, REMINDER, WELCOME]),
        (
            json!({ "oldest": "0", "latest": "" }),
            vec![&*posted, AIRLOCK, REMINDER, WELCOME],
        ),
        (json!({ "oldest": REMINDER }), vec![&*posted, AIRLOCK]),
        (
            json!({ "oldest": WELCOME, "latest": AIRLOCK }),
            vec![REMINDER],
        ),
        (
            json!({ "oldest": WELCOME, "latest": AIRLOCK, "inclusive": 1 }),
            vec![AIRLOCK, REMINDER, WELCOME],
        ),
        (json!({ "latest": 1_767_258_001 }), vec![WELCOME]),
    ] {
        let mut arguments = arguments;
        arguments["channel"] = GENERAL.into();
        let found = slack
            .all("conversations.history", arguments.clone(), "messages", "ts")
            .await;
        assert_eq!(found, expected, "{arguments}");
    }
    slack
        .refuses(
            "conversations.history",
            [
                ("not_in_channel", json!({ "channel": "deliveries" })),
                (
                    "invalid_ts_oldest",
                    json!({ "channel": GENERAL, "oldest": "noon" }),
                ),
                (
                    "invalid_ts_latest",
                    json!({ "channel": GENERAL, "latest": "9".repeat(30) }),
                ),
            ],
        )
        .await;
}

#[tokio::test]
async fn a_post_between_pages_repeats_nothing() {
    let slack = Slack::start().await;
    let first = slack
        .ok(
            "conversations.history",
            json!({ "channel": GENERAL, "limit": 1 }),
        )
        .await;
    assert_eq!(first["has_more"], true);
    slack.post(GENERAL, "Meanwhile").await;
    let rest = json!({ "channel": GENERAL, "cursor": first["response_metadata"]["next_cursor"] });
    let rest = slack.ok("conversations.history", rest).await;
    assert_eq!(pluck(&rest["messages"], "ts"), [REMINDER, WELCOME]);
    assert_eq!(rest["has_more"], false);
}

#[tokio::test]
async fn a_new_reply_follows_its_seeded_root() {
    let slack = Slack::start().await;
    let reply = json!({ "channel": "ovens", "text": "Ordered.", "thread_ts": THREAD });
    let reply = slack.ok("chat.postMessage", reply).await["ts"].take();
    for ts in [THREAD, THREAD_REPLY] {
        let thread = json!({ "channel": "ovens", "ts": ts });
        let thread = slack
            .all("conversations.replies", thread, "messages", "ts")
            .await;
        assert_eq!(
            json!(thread),
            json!([THREAD, THREAD_REPLY, "1767409200.000100", reply])
        );
    }
    let history = slack
        .ok("conversations.history", json!({ "channel": "ovens" }))
        .await;
    let messages = history["messages"].as_array().unwrap();
    assert_has(
        &messages[0],
        json!({ "type": "message", "user": AGENT, "thread_ts": THREAD }),
    );
    assert_has(
        messages.last().unwrap(),
        json!({ "ts": THREAD, "reply_count": 3, "latest_reply": reply }),
    );
    slack
        .refuses(
            "conversations.replies",
            [
                (
                    "thread_not_found",
                    json!({ "channel": GENERAL, "ts": THREAD }),
                ),
                (
                    "not_in_channel",
                    json!({ "channel": "deliveries", "ts": THREAD }),
                ),
            ],
        )
        .await;
}

#[tokio::test]
async fn search_understands_words_phrases_and_modifiers() {
    let slack = Slack::start().await;
    for (query, total) in [
        ("THERMO", 2),
        ("thermostat part", 1),
        ("\"part number\"", 1),
        ("\"number part\"", 0),
        ("boot OR airlock OR cardamom", 3),
        ("thermostat -cold", 1),
        ("sourdough in:#random", 1),
        ("sourdough in:<#C03OVENS001|ovens>", 1),
        ("in:@olive.otter", 1),
        ("from:@basil.badger", 3),
        ("from:<@U03BADGER01> oven", 2),
        ("from:me", 2),
        ("from:nobody", 0),
        ("before:2026-01-02", 3),
        ("after:2026-01-04", 1),
        ("on:2026-01-01 in:general", 3),
        ("SOUFFLÉS", 1),
        // These are only in conversations that the actor is not in.
        ("rover OR budget", 0),
    ] {
        let found = slack.ok("search.messages", json!({ "query": query })).await;
        assert_eq!(found["messages"]["total"], total, "{query}");
    }
    slack
        .refuses(
            "search.messages",
            [
                ("no_query", json!({ "query": " " })),
                ("invalid_arguments", json!({ "query": "before:soon" })),
                ("invalid_arguments", json!({ "query": "a ".repeat(65) })),
                (
                    "invalid_arguments",
                    json!({ "query": "a", "sort": "colour" }),
                ),
            ],
        )
        .await;
}

#[tokio::test]
async fn search_sorts_and_pages() {
    let slack = Slack::start().await;
    let best = slack.post(GENERAL, "rye rye rye").await;
    let newest = slack.post("random", "rye").await;
    let search = async |arguments| slack.ok("search.all", arguments).await;
    let by_score = search(json!({ "query": "rye", "count": 500 })).await;
    assert_eq!(
        pluck(&by_score["messages"]["matches"], "ts"),
        [&*best, &newest]
    );
    assert_eq!(by_score["messages"]["paging"]["count"], 100);
    assert_has(&by_score["files"], json!({ "total": 0, "matches": [] }));

    let second =
        search(json!({ "query": "rye", "sort": "timestamp", "count": 1, "page": 2 })).await;
    let found = &second["messages"];
    assert_eq!(
        found["paging"],
        json!({ "count": 1, "total": 2, "page": 2, "pages": 2 })
    );
    assert_has(
        &found["pagination"],
        json!({ "first": 2, "last": 2, "page_count": 2 }),
    );
    assert_has(
        &found["matches"][0],
        json!({ "ts": best, "user": AGENT, "username": "agent" }),
    );
    assert_has(
        &found["matches"][0]["channel"],
        json!({ "id": GENERAL, "name": "general" }),
    );
    let beyond = search(json!({ "query": "rye", "page": u64::MAX })).await;
    assert_eq!(beyond["messages"]["matches"], json!([]));
}

#[tokio::test]
async fn users_have_roles_zones_and_profiles() {
    let slack = Slack::start().await;
    assert_has(
        &slack.ok("auth.test", json!({})).await,
        json!({ "user_id": AGENT, "team_id": "T01MOONBASE" }),
    );
    assert_eq!(
        slack
            .all("users.list", json!({}), "members", "id")
            .await
            .len(),
        7
    );
    for (user, expected) in [
        (
            AGENT,
            json!({ "is_bot": true, "is_admin": false, "deleted": false }),
        ),
        (
            OLIVE,
            json!({ "name": "olive.otter", "is_admin": true, "is_owner": true }),
        ),
        (
            BASIL,
            json!({ "real_name": "Basil Badger", "is_admin": true, "is_owner": false }),
        ),
        (
            HAZEL,
            json!({ "tz": "Asia/Tokyo", "tz_offset": 9 * 3600, "is_bot": false }),
        ),
        ("U07MOLE0001", json!({ "deleted": true })),
    ] {
        assert_has(&slack.user(user).await, expected);
    }
    assert_eq!(
        slack.user(HAZEL).await["profile"]["email"],
        "hazel.heron@moonbase.example"
    );
    slack
        .refuses("users.info", [("user_not_found", json!({ "user": "U0" }))])
        .await;
}
