//! Single events, and when people are free.

use super::*;

const EVENTS: &str = "/calendars/primary/events";

#[tokio::test]
async fn an_event_keeps_its_times_as_sent() {
    let (_sandbox, env) = start().await;
    let times = json!({
        "start": {"dateTime": "2018-06-23T19:30:00", "timeZone": "Europe/Kyiv"},
        "end": {"dateTime": "2018-06-23T21:00:00+03:00"},
    });
    let guests = json!({"attendees": [{"email": "otter@example.com", "optional": true}]});
    let event = ok(&env, &format!("POST {EVENTS}"), with(times.clone(), guests)).await;
    assert_eq!(event["attendees"][0]["responseStatus"], "needsAction");
    let diff = env.diff().await;
    let row = diff.inserts("calendar_events")[0];
    assert_eq!(
        [&row["start"], &row["end"]],
        [&times["start"], &times["end"]]
    );
    assert_eq!(
        ["status", "transparency", "calendar_id", "start_datetime"].map(|column| &row[column]),
        [
            "confirmed",
            "opaque",
            "agent@example.com",
            "2018-06-23T16:30:00"
        ]
    );
    assert!(diff.inserts("calendar_event_attendees")[0]["id"].is_i64());
}

#[tokio::test]
async fn an_edit_touches_only_what_it_changes() {
    let (_sandbox, mut env) = start().await;
    let path = format!("{EVENTS}/evt_budget");
    let event = get(&env, &path).await;
    let put = env
        .put(&path)
        .header("If-Match", event["etag"].as_str().unwrap());
    put.json(&with(event, json!({"location": "Pier"})))
        .fetch()
        .await
        .assert_status(200);
    assert_eq!(
        env.diff().await.changed_columns("calendar_events"),
        ["etag", "location", "sequence", "updated_at"]
    );

    let updated = ok(
        &env,
        &format!("PUT {path}"),
        between("2018-07-01T09:00", "2018-07-01T10:00"),
    )
    .await;
    assert_eq!(
        [&updated["location"], &updated["attendees"][0]["email"]],
        ["Pier", "otter@example.com"]
    );
    assert_eq!(updated["sequence"], 2);
    let patch = json!({"location": null, "attendees": [{"email": "heron@example.com"}]});
    let patched = ok(&env, &format!("PATCH {path}"), patch).await;
    assert!(patched["location"].is_null());
    assert_eq!(each(&patched["attendees"], "/email"), ["heron@example.com"]);
    env.get(&path)
        .header("If-None-Match", patched["etag"].as_str().unwrap())
        .fetch()
        .await
        .assert_status(304);

    env.restart_run().await;
    ok(
        &env,
        &format!("POST {path}/move?destination=cal_lighthouse"),
        NONE,
    )
    .await;
    assert_eq!(
        env.diff().await.changed_columns("calendar_events"),
        ["calendar_id", "etag", "updated_at"]
    );
    env.restart_run().await;
    ok(&env, &format!("DELETE {EVENTS}/evt_foghorn"), NONE).await;
    assert_eq!(
        env.diff().await.changed_columns("calendar_events"),
        ["etag", "status", "updated_at"]
    );
    refused(
        &env,
        &format!("DELETE {EVENTS}/evt_foghorn"),
        NONE,
        "404 notFound",
    )
    .await;
}

#[tokio::test]
async fn a_list_starts_at_the_fixed_present_and_is_filtered() {
    let (_sandbox, env) = start().await;
    let first = get(&env, &format!("{EVENTS}?maxResults=1")).await;
    ok(&env, &format!("DELETE {EVENTS}/evt_budget"), NONE).await;
    let rest = format!("pageToken={}", first["nextPageToken"].as_str().unwrap());
    for (query, wanted) in [
        ("", "evt_foghorn evt_picnic"),
        (&rest, "evt_foghorn evt_picnic"),
        (
            "showDeleted=true&orderBy=updated",
            "evt_foghorn evt_picnic evt_budget",
        ),
        (
            "timeMin=2018-01-01T00:00:00Z&timeMax=2018-06-19T14:00:00-07:00",
            "evt_past",
        ),
        ("timeMin=2018-06-20T00:00:00+02:00", "evt_picnic"),
        ("q=EARPLUGS", "evt_foghorn"),
        ("q=otter&showDeleted=true", "evt_budget"),
        ("iCalUID=picnic@example.com", "evt_picnic"),
        (
            "updatedMin=2019-01-01T00:00:00Z&showDeleted=true",
            "evt_budget",
        ),
        ("syncToken=sync_0", "evt_budget"),
    ] {
        assert_eq!(
            each(
                &get(&env, &format!("{EVENTS}?{query}")).await["items"],
                "/id"
            )
            .join(" "),
            wanted,
            "{query}"
        );
    }
}

#[tokio::test]
async fn importing_twice_updates() {
    let (_sandbox, env) = start().await;
    for summary in ["Old", "New"] {
        let event = with(
            between("2018-07-01T09:00", "2018-07-01T10:00"),
            json!({"iCalUID": "a@b", "summary": summary}),
        );
        ok(&env, &format!("POST {EVENTS}/import"), event).await;
    }
    let diff = env.diff().await;
    let rows = diff.inserts("calendar_events");
    assert_eq!(
        (rows.len(), &rows[0]["summary"], &rows[0]["ical_uid"]),
        (1, &json!("New"), &json!("a@b"))
    );
}

async fn quick_add(env: &Environment, text: &str) -> Value {
    let text: String = url::form_urlencoded::byte_serialize(text.as_bytes()).collect();
    ok(env, &format!("POST {EVENTS}/quickAdd?text={text}"), NONE).await
}

#[tokio::test]
async fn quick_add_reads_dates_times_and_lengths() {
    let (_sandbox, env) = start().await;
    for (text, start, end) in [
        (
            "Check on June 26, 2018 at 8:00pm for 45 minutes.",
            "06-26T20:00",
            "06-26T20:45",
        ),
        (
            "Send a letter Sep 10, 2018 9am",
            "09-10T09:00",
            "09-10T10:00",
        ),
        ("Tea for 2 tomorrow at 3pm", "06-18T15:00", "06-18T16:00"),
        (
            "Room 12 review on the 4th of July from 11-1pm",
            "07-04T11:00",
            "07-04T13:00",
        ),
        (
            "Midnight Feast next Sunday at noon for 1.5 hours",
            "06-24T12:00",
            "06-24T13:30",
        ),
        (
            "Watch 2018-06-30 23:30 for 1 hour 15 min",
            "06-30T23:30",
            "07-01T00:45",
        ),
        (
            "Market on 7/14 at 4 for half an hour",
            "07-14T16:00",
            "07-14T16:30",
        ),
        (
            "Café ☕ Friday 9:15 a.m. to 10 a.m.",
            "06-22T09:15",
            "06-22T10:00",
        ),
        ("Inspection in 2 weeks", "07-01T09:00", "07-01T10:00"),
        ("Sometime", "06-17T00:00", "06-17T01:00"),
    ] {
        let event = quick_add(&env, text).await;
        let moment = |time| json!({"dateTime": format!("2018-{time}:00-07:00"), "timeZone": "America/Los_Angeles"});
        assert_eq!(
            [&event["summary"], &event["start"], &event["end"]],
            [&json!(text), &moment(start), &moment(end)]
        );
    }
}

#[tokio::test]
async fn quick_add_makes_an_event_of_any_sentence() {
    use rand::{RngExt, SeedableRng};
    let (_sandbox, env) = start().await;
    let words: Vec<_> = "at for from to - : / , 0 2 12 31 99 9999 0000 am pm feb may é days hours in weeks next monday noon".split(' ').collect();
    let mut random = rand::rngs::StdRng::seed_from_u64(7);
    for _ in 0..200 {
        let text: String = (0..8)
            .flat_map(|_| {
                [
                    words[random.random_range(0..words.len())],
                    if random.random_bool(0.7) { " " } else { "" },
                ]
            })
            .collect();
        assert_eq!(quick_add(&env, &text).await["summary"], text);
    }
}

#[tokio::test]
async fn free_busy_joins_opaque_events_at_their_true_instants() {
    let (_sandbox, env) = start().await;
    ok(
        &env,
        &format!("POST {EVENTS}"),
        between("2018-06-19T14:30", "2018-06-19T16:00"),
    )
    .await;
    let items = [
        "primary",
        "heron@example.com",
        "badger@example.com",
        "cal_lighthouse",
    ]
    .map(|id| json!({"id": id}));
    let query = json!({"timeMin": "2018-06-19T00:00:00Z", "timeMax": "2018-06-25T15:10:00Z", "items": items});
    let reply = ok(&env, "POST /freeBusy", query.clone()).await;
    let busy = |start, end| json!({"start": format!("2018-06-{start}:00Z"), "end": format!("2018-06-{end}:00Z")});
    let calendars = &reply["calendars"];
    assert_eq!(
        calendars["primary"]["busy"],
        json!([busy("19T21:00", "19T23:00")])
    );
    // The seed's derived columns say 20:00, which is the time in Berlin.
    assert_eq!(
        calendars["heron@example.com"]["busy"],
        json!([busy("19T18:00", "19T19:00")])
    );
    assert_eq!(
        calendars["badger@example.com"]["errors"][0]["reason"],
        "notFound"
    );
    assert_eq!(
        calendars["cal_lighthouse"]["busy"][2],
        busy("25T15:00", "25T15:10")
    );
    let local = ok(
        &env,
        "POST /freeBusy",
        with(query, json!({"timeZone": "Europe/Berlin"})),
    )
    .await;
    assert_eq!(
        local["calendars"]["heron@example.com"]["busy"][0]["start"],
        "2018-06-19T20:00:00+02:00"
    );
}
