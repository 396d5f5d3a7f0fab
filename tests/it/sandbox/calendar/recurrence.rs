//! Series, their instances and their exceptions.

use super::*;

const CREW: &str = "/calendars/cal_lighthouse/events";

fn series(start: &str, lines: &str) -> Value {
    with(
        between(start, start),
        json!({"recurrence": lines.split(' ').collect::<Vec<_>>()}),
    )
}

async fn instances(env: &Environment, event: Value, query: &str) -> Value {
    let event = ok(env, &format!("POST {CREW}"), event).await;
    get(
        env,
        &format!("{CREW}/{}/instances?{query}", event["id"].as_str().unwrap()),
    )
    .await["items"]
        .take()
}

#[tokio::test]
async fn rules_are_expanded_in_the_events_zone() {
    let (_sandbox, env) = start().await;
    #[rustfmt::skip]
    let cases = [
        ("2018-11-03T09:00", "RRULE:FREQ=DAILY;COUNT=2", "2018-11-03T09:00:00-07:00 2018-11-04T09:00:00-08:00"),
        ("2018-03-10T02:30", "RRULE:FREQ=DAILY;COUNT=2", "2018-03-10T02:30:00-08:00 2018-03-11T03:30:00-07:00"),
        ("2018-06-22T18:00", "RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=FR;UNTIL=20180706", "2018-06-22T18:00:00-07:00 2018-07-06T18:00:00-07:00"),
        ("2018-06-22T18:00", "RRULE:FREQ=WEEKLY;UNTIL=20180630T005959Z", "2018-06-22T18:00:00-07:00"),
        ("2018-07-03T19:00", "RRULE:FREQ=MONTHLY;BYDAY=1TU;COUNT=2", "2018-07-03T19:00:00-07:00 2018-08-07T19:00:00-07:00"),
        ("2020-02-29T12:00", "RRULE:FREQ=YEARLY;COUNT=2", "2020-02-29T12:00:00-08:00 2024-02-29T12:00:00-08:00"),
        ("2018-07-01T09:00", "RRULE:FREQ=DAILY;COUNT=4 EXDATE;TZID=Europe/Berlin:20180701T180000 EXDATE:20180702T160000Z,20180703", "2018-07-04T09:00:00-07:00"),
        ("2018-07-01T09:00", "RDATE:20180709T100000", "2018-07-01T09:00:00-07:00 2018-07-09T10:00:00-07:00"),
    ];
    for (start, lines, wanted) in cases {
        assert_eq!(
            each(
                &instances(&env, series(start, lines), "").await,
                "/start/dateTime"
            )
            .join(" "),
            wanted,
            "{lines}"
        );
    }
    let days = json!({"start": {"date": "2018-10-28"}, "end": {"date": "2018-10-29"}, "recurrence": ["RRULE:FREQ=WEEKLY;COUNT=2"]});
    assert_eq!(
        each(&instances(&env, days, "").await, "/end/date"),
        ["2018-10-29", "2018-11-05"]
    );
}

#[tokio::test]
async fn editing_an_instance_adds_an_exception() {
    let (_sandbox, mut env) = start().await;
    ok(
        &env,
        &format!("PATCH {CREW}/evt_polish"),
        json!({"attendees": [{"email": "otter@example.com"}]}),
    )
    .await;
    env.restart_run().await;
    let [moved, skipped, alone] =
        ["0625", "0702", "0709"].map(|day| format!("evt_polish_2018{day}T150000Z"));
    assert_eq!(
        get(&env, &format!("{CREW}/{moved}")).await["recurringEventId"],
        "evt_polish"
    );
    refused(
        &env,
        &format!("GET {CREW}/evt_polish_20180626T150000Z"),
        NONE,
        "404 notFound",
    )
    .await;
    ok(
        &env,
        &format!("PATCH {CREW}/{moved}"),
        between("2018-06-26T10:00", "2018-06-26T11:00"),
    )
    .await;
    ok(&env, &format!("DELETE {CREW}/{skipped}"), NONE).await;
    let diff = env.diff().await;
    assert_eq!(
        (
            diff.0["inserts"].as_array().unwrap().len(),
            diff.updates("calendar_events").len()
        ),
        (2, 0)
    );
    let rows = diff.inserts("calendar_events");
    let row = rows.iter().find(|row| row["id"] == skipped).unwrap();
    assert_eq!(
        [&row["summary"], &row["status"], &row["start"]["dateTime"]],
        ["Lens polishing", "cancelled", "2018-07-02T08:00:00-07:00"]
    );
    assert!(row["recurrence"].is_null());

    ok(
        &env,
        &format!("PATCH {CREW}/{alone}"),
        json!({"attendees": []}),
    )
    .await;
    let window = "timeMin=2018-06-23T00:00:00Z&timeMax=2018-07-10T00:00:00Z";
    for path in [
        format!("{CREW}/evt_polish/instances?{window}"),
        format!("{CREW}?singleEvents=true&orderBy=startTime&{window}"),
    ] {
        let items = &get(&env, &path).await["items"];
        assert_eq!(each(items, "/id"), [&moved, &alone]);
        assert_eq!(each(items, "/attendees/0/email"), ["otter@example.com", ""]);
    }
    assert_eq!(
        each(
            &get(&env, &format!("{CREW}?{window}")).await["items"],
            "/id"
        ),
        ["evt_polish", &moved, &skipped, &alone]
    );
    refused(
        &env,
        &format!("POST {CREW}/{moved}/move?destination=primary"),
        NONE,
        "400 invalid",
    )
    .await;
    ok(
        &env,
        &format!("POST {CREW}/evt_polish/move?destination=primary"),
        NONE,
    )
    .await;
    ok(&env, "DELETE /calendars/primary/events/evt_polish", NONE).await;
    for calendar in ["primary", "cal_lighthouse"] {
        assert_eq!(
            get(
                &env,
                &format!("/calendars/{calendar}/events?singleEvents=true&{window}")
            )
            .await["items"],
            json!([])
        );
    }
}

#[tokio::test]
async fn dense_barren_and_endless_expansions_are_refused() {
    let (_sandbox, env) = start().await;
    for (lines, reason) in [
        ("RRULE:FREQ=SECONDLY", "at most once a day"),
        (
            "RRULE:FREQ=DAILY;BYHOUR=1,2,3;BYMINUTE=1,2,3",
            "at most once a day",
        ),
        ("RRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30", "never produces"),
        (
            "RRULE:FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30",
            "never produces",
        ),
        ("RRULE:FREQ=DAILY;INTERVAL=0", "at least 1"),
        ("RRULE:FREQ=SOMETIMES", "Invalid recurrence"),
        ("EXDATE:soon", "YYYYMMDD"),
        ("daily", "needs a name"),
        (
            ["RRULE:FREQ=DAILY"; 5].join(" ").as_str(),
            "at most 4 rules",
        ),
    ] {
        let message = refused(
            &env,
            &format!("POST {CREW}"),
            series("2018-07-01T09:00", lines),
            "400 invalid",
        )
        .await;
        assert!(message.contains(reason), "{lines}: {message}");
    }
    let daily = with(
        series("2018-07-01T09:00", "RRULE:FREQ=DAILY"),
        json!({"id": "daily"}),
    );
    assert_eq!(
        each(&instances(&env, daily, "maxResults=2500").await, "/id").len(),
        730
    );
    let forever = json!({"timeMin": "2018-01-01T00:00:00Z", "timeMax": "9999-01-01T00:00:00Z", "items": [{"id": "cal_lighthouse"}]});
    for (call, body) in [
        (
            format!("GET {CREW}/daily/instances?timeMax=9999-01-01T00:00:00Z"),
            NONE,
        ),
        (format!("GET {CREW}?timeMin=9998-01-01T00:00:00Z"), NONE),
        ("POST /freeBusy".to_owned(), forever),
    ] {
        assert!(
            refused(&env, &call, body, "400 invalid")
                .await
                .contains("Narrow timeMin and timeMax")
        );
    }
}
