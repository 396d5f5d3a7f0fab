//! Files and folders.

use serde_json::json;

use super::*;

#[tokio::test]
async fn a_file_nests_small_forms_of_its_relations() {
    let drive = Drive::start().await;
    let file = drive.get("/files/2004").await;
    assert_has(
        &file,
        json!({ "type": "file", "name": "eclipse-tart.md", "version_number": "1", "comment_count": 2, "tags": [], "created_at": "2026-01-05T09:00:00+00:00" }),
    );
    assert_has(
        &file["parent"],
        json!({ "type": "folder", "id": "1002", "name": "Drafts" }),
    );
    assert_eq!(
        pluck(&file["path_collection"]["entries"], "name"),
        ["All Files", "Recipes", "Drafts"]
    );
    assert_has(
        &file["file_version"],
        json!({ "type": "file_version", "id": "3004", "sha1": file["sha1"] }),
    );
    let me = drive.get("/users/me?fields=name,login").await;
    assert_eq!(me["id"], AGENT);
    for relation in ["created_by", "modified_by", "owned_by"] {
        assert_eq!(file[relation], me);
    }
    let narrow = json!({ "type": "file", "id": "2004", "etag": "0", "size": file["size"] });
    assert_eq!(drive.get("/files/2004?fields=size").await, narrow);
    assert!(drive.changes().await.is_empty());
}

#[tokio::test]
async fn a_folder_lists_active_children_folders_first() {
    let drive = Drive::start().await;
    drive.create_folder("1001", "zest").await;
    drive.delete("/files/2003").await;
    let all = ["Drafts", "zest", "comet-bun.md", "crater-loaf.md"];
    assert_eq!(drive.names("/folders/1001/items").await, all);
    assert_eq!(
        pluck(
            &drive.get("/folders/1001").await["item_collection"]["entries"],
            "name"
        ),
        all
    );
    let largest_first = drive
        .names("/folders/1001/items?sort=size&direction=DESC")
        .await;
    assert_eq!(largest_first[2..], ["comet-bun.md", "crater-loaf.md"]);

    let page = drive
        .get("/folders/1001/items?offset=2&limit=1&fields=description")
        .await;
    assert_has(&page, json!({ "total_count": 4, "offset": 2, "limit": 1 }));
    assert_eq!(
        page["entries"],
        json!([{ "type": "file", "id": "2001", "etag": "0", "description": "The bestseller" }])
    );
    assert_eq!(drive.get("/folders/0/items").await["limit"], 100);
    assert_eq!(
        drive.get("/folders/0/items?limit=5000").await["limit"],
        1000
    );
    for query in ["limit=0", "limit=x", "offset=-1", "sort=colour", "marker=x"] {
        drive
            .refuses(
                400,
                "GET",
                &format!("/folders/0/items?{query}"),
                json!(null),
            )
            .await;
    }
}

#[tokio::test]
async fn a_new_folder_needs_a_free_and_valid_name() {
    let drive = Drive::start().await;
    let named = |name: &str| json!({ "name": name, "parent": { "id": "0" } });
    for body in [
        named(""),
        named(".."),
        named("a/b"),
        named(&"x".repeat(256)),
        json!({ "name": "x" }),
        json!([]),
    ] {
        drive.refuses(400, "POST", "/folders", body).await;
    }
    drive
        .refuses(
            404,
            "POST",
            "/folders",
            json!({ "name": "x", "parent": { "id": "2001" } }),
        )
        .await;
    let error = drive
        .refuses(409, "POST", "/folders", named("RECIPES"))
        .await;
    assert_eq!(pluck(&error["context_info"]["conflicts"], "id"), ["1001"]);

    let folder = drive
        .post(
            "/folders",
            json!({ "name": "Seasonal", "parent": { "id": 0 } }),
        )
        .await;
    assert!(folder["id"].as_str().unwrap().parse::<u64>().is_ok());
    assert_eq!(drive.changes().await, ["+box_folders"]);
    let expected = json!({ "type": "folder", "name": "Seasonal", "parent_id": "0", "item_status": "active", "owned_by_id": AGENT });
    assert_has(&drive.added("box_folders").await[0], expected);
}

#[tokio::test]
async fn an_edit_writes_what_is_sent_and_no_derived_column() {
    for (path, body, change) in [
        (
            "/files/2001",
            json!({ "name": "bun.TXT" }),
            "~box_files etag extension modified_at name",
        ),
        (
            "/files/2001",
            json!({ "parent": { "id": "0" } }),
            "~box_files etag modified_at parent_id",
        ),
        (
            "/files/2001",
            json!({ "description": "x", "tags": ["a"] }),
            "~box_files description etag modified_at tags",
        ),
        (
            "/folders/1001",
            json!({ "parent": { "id": "1003" } }),
            "~box_folders etag modified_at parent_id",
        ),
        (
            "/folders/1001",
            json!({ "name": "RECIPES" }),
            "~box_folders etag modified_at name",
        ),
    ] {
        let drive = Drive::start().await;
        assert_eq!(drive.put(path, body).await["etag"], "1");
        assert_eq!(drive.changes().await, [change]);
    }
}

#[tokio::test]
async fn a_moved_item_is_listed_only_in_its_new_folder() {
    let drive = Drive::start().await;
    drive
        .put("/files/2007", json!({ "parent": { "id": "1003" } }))
        .await;
    assert_eq!(drive.names("/folders/1003/items").await.len(), 3);
    assert_eq!(drive.names("/folders/0/items").await.len(), 4);
    drive
        .put("/files/2007", json!({ "parent": { "id": "0" } }))
        .await;
    assert_eq!(drive.names("/folders/1003/items").await.len(), 2);
    assert_eq!(drive.names("/folders/0/items").await.len(), 5);
}

#[tokio::test]
async fn faulty_edits_are_refused() {
    let drive = Drive::start().await;
    for (status, path, body) in [
        (400, "/folders/1001", json!({ "parent": { "id": "1001" } })),
        (400, "/folders/1001", json!({ "parent": { "id": "1002" } })),
        (400, "/folders/0", json!({ "name": "Mine" })),
        (400, "/files/2001", json!({ "tags": "one" })),
        (
            400,
            "/files/2001",
            json!({ "shared_link": { "access": "world" } }),
        ),
        (404, "/files/1001", json!({})),
        (404, "/files/2001", json!({ "parent": { "id": "9" } })),
        (
            404,
            "/files/2001",
            json!({ "collections": [{ "id": "1" }, { "id": "9" }] }),
        ),
        (409, "/files/2001", json!({ "name": "Crater-Loaf.md" })),
        (
            409,
            "/files/2007",
            json!({ "name": "drafts", "parent": { "id": "1001" } }),
        ),
    ] {
        drive.refuses(status, "PUT", path, body).await;
    }
    drive
        .refuses(400, "DELETE", "/folders/0", json!(null))
        .await;
    drive.refuses(404, "GET", "/nowhere", json!(null)).await;
    assert!(drive.names("/collections/1/items").await.is_empty());
}

#[tokio::test]
async fn a_stale_etag_stops_a_write() {
    let drive = Drive::start().await;
    let send = async |method, path, etag| {
        drive
            .request(method, path)
            .header("if-match", etag)
            .fetch()
            .await
    };
    send("PUT", "/files/2001", "0").await.assert_status(200);
    for (method, path) in [
        ("PUT", "/files/2001"),
        ("DELETE", "/files/2001"),
        ("POST", "/files/2001/content"),
    ] {
        assert_eq!(
            send(method, path, "0").await.assert_status(412).json()["code"],
            "precondition_failed"
        );
    }
    send("DELETE", "/files/2001", "\"1\"")
        .await
        .assert_status(204);
}

#[tokio::test]
async fn deleting_flags_that_row_alone() {
    let drive = Drive::start().await;
    drive.delete("/folders/1001").await;
    drive.delete("/files/2007").await;
    let expected = [
        "~box_files item_status modified_at trashed_at",
        "~box_folders item_status modified_at trashed_at",
    ];
    assert_eq!(drive.changes().await, expected);
    for (method, path) in [
        ("GET", "/files/2007"),
        ("GET", "/files/2007/content"),
        ("DELETE", "/files/2007"),
        ("GET", "/folders/1001/items"),
    ] {
        drive.refuses(404, method, path, json!(null)).await;
    }
    drive.create_folder("0", "Recipes").await;
}

#[tokio::test]
async fn a_shared_link_is_filled_out_and_keeps_its_address() {
    let drive = Drive::start().await;
    let share = async |link| {
        drive
            .put("/files/2001", json!({ "shared_link": link }))
            .await["shared_link"]
            .take()
    };
    let first = share(json!({})).await;
    assert_eq!(first["access"], "open");
    assert!(first["url"].as_str().unwrap().starts_with("https://"));
    let second = share(json!({ "access": "company", "password": "hunter2", "permissions": { "can_download": false } })).await;
    assert_has(
        &second,
        json!({ "url": first["url"], "effective_access": "company", "is_password_enabled": true, "effective_permission": "can_preview" }),
    );
    assert!(!second.to_string().contains("hunter2"));
    assert_eq!(
        drive.changes().await,
        ["~box_files etag modified_at shared_link"]
    );
    assert!(share(json!(null)).await.is_null());
}

#[tokio::test]
async fn favorites_are_stored_as_ids() {
    let drive = Drive::start().await;
    let favorites = json!({ "type": "collection", "id": "1", "name": "Favorites", "collection_type": "favorites" });
    assert_eq!(
        drive.get("/collections").await["entries"],
        json!([favorites])
    );
    assert_eq!(drive.get("/collections/1").await, favorites);
    for path in ["/files/2001", "/files/2001", "/folders/1003"] {
        let item = drive
            .put(path, json!({ "collections": [{ "id": "1" }] }))
            .await;
        assert_eq!(item["collections"], json!([favorites]));
    }
    assert_eq!(
        drive.names("/collections/1/items").await,
        ["Accounts", "comet-bun.md"]
    );
    assert_eq!(
        drive.diff().await.updates("box_files")[0]["after"]["collections"],
        json!(["1"])
    );
    assert_eq!(drive.changes().await.len(), 2);

    drive.put("/files/2001", json!({ "collections": [] })).await;
    drive.delete("/folders/1003").await;
    assert!(drive.names("/collections/1/items").await.is_empty());
    drive
        .refuses(404, "GET", "/collections/9/items", json!(null))
        .await;
}

#[tokio::test]
async fn search_reads_names_and_descriptions_but_not_contents() {
    let drive = Drive::start().await;
    drive.delete("/files/2006").await;
    for (query, expected) in [
        (
            "INVOICE",
            &["invoice-001.txt", "invoice-003.txt", "Accounts"][..],
        ),
        ("invoice&type=folder", &["Accounts"]),
        ("invoice&type=file&offset=1", &["invoice-003.txt"]),
        ("invoice&ancestor_folder_ids=1003", &["invoice-001.txt"]),
        (
            "e&ancestor_folder_ids=1001&file_extensions=md&limit=1&offset=3",
            &["eclipse-tart.md"],
        ),
        ("recipes&content_types=description", &["Drafts"]),
        ("%22darker glaze%22", &["eclipse-tart.md"]),
        ("glaze darker", &[]),
        ("Meteor", &[]),
        ("All Files", &[]),
    ] {
        assert_eq!(
            drive.names(&format!("/search?query={query}")).await,
            expected,
            "{query}"
        );
    }
    let found = drive.get("/search?query=tart").await;
    assert_has(
        &found,
        json!({ "total_count": 1, "limit": 30, "offset": 0 }),
    );
    assert_eq!(found["entries"][0], drive.get("/files/2004").await);
    assert_eq!(
        drive.get("/search?query=tart&limit=999").await["limit"],
        200
    );
    drive.refuses(400, "GET", "/search", json!(null)).await;
    drive
        .refuses(400, "GET", "/search?query=a&type=poem", json!(null))
        .await;
}
