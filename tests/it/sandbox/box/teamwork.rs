//! Comments, tasks, hubs and collaborations.

use serde_json::json;

use super::*;

#[tokio::test]
async fn comments_leave_their_file_alone() {
    let drive = Drive::start().await;
    let tagged = json!({ "item": { "type": "comment", "id": "4001" }, "tagged_message": format!("@[{OLIVE}:Olive] yes") });
    let reply = drive.post("/comments", tagged).await;
    assert_has(
        &reply,
        json!({ "type": "comment", "message": "@Olive yes", "is_reply_comment": true }),
    );
    assert_eq!(
        drive.get(&format!("/comments/{}", id_of(&reply))).await,
        reply
    );
    assert_has(
        &drive.added("box_comments").await[0],
        json!({ "file_id": "2004", "item_id": "4001", "item_type": "comment", "created_by_id": AGENT }),
    );

    drive.comment("2004", "More glaze").await;
    drive
        .put("/comments/4001", json!({ "message": "Try plum." }))
        .await;
    drive.delete("/comments/4002").await;
    let listed = drive.get("/files/2004/comments").await;
    assert_eq!(
        pluck(&listed["entries"], "message"),
        ["Try plum.", "@Olive yes", "More glaze"]
    );
    let expected = [
        "+box_comments",
        "+box_comments",
        "-box_comments",
        "~box_comments message modified_at",
    ];
    assert_eq!(drive.changes().await, expected);

    let on = |kind: &str, id: &str, message: &str| json!({ "item": { "type": kind, "id": id }, "message": message });
    for (status, body) in [
        (400, on("file", "2004", "")),
        (400, on("folder", "1001", "x")),
        (404, on("file", "9", "x")),
        (404, on("comment", "4002", "x")),
    ] {
        drive.refuses(status, "POST", "/comments", body).await;
    }
    drive.refuses(400, "PUT", "/comments/4001", json!({})).await;
    drive
        .refuses(404, "GET", "/files/9/comments", json!(null))
        .await;
}

#[tokio::test]
async fn tasks_have_defaults_and_are_removed_when_deleted() {
    let drive = Drive::start().await;
    let item = json!({ "type": "file", "id": "2008" });
    let task = drive
        .post(
            "/tasks",
            json!({ "item": item, "due_at": "2030-01-01T02:00:00+02:00" }),
        )
        .await;
    assert_has(
        &task,
        json!({ "type": "task", "action": "review", "completion_rule": "all_assignees", "is_completed": false }),
    );
    assert_eq!(task["item"]["name"], "oven-log.csv");
    assert_eq!(
        drive.added("box_tasks").await[0]["due_at"],
        "2030-01-01T00:00:00"
    );
    assert_eq!(drive.get("/files/2008/tasks").await["total_count"], 2);

    let path = format!("/tasks/{}", id_of(&task));
    drive
        .put(&path, json!({ "due_at": null, "action": "complete" }))
        .await;
    assert_has(
        &drive.get(&path).await,
        json!({ "due_at": null, "action": "complete" }),
    );
    drive
        .put(
            "/tasks/5001",
            json!({ "message": "Done", "is_completed": true }),
        )
        .await;
    assert_eq!(
        drive.changes().await,
        ["+box_tasks", "~box_tasks is_completed message"]
    );
    drive.delete(&path).await;
    drive.delete("/tasks/5001").await;
    assert_eq!(drive.changes().await, ["-box_tasks"]);

    for (status, body) in [
        (400, json!({})),
        (400, json!({ "item": item, "action": "eat" })),
        (400, json!({ "item": item, "due_at": "soon" })),
        (400, json!({ "item": { "type": "folder", "id": "1001" } })),
        (404, json!({ "item": { "type": "file", "id": "9" } })),
    ] {
        drive.refuses(status, "POST", "/tasks", body).await;
    }
}

#[tokio::test]
async fn a_missing_thing_is_not_found() {
    let drive = Drive::start().await;
    for things in ["files", "folders", "comments", "tasks", "collaborations"] {
        for method in ["GET", "PUT", "DELETE"] {
            drive
                .refuses(404, method, &format!("/{things}/9"), json!({}))
                .await;
        }
    }
    for (method, path) in [
        ("GET", "/hubs/9"),
        ("PUT", "/hubs/9"),
        ("POST", "/hubs/9/manage_items"),
        ("GET", "/hub_items?hub_id=9"),
    ] {
        drive.refuses(404, method, path, json!({})).await;
    }
}

#[tokio::test]
async fn hubs_need_their_version_header_and_page_by_marker() {
    let drive = Drive::start().await;
    for path in ["hubs", "hubs/6001", "hub_items?hub_id=6001"] {
        let bare = client()
            .get(drive.url(&format!("/2.0/{path}")))
            .bearer_auth(&drive.token);
        assert!(
            bare.fetch()
                .await
                .assert_status(400)
                .text()
                .contains("box-version")
        );
    }
    drive
        .refuses(400, "POST", "/hubs", json!({ "description": "x" }))
        .await;
    drive
        .refuses(400, "PUT", "/hubs/6001", json!({ "title": " " }))
        .await;
    drive.refuses(400, "GET", "/hub_items", json!(null)).await;

    let hub = drive.post("/hubs", json!({ "title": "Suppliers" })).await;
    assert_has(
        &hub,
        json!({ "type": "hubs", "title": "Suppliers", "view_count": 0 }),
    );
    drive
        .put("/hubs/6001", json!({ "description": "Read me" }))
        .await;
    assert_eq!(drive.get("/hubs/6001").await["description"], "Read me");
    assert_eq!(
        drive.changes().await,
        ["+box_hubs", "~box_hubs description updated_at"]
    );

    let first = drive.get("/hubs?limit=1").await;
    assert_eq!(pluck(&first["entries"], "id"), ["6001"]);
    let second = drive
        .get(&format!(
            "/hubs?limit=1&marker={}",
            first["next_marker"].as_str().unwrap()
        ))
        .await;
    assert_eq!(
        second,
        json!({ "entries": [hub], "limit": 1, "next_marker": null })
    );
    assert_eq!(
        drive.get("/hubs?query=SUPPL").await["entries"],
        json!([hub])
    );
    assert_eq!(
        drive.get("/hubs?sort=name&direction=DESC").await["entries"][0],
        hub
    );
}

#[tokio::test]
async fn each_hub_operation_is_reported_in_both_forms() {
    let drive = Drive::start().await;
    let operations = [
        ("add", "folder", "1003"),
        ("add", "folder", "1003"),
        ("add", "file", "9"),
        ("remove", "file", "2001"),
        ("remove", "file", "2002"),
    ];
    let operations = operations
        .map(|(action, kind, id)| json!({ "action": action, "item": { "type": kind, "id": id } }));
    let path = "/hubs/6001/manage_items";
    let reply = drive
        .expect(200, "POST", path, json!({ "operations": operations }))
        .await;
    assert_eq!(
        pluck(&reply["results"], "status"),
        ["success", "error", "error", "success", "error"]
    );
    for (at, status) in [200, 409, 404, 200, 404].into_iter().enumerate() {
        assert_has(&reply["operations"][at], operations[at].clone());
        assert_eq!(reply["operations"][at]["status"], status);
        assert_eq!(reply["results"][at]["item"], operations[at]["item"]);
    }
    assert_eq!(drive.changes().await, ["+box_hub_items", "-box_hub_items"]);
    let expected = json!({ "hub_id": "6001", "item_id": "1003", "item_type": "folder", "item_name": "Accounts", "position": 2, "added_by_id": AGENT });
    assert_has(&drive.added("box_hub_items").await[0], expected);
    assert_eq!(
        drive.get("/hub_items?hub_id=6001").await["entries"],
        json!([{ "type": "folder", "id": "1003", "name": "Accounts" }])
    );
    drive
        .refuses(
            400,
            "POST",
            path,
            json!({ "operations": [{ "action": "eat", "item": operations[0]["item"] }] }),
        )
        .await;
    drive
        .refuses(
            400,
            "POST",
            path,
            json!({ "operations": vec![&operations[0]; 1001] }),
        )
        .await;
}

#[tokio::test]
async fn a_user_collaborates_at_once_and_a_stranger_is_invited() {
    let drive = Drive::start().await;
    let with = |user: Value, role: &str| json!({ "item": { "type": "file", "id": "2001" }, "accessible_by": user, "role": role });
    let login = |login: &str| json!({ "type": "user", "login": login });
    let id = |id: &str| json!({ "type": "user", "id": id });
    let olive = drive
        .post(
            "/collaborations",
            with(login("olive.otter@moonbase.example"), "viewer uploader"),
        )
        .await;
    assert_has(
        &olive,
        json!({ "type": "collaboration", "role": "viewer uploader", "status": "accepted" }),
    );
    assert_eq!(olive["accessible_by"]["id"], OLIVE);
    let guest = drive
        .post(
            "/collaborations",
            with(login("guest@mars.example"), "viewer"),
        )
        .await;
    assert_has(
        &guest,
        json!({ "status": "pending", "invite_email": "guest@mars.example", "accessible_by": null }),
    );
    assert_eq!(
        drive.get("/files/2001/collaborations").await["entries"],
        json!([olive, guest])
    );
    assert_eq!(drive.changes().await, ["+box_collaborations"; 2]);

    for user in [id(OLIVE), id(AGENT), login("guest@mars.example")] {
        let error = drive
            .expect(400, "POST", "/collaborations", with(user, "editor"))
            .await;
        assert_eq!(error["code"], "user_already_collaborator");
    }
    for (status, body) in [
        (400, with(id(BASIL), "owner")),
        (400, with(id(BASIL), "chef")),
        (400, with(login("nobody"), "viewer")),
        (404, with(id("9"), "viewer")),
        (404, with(json!({ "type": "group", "id": "9" }), "viewer")),
    ] {
        drive.refuses(status, "POST", "/collaborations", body).await;
    }

    let path = format!("/collaborations/{}", id_of(&guest));
    drive
        .put(&path, json!({ "role": "editor", "status": "rejected" }))
        .await;
    assert_has(
        &drive.get(&path).await,
        json!({ "role": "editor", "status": "rejected" }),
    );
    drive.delete(&path).await;
    assert_eq!(drive.changes().await, ["+box_collaborations"]);
}

#[tokio::test]
async fn the_role_owner_hands_an_item_over() {
    let drive = Drive::start().await;
    drive
        .expect(
            204,
            "PUT",
            "/collaborations/8001",
            json!({ "role": "owner" }),
        )
        .await;
    assert_eq!(drive.get("/folders/1004").await["owned_by"]["id"], BASIL);
    let left = drive.get("/folders/1004/collaborations").await;
    assert_eq!(pluck(&left["entries"], "role"), ["co-owner"]);
    assert_eq!(left["entries"][0]["accessible_by"]["id"], AGENT);
}
