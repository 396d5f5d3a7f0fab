//! Channels and their members.

use serde_json::json;

use super::*;

fn assert_id(id: &str, first: char) {
    assert!(id.len() == 11 && id.starts_with(first), "{id}");
    assert!(
        id.chars()
            .all(|it| it.is_ascii_uppercase() || it.is_ascii_digit()),
        "{id}"
    );
}

#[tokio::test]
async fn creating_adds_the_channel_and_its_maker() {
    let slack = Slack::start().await;
    assert_id(&slack.create("rye_club-2").await, 'C');
    assert_eq!(slack.changes().await, ["+channel_members", "+channels"]);
    let expected = json!({ "channel_name": "rye_club-2", "team_id": "T01MOONBASE", "is_private": false, "is_dm": false, "is_gc": false, "is_archived": false });
    assert_has(&slack.added("channels").await[0], expected);
    assert_eq!(slack.added("channel_members").await[0]["user_id"], AGENT);

    for method in ["conversations.create", "conversations.rename"] {
        let named = |name: &str| json!({ "channel": "ovens", "name": name });
        slack
            .refuses(
                method,
                [
                    ("name_taken", named("random")),
                    ("name_taken", named("eclipse-festival")),
                    ("invalid_name_specials", named("Upper")),
                    ("invalid_name_specials", named("two words")),
                    ("invalid_name_maxlength", named(&"x".repeat(81))),
                    ("invalid_name_required", named("")),
                    ("invalid_arguments", json!({ "channel": "ovens" })),
                ],
            )
            .await;
    }
    slack.create(&"x".repeat(80)).await;
}

#[tokio::test]
async fn edits_write_one_column_each_and_most_need_no_membership() {
    let slack = Slack::start().await;
    slack
        .ok(
            "conversations.setTopic",
            json!({ "channel": "ovens", "topic": "" }),
        )
        .await;
    slack
        .ok(
            "conversations.rename",
            json!({ "channel": "deliveries", "name": "rovers" }),
        )
        .await;
    slack
        .ok("conversations.archive", json!({ "channel": "board" }))
        .await;
    slack
        .ok("conversations.unarchive", json!({ "channel": FESTIVAL }))
        .await;
    slack
        .ok(
            "conversations.kick",
            json!({ "channel": "rovers", "user": HAZEL }),
        )
        .await;
    let expected = [
        "-channel_members",
        "~channels channel_name",
        "~channels is_archived",
        "~channels is_archived",
        "~channels topic_text",
    ];
    assert_eq!(slack.changes().await, expected);
}

#[tokio::test]
async fn faulty_edits_are_refused() {
    let slack = Slack::start().await;
    let unsupported = "method_not_supported_for_channel_type";
    for (method, channel, error) in [
        ("setTopic", "deliveries", "not_in_channel"),
        ("setTopic", FESTIVAL, "is_archived"),
        ("rename", GENERAL, "not_authorized"),
        ("rename", FESTIVAL, "is_archived"),
        ("rename", DIRECT, unsupported),
        ("archive", GENERAL, "cant_archive_general"),
        ("archive", FESTIVAL, "already_archived"),
        ("unarchive", "ovens", "not_archived"),
        ("join", FESTIVAL, "is_archived"),
        ("join", "board", "channel_not_found"),
        ("leave", GENERAL, "cant_leave_general"),
        ("leave", "deliveries", "not_in_channel"),
        ("kick", GENERAL, "cant_kick_from_general"),
        ("kick", "random", "not_in_channel"),
        ("invite", "deliveries", "not_in_channel"),
        ("invite", FESTIVAL, "is_archived"),
        ("invite", DIRECT, unsupported),
        ("info", "board", "channel_not_found"),
        ("members", "board", "channel_not_found"),
        ("archive", "nowhere", "channel_not_found"),
    ] {
        let arguments =
            json!({ "channel": channel, "topic": "x", "name": "x", "user": BASIL, "users": BASIL });
        slack
            .refuses(&format!("conversations.{method}"), [(error, arguments)])
            .await;
    }
    slack
        .refuses(
            "conversations.kick",
            [
                (
                    "cant_kick_self",
                    json!({ "channel": "ovens", "user": AGENT }),
                ),
                (
                    "user_not_found",
                    json!({ "channel": "ovens", "user": "U0" }),
                ),
            ],
        )
        .await;
}

#[tokio::test]
async fn joining_twice_only_warns_and_posts_no_notice() {
    let slack = Slack::start().await;
    let channel = json!({ "channel": "deliveries" });
    let first = slack.ok("conversations.join", channel.clone()).await;
    assert_has(
        &first["channel"],
        json!({ "is_member": true, "num_members": 3 }),
    );
    assert!(first["warning"].is_null());
    assert_eq!(
        slack.ok("conversations.join", channel).await["warning"],
        "already_in_channel"
    );
    slack
        .ok("conversations.leave", json!({ "channel": "random" }))
        .await;
    assert_eq!(
        slack.changes().await,
        ["+channel_members", "-channel_members"]
    );
}

#[tokio::test]
async fn an_invitation_is_all_or_nothing_unless_forced() {
    let slack = Slack::start().await;
    let with = |other: &str| json!({ "channel": "random", "users": format!("{BASIL},{other}") });
    slack
        .refuses(
            "conversations.invite",
            [
                ("already_in_channel", with(OLIVE)),
                ("cant_invite_self", with(AGENT)),
                ("user_not_found", with("U0")),
                ("no_user", json!({ "channel": "random" })),
                (
                    "already_in_channel",
                    json!({ "channel": "random", "users": OLIVE, "force": true }),
                ),
            ],
        )
        .await;
    let forced =
        json!({ "channel": "random", "users": [BASIL, "U0", FINCH, BASIL], "force": true });
    assert_eq!(
        pluck(
            &slack.ok("conversations.invite", forced).await["errors"],
            "user"
        ),
        ["U0"]
    );
    assert_eq!(slack.changes().await, ["+channel_members"; 2]);
}

#[tokio::test]
async fn opening_reuses_a_conversation_with_the_same_members() {
    let slack = Slack::start().await;
    assert_eq!(slack.open(OLIVE).await, DIRECT);
    assert_eq!(slack.open(&format!("{AGENT}, {OLIVE}")).await, DIRECT);
    let by_id = slack
        .ok("conversations.open", json!({ "channel": DIRECT }))
        .await;
    assert_has(&by_id["channel"], json!({ "is_im": true, "user": OLIVE }));
    slack
        .refuses(
            "conversations.open",
            [
                ("users_list_not_supplied", json!({})),
                ("user_not_found", json!({ "users": format!("{BASIL},U0") })),
                ("too_many_users", json!({ "users": "1,2,3,4,5,6,7,8,9" })),
                (
                    "channel_not_found",
                    json!({ "users": BASIL, "prevent_creation": true }),
                ),
            ],
        )
        .await;
    assert!(slack.changes().await.is_empty());

    for (users, first, members) in [
        (vec![BASIL], 'D', 2),
        (vec![AGENT], 'D', 1),
        (vec![BASIL, OLIVE], 'G', 3),
        (vec![BASIL, OLIVE, HAZEL], 'G', 4),
    ] {
        let id = slack.open(&users.join(",")).await;
        assert_id(&id, first);
        let reversed: Vec<_> = users.into_iter().rev().collect();
        assert_eq!(slack.open(&reversed.join(",")).await, id);
        let channels = slack.added("channels").await;
        let row = channels.iter().find(|row| row["channel_id"] == id).unwrap();
        assert_has(
            row,
            json!({ "is_private": true, "is_dm": first == 'D', "is_gc": first == 'G' }),
        );
        let added = slack.added("channel_members").await;
        assert_eq!(
            added.iter().filter(|row| row["channel_id"] == id).count(),
            members
        );
    }
}

#[tokio::test]
async fn lists_show_private_conversations_only_to_members() {
    let slack = Slack::start().await;
    let names = async |method, arguments| slack.all(method, arguments, "channels", "name").await;
    let (list, of_user) = ("conversations.list", "users.conversations");
    assert_eq!(
        names(list, json!({})).await,
        [
            "general",
            "random",
            "ovens",
            "deliveries",
            "eclipse-festival"
        ]
    );
    let open = json!({ "types": "public_channel,private_channel", "exclude_archived": true });
    assert_eq!(
        names(list, open).await,
        ["general", "random", "ovens", "deliveries", "secret-recipes"]
    );
    assert_eq!(names(list, json!({ "types": "im" })).await.len(), 1);
    assert!(names(list, json!({ "types": "mpim" })).await.is_empty());
    assert_eq!(
        names(of_user, json!({})).await,
        ["general", "random", "ovens", "eclipse-festival"]
    );
    let finch = json!({ "user": FINCH, "types": "public_channel,private_channel" });
    assert_eq!(names(of_user, finch).await, ["general", "ovens"]);

    let members = slack
        .ok("conversations.members", json!({ "channel": "deliveries" }))
        .await;
    assert_eq!(members["members"], json!([OLIVE, HAZEL]));
    let info = slack
        .ok("conversations.info", json!({ "channel": "#deliveries" }))
        .await;
    assert_has(
        &info["channel"],
        json!({ "id": "C04DELIVERY", "is_member": false, "is_channel": true }),
    );
    assert_eq!(info["channel"]["topic"]["value"], "Rover routes");

    slack
        .refuses(of_user, [("user_not_found", json!({ "user": "U0" }))])
        .await;
    slack
        .refuses(
            list,
            [
                ("invalid_types", json!({ "types": "all" })),
                ("invalid_cursor", json!({ "cursor": "?" })),
                ("invalid_arguments", json!({ "limit": -1 })),
                ("invalid_arguments", json!({ "exclude_archived": "maybe" })),
            ],
        )
        .await;
    assert!(slack.changes().await.is_empty());
}
