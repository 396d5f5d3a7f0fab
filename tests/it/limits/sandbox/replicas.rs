//! The four services, on templates with hundreds of times the rows of the built-in ones.

use chrono::{Days, NaiveDate};
use serde_json::{Value, json};

use super::*;

const NONE: Value = Value::Null;

async fn seeded(sandbox: &Sandbox, service: &str, seed: Value) -> Environment {
    let path = format!("seeds/{service}/large.json");
    sandbox
        .import_files(&[(&path, seed.to_string())])
        .await
        .success();
    sandbox.environment("large").await
}

fn rows(count: usize, row: impl Fn(usize) -> Value) -> Value {
    (1..=count).map(row).collect()
}

fn joined(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    Vec::from_iter((1..=count).map(item)).join(separator)
}

/// Checks the length of the list at a pointer in each reply.
async fn assert_lengths(env: &Environment, lists: &[(&str, &str, usize)]) {
    for &(path, pointer, length) in lists {
        let reply = env.get(path).fetch().await.assert_status(200).json();
        let list = reply.pointer(pointer).and_then(Value::as_array);
        assert_eq!(list.map(Vec::len), Some(length), "{path}");
    }
}

#[tokio::test]
async fn slack() {
    let (sandbox, _cap) = start().await;
    let message = |n| json!({"message_id": format!("{n}.000000"), "channel_id": "C1", "message_text": format!("Batch {n} is out of the oven")});
    let seed = json!({
        "users": rows(1002, |n| json!({"user_id": format!("U{n}")})),
        "channels": [{"channel_id": "C1", "channel_name": "general"}],
        "channel_members": [{"channel_id": "C1", "user_id": "U1"}],
        "messages": rows(10_000, message),
    });
    let env = seeded(&sandbox, "slack", seed).await;
    let others = |count| joined(count, ",", |n| format!("U{}", n + 1));
    let blocks =
        |count| json!({"channel": "C1", "blocks": vec![json!({"type": "divider"}); count]});
    ladder(&sandbox, &env.path, 1 << 20)
        .climb(&[
            (1 << 20, "1048576 bytes", &|size| {
                ask("POST /auth.test", json!({})).padded_to(size)
            }),
            (50, "at most 50 blocks", &|count| {
                ask("POST /chat.postMessage", blocks(count))
            }),
            (1000, "at most 1000 users", &|count| {
                ask(
                    "POST /conversations.invite",
                    json!({"channel": "C1", "users": others(count)}),
                )
            }),
            (8, "at most 8 users", &|count| {
                ask("POST /conversations.open", json!({"users": others(count)}))
            }),
            (80, "at most 80 characters", &|size| {
                ask(
                    "POST /conversations.create",
                    json!({"name": "x".repeat(size)}),
                )
            }),
            (64, "at most 64 terms", &|count| {
                ask(
                    "POST /search.messages",
                    json!({"query": "zebra ".repeat(count)}),
                )
            }),
        ])
        .await;
    assert_lengths(
        &env,
        &[
            (
                "/conversations.history?channel=C1&limit=10000",
                "/messages",
                1000,
            ),
            (
                "/search.messages?query=OVEN&count=1000",
                "/messages/matches",
                100,
            ),
            ("/search.messages?query=7777", "/messages/matches", 1),
        ],
    )
    .await;

    say(&env, &"x".repeat(1_000_000)).await;
    let cut = env
        .tool("conversations_history", json!({"channel": "C1"}))
        .await
        .unwrap();
    assert!(cut[200_000..].starts_with("\n[cut: "));
}

#[tokio::test]
async fn r#box() {
    let (sandbox, _cap) = start().await;
    let seed = json!({
        "box_folders": rows(1000, |n| json!({"id": n, "parent_id": n - 1, "name": "deeper"})),
        "box_files": rows(5000, |n| json!({"id": n, "parent_id": "0", "name": format!("Recipe {n}.txt")})),
        "box_hubs": [{"id": "1"}],
    });
    let env = seeded(&sandbox, "box", seed).await;
    let add = |n: usize| json!({"action": "add", "item": {"type": "file", "id": n}});
    ladder(&sandbox, &env.path, 16 << 20)
        .climb(&[
            (16 << 20, "16777216 bytes", &|size| {
                upload("large").padded_to(size)
            }),
            (1 << 20, "1048576 bytes", &|size| {
                ask("PUT /2.0/files/1", json!({})).padded_to(size)
            }),
            (255, "at most 255 characters", &|size| {
                upload(&"x".repeat(size))
            }),
            (1000, "at most 1000 operations", &|count| {
                ask(
                    "POST /2.0/hubs/1/manage_items",
                    json!({"operations": rows(count, add)}),
                )
            }),
        ])
        .await;
    assert_lengths(
        &env,
        &[
            ("/2.0/folders/0/items?limit=10000", "/entries", 1000),
            ("/2.0/search?query=recipe&limit=2000", "/entries", 200),
            ("/2.0/search?query=4444", "/entries", 1),
            ("/2.0/folders/1000", "/path_collection/entries", 100),
        ],
    )
    .await;
}

#[tokio::test]
async fn calendar() {
    let (sandbox, _cap) = start().await;
    let env = sandbox.environment("calendar_base").await;
    let day = |n: usize| NaiveDate::from_ymd_opt(2019, 1, 1).unwrap() + Days::new(n as u64);
    let events = "/calendars/primary/events";
    let event = |id: &str, field: &str, value: Value| {
        let mut event = json!({"id": id, "start": {"date": day(0)}, "end": {"date": day(1)}});
        event[field] = value;
        ask(&format!("POST {events}"), event)
    };
    let get = |rest: String| ask(&format!("GET {events}{rest}"), NONE);
    let batch = |path: &str, count| {
        let part = format!("--cut\r\n\r\nGET /calendar/v3{path}\r\n");
        let empty = ask("POST /batch/calendar/v3", NONE);
        empty.of_type(
            "multipart/mixed; boundary=cut",
            part.repeat(count),
            "--cut--",
        )
    };
    let free_busy = |count| {
        let items = rows(count, |_| json!({"id": "primary"}));
        ask(
            "POST /freeBusy",
            json!({"timeMin": day(0), "timeMax": day(1), "items": items}),
        )
    };
    let dates = |count| joined(count, ",", |n| day(n).format("%Y%m%d").to_string());
    let guest = |n| json!({"email": format!("{n}@example.com")});

    let ladder = ladder(&sandbox, &env.path, 4 << 20);
    for (id, field, value) in [
        ("daily", "recurrence", json!(["RRULE:FREQ=DAILY"])),
        ("wordy", "description", json!("x".repeat(1_000_000))),
    ] {
        assert_eq!(ladder.refusal(event(id, field, value)).await, None);
    }
    let named = |kind: &str, count: usize| format!("{kind}{count}");
    ladder
        .climb(&[
            (4 << 20, "4194304 bytes", &|size| {
                free_busy(1).padded_to(size)
            }),
            (249, "250000 JSON values", &|thousands| {
                event(
                    &named("values", thousands),
                    "x",
                    json!(vec![0; thousands * 1000]),
                )
            }),
            (4, "at most 4 rules", &|count| {
                event(
                    &named("rules", count),
                    "recurrence",
                    json!(vec!["RRULE:FREQ=YEARLY"; count]),
                )
            }),
            (1000, "1000 dates", &|count| {
                event(
                    &named("dates", count),
                    "recurrence",
                    json!([format!("RDATE:{}", dates(count))]),
                )
            }),
            (1000, "at most 1000", &|count| {
                event(&named("guests", count), "attendees", rows(count, guest))
            }),
            (22, "too many events", &|thousands| {
                get(format!(
                    "/daily/instances?timeMax={}",
                    day(thousands * 1000)
                ))
            }),
            (1000, "1 to 1000 parts", &|count| {
                batch("/calendars/primary", count)
            }),
            (33, "33554432 bytes", &|count| {
                batch(&format!("{events}/wordy"), count)
            }),
            (50, "at most 50 calendars", &free_busy),
            (256, "at most 256 bytes", &|size| {
                get(format!("?q={}", "z".repeat(size)))
            }),
            (1024, "at most 1024 bytes", &|size| {
                ask(
                    &format!("POST {events}/quickAdd?text={}", "z".repeat(size)),
                    NONE,
                )
            }),
        ])
        .await;
    let instances = format!("{events}/daily/instances?maxResults=25000");
    assert_lengths(
        &env,
        &[
            (&instances, "/items", 730),
            (&format!("{instances}&timeMax=2030-01-01"), "/items", 2500),
        ],
    )
    .await;
}

#[tokio::test]
async fn linear() {
    let (sandbox, _cap) = start().await;
    let issue = |n| json!({"id": format!("i{n}"), "identifier": format!("OLD-{n}"), "teamId": "t", "title": format!("Oven {n} is cold")});
    let seed = json!({"users": [{"id": "u"}], "teams": [{"id": "t", "key": "ENG"}], "issues": rows(5000, issue)});
    let env = seeded(&sandbox, "linear", seed).await;
    let query = |text: String| ask("POST /graphql", json!({"query": text}));
    let filtered = |filter: Value| {
        let text = "query($filter: IssueFilter) { issues(filter: $filter) { nodes { id } } }";
        ask(
            "POST /graphql",
            json!({"query": text, "variables": {"filter": filter}}),
        )
    };
    let aliases = |count| joined(count, " ", |n| format!("a{n}:id"));
    let parents = |count| format!("{}id{}", "parent{".repeat(count), "}".repeat(count));
    let new_issues = |count| r#"{teamId: "ENG", title: "New"}"#.repeat(count);
    ladder(&sandbox, &env.path, 1 << 20)
        .climb(&[
            (1 << 20, "1048576 bytes", &|size| {
                query("{viewer{id}}".into()).padded_to(size)
            }),
            (256 << 10, "262144 bytes", &|size| {
                query(format!("{{viewer{{id}}}}#{}", "x".repeat(size - 13)))
            }),
            (19, "20000 tokens", &|thousands| {
                query(format!("{{viewer{{id}}}}{}", ",".repeat(thousands * 1000)))
            }),
            (40, "40 levels", &|depth| {
                filtered((0..depth.min(100)).fold(json!({}), |inner, _| json!({"parent": inner})))
            }),
            (2000, "2000 fields", &|count| {
                query(format!("{{viewer{{{}}}}}", aliases(count - 1)))
            }),
            (20, "20 levels", &|depth| {
                query(format!(r#"{{issue(id: "i1"){{{}}}}}"#, parents(depth - 2)))
            }),
            (19, "20000 values", &|thousands| {
                filtered(json!({"id": {"in": vec!["x"; thousands * 1000]}}))
            }),
            (128, "128 characters", &|size| {
                query(format!("{{{}: viewer{{id}}}}", "x".repeat(size)))
            }),
            (1000, "from 0 to 1000", &|count| {
                query(format!("{{issues(first: {count}){{nodes{{id}}}}}}"))
            }),
            (50, "at most 50 issues", &|count| {
                query(format!(
                    "mutation {{issueBatchCreate(input: {{issues: [{}]}}){{success}}}}",
                    new_issues(count)
                ))
            }),
            (32, "at most 32 words", &|count| {
                query(format!(
                    r#"{{searchIssues(term: "{}"){{totalCount}}}}"#,
                    "zebra ".repeat(count)
                ))
            }),
            (2, "too complex", &|forties| {
                query(format!(
                    "{{issues(first: 1000){{nodes{{{}}}}}}}",
                    aliases(forties * 40)
                ))
            }),
        ])
        .await;
    let search = json!({"query": r#"{searchIssues(term: "OVEN 444"){totalCount}}"#});
    let found = env.post("/graphql").json(&search).fetch().await.json();
    assert_eq!(found["data"]["searchIssues"]["totalCount"], 14.0);
}
