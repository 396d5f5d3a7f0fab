//! Calendars, the list of them, their rules, watches and settings.

use super::*;

#[tokio::test]
async fn a_calendar_is_made_changed_cleared_and_deleted() {
    let (_sandbox, mut env) = start().await;
    let made = ok(&env, "POST /calendars", json!({"summary": "Storms"})).await;
    assert_eq!(made["timeZone"], "America/Los_Angeles");
    let id = made["id"].as_str().unwrap();
    let diff = env.diff().await;
    assert_eq!(diff.inserts("calendars")[0]["owner_id"], "user_agent");
    assert_eq!(
        diff.inserts("calendar_list_entries")[0]["access_role"],
        "owner"
    );
    assert_eq!(
        diff.inserts("calendar_acl_rules")[0]["id"],
        format!("{id}:user:agent@example.com")
    );

    env.restart_run().await;
    ok(
        &env,
        &format!("PATCH /calendars/{id}"),
        json!({"description": "Gales"}),
    )
    .await;
    ok(
        &env,
        &format!("PUT /calendars/{id}"),
        json!({"timeZone": "Asia/Tokyo"}),
    )
    .await;
    let read = get(&env, &format!("/calendars/{id}")).await;
    assert_eq!(
        [&read["summary"], &read["description"], &read["timeZone"]],
        ["Storms", "Gales", "Asia/Tokyo"]
    );

    env.restart_run().await;
    ok(&env, "POST /calendars/cal_lighthouse/clear", NONE).await;
    ok(&env, "DELETE /calendars/cal_regatta", NONE).await;
    let diff = env.diff().await;
    assert_eq!(diff.0["updates"].as_array().unwrap().len(), 4);
    assert_eq!(
        diff.changed_columns("calendar_events"),
        ["etag", "status", "updated_at"]
    );
    assert_eq!(
        diff.changed_columns("calendars"),
        ["deleted", "etag", "updated_at"]
    );
    refused(&env, "GET /calendars/cal_regatta", NONE, "404 notFound").await;
    assert!(
        !each(
            &get(&env, "/users/me/calendarList?showHidden=true").await["items"],
            "/id"
        )
        .contains(&"cal_regatta")
    );
}

#[tokio::test]
async fn the_list_is_paged_filtered_and_edited() {
    let (_sandbox, env) = start().await;
    let list = async |query: &str| get(&env, &format!("/users/me/calendarList?{query}")).await;
    assert_eq!(
        each(&list("").await["items"], "/id"),
        ["agent@example.com", "cal_lighthouse", "cal_tides"]
    );
    assert_eq!(
        each(
            &list("minAccessRole=owner&showHidden=True").await["items"],
            "/id"
        ),
        ["agent@example.com", "cal_lighthouse", "cal_regatta"]
    );
    let first = list("maxResults=2").await;
    assert!(first["nextSyncToken"].is_null());
    let second = list(&format!(
        "maxResults=2&pageToken={}",
        first["nextPageToken"].as_str().unwrap()
    ))
    .await;
    assert_eq!(each(&second["items"], "/id"), ["cal_tides"]);
    assert!(env.diff().await.is_empty(), "a sync token needs no row");

    let entry = get(&env, "/users/me/calendarList/cal_lighthouse").await;
    ok(
        &env,
        "PUT /users/me/calendarList/cal_lighthouse",
        with(entry, json!({"colorId": "9"})),
    )
    .await;
    assert_eq!(
        env.diff().await.changed_columns("calendar_list_entries"),
        ["color_id", "etag", "updated_at"]
    );
    let added = ok(
        &env,
        "POST /users/me/calendarList",
        json!({"id": "cal_ferry", "hidden": true}),
    )
    .await;
    assert_eq!(added["accessRole"], "reader", "by the rule for the domain");
    ok(&env, "DELETE /users/me/calendarList/cal_tides", NONE).await;
    refused(
        &env,
        "GET /users/me/calendarList/cal_tides",
        NONE,
        "404 notFound",
    )
    .await;
    assert!(each(&list("showDeleted=true").await["items"], "/id").contains(&"cal_tides"));
    let changed = list(&format!(
        "syncToken={}",
        second["nextSyncToken"].as_str().unwrap()
    ))
    .await;
    assert_eq!(
        each(&changed["items"], "/id"),
        ["cal_lighthouse", "cal_ferry", "cal_tides"]
    );
    assert_eq!(changed["items"][2]["deleted"], true);
    ok(
        &env,
        "POST /users/me/calendarList",
        json!({"id": "cal_tides"}),
    )
    .await;
    assert_eq!(
        env.diff().await.inserts("calendar_list_entries").len(),
        1,
        "the old entry came back"
    );
}

#[tokio::test]
async fn a_rule_is_found_by_its_id_or_its_scope() {
    let (sandbox, env) = start().await;
    let acl = "/calendars/cal_lighthouse/acl";
    let grant = json!({"role": "reader", "scope": {"type": "user", "value": "heron@example.com"}});
    let rule = ok(&env, &format!("POST {acl}"), grant.clone()).await;
    assert_eq!(rule["id"], "cal_lighthouse:user:heron@example.com");
    assert_eq!(
        get(&env, &format!("{acl}/user:heron@example.com")).await,
        rule
    );
    assert_eq!(
        get(
            &env,
            &format!("{acl}/cal_lighthouse%3Auser%3Aheron%40example.com")
        )
        .await,
        rule
    );
    ok(
        &env,
        &format!("PUT {acl}/user:otter@example.com"),
        json!({"role": "owner"}),
    )
    .await;
    ok(&env, &format!("DELETE {acl}/user:badger@example.com"), NONE).await;
    ok(
        &env,
        &format!("POST {acl}"),
        with(grant, json!({"role": "writer"})),
    )
    .await;
    assert_eq!(
        each(&get(&env, acl).await["items"], "/role"),
        ["owner", "owner", "writer"]
    );
    assert_eq!(
        env.diff().await.changed_columns("calendar_acl_rules"),
        ["deleted", "etag", "role", "updated_at"]
    );
    refused(
        &env,
        &format!("GET {acl}/user:badger@example.com"),
        NONE,
        "404 notFound",
    )
    .await;
    refused(
        &env,
        "GET /calendars/primary/acl/cal_lighthouse:user:otter@example.com",
        NONE,
        "404 notFound",
    )
    .await;

    let badger = sandbox
        .environment_as("calendar_default", "user_badger")
        .await;
    ok(
        &badger,
        "POST /calendars/cal_lighthouse/events",
        between("2018-07-01T09:00", "2018-07-01T10:00"),
    )
    .await;
    refused(
        &badger,
        "POST /calendars/cal_lighthouse/clear",
        NONE,
        "403 forbidden",
    )
    .await;
    assert_eq!(
        get(&badger, "/calendars/primary").await["id"],
        "badger@example.com"
    );
}

#[tokio::test]
async fn a_watch_is_recorded_and_its_address_is_left_alone() {
    let (_sandbox, env) = start().await;
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = format!("http://{}/", listener.local_addr().unwrap());
    for (path, uri) in [
        (
            "/calendars/primary/events",
            "/calendars/agent@example.com/events",
        ),
        ("/calendars/cal_tides/acl", "/calendars/cal_tides/acl"),
        ("/users/me/calendarList", "/users/me/calendarList"),
        ("/users/me/settings", "/users/user_agent/settings"),
    ] {
        let watch = json!({"id": "watch", "type": "web_hook", "address": address, "expiration": "1600000000000"});
        let channel = ok(&env, &format!("POST {path}/watch"), watch.clone()).await;
        assert_eq!(
            env.diff().await.inserts("calendar_channels")[0]["resource_uri"],
            uri
        );
        refused(&env, &format!("POST {path}/watch"), watch, "409 duplicate").await;
        ok(
            &env,
            "PATCH /calendars/primary/events/evt_budget",
            json!({"summary": path}),
        )
        .await;
        ok(&env, "POST /channels/stop", channel).await;
    }
    assert!(env.diff().await.inserts("calendar_channels").is_empty());
    assert!(listener.accept().is_err());
}

#[tokio::test]
async fn settings_and_colours_have_googles_defaults() {
    let (_sandbox, env) = start().await;
    assert_eq!(
        get(&env, "/users/me/settings/weekStart").await["value"],
        "1"
    );
    assert_eq!(get(&env, "/users/me/settings/locale").await["value"], "en");
    assert_eq!(
        each(&get(&env, "/users/me/settings").await["items"], "/id").len(),
        12
    );
    let colors = get(&env, "/colors").await;
    assert_eq!(
        ["calendar", "event"].map(|palette| colors[palette].as_object().unwrap().len()),
        [24, 11]
    );
}

#[tokio::test]
async fn refusals_have_googles_form_and_leave_no_trace() {
    let (_sandbox, env) = start().await;
    let hour = between("2018-07-01T09:00", "2018-07-01T10:00");
    let event = |more| with(hour.clone(), more);
    let insert = "POST /calendars/primary/events";
    let day = json!({"timeMin": "2018-07-01T00:00:00Z", "timeMax": "2018-07-02T00:00:00Z"});
    #[rustfmt::skip]
    let cases = [
        ("GET /nothing", NONE, "404 notFound"),
        ("POST /calendars", json!({}), "400 required"),
        ("POST /calendars", json!([]), "400 invalid"),
        ("POST /calendars", json!({"summary": "x", "timeZone": "Mars/Olympus"}), "400 invalid"),
        ("DELETE /calendars/primary", NONE, "403 forbidden"),
        ("PATCH /calendars/cal_tides", json!({"summary": "x"}), "403 forbidden"),
        ("POST /users/me/calendarList", json!({"id": "badger@example.com"}), "403 forbidden"),
        ("POST /users/me/calendarList", json!({"id": "nothing"}), "404 notFound"),
        ("PATCH /users/me/calendarList/primary", json!({"colorId": "25"}), "400 invalid"),
        ("GET /users/me/calendarList?maxResults=0", NONE, "400 invalid"),
        ("GET /users/me/calendarList?pageToken=x", NONE, "400 invalid"),
        ("GET /users/me/calendarList?syncToken=x", NONE, "410 fullSyncRequired"),
        ("GET /users/me/settings/nothing", NONE, "404 notFound"),
        ("POST /calendars/cal_tides/acl", json!({"role": "owner", "scope": {"type": "default"}}), "403 forbidden"),
        ("POST /calendars/primary/acl", json!({"role": "king", "scope": {"type": "default"}}), "400 invalid"),
        ("POST /calendars/primary/acl", json!({"role": "reader", "scope": {"type": "user"}}), "400 required"),
        ("PUT /calendars/cal_lighthouse/acl/user:otter@example.com", json!({"scope": {"value": "x@example.com"}}), "400 invalid"),
        ("POST /users/me/settings/watch", json!({"id": "x", "type": "web_hook"}), "400 required"),
        ("POST /users/me/settings/watch", json!({"id": "x", "type": "pigeon", "address": "x"}), "400 invalid"),
        ("POST /channels/stop", json!({"id": "chan_regatta", "resourceId": "other"}), "404 notFound"),
        ("POST /freeBusy", json!({"timeMin": "2018-07-01T00:00:00Z"}), "400 required"),
        ("POST /freeBusy", with(day, json!({"items": vec![json!({"id": "x"}); 51]})), "400 invalid"),
        ("GET /calendars/otter@example.com/events", NONE, "403 forbidden"),
        ("GET /calendars/primary/events?timeMin=soon", NONE, "400 invalid"),
        ("GET /calendars/primary/events?orderBy=size", NONE, "400 invalid"),
        ("GET /calendars/primary/events/evt_paint", NONE, "404 notFound"),
        ("POST /calendars/cal_tides/events", hour.clone(), "403 forbidden"),
        (insert, json!({"start": hour["start"]}), "400 required"),
        (insert, between("2018-07-01T10:00", "2018-07-01T09:00"), "400 invalid"),
        (insert, event(json!({"end": {"date": "2018-07-02"}})), "400 invalid"),
        (insert, event(json!({"end": {"dateTime": "later"}})), "400 invalid"),
        (insert, event(json!({"status": "maybe"})), "400 invalid"),
        (insert, event(json!({"attendees": [{"email": "otter@example.com"}, {}]})), "400 required"),
        (insert, event(json!({"id": "evt_budget"})), "409 duplicate"),
        (insert, event(json!({"iCalUID": "budget@example.com"})), "409 duplicate"),
        ("POST /calendars/primary/events/import", hour.clone(), "400 required"),
        ("POST /calendars/primary/events/quickAdd", NONE, "400 required"),
        ("PUT /calendars/primary/events/evt_budget", json!({"summary": "x"}), "400 required"),
        ("POST /calendars/primary/events/evt_budget/move", NONE, "400 required"),
        ("POST /calendars/primary/events/evt_budget/move?destination=cal_tides", NONE, "403 forbidden"),
    ];
    for (call, body, wanted) in cases {
        refused(&env, call, body, wanted).await;
    }
    let stale = env
        .delete("/calendars/primary/events/evt_budget")
        .header("If-Match", "\"old\"");
    stale.fetch().await.assert_status(412);
    assert!(env.diff().await.is_empty());
}

#[tokio::test]
async fn the_empty_template_is_usable_through_tools() {
    let sandbox = Sandbox::start().await;
    let env = sandbox.environment("calendar_base").await;
    assert_eq!(
        each(&env.mcp("tools/list", json!({})).await["tools"], "/name").len(),
        37
    );
    let event = with(
        between("2018-07-01T09:00", "2018-07-01T10:00"),
        json!({"calendarId": "primary", "summary": "First"}),
    );
    env.tool("events_insert", event).await.unwrap();
    assert!(
        env.tool(
            "events_list",
            json!({"calendarId": "primary", "singleEvents": true})
        )
        .await
        .unwrap()
        .contains("First")
    );
    assert!(
        env.tool("calendars_get", json!({"calendarId": "nothing"}))
            .await
            .is_err()
    );
}

#[tokio::test]
async fn the_entry_of_a_deleted_calendar_can_be_removed() {
    let (_sandbox, env) = start().await;
    let made = ok(&env, "POST /calendars", json!({"summary": "Brief"})).await;
    let id = made["id"].as_str().unwrap();
    ok(&env, &format!("DELETE /calendars/{id}"), NONE).await;
    ok(&env, &format!("DELETE /users/me/calendarList/{id}"), NONE).await;
    assert_eq!(
        env.diff().await.inserts("calendar_list_entries")[0]["deleted"],
        true
    );
}
